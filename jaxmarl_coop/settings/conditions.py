"""Conditions say when a key has an effect.

A setting declares that once, with `applies=`. The refusal of a key without an effect, the keys
that `--help` shows, the reference and a run's config.yaml all follow from that declaration.
"""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, TypeVar

from ..errors import UserError
from . import declared, marked, spell, traced_values, values_of

T = TypeVar("T")

_NAMED_KEY = re.compile(r"(\w+)(?:=| above | below )")


@dataclasses.dataclass(frozen=True)
class Condition:
    """A Condition says what a key needs in order to have an effect.

    Attributes:
        needs: the words that follow "it needs", such as "net=mlp" or "a turn-based game".
        holds: the test. Its argument has an attribute for each key of the run, and `env` is the
            game itself. For a game's option, the argument has the game's attributes. None means
            that the key never has an effect, and `needs` is then a clause that says why.
        instead: keys that do the same job elsewhere. A refusal names those that apply.
        harmless: the values that describe the run truly even where the test fails, and so are
            not refused. By default that is the false, zero or empty default of a switch.
        kept: whether the value stays in the run's settings where the test fails, because it
            shapes the stored state or because a Python caller can meet the need in another way.
        of_game: whether `needs` describes a kind of game, so that a refusal names the run's.
    """

    needs: str
    holds: Callable[[Any], object] | None
    instead: tuple[str, ...] = ()
    harmless: tuple[Any, ...] | None = None
    kept: bool = False
    of_game: bool = False

    @property
    def keys(self) -> list[str]:
        """The keys whose values `needs` speaks of."""
        return list(dict.fromkeys(_NAMED_KEY.findall(self.needs)))

    def suggesting(self, *keys: str) -> "Condition":
        """Return this condition with `keys` as those that a refusal points to."""
        return dataclasses.replace(self, instead=keys)


def one_of(key: str, *values: Any) -> Condition:
    """Return the condition that `key` has one of `values`."""
    *earlier, last = map(spell, values)
    needs = f"{key}={', '.join(earlier)} or {last}" if earlier else f"{key}={last}"
    return Condition(needs, lambda run: getattr(run, key) in values)


def above(key: str, limit: float = 0) -> Condition:
    """Return the condition that the number `key` is above `limit`."""
    return Condition(f"{key} above {limit}", lambda run: getattr(run, key) > limit)


def capability(name: str, description: str) -> Condition:
    """Return the condition that the game has the capability called `name`."""

    def holds(run: Any) -> bool:
        env = run.env
        return any(kind.__name__ == name for kind in type(env).__mro__)  # This imports no JAX.

    return Condition(f"a game with {description} ({name})", holds, of_game=True)


def never(why: str, *instead: str, harmless: tuple[Any, ...] | None = None) -> Condition:
    """Return the condition of an inherited key that a learner has no use for."""
    return Condition(why, None, instead, harmless)


def with_conditions(**added: Condition | Sequence[Condition]) -> Callable[[type[T]], type[T]]:
    """Decorate a subclass of a record of settings, to add conditions to keys that it inherits."""

    def decorate(kind: type[T]) -> type[T]:
        if strangers := added.keys() - {field.name for field in declared(kind)}:
            raise TypeError(f"{kind.__name__} has no setting called {min(strangers)!r}.")
        kind._added_conditions = added  # type: ignore[attr-defined]
        return kind

    return decorate


def conditions_of(kind: type, name: str) -> list[Condition]:
    """Return all that the key `name` needs, with the conditions of subclasses first."""
    groups = [vars(base).get("_added_conditions", {}).get(name, ()) for base in kind.__mro__]
    groups.append(_field(kind, name).metadata.get("applies", ()))
    return [x for group in groups for x in ([group] if isinstance(group, Condition) else group)]


def offered(kind: type) -> list[dataclasses.Field[Any]]:
    """Return the fields of a record of settings, without those that never have an effect."""
    return [x for x in declared(kind) if all(one.holds for one in conditions_of(kind, x.name))]


def needs_of(kind: type, name: str) -> str:
    """Return what the key `name` needs in words, or nothing if it always has an effect."""
    return "; ".join(dict.fromkeys(condition.needs for condition in conditions_of(kind, name)))


def unused(record: Any, others: Mapping[str, Any]) -> dict[str, Condition]:
    """Return the keys of `record` that have no effect, each with a condition that fails.

    `others` holds `env` and the runner's keys, for the settings of a learner.
    """
    return _failures(record, _Facts(others, record), kept=True)


