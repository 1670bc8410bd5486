"""The arguments of JaxMARL's constructors, as options that can be typed, hashed and saved.

Every option is None by default, which leaves the choice to JaxMARL. A list, an array or a mapping
is held as compact JSON text.
"""

import contextlib
import inspect
import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import setting, spell
from jaxmarl_coop.settings.conditions import never

LONGEST_GAME = 10**6
RENAMED = {"max_steps": "horizon"}  # The contract has a `max_steps` of its own.
ANY_ARRAY = object()  # This is the default of an array whose size follows from other options.

_MOST_AGENTS = 256  # JaxMARL loops over agents in Python, so more would take too long to compile.
_COUNTS_OF_STEPS = (
    *("horizon", "episode_length", "num_inner_steps", "num_outer_steps"),
    *("action_repeat", "world_steps_per_env_step"),
)
_LIMITS = dict.fromkeys(_COUNTS_OF_STEPS, (1, LONGEST_GAME))
_LIMITS |= dict.fromkeys(("num_agents", "num_allies", "num_enemies"), (1, _MOST_AGENTS))
_LIMITS |= dict.fromkeys(("num_good_agents", "num_adversaries"), (0, _MOST_AGENTS))
_OBJECTS = ("action_spaces", "observation_spaces", "initial_state_buffer")
_NO_TEXT = "it takes an object, so build the game in Python and wrap it"
_WORD = re.compile(r"""["']([^"']*)["']|([^\s\[\]{},:]+)""")


def defaults_of(kind: type) -> dict[str, Any]:
    """Return the arguments of a JaxMARL class and of its bases, by our names, with defaults."""
    found: dict[str, Any] = {}
    for base in kind.__mro__[:-2]:  # The last two are `MultiAgentEnv` and `object`.
        for name, parameter in inspect.signature(base).parameters.items():
            fixed = base is not kind and name == "num_agents"  # A subclass works that out.
            if parameter.default is not parameter.empty and not fixed:
                found.setdefault(RENAMED.get(name, name), parameter.default)
    return found


def unsettable(names: Iterable[str], fixed: Iterable[str]) -> dict[str, str]:
    """Return the options that take no value, and why. They stay, as stored runs record them."""
    objects = {name: _NO_TEXT for name in names if name in _OBJECTS}
    return objects | dict.fromkeys(fixed, "JaxMARL fixes it in this game")


def field_for(name: str, default: Any, why_not: str | None) -> tuple[str, Any, Any]:
    """Return the name, the type and the declaration of an option, for `make_dataclass`."""
    kind = type(default) | None if type(default) in (bool, int, float, str) else Any
    shown = "its default" if default is None or default is ANY_ARRAY else _shown(default)
    low, high = _LIMITS.get(name, (None, None))
    applies = never(why_not) if why_not else ()
    meaning = f"As in JaxMARL; none: {shown}"
    return name, kind, setting(None, meaning, low=low, high=high, applies=applies)


def held(name: str, value: Any) -> Any:
    """Return the one form in which an option holds `value`, however that was written."""
    try:
        plain = _plain(value)
    except (ValueError, TypeError, RecursionError):
        raise UserError(
            f"{name} must be a number, a word, a list such as [1,2] or a mapping such as "
            f"{{fill: 0.2}}, not {value!r}. For an object, build the game in Python and wrap it."
        ) from None
    return _as_text(plain) if isinstance(plain, list | dict) else plain


def argument(name: str, value: Any, default: Any) -> Any:
    """Return an option's value as JaxMARL takes it, which is an array if its `default` is one."""
    value = _plain(value)
    if isinstance(value, dict):  # JaxMARL takes sizes, such as a map's, as tuples.
        return {key: tuple(x) if isinstance(x, list) else x for key, x in value.items()}
    if default is ANY_ARRAY:
        return jnp.asarray(value)
    if not isinstance(default, np.ndarray | jax.Array):
        return value
    if np.ndim(value) != default.ndim:
        raise UserError(f"{name} must be a list like {_shown(default)}, not {spell(value)}.")
    array = np.asarray(value, float if default.dtype.kind == "f" else None)
    return array if isinstance(default, np.ndarray) else jnp.asarray(array)


def _plain(value: Any) -> Any:
    """Return `value` as JSON's types, with any numbers, flags, lists and mappings in text read."""
    if isinstance(value, np.ndarray | np.generic | jax.Array):
        value = value.tolist()
    if isinstance(value, str):
        value = str.strip(value)  # Unlike `str(value)`, this gives the text of an enum.
        if not value.startswith(("[", "{")):
            return _word(value)
        value = json.loads(_WORD.sub(lambda word: json.dumps(word[1] or word[2]), value))
    if isinstance(value, Mapping):
        return {str(key): _plain(x) for key, x in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(x) for x in value]
    if value is None or (isinstance(value, int | float) and math.isfinite(value)):
        return value
    raise TypeError(value)


def _word(text: str) -> Any:
    for number in (int, float):
        with contextlib.suppress(ValueError):
            return _plain(number(text))
    return {"true": True, "false": False, "none": None, "null": None}.get(text.lower(), text)


def _as_text(plain: Any) -> str:
    return json.dumps(plain, separators=(",", ":"), sort_keys=True)


def _shown(default: Any) -> str:
    if isinstance(default, np.ndarray | jax.Array):
        default = np.asarray(default).astype(str).tolist()  # The shortest digits of a float32.
    plain = _plain(default)
    return _as_text(plain) if isinstance(plain, dict) else spell(plain)
