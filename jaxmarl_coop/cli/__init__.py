"""The `jaxmarl-coop` program. A command is a function from `Arguments` to a JSON-ready result."""

import contextlib
import json
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any

from .. import __version__, registry
from ..errors import UserError, unknown
from ..runner.stopping import Diverged, HostLost, Interrupted, forgiving, stop_signals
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
            with _signals_raised():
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
            return _fail("Stopped.", 128 + getattr(stop, "signal_number", signal.SIGINT))
    return 0


def _run(command: Handler, words: Sequence[str], program: str | None) -> None:
    arguments = parse(words, time.monotonic())
    modules = arguments.values.pop(trust.KEY, ())
    named, typed = [arguments.values.get("env")], [program, *words] if program else ()
    quiet = arguments.json and not arguments.help
    with (
        trust.trusting(modules, named, typed),
        _stdout_to_stderr() if quiet else contextlib.nullcontext(),
    ):
        result = command(arguments)
    if arguments.help:
        print(f"\nOn every command:\n  {trust.KEY + '=MODULE':29} {trust.MEANING}")
    elif arguments.json and result is not None:
        print(_as_json(result))
    sys.stdout.flush()


def _as_json(result: Any) -> str:
    """Return `result` as JSON, with null in place of NaN and infinity, which JSON lacks."""
    return json.dumps(json.loads(json.dumps(result), parse_constant=lambda _: None))


class _Signalled(KeyboardInterrupt):
    """This ends a command on a signal as Ctrl-C does, so that it cleans up in the same way."""

    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


@contextlib.contextmanager
def _signals_raised() -> Iterator[None]:
    """Turn the signals that ask a command to stop into exceptions."""

    def stop(number: int, frame: FrameType | None) -> None:
        raise _Signalled(number)

    numbers = [number for number in stop_signals() if number != signal.SIGINT]
    previous = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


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
