"""Declared settings: dataclass fields with a meaning and limits, read from text and checked once.

Games, learners and the runner all declare their keys this way, so one parser, one set of error
messages and one `--help` serve them all. This imports no JAX, so `--help` answers at once.
"""

import contextlib
import copy
import dataclasses
import functools
import math
import numbers
import os
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

from ..errors import UserError, unknown

T = TypeVar("T")

_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}
_LARGEST = 10**18


def setting(
    default: T,
    meaning: str,
    *,
    low: float | None = None,
    high: float | None = None,
    choices: Sequence[str] = (),
    traced: bool = False,
    path: bool | str = False,
    applies: Any = (),
    common: bool = False,
    imports: bool = False,
    prefix: str = "",
) -> T:
    """Declare a dataclass field that users set as a key, with its help line and its limits.

    Args:
        default: the value that the key has if nothing sets it.
        meaning: the key's line in `--help`.
        low: the smallest value allowed.
        high: the largest value allowed.
        choices: the words allowed, in lower case.
        traced: whether the value fixes no shape, so that one compiled program serves any value.
        path: whether the value may name files, which a run folder then keeps copies of.
            "records" says that they hold recorded games, and "settings" that it is a file of keys.
        applies: the `Condition`, or several, that the key needs in order to have an effect.
        common: whether `--help` shows the key among the first.
        imports: whether the value may be `package.module:Name`, or from Python the object itself.
            A file that names such a module needs `trust=`.
        prefix: makes the field a tuple of (name, value) pairs, which gathers the keys
            `<prefix>.<name>=`. The values are left as they came.
    """
    facts = {"meaning": meaning, "low": low, "high": high, "choices": choices, "traced": traced}
    more = {"path": path, "applies": applies, "common": common, "imports": imports}
    metadata = {**facts, **more, "prefix": prefix, "plain_default": default}
    return dataclasses.field(default=default, metadata=metadata)


def with_defaults(**defaults: Any) -> Callable[[type[T]], type[T]]:
    """Decorate a subclass of a dataclass of settings, to give some of them other defaults."""

    def decorate(kind: type[T]) -> type[T]:
        inherited = {field.name: field for field in declared(kind)}
        for name, default in defaults.items():
            field = copy.copy(inherited[name])
            field.default = default
            setattr(kind, name, field)
        kind.__annotations__ = {name: inherited[name].type for name in defaults}
        return dataclasses.dataclass(frozen=True, kw_only=True)(kind)

    return decorate


def check_settings(record: Any) -> None:
    """Convert a frozen dataclass's fields to their declared types and check their limits.

    Call it from `__post_init__`.
    """
    for field in declared(record):
        value = read_setting(type(record), field.name, getattr(record, field.name))
        object.__setattr__(record, field.name, value)


def from_values(kind: type[T], values: Mapping[str, Any], what: str = "key") -> T:
    """Build the dataclass `kind` from values that may still be text."""
    read: dict[str, Any] = {}
    for key, value in values.items():
        if (name := field_of(kind, key)) in (key, None):
            read[key] = read_setting(kind, key, value, what)
        else:
            read[name] = (*read.get(name, ()), (key.partition(".")[2], value))
    for field in declared(kind):
        if field.name not in read and field.default is field.default_factory is dataclasses.MISSING:
            raise UserError(f"the {what} {field.name!r} has no default, so it must be given.")
    return kind(**read)


