"""Finding the header and the rows of a table, in a CSV file or on a sheet of a workbook."""

import csv
import dataclasses
import functools
import io
import itertools
import operator
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxmarl_coop._io.text_file import read_text
from jaxmarl_coop.errors import UserError, unknown

from . import workbook
from .quantities import readings

MAX_BYTES, MAX_ROWS = 2**25, 500_000
_HEADER_ROWS = 50  # How far down the header may stand.
_DELIMITERS = ";\t|,"  # A single column takes the first, so that "12,0" stays one cell.
_MERIT = operator.attrgetter("merit")


class Row(NamedTuple):
    """A Row holds its number, as a spreadsheet shows it, and the text of its cells."""

    number: int
    cells: list[str]


@dataclasses.dataclass(frozen=True)
class Table:
    """A Table holds the rows below a header that are not blank, each as wide as the header."""

    name: str  # of the file, and of the sheet if it has any
    header: list[str]  # as `plain_name` gives them
    top: int  # the header's row
    rows: list[Row]
    remarks: list[Row]  # comments, and repeats of the header

    def place(self, column: str) -> int:
        """Return the index of a column, and refuse a name that is missing or stands twice."""
        if (name := plain_name(column)) not in self.header:
            raise unknown(f"column of {self.name}:", column, filter(None, self.header))
        if self.header.count(name) > 1:
            raise UserError(f"{self.name}, row {self.top}: the column {column!r} stands twice.")
        return self.header.index(name)

    def refusal(self, row: Row, column: str | None, cause: object) -> UserError:
        """Return the error for a fault in a row, or in one of its cells."""
        cell = f", column {column!r}" if column else ""
        return UserError(f"{self.name}, row {row.number}{cell}: {cause}")


class _Start(NamedTuple):
    """A _Start is the best header in one way to read a file: a delimiter, or a sheet."""

    merit: tuple[int, int, int]  # the numbers of its wanted columns, of its words and of its cells
    way: str
    header: Row
    below: Iterator[Row]


def read_table(path: Path, wanted: Sequence[str], sheet: str | None = None) -> Table:
    """Return the table whose header names most of the `wanted` columns.

    Of several such headers it takes the widest, as a title may repeat a name.
    """
    names = {plain_name(name) for name in wanted}
    if workbook.is_workbook(path):
        with workbook.sheets(path) as sheets:
            start = _on_one_sheet(path, sheets, names, sheet)
            return _table(f"{path}, sheet {start.way!r}", start, names)
    if sheet:
        raise UserError(f"{path} is no workbook, so it has no sheet {sheet!r}.")
    if "\0" in (text := read_text(path, MAX_BYTES, "a table")):
        raise UserError(f"{path} is not a text file. Save the sheet as CSV or .xlsx.")
    lines = {
        mark: csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True)
        for mark in _DELIMITERS
    }
    try:
        return _table(str(path), max(_starts(path, lines, names), key=_MERIT), names)
    except csv.Error as error:
        raise UserError(f"{path} is not valid CSV: {error}.") from None


@functools.lru_cache(maxsize=2**16)
def plain_name(name: str) -> str:
    """Return a name in lower case, with one space between its words."""
    return re.sub(r"[\s_\-]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def is_word(cell: str) -> bool:
    """Return whether a cell holds any letter."""
    return any(map(str.isalpha, cell))


def _starts(path: Path, ways: Mapping[str, Iterable[list[str]]], names: set[str]) -> list[_Start]:
    def merit(row: Row) -> tuple[int, int, int]:
        cells = [plain_name(cell) for cell in row.cells if cell]
        return len(names & set(cells)), sum(map(is_word, cells)), len(cells)

    starts = []
    for way, lines in ways.items():
        stripped = ([cell.strip() for cell in cells] for cells in lines)
        rows = (Row(number, cells) for number, cells in enumerate(stripped, 1) if any(cells))
        if first := list(itertools.islice(rows, _HEADER_ROWS)):
            header = max(_possible_headers(first, names), key=merit)
            below = itertools.chain(first[first.index(header) + 1 :], rows)
            starts.append(_Start(merit(header), way, header, below))
    if not starts:
        raise UserError(f"{path} is empty.")
    return starts


def _possible_headers(rows: list[Row], names: set[str]) -> Iterator[Row]:
    """Leave out a row with numbers below one of as many words, as a node's name may be in it."""
    widest = 0
    for row in rows:
        cells = [cell for cell in row.cells if cell]
        if not any(readings(cell) and plain_name(cell) not in names for cell in cells):
            widest = max(widest, len(cells) + (not row.cells[0]))  # An index has no name.
            yield row
        elif len(cells) > widest or widest == 1:
            yield row


def _on_one_sheet(
    path: Path, sheets: dict[str, Iterable[list[str]]], names: set[str], sheet: str | None
) -> _Start:
    if sheet:
        if not (named := {x: y for x, y in sheets.items() if plain_name(x) == plain_name(sheet)}):
            raise unknown(f"sheet of {path}:", sheet, sheets)
        sheets = named
    starts = _starts(path, sheets, names)
    if len(fitting := [repr(x.way) for x in starts if x.merit[0] == len(names)]) > 1:
        raise UserError(
            f"{path}: the sheets {' and '.join(fitting)} have the same columns. "
            f"Choose one, as in sheet: {fitting[0]}."
        )
    return max(starts, key=_MERIT)


def _table(name: str, start: _Start, names: set[str]) -> Table:
    header = [plain_name(cell) for cell in start.header.cells]
    table, width = Table(name, header, start.header.number, [], []), len(header)
    places = [at for at, column in enumerate(header) if column in names and is_word(column)]
    for count, row in enumerate(start.below):
        if count == MAX_ROWS:
            raise UserError(f"{name} has more than {MAX_ROWS:,} rows, the limit for a table.")
        cells = row.cells
        if cells[0].startswith("#") and not any(cells[1:]) and header[0] not in names:
            table.remarks.append(row)
            continue
        cells += [""] * (width - len(cells))
        if places and plain_name(cells[places[0]]) in header and _is_header(table, row, places):
            table.remarks.append(row)
        elif any(cells[width:]) and not all(map(is_word, filter(None, cells))):
            hint = "A number with a comma needs quotes, or another separator."
            raise table.refusal(row, None, f"it has more cells than the header. {hint}")
        else:
            table.rows.append(row)
    return table


def _is_header(table: Table, row: Row, places: list[int]) -> bool:
    """Return whether a row repeats the header, as it does where exports have been joined."""
    names = [plain_name(cell) for cell in row.cells]
    if all(names[at] == table.header[at] for at in places):
        return True
    if all(table.header[at] in names for at in places):
        raise table.refusal(row, None, "it repeats the header with the columns in another order.")
    return False