def idle(config: Any, env: Any) -> dict[str, Condition]:
    """Return the keys that cannot touch the learner that is built from `config` for `env`.

    Traced values may still change in a built learner, and it may be given a policy to start from.
    So a condition that depends on those, or on the runner's keys, counts as met here.
    """
    return _failures(config, _Facts({"env": env}, config, partial=True), kept=False)


def ruled_out(kind: type, name: str, values: Mapping[str, Any]) -> bool:
    """Say whether `values` of all keys show that `name` has no effect, whatever the game.

    This imports no user's module, so a record's properties stay unknown if `values` name one.
    """
    own_code = any(":" in str(values[key]) for key in marked(kind, "imports"))
    facts: Any = SimpleNamespace() if own_code else object.__new__(kind)
    vars(facts).update(values)
    for condition in (x for x in conditions_of(kind, name) if not x.kept):
        with contextlib.suppress(AttributeError, TypeError):  # `values` lack what it asks for.
            if condition.holds is None or not condition.holds(facts):
                return True
    return False


def is_harmless(record: Any, name: str, condition: Condition) -> bool:
    """Say whether the value of a key that fails `condition` asks for nothing that is missing."""
    value = getattr(record, name)
    if condition.harmless is not None:
        return value in condition.harmless
    return not value and not _field(record, name).metadata.get("plain_default", True)


def cleared(config: T, env: Any) -> T:
    """Return `config` with its default in place of each value that cannot touch its learner."""
    changes = {name: _field(config, name).default for name in _stray(config, env)}
    return dataclasses.replace(config, **changes) if changes else config  # type: ignore[type-var]


def check_used(config: Any, env: Any) -> None:
    """Refuse a value of `config` that is not the default, but cannot have an effect on `env`."""
    if stray := _stray(config, env):
        raise UserError(refusal(config, env, stray[0], idle(config, env)))


def check_options(env: Any, given: Collection[str]) -> None:
    """Refuse an option among those `given` that has no effect in the game `env`."""
    failed = unused(env, {})
    for name in (x for x in given if x in failed and not is_harmless(env, x, failed[x])):
        raise UserError(refusal(env, env, name, failed, "env."))


def refusal(
    record: Any, env: Any, name: str, failed: Mapping[str, Condition], prefix: str = ""
) -> str:
    """Return the message that refuses the key `name`, given all keys that have `failed`."""
    condition, values = failed[name], values_of(record)

    def pairs(keys: Sequence[str]) -> str:
        return " ".join(f"{prefix}{key}={spell(values[key])}" for key in keys if key in values)

    why, given = condition.needs, pairs([name])
    if head := _field(record, name).metadata.get("prefix"):
        given = " ".join(f"{head}.{key}={spell(value)}" for key, value in values[name])
        name = f"{head}.<field>"
    if condition.holds is not None:
        why = f"{prefix}{name} needs {why}"
        if condition.of_game:
            why += f", and {type(env).__name__} is not one"
        elif present := pairs(condition.keys):
            why += f", and this run has {present}"
    better = [prefix + key for key in condition.instead if key in values and key not in failed]
    advice = f"Set {' or '.join(better)} instead." if better else "Leave it out."
    return f"{given} would have no effect: {why}. {advice}"


class _NotKnown(Exception):
    """A condition has read something that is not settled yet."""


class _Facts:
    """A condition reads its facts from this: first from named values, then from a record."""

    def __init__(self, values: Mapping[str, Any], record: Any, partial: bool = False) -> None:
        self._values, self._record, self._partial = values, record, partial

    def __getattr__(self, name: str) -> Any:
        if name in self._values:
            return self._values[name]
        record = self._record
        if self._partial and (name in traced_values(record) or not hasattr(record, name)):
            raise _NotKnown
        return getattr(record, name)


def _failures(record: Any, facts: _Facts, kept: bool) -> dict[str, Condition]:
    def fails(condition: Condition) -> bool:
        try:
            return condition.holds is None or not condition.holds(facts)
        except _NotKnown:
            return False

    found = {}
    for field in declared(record):
        own = [x for x in conditions_of(type(record), field.name) if kept or not x.kept]
        if failed := next(filter(fails, own), None):
            found[field.name] = failed
    return found


def _stray(config: Any, env: Any) -> list[str]:
    """Return the keys that were changed from their defaults, but cannot touch the learner."""
    return [
        name
        for name, condition in idle(config, env).items()
        if _field(config, name).default not in (getattr(config, name), dataclasses.MISSING)
        and not is_harmless(config, name, condition)
    ]


def _field(record: Any, name: str) -> dataclasses.Field[Any]:
    return record.__dataclass_fields__[name]
