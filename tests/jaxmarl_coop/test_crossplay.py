"""Cross-play, on policies whose matrix is known."""

import dataclasses
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_coop import Policy, UserError, make
from jaxmarl_coop.cli import main
from jaxmarl_coop.crossplay import cross_play, plan_seatings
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
    assert result["self_play"] == result["cross_play"] > 2
    assert {"perfect", "lost"} <= result["cross_play_metrics"].keys()
    habits = result["conventions"][0]
    assert sum(habits["kinds"].values()) == pytest.approx(1)
    totals = dict(zip(result["actions"], np.sum(habits["replies"], axis=1), strict=True))
    assert (totals["play 1"], totals["wait"]) == (pytest.approx(1), 0)
    files = sorted(file.name for file in (tmp_path / "out").iterdir())
    assert files == ["crossplay.json", "matrix.png", "replies.png"]
    assert main(words) == 2
    assert "is not empty" in capsys.readouterr().err
