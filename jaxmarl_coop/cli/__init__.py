"""The `jaxmarl-coop` command. A command is a function from `Arguments` to a JSON-ready result."""

import contextlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from .. import __version__, registry
from ..errors import UserError, unknown
from ..runner.stopping import Diverged, HostLost, Interrupted
from .arguments import Arguments, parse

Command = Callable[[Arguments], Any]


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command line, and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["--version"]:
        print(__version__)
        return 0
    return run_command(_dispatch, words)


def run_learner(name: str) -> NoReturn:
    """The `__main__` of a learner's module."""
    sys.exit(main(["train", name, *sys.argv[1:]]))


def run_command(command: Command, words: Sequence[str]) -> int:
    """Run `command` with the conventions of every command: `--json`, messages, exit statuses."""
    try:
        arguments = parse(words, time.monotonic())
        with (
            _output_kept_clean()
            if arguments.json and not arguments.help
            else contextlib.nullcontext()
        ):
            result = command(arguments)
    except UserError as error:
        return _fail(f"error: {error}", 2)
    except HostLost as error:
        _fail(f"error: {error}", 1)
        sys.stdout.flush()
        os._exit(1)  # On its way out, JAX would wait for the lost process and then abort.
    except (Diverged, OSError) as error:
        return _fail(f"error: {error}", 1)
    except Interrupted as stop:
        return _fail(str(stop), 128 + stop.signal_number)
    except KeyboardInterrupt:
        return _fail("Stopped.", 130)
    if arguments.json and result is not None:
        print(json.dumps(result))
    return 0


@contextlib.contextmanager
def _output_kept_clean() -> Iterator[None]:
    """Compiled libraries, such as Gloo, write to standard output behind Python's back."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def _dispatch(arguments: Arguments) -> Any:
    if not arguments.words:
        if arguments.values:
            raise UserError(f"name a command first: {', '.join(registry.COMMANDS)}.")
        lines = [f"  {name:12}{summary}" for name, (_, summary) in registry.COMMANDS.items()]
        print("usage: jaxmarl-coop COMMAND [key=value ...] [--json] [--help]\n", *lines, sep="\n")
        return None
    name, *words = arguments.words
    if name not in registry.COMMANDS:
        raise unknown("command", name, registry.COMMANDS)
    return registry.load(registry.COMMANDS[name][0])(arguments._replace(words=words))


def _fail(message: str, status: int) -> int:
    print(message, file=sys.stderr, flush=True)
    return status
