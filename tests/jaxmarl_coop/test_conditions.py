"""A key that is given has an effect, or is refused with the key that applies."""

import dataclasses
import itertools
import shutil

import pytest

from algorithms import obl, ppo, r2d2
from jaxmarl_coop import UserError, make, registry
from jaxmarl_coop._io.yaml_file import as_yaml
from jaxmarl_coop.cli import main
from jaxmarl_coop.cli.arguments import parse
from jaxmarl_coop.learner import LearnerConfig
from jaxmarl_coop.report.runs import _departures
from jaxmarl_coop.report.saved import read_run
from jaxmarl_coop.runner import sweep
from jaxmarl_coop.runner.config_file import preset_names, read_preset, read_settings
from jaxmarl_coop.runner.keys import Keys
from jaxmarl_coop.runner.run import RunSettings, resolve
from jaxmarl_coop.settings import declared, keys_of, setting
from jaxmarl_coop.settings.conditions import (
    above,
    check_options,
    check_used,
    conditions_of,
    offered,
    with_conditions,
)
from tests.helpers import DATA, ROOT, untraced


def typed(line, **more):
    arguments = parse(line.split(), 0)
    return resolve(arguments.words[0], arguments.values | more)


def written(folder, text):
    (folder / "config.yaml").write_text(text)
    return str(folder / "config.yaml")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ppo env=levers width=512", "width=512 would have no effect.*net=mlp. Set hidden instead"),
        ("ppo env=levers width=64", "Set hidden instead"),
        ("r2d2 env=org hidden=[512,512]", "this run has net=lstm. Set width instead"),
        ("obl env=hanabi batch_size=1", "needs replay=true.*Set minibatch_size instead"),
        ("obl env=hanabi preset=paper epochs=2", "Set gradient_steps instead"),
        ("obl env=hanabi later_steps=9", "needs levels above 1"),
        ("obl env=hanabi levels=2 minutes=1 later_steps=9", "needs minutes=none"),
        ("clone env=hanabi gamma=.5", "learns no reward"),
        ("impala env=pursuit clip=.2", "needs surrogate=clipped"),
        ("ppo env=levers kl_target=.1", "needs kl_weight above 0"),
        ("ppo env=levers first_std=1", "needs continuous actions"),
        ("ppo env=hanabi team_reward=false", "stepping=all"),
        ("mappo env=levers state=global", "global state .GlobalState., and Levers is not one"),
        ("dqn env=levers init=some/run head_gain=1", "init=none"),
        ("r2d2 env=levers epsilon=.1", "Set epsilons instead"),
        ("r2d2 env=hanabi aux_labels=cards", "aux_weight above 0"),
        ("vdn env=hanabi sharing=independent sizes_per_seat=true", "needs method=iql"),
        ("dqn env=two-step rollout_length=1 n_step=5", "rollout_length above 1"),
        ("best_response env=levers refresh=true", "a partner that is saved"),
        ("fcp env=levers refresh=true", "a partner that is saved"),
        ("ppo env=levers value_weight=0 value_clip=1", "value_weight above 0"),
        ("rainbow env=levers huber_delta=2", "needs atoms=0"),
        ("ia2c env=org env.agents=3 prediction=forecast", "needs form=pair"),
        ("modular env=arms layers=2", "Set width or latent_width instead"),
        ("belief env=hanabi policy=rule-based temperature=1", "a trained policy"),
        ("ppo env=pursuit env.n_catch=3", "this run has env.surround=true"),
    ],
)
def test_a_key_without_an_effect_is_refused_with_what_applies(line, message):
    with pytest.raises(UserError, match=message):
        typed(line)


@pytest.mark.parametrize(
    "line",
    [
        "r2d2 env=hanabi net=mlp hidden=[8]",  # The preset's sizes are for another network.
        "mappo env=hanabi hidden=[8] activation=tanh",  # They shape the critic.
        "impala env=pursuit surrogate=clipped clip=.1",
        "rainbow env=levers net=ffwd atoms=0 noisy=0",
        "ppo env=pursuit penalty_start=0 penalty_end=0 other_play=false stepping=all",
        "best_response env=hanabi method=iql sharing=shared",
        "r2d2 env=hanabi init=hanabi-2p aux_labels=trinary",
        "belief env=hanabi policy=hanabi-2p temperature=1",
        "ppo env=pursuit env.surround=false env.n_catch=3",
    ],
)
def test_a_key_that_has_an_effect_or_asks_for_nothing_is_taken_and_repeated(line, tmp_path):
    run = typed(line)
    again = resolve(run.algorithm, {"config": written(tmp_path, run.to_yaml())})
    assert again.change(config=None) == run


