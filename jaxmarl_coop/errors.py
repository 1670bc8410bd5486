"""The error for a user's mistake, and the wording shared by its messages."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """A user's input is wrong. The command line prints only the message, and exits with 2."""


def unknown(kind: str, name: object, choices: Iterable[str], nearest: str = "") -> UserError:
    """Return the error for a name that is not among `choices`, suggesting the nearest one.

    `nearest` is the caller's own guess, used if it is a choice.
    """
    choices = list(choices)
    message = f"unknown {kind} {name!r}."
    if not choices:
        return UserError(f"{message} There are none.")
    if nearest not in choices:
        nearest = "".join(difflib.get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5))
    if nearest:
        message += f" Did you mean {nearest!r}?"
    if len(choices) <= (12 if nearest else 100):
        message += f" Choices: {', '.join(choices)}."
    return UserError(message)
