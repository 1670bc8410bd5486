"""Parsing a text that holds one game, a JSON list of games, or one game on each line."""

import json
import re
from collections.abc import Iterator
from typing import Any

from jaxmarl_coop.errors import UserError

from .fields import plain_key

# JSON5 libraries refuse half an emoji ("\ud83d"), which real exports have, or are far slower. So
# the standard parser reads the text, once its comments and trailing commas are blanked.
_COMMENT = r"//[^\r\n]*|/\*.*?(?:\*/|\Z)"
_LAST_COMMA = rf",(?=(?:\s|{_COMMENT})*+[\]}}])"
_PLAIN = rf'(?:[^"/,]++|"(?:[^"\\\n]++|\\.)*+"?|(?!{_LAST_COMMA}),)++'
_EXTRAS = re.compile(rf"{_PLAIN}|({_COMMENT}|{_LAST_COMMA})", re.DOTALL)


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
    """Return the value of a JSON text, which may have comments, or else a `UserError`."""
    if not text.strip():
        return UserError("the file is empty")
    plain = _EXTRAS.sub(lambda found: re.sub(".", " ", found[1]) if found[1] else found[0], text)
    try:
        # A line that was copied out of a list keeps its comma, and DOS ends a file with Ctrl-Z.
        return json.loads(plain.strip(" \t\xa0\x1a\ufeff,"))
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        return UserError(f"it is not valid JSON: {error.msg} ({place})")
    except (ValueError, RecursionError):
        return UserError("it is nested too deeply, or holds a number that is too long")