def test_a_file_that_the_user_wrote_is_checked_but_yields_to_the_command_line(tmp_path):
    with pytest.raises(UserError, match="Set hidden instead"):
        typed("ppo env=levers", config=written(tmp_path, "width: 8"))
    file = written(tmp_path, "net: lstm\nwidth: 8")
    assert typed("ppo env=levers net=mlp", config=file).config.net == "mlp"


def test_a_record_has_no_value_that_cannot_touch_its_run():
    recorded = typed("r2d2 env=hanabi net=mlp").values()
    assert "hidden" in recorded
    assert not recorded.keys() & {"width", "row_width", "mixer_width", "value_min", "state"}


def test_a_record_that_sets_every_key_still_loads(tmp_path):
    usual = typed("ppo env=levers")
    everything = {"algorithm": "ppo"} | usual.values() | keys_of(usual.config) | {"width": 512}
    file = written(tmp_path, as_yaml(everything))
    assert resolve("ppo", {"config": file}).change(config=None) == usual
    with pytest.raises(UserError, match="Set hidden instead"):
        resolve("ppo", {"config": file, "width": 8})


def test_a_key_that_is_added_to_a_record_must_have_an_effect(tmp_path):
    record = typed("ppo env=levers").to_yaml()
    assert resolve("ppo", {"config": written(tmp_path, record), "net": "lstm"}).config.net == "lstm"
    with pytest.raises(UserError, match="Set hidden instead"):
        resolve("ppo", {"config": written(tmp_path, f"{record}width: 512"), "seed": 1})
    with pytest.raises(UserError, match="format version 3"):
        resolve("ppo", {"config": written(tmp_path, record.replace("version: 2", "version: 3"))})


def test_the_record_of_a_sweep_still_loads(tmp_path):
    file = shutil.copytree(DATA / "sweep-v1", tmp_path / "old") / "config.yaml"
    file.write_text(file.read_text() + "hidden: [512]\n")
    assert (
        resolve("r2d2", {"config": str(file), "env": read_settings(file)["env"]}).config.width == 8
    )


@pytest.fixture
def swept(tmp_path, monkeypatch):
    monkeypatch.setattr(sweep, "trace", untraced)

    def runs(**given):
        keys = Keys.read("ppo", {"env": "levers", "out": tmp_path} | given).split()
        return [point.run for point in sweep.Sweep.new(keys).points]

    return runs


def test_a_sweep_needs_each_key_in_one_of_its_runs(swept):
    assert [run.values().get("width") for run in swept(net="mlp,lstm", width=128)] == [None, 128]
    for keys in ({"width": "8,16"}, {"width": 8, "lr": "1,2"}):
        with pytest.raises(UserError, match="Set hidden instead"):
            swept(**keys)


def test_a_sweep_trains_runs_that_differ_to_no_effect_once(swept):
    runs = swept(net="mlp,lstm", width="8,16")
    assert [run and run.values().get("width", "any") for run in runs] == ["any", None, 8, 16]


# A preset may also hold values for these choices, which its users are expected to make.
CHOICES = {
    "hanabi.obl": [{"levels": 2}],
    "org.ia2c": [{"first_weights": "glorot"}],
    "inventory.ppo": [{"critic": "graph"}, {"critic": "central"}],
    **{f"HeuristicEnemySMAX.{name}": [{"net": "mlp"}] for name in ("ppo", "r2d2")},
    "pursuit.ppo": [{"net": "mlp"}, {"sharing": "independent"}],
    **{f"pursuit.{name}": [{"sharing": "independent"}] for name in ("dqn", "apex", "rainbow")},
}


PEERS = [pytest.mark.peers, pytest.mark.slow]
PRESETS = [
    pytest.param(
        file, id=f"{file.parts[-3]}/{file.stem}", marks=PEERS * ("jaxmarl_games" in file.parts)
    )
    for file in sorted(ROOT.glob("envs/*/presets/*.yaml"))
]


def game_and_learner(file):
    game, learner = file.stem.split(".")
    if "jaxmarl_games" in file.parts:
        pytest.importorskip("jaxmarl")
        game = f"jaxmarl:{game}"
    return game, learner


@pytest.mark.parametrize("file", PRESETS)
def test_no_preset_sets_a_key_without_an_effect(file):
    game, learner = game_and_learner(file)
    usual = read_preset(file, "fast")
    for preset in preset_names(file):
        values = read_preset(file, preset)
        keys = {key for key in values if preset == "fast" or values[key] != usual.get(key)}
        for choice in [{}, *CHOICES.get(file.stem, [])]:
            keys &= resolve(learner, {"env": game, "preset": preset} | choice).unused.keys()
        assert not keys, preset


