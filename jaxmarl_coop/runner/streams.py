"""Lets a command go on writing to a terminal or a pipe that has closed."""

import contextlib
import errno
import os
from collections.abc import Iterator
from typing import Any, TextIO, cast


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
        with self._forgiven():
            self._stream.write(text)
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
