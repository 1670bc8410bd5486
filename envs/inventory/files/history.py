"""Columns of demand from a CSV file, as the spreadsheets of different countries save it."""

import contextlib
import csv
import datetime
import io
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np

from jaxmarl_coop._io.text_file import read_text
from jaxmarl_coop.errors import UserError, unknown

from ..demand import MAX_QUANTITY

MAX_BYTES, MAX_ROWS = 2**24, 100_000
_HEADER_ROWS = 50  # How far down the header may stand.
_DELIMITERS = ";\t|,"  # A single column takes the first, so that "12,0" stays one cell.
_MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and that of thousands
_TOTAL = re.compile(r"(grand |sub ?)?(totals?|sum|summe|gesamt|average|mean)\b.*")
_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y-%m", "%d.%m.%Y", "%d.%m.%y", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y"),
    *("%m/%d/%y", "%d-%m-%Y", "%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%b %d, %Y", "%B %d, %Y"),
)

Row = tuple[int, list[str]]  # its number as a spreadsheet shows it, and its cells


def read_columns(path: Path, names: Sequence[str], decimal: str | None) -> dict[str, np.ndarray]:
    """Return each column as int32[periods], oldest first. `decimal` is "point", "comma" or None."""
    text = read_text(path, MAX_BYTES, "a history")
    if text.startswith("PK\x03\x04") or "\0" in text:
        raise UserError(f"{path} is not a text file. Save the sheet as CSV.")
    try:
        header, rows = _table(path, text, names)
    except csv.Error as error:
        raise UserError(f"{path} is not valid CSV: {error}.") from None
    places = {name: header.index(plain_name(name)) for name in names}
    rows = _periods(path, header, rows, set(places.values()))
    mark = decimal or _decimal_mark(cells[at] for _, cells in rows for at in places.values())
    columns = {}
    for name, at in places.items():
        columns[name] = np.zeros(len(rows), np.int32)
        for period, (number, cells) in enumerate(rows):
            try:
                columns[name][period] = _quantity(cells[at], mark)
            except UserError as error:
                raise UserError(f"{path}, row {number}, column {name!r}: {error}") from None
    return columns


