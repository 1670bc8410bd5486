"""The `jaxmarl-coop` program. A command is a function from `Arguments` to a JSON-ready result."""

import contextlib
import json
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any

from .. import __version__, registry
from ..errors import UserError, unknown
from ..runner.stopping import Diverged, HostLost, Interrupted, forgiving, signals_handled
from ..settings import trust
from .arguments import Arguments, parse

Handler = Callable[[Arguments], Any]


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command line, and return its exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["--version"]:
        return run_command(lambda _: print(__version__), [])
    return run_command(_dispatch, words, program="jaxmarl-coop")


def run_command(command: Handler, words: Sequence[str], program: str | None = None) -> int:
    """Run `command` with what every command has: `--json`, `trust=`, messages and exit statuses.

    `program` is what the user typed before `words`, for messages that repeat the command.
    """
    out, err = forgiving(sys.stdout), forgiving(sys.stderr)
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            with signals_handled(_interrupt, but=signal.SIGINT):
                _run(command, words, program)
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
        except KeyboardInterrupt as stop:
            return _fail("Stopped.", 128 + (stop.args[0] if stop.args else signal.SIGINT))
    return 0


def _run(command: Handler, words: Sequence[str], program: str | None) -> None:
    arguments = parse(words, time.monotonic())
    modules = arguments.values.pop(trust.KEY, ())
    named, typed = [arguments.values.get("env")], [program, *words] if program else ()
    quiet = arguments.json and not arguments.help
    with (
        trust.trusting(modules, named, typed),
        _logging_to_stderr(),
        _stdout_to_stderr() if quiet else contextlib.nullcontext(),
    ):
        result = command(arguments)
    if arguments.help:
        print(f"\nOn every command:\n  {trust.KEY + '=MODULE':29} {trust.MEANING}")
    elif arguments.json and result is not None:
        # JSON has no NaN or infinity, so they become null.
        print(json.dumps(json.loads(json.dumps(result), parse_constant=lambda _: None)))
    sys.stdout.flush()


def _interrupt(number: int, frame: FrameType | None) -> None:
    """End a command on a signal as Ctrl-C does, so that it cleans up in the same way."""
    raise KeyboardInterrupt(number)


@contextlib.contextmanager
def _logging_to_stderr() -> Iterator[None]:
    """Show what the package logs, such as the rows that it read of a file, and each line once."""
    log, handler, seen = logging.getLogger("jaxmarl_coop"), logging.StreamHandler(), set[str]()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in seen
        seen.add(record.getMessage())
        return new

    handler.addFilter(is_new)
    level, log.propagate = log.level, False
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = True


@contextlib.contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Redirect the file descriptor itself, since compiled libraries such as Gloo write to it."""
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
