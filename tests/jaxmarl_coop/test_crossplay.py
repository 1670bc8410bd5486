"""Cross-play, on policies whose matrix is known."""

import dataclasses
import json
import shlex
import shutil
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_coop import Policy, UserError, load_policy, make, save_policy
from jaxmarl_coop._display import plots
from jaxmarl_coop._io.identity import digest_of_policy
from jaxmarl_coop.cli import main
from jaxmarl_coop.evaluation import Evaluation, crossplay
from jaxmarl_coop.evaluation.crossplay import cross_play, plan_seatings
from jaxmarl_coop.report.crossplay import group_policies
from jaxmarl_coop.statistics import span
from tests.helpers import DATA
from tests.toy_games import Constant

KEY = jax.random.key(0)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Fixed(Policy):
    action: int

    def act(self, key, memory, obs, legal, acting, seat):
        return memory, self.action


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Code(Policy):
    """Shows the pet with the light `shows` for a cat, and reads the light `reads` as a cat."""

    shows: int
    reads: int

    def act(self, key, memory, obs, legal, acting, seat):
        alice, bob = obs[1].astype(int) ^ self.shows, 4 + (obs[8].astype(int) ^ self.reads)
        return memory, jnp.where(seat == 0, alice, bob)


def test_opposite_conventions_give_the_known_matrix_in_both_seat_orders():
    result = cross_play(make("cat-or-dog"), [Code(0, 0), Code(1, 1), Code(0, 1)], KEY, 250)
    assert result.matrix == [[10, -10, -10], [-10, 10, 10], [10, -10, -10]]
    assert result.self_play.score == pytest.approx(10 / 3)
    assert result.self_play.error == pytest.approx(np.std([10, 10, -10], ddof=1) / np.sqrt(3))
    assert result.cross_play.score == pytest.approx(-10 / 3)
    # Leaving out each policy in turn gives 0, 0 and -10. Student's t for two degrees is 4.303.
    assert result.cross_play.error == pytest.approx(20 / 3)
    assert result.cross_play.interval == pytest.approx((-32.02, 25.35), abs=0.01)


def test_levers_pay_one_with_oneself_a_ninth_with_a_stranger_and_more_for_the_odd_one():
    result = cross_play(make("levers"), [Fixed(lever) for lever in range(10)], KEY, 1)
    matrix = np.array(result.matrix)
    assert np.diag(matrix) == pytest.approx([1] * 9 + [0.9])
    assert matrix[:9, :9].mean() == pytest.approx(1 / 9)


@dataclasses.dataclass(frozen=True)
class Digits(Constant):
    """Pays the three actions as digits, and the deal as a fraction."""

    agents: int = 3
    length: int = 1

    def pay(self, state, actions):
        return actions @ jnp.array([100, 10, 1]) + state.tag % 4 / 8


def test_three_seats_play_every_seating_on_the_same_deals():
    result = cross_play(Digits(), [Fixed(1), Fixed(2)], KEY, 300)
    luck = result.tables[0, 0, 0].score - 111
    assert 0 < luck < 0.375
    assert len(result.tables) == 8
    assert result.tables[0, 1, 0].score == pytest.approx(121 + luck)
    np.testing.assert_allclose(result.matrix, np.array([[111, 122], [211, 222]]) + luck)
    assert result.by_distinct == pytest.approx({1: 166.5 + luck, 2: 166.5 + luck})
    assert result.cross_play.interval is None


def test_too_many_tables_are_refused():
    with pytest.raises(UserError, match=r"4,913 tables.*seatings=matrix"):
        plan_seatings(Digits(), [Fixed(0)] * 17, True)
    assert len(plan_seatings(Digits(), [Fixed(0)] * 17, False)) == 289


@pytest.mark.slow
def test_the_command_on_hanabi(tmp_path, capsys):
    (run := tmp_path / "$a_b$").mkdir()
    for seed in (10, 9):
        (run / f"seed-{seed}").mkdir()
        saved = (DATA / "policy-v1.safetensors").read_bytes()
        (run / f"seed-{seed}" / "policy.safetensors").write_bytes(saved)
    words = ["crossplay", str(run), "games=300", f"out={tmp_path / 'out'}", "--json"]
    assert main(words) == 0
    result = json.loads(capsys.readouterr().out)
    assert [name[-2:] for name in result["policies"]] == ["-9", "10"]
    assert np.ptp(result["matrix"]) == 0
    assert result["self_play"] > 2
    assert {"perfect", "lost"} <= result["self_play_metrics"].keys()
    habits = result["conventions"][0]
    assert sum(habits["kinds"].values()) == pytest.approx(1)
    totals = dict(zip(result["actions"], np.sum(habits["replies"], axis=1), strict=True))
    assert (totals["play 1"], totals["wait"]) == (pytest.approx(1), 0)
    files = sorted(file.name for file in (tmp_path / "out").iterdir())
    assert files == ["crossplay.json", "matrix.png", "replies.png"]
    assert main(words) == 2
    assert "is not empty" in capsys.readouterr().err


def test_a_repeated_policy_counts_once_and_policies_that_agree_give_no_interval():
    game, codes = make("cat-or-dog"), [Code(0, 0), Code(1, 1), Code(0, 0)]
    result = cross_play(game, codes, KEY, 250)
    assert result.matrix == [[10, -10, 10], [-10, 10, -10], [10, -10, 10]]
    assert (result.same_as, result.cross_play.score) == ([0, 1, 0], -10)
    assert (result.self_play.score, result.self_play.interval) == (10, None)


