"""Decides what ends a command: errors do, signals wait for a save, and a closed stream does not."""

import contextlib
import contextvars
import errno
import os
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, TextIO, TypeVar, cast

T = TypeVar("T")


class Interrupted(Exception):
    """A signal stopped the run, after it had saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number


class Diverged(ArithmeticError):
    """A loss or a parameter stopped being finite. The last good checkpoint is untouched."""


class HostLost(ConnectionError):
    """Another process of the run has stopped answering."""

    def __init__(self, resume_command: str | None = None) -> None:
        super().__init__(
            "another process of this run has stopped, so this one stops too. The last checkpoint "
            "is intact. To go on, start this in every process: "
            + (resume_command or "jaxmarl-coop resume RUN")
        )


class _Abandoned(BaseException):
    """A signal's handler raises this into the work of `unless_signalled`, which catches it."""


class _Signals(list[int]):
    """This lists the signals received, and says whether the next may break off the current work."""

    may_abandon = False

    def note(self, number: int, frame: FrameType | None) -> None:
        self.append(number)
        if self.may_abandon:
            self.may_abandon = False
            raise _Abandoned


_received = contextvars.ContextVar[_Signals | None]("received", default=None)


@contextlib.contextmanager
def signals_handled(handler: Callable[..., None], but: int | None = None) -> Iterator[None]:
    """Give `handler` the signals that ask a command to stop, if this is the main thread.

    A hangup is among them unless it is being ignored, as it is under `nohup`.
    """
    hangs_up = hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
    numbers = [signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if hangs_up else [])]
    with contextlib.ExitStack() as stack:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            if number != but:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect the signals that ask for a stop, for the loop to act on when it is safe to save.

    Repeats are collected too: schedulers and process groups often deliver one signal twice. Within
    another such block it shares that one's list, so that no signal is lost between the two.
    """
    if (outer := _received.get()) is not None:
        yield outer
        return
    token = _received.set(received := _Signals())
    try:
        with signals_handled(received.note):
            yield received
    finally:
        _received.reset(token)


def unless_signalled(work: Callable[[], T]) -> T | None:
    """Return the result of `work`, or None as soon as there is a deferred signal.

    It is broken off at any point, so it must write nothing and exchange nothing with other
    processes. A compiled call that is under way may end first.
    """
    if (signals := _received.get()) is None:
        return work()
    with contextlib.suppress(_Abandoned):
        try:
            signals.may_abandon = True
            return None if signals else work()
        finally:
            signals.may_abandon = False
    return None


def forgiving(stream: TextIO | None) -> TextIO:
    """Return `stream`, made to drop its text once its terminal or its reader has gone.

    Python gives None for a standard stream that was closed from the start.
    """
    return cast(TextIO, _Forgiving(stream or open(os.devnull, "w")))  # noqa: PTH123


class _Forgiving:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        # A pipe on Windows has no λ, and a name that holds one must not end the command.
        encoding = getattr(self._stream, "encoding", None) or "utf-8"
        with self._forgiven():
            self._stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        return len(text)

    def flush(self) -> None:
        with self._forgiven():
            self._stream.flush()

    @contextlib.contextmanager
    def _forgiven(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.EIO, errno.EPIPE):
                raise
            # Python would try the buffered text again as it exits, and end with status 120.
            with contextlib.suppress(OSError), open(os.devnull, "w") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())
