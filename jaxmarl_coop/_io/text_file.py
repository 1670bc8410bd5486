"""Reading the text files that editors and spreadsheets write, and writing CSV for spreadsheets."""

import csv
import gzip
import io
import math
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..errors import UserError

# In order of preference. UTF-16 needs its byte-order mark, and Latin-1 fits any bytes.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252", "latin_1"]


def read_text(path: Path, most: int, what: str) -> str:
    """Return the text of a file in UTF-8, UTF-16 or Windows-1252, which may be gzipped.

    A file of more than `most` bytes is refused, with `what` as the name for its kind.
    """
    from charset_normalizer import from_bytes  # Not above: a game imports this module.

    try:
        with path.open("rb") as file:
            raw = (gzip.open(file) if file.peek(2)[:2] == b"\x1f\x8b" else file).read(most + 1)  # noqa: SIM115
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(f"cannot read {path}: {reason}.") from None
    if len(raw) > most:
        raise UserError(f"{path} is larger than {most >> 20} MiB, the limit for {what}.")
    # The library's own ranking looks for prose, and takes a short UTF-8 "£5" for Windows-1252.
    fits = from_bytes(raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    return str(min(fits, key=lambda fit: _ENCODINGS.index(fit.encoding)))


def as_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    """Return the rows as CSV, in UTF-8 with the byte-order mark that spreadsheets look for."""
    text = io.StringIO(newline="")
    csv.writer(text).writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        return f"{value:.10g}"
    # A spreadsheet would run such text as a formula.
    return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