def test_means_are_by_group():
    players = [Fixed(1), Fixed(2), Fixed(4), Fixed(9)]
    result = cross_play(Digits(), players, KEY, 250, False, groups=["a", "a", "a", "script"])
    luck, (seeds, script) = result.matrix[0][0] - 111, result.groups
    assert (result.self_play, result.cross_play, result.by_distinct) == (None, None, None)
    assert seeds.self_play.score == seeds.cross_play.score == pytest.approx(259 + luck)
    assert script.self_play.score == pytest.approx(999 + luck)
    assert (script.self_play.interval, script.cross_play) == (None, None)
    # Policy x earns 100x + 99 in seat 0, and 900 + 11x in the others.
    mean = result.between["a", "script"]
    assert mean.score == pytest.approx((259 + 999) / 2 + luck)
    assert mean.error == pytest.approx(55.5 * np.std([1, 2, 4], ddof=1) / np.sqrt(3))


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Makes run folders of `modular` on Arms, with weights that follow from the seed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plots, "heat_map", lambda *_: b"")  # Drawing takes longer than the games.
    stored = jax.device_get(load_policy(DATA / "run-v1-modular" / "seed-0"))

    def make_run(name, seeds, lr=0.1):
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.yaml").write_text(f"algorithm: ppo\nenv: arms\nlr: {lr}\n")
        (tmp_path / name / "summary.json").write_text(
            json.dumps({"seeds": seeds, "scores": [1] * len(seeds)})
        )
        for seed in seeds:
            rng, home = np.random.default_rng(seed), f"{name}/seed-{seed}" if seeds[1:] else name
            policy = jax.tree.map(lambda x, r=rng: np.float32(r.normal(size=x.shape)), stored)
            save_policy(policy, f"{home}/policy.safetensors")

    return make_run


def command(capsys, line):
    assert main(["crossplay", *line.split(), "games=250", "--json"]) == 0
    printed = capsys.readouterr()
    return json.loads(printed.out), printed.err


def test_copies_of_a_run_are_said_to_be_one_policy(runs, capsys):
    runs("a", [0])
    for name in "bc":
        shutil.copytree("a", name)
    result, text = command(capsys, "a b c")
    assert "a, b and c are one policy" in text
    assert "95%" not in text
    assert (result["self_play_interval"], result["cross_play"]) == (None, None)


def test_the_seeds_of_a_method_are_a_group_whether_they_trained_together_or_apart(runs, capsys):
    for name, seeds, lr in (("a0", [0], 0.1), ("a1", [1], 0.1), ("pop", [2, 3], 0.2)):
        runs(name, seeds, lr)
    alone, _ = command(capsys, "a0 a1/policy.safetensors")
    assert alone["cross_play"] == pytest.approx((alone["matrix"][0][1] + alone["matrix"][1][0]) / 2)
    result, text = command(capsys, "a0 pop a1 random")
    groups = [(x["name"], x["policies"]) for x in result["groups"]]
    assert groups == [("ppo lr=0.1", [0, 3]), ("pop", [1, 2]), ("random", [4])]
    assert result["groups"][0]["cross_play"] == pytest.approx(alone["cross_play"])
    assert (result["self_play"], result["cross_play"]) == (None, None)
    assert f"pop with random: {result['between'][2]['score']:.2f}" in text


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_keeps_the_finished_tables(number, runs, capsys, monkeypatch):
    runs("my pop", [0, 1, 2])
    words, tables, summarize = (
        ["crossplay", "my pop", "games=250", "--json"],
        [],
        crossplay.summarize,
    )
    assert main(words) == 0
    expected = json.loads(capsys.readouterr().out)

    def counted(results):
        tables.append(results)
        if len(tables) == 4:
            signal.raise_signal(number)
        return summarize(results)

    monkeypatch.setattr(crossplay, "summarize", counted)
    before = signal.signal(number, lambda *_: None)  # Without the command's own, pytest would die.
    try:
        assert main(words) == 128 + number
    finally:
        signal.signal(number, before)
    message, _, line = capsys.readouterr().err.partition("To go on: ")
    assert "4 of 9 tables are saved" in message
    again = shlex.split(line)[1:]
    assert main([*again, "seed=1"]) == 2
    assert "played with another seed=" in capsys.readouterr().err
    assert main(again) == 0
    assert json.loads(capsys.readouterr().out) | {"out": ""} == expected | {"out": ""}
    assert len(tables) == 9


def test_a_key_without_an_effect_is_refused(capsys):
    assert main(["crossplay", "random", "random", "env=levers", "seatings=matrix"]) == 2
    assert "no effect with two seats" in capsys.readouterr().err


def test_policies_that_agree_by_chance_are_no_surer_than_their_games():
    tables = {(i, i): Evaluation(4 + i / 1000, 0.3, 100, {}) for i in range(3)}
    assert crossplay.mean_of(tables, [range(3)]).error == pytest.approx(0.3 / 3**0.5)
    assert span(7.9991, 8.0004) == "7.999 to 8.000"


def test_loose_folders_are_no_group_because_of_their_names(tmp_path):
    for seed in (0, 3):
        (tmp_path / f"seed-{seed}").mkdir()
        shutil.copy(DATA / "policy-v1.safetensors", tmp_path / f"seed-{seed}/policy.safetensors")
    names = [str(path) for path in sorted(tmp_path.iterdir())]
    assert group_policies(names)[0] == names


def test_weights_that_equality_ignores_still_tell_policies_apart():
    @dataclasses.dataclass(frozen=True)
    class Hidden(Fixed):
        action: int = dataclasses.field(compare=False)

    assert digest_of_policy(Hidden(0)) != digest_of_policy(Hidden(1))
