"""Reading JSON objects from a file that holds one, a list of them, or one a line."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from ..errors import UserError

# A string is matched first, so that only what lies outside strings is taken for a comment.
_EXTRAS = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)|,(?=\s*+[\]}])', re.DOTALL)


def json_objects(text: str, mark: str) -> Iterator[tuple[int | None, Any]]:
    """Each object with its line, if it has one to itself. One that is damaged is a `UserError`,
    handed over and not raised, so that the caller may go on.

    Comments and trailing commas are allowed. A file is read line by line if it is no JSON as a
    whole, but some line is an object with the key `mark`.
    """
    whole = _parse(text)
    if isinstance(whole, UserError):
        lines = re.split(r"\r\n?|\n", text)
        if any(_has(_parse(line), mark) for line in lines if line.lstrip().startswith("{")):
            for number, line in enumerate(lines, 1):
                if line.strip() and not line.lstrip().startswith(("//", "#")):
                    yield number, _parse(line, placed=False)
            return
    for value in whole if isinstance(whole, list) else [whole]:
        yield None, value


def plain_key(key: str) -> str:
    """A key without its case and separators."""
    return re.sub(r"[\s_-]", "", key).lower()


def _has(value: Any, key: str) -> bool:
    return isinstance(value, dict) and key in map(plain_key, value)


def _parse(text: str, placed: bool = True) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    cleaned = _EXTRAS.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    try:
        return json.loads(cleaned.strip(" \t\xa0\x1a\ufeff,"))
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, " * placed + f"column {error.colno}"
        return UserError(f"it is not valid JSON: {error.msg} ({place})")
    except (ValueError, RecursionError):
        return UserError("it is nested too deeply, or holds a number that is too long")