@pytest.mark.parametrize("file", PRESETS)
def test_a_report_takes_a_run_of_a_preset_for_that_preset(file, tmp_path):
    game, learner = game_and_learner(file)
    variants = {"ppo": ["mappo", "ippo"], "r2d2": ["vdn", "qmix"]}.get(learner, [])
    cases = [(learner, {"preset": x}) for x in preset_names(file)] + [(x, {}) for x in variants]
    for name, keys in [*cases, (learner, {"minutes": 2})]:
        (tmp_path / "config.yaml").write_text(resolve(name, {"env": game} | keys).to_yaml())
        found = _departures(read_run(tmp_path, "a"))
        assert found.keys() == {"algorithm", "preset", *keys}, found


@pytest.mark.parametrize("learner", registry.LEARNERS)
def test_conditions_speak_of_keys_that_exist(learner):
    kind = registry.learner_module(learner).Config
    keys = {field.name for field in declared(kind) + declared(RunSettings)}
    for field in offered(kind):
        for condition in conditions_of(kind, field.name):
            assert {*condition.keys, *condition.instead} <= keys


def test_build_refuses_a_value_without_an_effect():
    env = make("levers")
    with pytest.raises(UserError, match="Set hidden instead"):
        ppo.build(env, config := ppo.Config(width=512))
    assert ppo.build(env, dataclasses.replace(config, net="lstm")).spec.network.width == 512
    assert ppo.build(env, ppo.Config(kl_target=0.1))  # `init` may still be given a kl_weight.


def test_build_refuses_the_settings_of_another_kind_of_learner():
    with pytest.raises(UserError, match=r"r2d2.build needs a r2d2.Config.*algorithms.obl.Config"):
        r2d2.build(make("cat-or-dog"), obl.Config())
    kinds = ["r2d2", "pqn", "ppo", "ia2c", "obl", "belief", "best_response", "clone", "modular"]
    for one, other in itertools.permutations(map(registry.learner_module, kinds), 2):
        with pytest.raises(UserError, match="ignore or misread"):
            one.build(make("cat-or-dog"), other.Config())
    with pytest.raises(UserError, match="needs method=qmix"):
        registry.learner_module("qmix").build(make("two-step"), r2d2.Config())
    assert r2d2.build(make("two-step"), registry.learner_module("dqn").Config()).config.n_step == 1


def test_a_users_own_settings_and_a_games_options_are_checked_alike():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Own(LearnerConfig):
        layers: int = setting(0, "Layers")
        units: int = setting(8, "Units in each", applies=above("layers"))

    check_used(Own(layers=1, units=4), None)
    with pytest.raises(UserError, match="units needs layers above 0, and this run has layers=0"):
        check_used(Own(units=4), None)
    with pytest.raises(TypeError, match="no setting called 'unit'"):
        with_conditions(unit=above("layers"))(Own)
    with pytest.raises(UserError, match=r"env\.n_catch=3 would have no effect"):
        check_options(make("pursuit", n_catch=3), ["n_catch"])


def shown(line, capsys):
    assert main(["train", *line.split(), "--help"]) == 0
    text = capsys.readouterr().out
    return text, [
        row.split("=")[0].strip()
        for row in text.splitlines()
        if row[:3].strip() and row[:2] == "  "
    ]


def test_help_with_a_game_shows_the_keys_that_apply_and_the_common_ones_first(capsys):
    text, keys = shown("r2d2 env=hanabi preset=paper", capsys)
    run = typed("r2d2 env=hanabi preset=paper")
    every = {field.name for field in declared(run.config) + declared(run.settings)}
    assert every - set(keys) == run.unused.keys() >= {"hidden", "mixer_width"}
    assert {"steps", "width", "lr"} <= set(keys[:15])
    assert "lr=6.25e-05" in text
    assert "env.max_len=80" in text
    assert "Presets: fast, hour" in text


def test_help_without_a_game_says_what_each_key_needs(capsys):
    text, keys = shown("clone", capsys)
    assert "LSTM layers. Needs net=lstm or publ-lstm" in text
    assert "gamma" not in keys


def test_help_claims_no_preset_where_there_is_none(capsys):
    text, _ = shown("ppo env=levers", capsys)
    assert "levers has no preset for ppo" in text
    assert "fast" not in text.replace("faster", "")


def test_a_record_of_format_2_still_loads():
    run = resolve("ppo", {"config": str(DATA / "config-v2.yaml")})
    assert (run.settings.env, run.config.lr, run.config.hidden) == ("levers", 0.01, (64, 64))
