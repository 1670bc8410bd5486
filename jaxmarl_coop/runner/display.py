"""Tells the user how a run is going, with a bar on a terminal and plain lines anywhere else."""

import contextlib
import time
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn

from .stopping import forgiving

_QUIET_SECONDS = 30  # The longest gap between plain lines.


class Display:
    """A Display writes to `stream`, or nowhere if that is None. A failed write stops no run."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = None if stream is None else forgiving(stream)
        self._bar: Progress | None = None
        self._last_line = time.monotonic()

    def say(self, message: str) -> None:
        """Print one line. It may hold the user's text, so it is never read as markup."""
        if self._bar is not None:
            self._bar.console.out(message, highlight=False)
        elif self._stream is not None:
            with contextlib.suppress(OSError):  # A log's disk may be full.
                print(message, file=self._stream, flush=True)
        self._last_line = time.monotonic()

    def progress(
        self,
        step: int,
        steps: int,
        score: float | tuple[float, float] | None,
        speed: float | None,
        new: bool,
        other_seconds: float | None = 0.0,
        diverged: int = 0,
    ) -> None:
        """Show the state of training. What is None is not known yet.

        `score` is the latest one, or in a sweep the lowest and the highest, and leaves out the
        `diverged` seeds. It is `new` if it has just been measured. `other_seconds` is the time to
        go that these steps, at `speed` steps a second, do not account for.
        """
        line = f"step {short(step)}/{short(steps)}  "
        if isinstance(score, tuple):
            line += f"runs score {score[0]:.2f} to {score[1]:.2f}"
        else:
            line += "score -" if score is None else f"score {score:.2f}"
        if diverged:
            line += f" ({diverged} diverged)"
        if speed is not None:
            left = clock((steps - step) / speed + (other_seconds or 0))
            at_least = other_seconds is None and step < steps
            line += f"  {speed:,.0f} steps/s  {'over ' * at_least}{left} left"
        self.advance(step, steps, line, new)

    def advance(self, done: int, total: int, line: str, new: bool = False) -> None:
        """Move the bar, or away from a terminal print `line` if it is `new` or one is overdue."""
        if self._stream is not None and self._stream.isatty():
            self._running_bar().update(TaskID(0), completed=done, total=total, description=line)
        elif new or time.monotonic() - self._last_line > _QUIET_SECONDS:
            self.say(line)

    def close(self) -> None:
        """Stop drawing the bar."""
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def _running_bar(self) -> Progress:
        if self._bar is None:
            columns = (BarColumn(bar_width=None), TextColumn("{task.description}", markup=False))
            console = Console(file=self._stream)
            self._bar = Progress(*columns, console=console, refresh_per_second=2, expand=True)
            self._bar.add_task("")
            self._bar.start()
        return self._bar


def short(count: float) -> str:
    """Return a count in short form, such as 12.3M for 12,345,678."""
    for unit, size in (("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if count >= size:
            return f"{count / size:.1f}{unit}"
    return f"{count:.0f}"


def clock(seconds: float) -> str:
    """Return a duration as h:mm:ss."""
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"
