"""A user's game or learner as an object, and a user's presets and scripted players."""

import dataclasses
import importlib
import json
import sys
from pathlib import Path

import pytest

import jaxmarl_coop
from algorithms import ppo, r2d2
from envs.hanabi import Hanabi
from jaxmarl_coop import UserError, load_preset, registry
from jaxmarl_coop.cli import main
from jaxmarl_coop.evaluation.players import players
from jaxmarl_coop.runner import sweep
from jaxmarl_coop.runner.run import resolve
from tests.helpers import SMALL_RUN, python, untraced
from tests.toy_games import Counter

MODULE = """
import dataclasses
from algorithms import r2d2
from jaxmarl_coop import Learner, RandomPolicy
from tests.toy_games import Counter

@dataclasses.dataclass(frozen=True)
class Game(Counter):
    scripted_players = {"dice": RandomPolicy}

class Own(Learner):
    class Config(r2d2.Config):
        presets_of = "r2d2"
"""
PRESETS = """
fast:
  LR: 0.5
  env.agents: 5
  env.agents=4:
    lr: 0.25
Slow:
  extends: fast
  steps: 7
"""


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """A user's module, which lies outside the working folder, and its presets."""
    (tmp_path / "code" / "presets").mkdir(parents=True)
    (tmp_path / "code" / "lab.py").write_text(MODULE)
    (tmp_path / "code" / "presets" / "Game.r2d2.yaml").write_text(PRESETS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "code")
    yield importlib.import_module("lab")
    sys.modules.pop("lab", None)


def test_load_preset_gives_what_the_command_trains():
    env, config = load_preset("r2d2", "hanabi", "paper", **{"env.players": 3}, lr=1e-3)
    run = resolve("r2d2", {"env": "hanabi", "preset": "paper", "env.players": 3, "lr": 1e-3})
    assert (env, config) == (run.env, run.config)
    assert (env.max_len, config.gamma) == (80, 0.999)
    assert load_preset(r2d2, Hanabi(players=3), "paper", lr=1e-3) == (env, config)
    assert ppo.build(*load_preset("ppo", "pursuit")).config.net == "equivariant"
    with pytest.raises(UserError, match="seeds is a key of train"):
        load_preset("ppo", "pursuit", seeds=3)


def test_a_users_presets_lie_beside_the_games_module(lab):
    env, config = load_preset("vdn", "lab:Game", "slow")
    assert (env.agents, config.lr, config.steps, config.method) == (5, 0.5, 7, "vdn")
    env, config = load_preset("r2d2", lab.Game(agents=4))
    assert (env.agents, config.lr) == (4, 0.25)


def test_a_users_learner_takes_its_own_presets_or_else_anothers(lab):
    assert load_preset(lab.Own, "hanabi")[1].lr == load_preset("r2d2", "hanabi")[1].lr
    assert load_preset(lab.Own, "lab:Game")[1].lr == 0.5
    Path("code/presets/Game.Own.yaml").write_text("fast: {lr: 0.125}")
    assert load_preset(lab.Own, "lab:Game")[1].lr == 0.125


def test_looking_for_presets_imports_nothing(lab):
    del sys.modules["lab"]
    assert registry.preset_file("lab:Game", "lab:Own") is None
    assert "lab" not in sys.modules


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fast: {gama: 1}", r"Game.r2d2.yaml: unknown key 'gama'. Did you mean 'gamma'"),
        ("lr: 1", "must hold each preset's name"),
        ("fast: {extends: b}\nb: {extends: fast}", "extends itself"),
        ("fast: {extends: gone}", "unknown preset 'gone'"),
        ("other: {lr: 1}", "unknown preset 'fast'.*other"),
    ],
)
def test_a_mistake_in_a_users_presets_is_refused(lab, text, message):
    Path("code/presets/Game.r2d2.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_preset("r2d2", "lab:Game")


def test_a_game_object_is_trained_as_it_is(lab, monkeypatch):
    run = resolve(lab.Own, {"env": lab.Game()})
    assert (run.algorithm, run.settings.env, run.env) == ("lab:Own", "lab:Game", lab.Game())
    assert run.config.lr == 0.5
    assert resolve("ppo", {"env": Hanabi(), "env.players": 4}).env == Hanabi(players=4)

    def stop(jobs, *_):
        raise UserError(f"training {len(jobs)} runs of {jobs[0].run.env.agents} agents")

    monkeypatch.setattr(sweep, "trace", untraced)
    monkeypatch.setattr(sweep, "train_together", stop)
    with pytest.raises(UserError, match="2 runs of 4 agents"):
        jaxmarl_coop.train("r2d2", {"env": lab.Game(agents=4), "lr": "1,2", "out": "a"})
    with pytest.raises(UserError, match="2 runs of 4 agents"):
        jaxmarl_coop.train("r2d2", {"config": "a/config.yaml", "out": "b"})


@dataclasses.dataclass(frozen=True)
class WithFunction(Counter):
    rule: object = max


def test_an_object_that_a_saved_run_could_not_name_is_refused(lab):
    class Local(Counter):
        pass

    stale = lab.Game()
    importlib.reload(lab)
    for learner, env, message in (
        ("ppo", Local(), "top level"),
        ("ppo", stale, "new instance"),
        ("ppo", WithFunction(), "numbers, text or tuples"),
        ("ppo", Counter, "an instance of an Env"),
        (json, "levers", "neither a module of algorithms nor a Learner"),
        (Counter, "levers", "not a subclass of jaxmarl_coop.Learner"),
    ):
        with pytest.raises(UserError, match=message):
            jaxmarl_coop.train(learner, {"env": env})
    assert not Path("runs").exists()


def test_a_users_scripted_player_is_seated_by_name(lab, capsys):
    assert players(["dice"], lab.Game()) == [jaxmarl_coop.RandomPolicy(lab.Game())]
    assert main(["crossplay", "dice", "random", "env=lab:Game", "games=10"]) == 0
    assert main(["eval", "dize", "env=lab:Game"]) == 2
    assert "Did you mean 'dice'" in capsys.readouterr().err


@pytest.mark.slow
def test_a_game_of_the_main_script_trains_resumes_and_loads(tmp_path):
    script = f"""
import jaxmarl_coop
from tests.toy_games import Recall

class Mine(Recall):
    pass

jaxmarl_coop.train("r2d2", {SMALL_RUN} | dict(env=Mine(), out="a", keep="best"))
assert jaxmarl_coop.resume("a", 704)["steps"] == 704
assert jaxmarl_coop.load_policy("a").env == Mine()
try:
    jaxmarl_coop.train("r2d2", dict(env=Mine(), out="a"))
except jaxmarl_coop.UserError as error:
    print(error)
"""
    result = python("-c", script, cwd=tmp_path)
    assert "go on with that run: jaxmarl_coop.resume('a'" in result.stdout, result.stderr