def each(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply `function` to a setting's value, or to each item if the value is a tuple."""
    return tuple(map(function, value)) if isinstance(value, tuple) else function(value)


def user_path(path: str | os.PathLike[str]) -> Path:
    """Return a path that a user typed, with `~` expanded."""
    try:
        return Path(path).expanduser()
    except RuntimeError:
        raise UserError(f"{path} begins with an unknown home folder. Is a / missing?") from None


def with_absolute_paths(record: T) -> T:
    """Return `record` with absolute paths for the files it names, so any folder finds them."""

    def absolute(value: Any) -> Any:
        return str(user_path(value).resolve()) if value and user_path(value).exists() else value

    changes = {name: each(absolute, getattr(record, name)) for name in marked(record, "path")}
    return dataclasses.replace(record, **changes) if changes else record  # type: ignore[type-var]


def read_setting(kind: type, name: str, value: Any, what: str = "key") -> Any:
    """Convert `value` to the type of the field `name` of `kind`, or refuse it, naming the field."""
    fields = {field.name: field for field in declared(kind)}
    if name not in fields:
        if field_of(kind, name):
            return value
        raise unknown(what, name, fields)
    facts, hint = fields[name].metadata, _types(kind).get(name, Any)
    if facts.get("prefix"):
        return tuple(sorted(dict(value).items()))
    if facts.get("imports"):
        if not isinstance(value, str | list | dict | numbers.Number | None):
            return value  # It is the object itself.
        if isinstance(value, str) and ":" in value:
            return value.strip()
        if isinstance(value, list) or "." in str(value):
            raise UserError(f"give {name} as one package.module:Name, with a colon, or one object.")
        hint = str | None if fields[name].default is None else str
    value = _convert(name, value, hint)
    if facts.get("choices") and value is not None:
        several = isinstance(value, tuple)
        value = tuple(x.lower() for x in value if x.lower() != "none") if several else value.lower()
        for item in value if several else (value,):
            if item not in facts["choices"]:
                raise unknown(name, item, facts["choices"])
    each(lambda item: _check_limits(name, item, facts.get("low"), facts.get("high")), value)
    return value


def declared(record: Any) -> list[dataclasses.Field[Any]]:
    """Return the fields that a caller may set. There are none if `record` is no dataclass."""
    if not dataclasses.is_dataclass(record):
        return []
    return [field for field in dataclasses.fields(record) if field.init]


def values_of(record: Any) -> dict[str, Any]:
    """Return the values of a dataclass's settings, by the names of their fields."""
    return {field.name: getattr(record, field.name) for field in declared(record)}


def field_of(kind: type, key: str) -> str | None:
    """Return the name of the field that `key` sets: its own, or the one that gathers its prefix."""
    head, dot, _ = key.partition(".")
    for field in declared(kind):
        prefix = field.metadata.get("prefix")
        if (dot and head == prefix) if prefix else key == field.name:
            return field.name
    return None


def keys_of(record: Any) -> dict[str, Any]:
    """Return a record's settings as users write them, with a key for each gathered pair."""
    keys: dict[str, Any] = {}
    for field in declared(record):
        value, prefix = getattr(record, field.name), field.metadata.get("prefix")
        keys |= {f"{prefix}.{name}": x for name, x in value} if prefix else {field.name: value}
    return keys


def marked(record: Any, mark: str) -> list[str]:
    """Return the names of the settings declared with `mark`, such as "path" or "imports"."""
    return [field.name for field in declared(record) if field.metadata.get(mark)]


def import_name(value: Any) -> str:
    """Return `package.module:Name` for a class or a function, to stand for it in a file."""
    name = getattr(value, "__qualname__", f"<{type(value).__name__} object>")
    return f"{getattr(value, '__module__', type(value).__module__)}:{name}"


def spell(value: Any) -> str:
    """Return a value as a user would type it on the command line."""
    if callable(value):
        return import_name(value)
    if isinstance(value, list | tuple):
        return f"[{','.join(map(spell, value))}]"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def same_value(first: Any, second: Any) -> bool:
    """Say whether two values of a key of unknown type are spellings of one, as yes and true are."""
    for kind in (bool, tuple[float, ...]):
        with contextlib.suppress(UserError):
            return bool(_convert("", first, kind) == _convert("", second, kind))
    return spell(first).strip().lower() == spell(second).strip().lower()


def traced_values(record: Any) -> dict[str, float]:
    """Return the settings that fix no shape, and so can change without compiling again."""
    return {name: getattr(record, name) for name in marked(record, "traced")}


@functools.cache
def _types(kind: type) -> dict[str, Any]:
    try:
        return typing.get_type_hints(kind)
    except NameError:  # A user's annotation names something imported only for type checkers.
        return {field.name: type(field.default) for field in declared(kind)}


def _convert(name: str, value: Any, kind: Any) -> Any:
    word = value.strip().lower() if isinstance(value, str) else None
    if typing.get_origin(kind) in (types.UnionType, typing.Union):
        options = typing.get_args(kind)
        if type(None) in options and (value is None or word in ("none", "null", "~")):
            return None
        *earlier, last = (option for option in options if option is not type(None))
        for option in earlier:
            with contextlib.suppress(UserError):
                return _convert(name, value, option)
        return _convert(name, value, last)
    if typing.get_origin(kind) is tuple:
        item_kind = typing.get_args(kind)[0]
        return tuple(_convert(name, item, item_kind) for item in _items(name, value))
    if kind is bool:
        if (spelt := word or str(value).lower()) not in _BOOLEANS:
            raise UserError(f"{name} must be true or false, not {value!r}.")
        return _BOOLEANS[spelt]
    if kind in (int, float):
        return _number(name, value, kind)
    if kind is str:
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if not isinstance(value, str):
            raise UserError(f"{name} must be text, not {value!r}.")
        return value.strip()
    return value


def _items(name: str, value: Any) -> Sequence[Any]:
    if isinstance(value, list | tuple):
        return value
    text = str(value).strip()
    if text.startswith("[") and text.endswith("]"):
        return [item for item in text[1:-1].split(",") if item.strip()]
    if "," in text:
        raise UserError(f"{name} is a list, which goes in brackets: {name}=[{text}].")
    return [value]


def _number(name: str, value: Any, kind: type) -> int | float:
    wanted = "a whole number" if kind is int else "a number"
    refusal = f"{name} must be {wanted}, not {value!r}."
    if isinstance(value, bool) or not isinstance(value, str | numbers.Real):
        raise UserError(refusal)
    try:
        number = Decimal(str(value))  # Exact, so that 1e10 and large seeds stay whole.
    except InvalidOperation:
        if "," in str(value):
            refusal += " Give one value, with a decimal point and no commas."
        raise UserError(refusal) from None
    if not number.is_finite() or not math.isfinite(float(number)):
        raise UserError(refusal)
    if kind is float:
        return float(number)
    if abs(number) > _LARGEST:
        raise UserError(f"{name} must be at most {_LARGEST:.0e} in size, not {value!r}.")
    if number != number.to_integral_value():
        raise UserError(refusal)
    return int(number)


def _check_limits(name: str, value: Any, low: float | None, high: float | None) -> None:
    if not isinstance(value, int | float):
        return
    if low is not None and high is not None and not low <= value <= high:
        raise UserError(f"{name} must be from {low} to {high}, not {value}.")
    if low is not None and value < low:
        raise UserError(f"{name} must be at least {low}, not {value}.")
    if high is not None and value > high:
        raise UserError(f"{name} must be at most {high}, not {value}.")


class Stage(NamedTuple):
    """A Stage is one run in a chain of runs.

    Another learner's stage starts from its own preset, and one of the same learner from all the
    settings of the chain. `values` are keys as on the command line, and win over those.
    """

    name: str  # of its folder
    values: Mapping[str, Any]
    algorithm: str | None = None
    time_share: float = 1.0  # against the other stages', where `minutes` sets the length
    population: int = 0  # if not 0, it trains so many seeds that no ordinary run has
    partners_from: str | None = None  # an earlier stage, whose snapshots join its `partners`


@dataclasses.dataclass(frozen=True, kw_only=True)
class LearnerConfig:
    """Every learner's `Config` derives from this class. Its sizes are totals over all devices.

    Attributes:
        presets_of: the name of another learner whose presets this one takes, such as "r2d2".
        fixed: the keys whose defaults this learner's name stands for. Those win over its presets,
            and a run that asks for other values is refused.
        scored_by: the keys that decide what its score means, if that is not one of self-play.
    """

    presets_of: ClassVar[str] = ""
    fixed: ClassVar[tuple[str, ...]] = ()
    scored_by: ClassVar[tuple[str, ...]] = ()

    steps: int = setting(
        1_000_000,
        "Game steps to train for, rounded up to whole updates; schedules span them",
        low=1,
        traced=True,
        common=True,
    )

    def __post_init__(self) -> None:
        check_settings(self)

    @property
    def reread(self) -> tuple[str, ...]:
        """The keys whose files are read again during the run, so that it keeps no copy of them."""
        return ()

    def stages(self, home: Path) -> list[Stage]:
        """Return the chain of runs in `home` that these settings ask for, or [] for one run."""
        return []