def plain_name(name: str) -> str:
    """Return a name in lower case, with one space between its words."""
    return re.sub(r"[\s_\-]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    stripped = ([cell.strip() for cell in cells] for cells in lines)
    return ((number, cells) for number, cells in enumerate(stripped, 1) if any(cells))


def _table(path: Path, text: str, names: Sequence[str]) -> tuple[list[str], list[Row]]:
    """Return the header's plain names, and the rows below it.

    The header is the row that names most of the columns; of several, the widest, as a title may
    repeat a name. That also decides the delimiter.
    """
    wanted = {plain_name(name) for name in names}
    candidates = [
        (delimiter, number, [plain_name(cell) for cell in cells])
        for delimiter in _DELIMITERS
        for number, cells in itertools.islice(_rows(text, delimiter), _HEADER_ROWS)
    ]
    if not candidates:
        raise UserError(f"{path} is empty.")
    delimiter, top, header = max(
        candidates, key=lambda row: (len(wanted & set(row[2])), sum(map(_is_word, row[2])))
    )
    for name in names:
        if plain_name(name) not in header:
            raise unknown(f"column of {path}:", name, filter(None, header))
        if header.count(plain_name(name)) > 1:
            raise UserError(f"{path}, row {top}: the column {name!r} stands twice.")
    below = (row for row in _rows(text, delimiter) if row[0] > top)
    if len(rows := list(itertools.islice(below, MAX_ROWS + 1))) > MAX_ROWS:
        raise UserError(f"{path} has more than {MAX_ROWS:,} rows, the limit for a history.")
    return header, rows


def _periods(path: Path, header: list[str], rows: list[Row], used: set[int]) -> list[Row]:
    """Return the rows that are periods, padded to the header's width, and the oldest first."""
    periods = []
    for number, cells in rows:
        if cells[0].startswith("#") and not any(cells[1:]) and 0 not in used:
            continue
        if any(cells[len(header) :]):
            raise UserError(
                f"{path}, row {number}: it has more cells than the header. "
                "A number with a comma needs quotes, or another separator."
            )
        cells = (cells + [""] * len(header))[: len(header)]
        labels = [plain_name(x) for at, x in enumerate(cells) if at not in used and _is_word(x)]
        repeats_header = all(
            _is_word(cells[at]) and plain_name(cells[at]) == header[at] for at in used
        )
        if not (repeats_header or (labels and _TOTAL.fullmatch(labels[0]))):
            periods.append((number, cells))
    while periods and 0 not in used and _is_note(periods[-1][1]):
        periods.pop()
    if not periods:
        raise UserError(f"{path} has no rows below its header.")
    for at in sorted(set(range(len(header))) - used):
        if readings := _dates([cells[at] for _, cells in periods]):
            return _oldest_first(path, header[at], periods, readings)
    return periods


def _is_word(cell: str) -> bool:
    return any(map(str.isalpha, cell))


def _is_note(cells: list[str]) -> bool:
    """Return whether a row holds only a sentence, such as a source or the date of an export."""
    return not any(cells[1:]) and bool(re.match(r"#|[^\W\d]+(:|\s+[^\W\d])", cells[0]))


def _dates(cells: list[str]) -> list[list[datetime.datetime]]:
    """Return every way to read all the cells as dates. For instance, 01/02/2024 has two."""
    readings = []
    for form, time in itertools.product(_DATES, ("", " %H:%M", " %H:%M:%S", "T%H:%M:%S")):
        with contextlib.suppress(ValueError):
            readings.append([datetime.datetime.strptime(cell, form + time) for cell in cells])
    return readings


def _oldest_first(
    path: Path, column: str, periods: list[Row], readings: list[list[datetime.datetime]]
) -> list[Row]:
    """Reverse an export that puts the newest row first, and refuse dates in any other order."""
    steps = [[(a < b) - (a > b) for a, b in itertools.pairwise(dates)] for dates in readings]
    for way in (1, -1):
        if any(set(own) <= {way} for own in steps):
            return periods[::way]
    fault = max(next(i for i, way in enumerate(own) if way != (own[0] or 1)) for own in steps)
    raise UserError(
        f"{path}, row {periods[fault + 1][0]}, column {column!r}: the date repeats or is out of "
        "order. Give one row for each period, sorted by date."
    )


def _quantity(cell: str, decimal: str | None) -> int:
    """Return the number in `cell`, whose `decimal` mark is "point", "comma" or unknown."""
    if not cell:
        raise UserError("the demand is blank. Write 0 for a period without any.")
    if cell.isascii() and cell.isdigit() and len(cell) < len(str(MAX_QUANTITY)):
        return int(cell)
    readings = _readings(cell)
    values = {value for mark, value in readings.items() if decimal in (None, mark)}
    if not values:
        raise UserError(
            f"{cell[:40]!r} is not a number{f' with a decimal {decimal}' * bool(readings)}."
        )
    if len(values) > 1:
        raise UserError(
            f"{cell!r} may be {min(values).normalize():f} or {max(values):f}. Save it without a "
            "thousands separator, or add 'decimal: point' or 'decimal: comma' beside 'csv'."
        )
    value = values.pop()
    if not 0 <= value <= MAX_QUANTITY:
        raise UserError(f"a demand must be from 0 to {MAX_QUANTITY:,}, not {cell[:40]}.")
    if value != value.to_integral_value():
        raise UserError(f"a demand must be a whole number, not {cell[:40]}.")
    return int(value)


def _decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that some cells need and none rules out, as "12,0" needs the comma."""
    readings = (_readings(cell) for cell in cells if not cell.isdigit())
    needed = {next(iter(own)) for own in readings if len(own) == 1}
    return needed.pop() if len(needed) == 1 else None


def _readings(cell: str) -> dict[str, Decimal]:
    """Return the cell's value under each decimal mark for which it is well formed."""
    text, readings = unicodedata.normalize("NFKC", cell).replace("\u2212", "-"), {}
    for name, (point, group) in _MARKS.items():
        whole = rf"[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|\d+"
        if found := re.fullmatch(rf"([+-]?)({whole})(?:[{point}](\d*))?([eE][+-]?\d\d?)?", text):
            sign, digits, fraction, exponent = found.groups("")
            digits = re.sub(r"\D", "", digits)
            readings[name] = Decimal(f"{sign}{digits}.{fraction}{exponent}")
    return readings
