"""Making the `Env` class for a game in JaxMARL's registry, or for an object that a user built."""

import dataclasses
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from jaxmarl_coop._extras import import_jaxmarl
from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.precision import in_32_bits

from . import options
from .families import family_of
from .game import JaxMarlGame, Result, WithShapedReward, WithWorldState, first_moves, refusing

_PREFIX = "jaxmarl:"
_NEED_OBJECTS = {"LearnedPolicyEnemySMAX": "the enemy's network and its parameters"}
_wrapped: dict[str, type[JaxMarlGame]] = {}


def game_class(name: str) -> type[JaxMarlGame]:
    """Return the class of the game `jaxmarl:<name>`, with its arguments as options."""
    if name in _wrapped:
        return _wrapped[name]
    known = import_jaxmarl(f"the game {_PREFIX}{name}").registered_envs
    if name not in known:
        refusal = unknown("game of JaxMARL", name, [*known, *_wrapped])
        raise UserError(f"{refusal} A game that `wrap` has named needs that call in each program.")
    if name in _NEED_OBJECTS:
        raise UserError(
            f"{_PREFIX}{name} needs {_NEED_OBJECTS[name]}, so build it in Python and wrap it."
        )
    return _registered_class(name)


def wrap(game: Any, name: str) -> JaxMarlGame:
    """Return JaxMARL's object `game` as an `Env`, which this program knows as `jaxmarl:<name>`."""
    taken = import_jaxmarl("wrap").registered_envs
    if not isinstance(name, str) or not re.fullmatch(r"[\w-]+", name) or name in taken:
        raise UserError(
            f"a wrapped game needs a name of letters, digits, - and _ that none of JaxMARL's has, "
            f"not {name!r}."
        )
    kind = class_of(game, _PREFIX + name)
    env, _wrapped[name] = kind(), kind
    return env


def class_of(game: Any, name: str) -> type[JaxMarlGame]:
    """Return the class that plays JaxMARL's object `game`. `name` finds the object again."""
    if not isinstance(game, import_jaxmarl(name).environments.MultiAgentEnv):
        raise UserError(
            f"{name} must be an instance of JaxMARL's MultiAgentEnv, not {game!r}. For a game "
            "under one of its wrappers, such as LogWrapper, give the game within."
        )
    return _objects_class(game, name)


@functools.cache
def _objects_class(game: Any, name: str) -> type[JaxMarlGame]:
    return _make_class(name, _bases(game, name, probe=True), lambda **_: game, {}, [], [])


@functools.cache
@in_32_bits
def _registered_class(name: str) -> type[JaxMarlGame]:
    full = _PREFIX + name
    construct = functools.partial(import_jaxmarl(full).make, name)
    with refusing(f"JaxMARL cannot make {full}"), jax.ensure_compile_time_eval():
        game = construct()
    family = family_of(game)
    own = family.own_fields()
    named = {field[0] for field in own}
    defaults = {
        option: default
        for option, default in (options.defaults_of(type(game)) | family.more_defaults()).items()
        if option == "num_agents" or not (option in named or hasattr(family, option))
    }
    bases = _bases(game, full, family is JaxMarlGame)
    fixed = family.fixed_arguments(construct, defaults)
    return _make_class(full, bases, construct, defaults, fixed, own)


def _make_class(
    name: str,
    bases: tuple[type, ...],
    construct: Callable[..., Any],
    defaults: Mapping[str, Any],
    fixed: Sequence[str],
    own_fields: Sequence[tuple[str, Any, Any]],
) -> type[JaxMarlGame]:
    unsettable = options.unsettable(defaults, fixed)
    fields = [
        *own_fields,
        *(options.field_for(k, x, unsettable.get(k)) for k, x in defaults.items()),
    ]
    shared = {"registered_name": name, "construct": staticmethod(construct), "defaults": defaults}
    shared |= {"unsettable": unsettable}
    title = name.rpartition(":")[2]
    return dataclasses.make_dataclass(title, fields, bases=bases, namespace=shared, frozen=True)


def _bases(game: Any, name: str, probe: bool) -> tuple[type, ...]:
    """Return the game's family, and with `probe` whatever else a step of it turns out to offer."""
    family = family_of(game)
    if not probe:
        return (family,)
    result = _traced_step(game, name)
    offered = {
        WithWorldState: "world_state" in result.obs,
        WithShapedReward: _by_agent(game, result.info.get("shaped_reward")),
    }
    return *(x for x, has in offered.items() if has and not issubclass(family, x)), family


@in_32_bits
def _traced_step(game: Any, name: str) -> Result:
    """Return the shapes that a step gives, or refuse a game that breaks JaxMARL's interface."""

    def first_step() -> Result:
        key = jax.random.PRNGKey(0)
        obs, inner = game.reset(key)
        _check_by_agent(game, name, {"observations": obs})
        result = Result(*game.step_env(key, inner, first_moves(game)))
        _check_by_agent(game, name, {"rewards": result.rewards, "dones": result.dones})
        return result

    with refusing(f"{name} cannot be played through its reset and step_env"):
        return jax.eval_shape(first_step)


def _check_by_agent(game: Any, name: str, parts: Mapping[str, Any]) -> None:
    for what in (what for what, values in parts.items() if not _by_agent(game, values)):
        raise UserError(
            f"{name} cannot be played, as it departs from JaxMARL's own interface: its {what} are "
            "not a dictionary with an entry for each agent."
        )


def _by_agent(game: Any, values: Any) -> bool:
    return isinstance(values, Mapping) and all(agent in values for agent in game.agents)
