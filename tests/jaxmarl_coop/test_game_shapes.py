"""A command refuses a game whose shapes break the contract, before it makes anything."""

import dataclasses

import jax
import jax.numpy as jnp
import pytest

from jaxmarl_coop import Box, UserError
from jaxmarl_coop.cli import main
from jaxmarl_coop.conformance import check_shapes
from tests.toy_games import Counter, Crane


@dataclasses.dataclass(frozen=True)
class SeesDict(Counter):
    def observe(self, state, view=None):
        return {"all": super().observe(state)}


@dataclasses.dataclass(frozen=True)
class SeesTooMuch(Counter):
    observation_spec = Box((2,))


@dataclasses.dataclass(frozen=True)
class CrossedBounds(Crane):
    action_spec = Box((4,), [0, 0, 2, 0], 1)


@dataclasses.dataclass(frozen=True)
class Untraceable(Counter):
    def pay(self, state, actions):
        return 1.0 if state.time else 0.0


@dataclasses.dataclass(frozen=True)
class Widening(Counter):
    def reset(self, key):
        return super().reset(key)._replace(score=jnp.int32(0))

    def metrics(self, state):
        return {"score": jnp.float32(state.score)}


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (SeesDict, r"shapes_and_dtypes: observe.* is a dict, not float32\[3, 3\]"),
        (SeesTooMuch, r"shapes_and_dtypes: observe.* not float32\[3, 2\]"),
        (CrossedBounds, "declarations: action_spec"),
        (Untraceable, "shapes_and_dtypes: TracerBoolConversionError"),
        (Widening, "state_keeps_its_shapes: .*score is float32"),
    ],
)
def test_the_broken_rule_is_named(game, message):
    with pytest.raises(UserError, match=f"{game.__name__} breaks the rule {message}"):
        check_shapes(game())


def test_a_sound_game_passes_without_a_compilation(caplog):
    @dataclasses.dataclass(frozen=True)
    class StartsFromPythonNumbers(Counter):
        def reset(self, key):
            return super().reset(key)._replace(time=0, score=0.0)

    with jax.log_compiles():
        check_shapes(StartsFromPythonNumbers(agents=7))
    assert "Compiling" not in caplog.text


@pytest.mark.parametrize("command", ["train ppo out=run", "eval random"])
def test_a_command_exits_with_the_rule_and_leaves_nothing(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main([*command.split(), f"env={__name__}:SeesDict"]) == 2
    assert "SeesDict breaks the rule shapes_and_dtypes" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
