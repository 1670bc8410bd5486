"""Trust decides which modules a file may have imported.

A policy or a run folder names a user's game, learner, network or loss as `package.module:Name`.
Importing a module runs its code, so opening a file imports one only if the user has named it too.
"""

import contextlib
import contextvars
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ..errors import UserError

KEY = "trust"
MEANING = (
    "Modules that a file may import for its game, learner, network or loss, which runs their code"
)
_MODULE = re.compile(r"[\w-]+(\.[\w-]+)*")


class _Scope(NamedTuple):
    modules: set[str]  # those that the user has named, and those that files have needed
    command: Sequence[str]  # the words of the command line, if there is one


_scope = contextvars.ContextVar[_Scope | None]("trust", default=None)


@contextlib.contextmanager
def trusting(
    trusted: str | Iterable[str] = (), named: Iterable[Any] = (), command: Sequence[str] = ()
) -> Iterator[None]:
    """Let the files that are opened within this block import more modules.

    Args:
        trusted: the value of `trust=`, as a list or as it was typed.
        named: games and learners that the user has named, whose modules are trusted too.
        command: the command line, which a refusal repeats with the `trust=` that it needs.
    """
    given = {name.partition(":")[0] for name in _items(trusted)}
    for name in sorted(given):
        if not _MODULE.fullmatch(name) or name.endswith(".py"):
            raise UserError(f"trust takes names of modules, such as my_lab.games, not {name!r}.")
    own = {_module_of(item) for value in named if value for item in _items(value)}
    outer = _scope.get() or _Scope(set(), ())
    added = (given | own) - {""} - outer.modules
    outer.modules.update(added)
    token = _scope.set(_Scope(outer.modules, command or outer.command))
    try:
        yield
    finally:
        _scope.reset(token)
        outer.modules.difference_update(added)


def grant(names: Iterable[Any]) -> None:
    """Trust the modules of these objects or `package.module:Name` values until the command ends."""
    spelt = (x.strip() if isinstance(x, str) else getattr(x, "__module__", "") + ":" for x in names)
    if scope := _scope.get():
        scope.modules.update(set(map(_module_of, spelt)) - {""})


def check(names: Iterable[Any], file: str | os.PathLike[str]) -> None:
    """Refuse the names in `file` whose modules are neither trusted nor imported already."""
    scope, needed = _scope.get() or _Scope(set(), ()), set[str]()
    for name in (name for name in names if isinstance(name, str)):
        if not (module := _module_of(name)) or module in scope.modules:
            continue
        if not _MODULE.fullmatch(module):
            raise UserError(f"{file} names {name!r}, which is not of the form package.module:Name.")
        # Asking a module for a name that it lacks can import more, through its `__getattr__`.
        if name.partition(":")[2] in getattr(sys.modules.get(module), "__dict__", ()):
            scope.modules.add(module)
        elif module != "__main__":  # No trust can supply a name that the running script lacks.
            needed.add(module)
    if needed:
        raise UserError(_refusal(file, needed, scope))


def modules() -> set[str]:
    """Return the modules that another command must trust to open what this one has written."""
    return set(scope.modules) if (scope := _scope.get()) else set()


def words() -> list[str]:
    """Return the `trust=` word for those modules, if there are any."""
    return [_word(modules())] if modules() else []


def _refusal(file: str | os.PathLike[str], needed: set[str], scope: _Scope) -> str:
    every = scope.modules | needed
    if scope.command:
        kept = [word for word in scope.command if not re.match(f"(--)?{KEY}=", word.lower())]
        remedy = f"run: {shlex.join([*kept, _word(every)])}"
    else:
        remedy = f"add {_word(every)} to the command, or in Python {KEY}={sorted(every)}."
    return (
        f"{file} needs {' and '.join(sorted(needed))}, and importing a module runs its code. "
        f"If you trust that code, {remedy}"
    )


def _word(names: set[str]) -> str:
    return f"{KEY}={','.join(sorted(names))}"


def _module_of(name: str) -> str:
    """Return the user's module in a name, or nothing for our own games and JaxMARL's."""
    module, colon, _ = name.partition(":")
    return module if colon and module != "jaxmarl" else ""


def _items(value: Any) -> list[str]:
    items = value.strip(" []").split(",") if isinstance(value, str) else value
    several = isinstance(items, Iterable)
    return [text for item in (items if several else [items]) if (text := str(item).strip())]
