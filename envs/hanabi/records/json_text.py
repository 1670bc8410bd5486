"""Parsing a text that holds one game, a JSON list of games, or one game on each line."""

import re
from collections.abc import Iterator
from typing import Any

from jaxmarl_coop.errors import UserError

from .fields import plain_key


def json_games(text: str) -> Iterator[tuple[int | None, Any]]:
    """Yield each game's line number, if it has a line to itself, and its JSON value.

    The value of a damaged game is a `UserError`, which is not raised, so that the caller may skip
    it. A text is read line by line if it is not JSON as a whole but one of its lines is a game.
    """
    whole = _parse(text)
    if isinstance(whole, UserError):
        lines = re.split(r"\r\n?|\n", text)
        if any(_is_game(_parse(line)) for line in lines if line.lstrip().startswith("{")):
            for number, line in enumerate(lines, 1):
                if line.strip() and not line.lstrip().startswith(("//", "#")):
                    yield number, _parse(line, first_line=number)
            return
    for value in whole if isinstance(whole, list) else [whole]:
        yield None, value


def _is_game(value: Any) -> bool:
    return isinstance(value, dict) and "deck" in map(plain_key, value)


def _parse(text: str, first_line: int = 1) -> Any:
    """Return the value of a JSON5 text, which may have comments, or else a `UserError`."""
    import pyjson5  # Not above: importing a game loads only JAX and NumPy.

    try:
        # A line that was copied out of a list keeps its comma, and DOS ends a file with Ctrl-Z.
        return pyjson5.decode(re.sub(r"\A(\s*),", r"\1 ", text).rstrip(" \t\xa0\x1a,"))
    except pyjson5.Json5NestingTooDeep:
        return UserError("it is nested too deeply")
    except pyjson5.Json5DecoderException as error:
        if not text.strip():
            return UserError("the file is empty")
        # The parser gives the place only in its message, as a count of characters.
        end = int(near[1]) if (near := re.search(r"near (\d+)", str(error.message))) else 0
        line, column = first_line + text.count("\n", 0, end), end - text.rfind("\n", 0, end) - 1
        found = getattr(error, "character", None)
        fault = f"{found!r} is not expected" if found else "a value is unfinished or malformed"
        return UserError(f"it is not valid JSON: {fault} near line {line}, column {column}")
