"""Writing CSV files that a spreadsheet opens correctly."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any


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
