"""Read the values in a recorded game's JSON, with a clear message for each one that is wrong."""

import contextlib
import re
import reprlib
from collections.abc import Callable
from typing import Any

from jaxmarl_coop.errors import UserError


class BadMove(UserError):
    """This is a fault in one move. The message begins with the move's number, counted from 1."""


class Fields:
    """This reads a JSON object whose keys may be in any case. Messages call the object `what`."""

    def __init__(self, value: Any, what: str) -> None:
        if not isinstance(value, dict):
            raise UserError(f"{what} must be a JSON object, not {reprlib.repr(value)}")
        self._what, self._values = what, {plain_key(key): item for key, item in value.items()}

    def __len__(self) -> int:
        return len(self._values)

    def get(self, *names: str) -> Any:
        """Return the value under the first of `names` that has one, or None."""
        found = (self._values.get(name.lower()) for name in names)
        return next((value for value in found if value is not None), None)

    def need(self, *names: str) -> Any:
        """Return what `get` does, and refuse a missing value."""
        if (value := self.get(*names)) is None:
            raise UserError(f"{self._what} has no {' or '.join(map(repr, names))}")
        return value

    def items(self, *names: str) -> list[Any]:
        """Return what `need` does, and refuse anything but a list."""
        if not isinstance(value := self.need(*names), list):
            raise UserError(f"{names[0]!r} must be a list, not {reprlib.repr(value)}")
        return value

    def number(self, *names: str, low: int = 0, high: int) -> int:
        """Return what `need` does, and refuse anything but a whole number from `low` to `high`."""
        given = self.need(*names)
        name = next(name for name in names if self.get(name) is not None)
        if not low <= (value := whole(given, repr(name))) <= high:
            raise UserError(f"{name!r} must be from {low} to {high}, not {value}")
        return value

    def is_set(self, name: str) -> bool:
        """Return whether the option `name` is there, and is neither false nor zero."""
        return str(self.get(name)).strip().lower() not in ("none", "false", "0", "0.0", "")


def plain_key(key: str) -> str:
    """Return a key in lower case and without spaces, hyphens or underscores."""
    return re.sub(r"[\s_-]", "", key).lower()


def each_move(moves: list[Any], make: Callable[[Any], None]) -> None:
    """Call `make` on each of `moves`, and put the move's number in front of any fault."""
    for number, move in enumerate(moves, 1):
        try:
            make(move)
        except UserError as error:
            raise BadMove(f"move {number}: {error}") from None


def whole(value: Any, what: str) -> int:
    """Return `value` as an integer. Other programs may write 12 as 12.0, or as text."""
    if type(value) is int:
        return value
    with contextlib.suppress(TypeError, ValueError):
        if not isinstance(value, bool) and float(value).is_integer():
            return int(float(value))
    raise UserError(f"{what} must be a whole number, not {reprlib.repr(value)}")
