"""The ways in which a run ends early."""

import contextlib
import contextvars
import signal
import threading
from collections.abc import Iterator
from types import FrameType

_received = contextvars.ContextVar[list[int] | None]("received", default=None)


class Interrupted(Exception):
    """A signal stopped the run, after it had saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number = signal_number


class Diverged(ArithmeticError):
    """A loss or a parameter stopped being finite. The last good checkpoint is untouched."""


class HostLost(ConnectionError):
    """Another process of the run has stopped answering."""

    def __init__(self) -> None:
        super().__init__(
            "another process of this run has stopped, so this one stops too. The last checkpoint "
            "is intact: start `jaxmarl-coop resume` on the run folder in every process."
        )


def stop_signals() -> list[int]:
    """The signals that ask a command to stop, where this thread may handle them.

    A hangup is among them unless it is being ignored, as it is under `nohup`.
    """
    if threading.current_thread() is not threading.main_thread():
        return []
    hangs_up = hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if hangs_up else [])]


@contextlib.contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect the `stop_signals` in a list, for the loop to act on when it is safe to save.

    Repeats are collected too: schedulers and process groups often deliver one signal twice. Within
    another such block it shares that one's list, so that no signal is lost between the two.
    """
    if (outer := _received.get()) is not None:
        yield outer
        return
    token = _received.set(received := list[int]())

    def note(number: int, frame: FrameType | None) -> None:
        received.append(number)

    previous = {number: signal.signal(number, note) for number in stop_signals()}
    try:
        yield received
    finally:
        _received.reset(token)
        for number, handler in previous.items():
            signal.signal(number, handler)
