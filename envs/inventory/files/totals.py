"""Telling the rows of a history that are periods from its totals and notes."""

import collections
import itertools
import re
from collections.abc import Sequence
from decimal import Decimal

from .quantities import readings
from .table import Row, Table, is_word, plain_name
from .timelines import Timeline

_WORDS = (
    r"(grand |sub ?)?(totals?|totale|totaal|sum|(gesamt|zwischen)?summe|gesamt(ergebnis)?|ergebnis"
    r"|somme|suma|average|avg|mean|mittelwert)"
)
_ONLY_TOTAL, _SAYS_TOTAL = re.compile(rf"{_WORDS}\W*"), re.compile(rf"\b{_WORDS}\b")
_NO_LABEL = re.compile(r"|null|\\n|\(?all\b.*")
_NOTE = re.compile(r"#|[^\W\d]+(:|\s+[^\W\d])|\(\d+ rows?")
_DATE_PART = re.compile(r"\d+|[^\W\d]{3,}")
_TWICE = "so a sum would count them twice. Delete such rows"

LeftOut = dict[int, str]  # the reason, by the number of the row


def dated_rows(
    table: Table, rows: Sequence[Row], used: Sequence[int], timeline: Timeline
) -> tuple[list[Row], LeftOut]:
    """Return the rows that have a time, and refuse any other with sales that is not a total."""
    kept, left = [row for row in rows if row.number in timeline.times], {}
    if kept and _says_total(kept[-1]) and _adds_up(kept[-1], kept[:-1], used):
        left[kept.pop().number] = "total"
    for row in (row for row in rows if row.number not in timeline.times):
        cell, at_an_end = row.cells[timeline.at], not kept or not kept[0] < row < kept[-1]
        labelled = _SAYS_TOTAL.search(plain_name(cell)) or _says_total(row)
        if not any(readings(row.cells[at]) for at in used):
            left[row.number] = "note"
        elif labelled or (at_an_end and _adds_up(row, kept, used)):
            left[row.number] = "total"
        else:
            wanted = "the number of a period" if timeline.unit else "a date"
            cause = f"{cell[:40]!r} is not {wanted}" if cell else "it is blank"
            raise table.refusal(
                row,
                table.header[timeline.at],
                f"{cause}, but the row has sales. Give it {wanted}, or if it is a total, "
                "write Total there.",
            )
    return kept, left


def undated_rows(
    table: Table, rows: Sequence[Row], used: Sequence[int]
) -> tuple[list[Row], LeftOut]:
    """Return the rows without totals and closing notes, where no date tells them apart."""
    rows, kept, left, since = list(rows), list[Row](), {}, 0
    while rows and 0 not in used and not any(rows[-1].cells[1:]) and _NOTE.match(rows[-1].cells[0]):
        left[rows.pop().number] = "note"
    counts = collections.Counter(cell for row in rows for cell in set(row.cells) if is_word(cell))
    for row in rows:
        # What most rows say is a name, such as Total Goods.
        words = [plain_name(x) if 0 < 2 * counts[x] <= len(rows) else "" for x in row.cells]
        label = words[0]
        if _ONLY_TOTAL.fullmatch(label) or (
            any(map(_SAYS_TOTAL.search, words))
            and (_adds_up(row, kept[since:], used) or _adds_up(row, kept, used))
        ):
            left[row.number], since = "total", len(kept)
        elif _SAYS_TOTAL.match(label):
            raise table.refusal(row, None, _unclear(f"it begins with {row.cells[0][:40]!r}"))
        else:
            kept.append(row)
    if kept and _is_bare(kept[-1], used) and _adds_up(kept[-1], kept[:-1], used, least=4):
        raise table.refusal(kept[-1], None, _unclear("it is the sum of the rows above it"))
    return kept, left


def refuse_dated_totals(
    table: Table, rows: Sequence[Row], used: Sequence[int], timeline: Timeline
) -> None:
    """Refuse dated rows that hold the sum of others, as they would count twice."""
    _refuse_months_among_days(table, rows, timeline)
    for at in set(range(len(table.header))) - {*used, timeline.at}:
        names = {cell: plain_name(cell) for cell in {row.cells[at] for row in rows}}
        for label, name in names.items():
            if not (_SAYS_TOTAL.search(name) or _NO_LABEL.fullmatch(name)) or len(names) == 1:
                continue
            own = [row for row in rows if row.cells[at] == label]
            others = collections.defaultdict(list)
            for row in (row for row in rows if row.cells[at] != label):
                others[timeline.times[row.number]].append(row)
            if (name or own[1:]) and all(
                _adds_up(row, others[timeline.times[row.number]], used, least=0) for row in own
            ):
                raise table.refusal(
                    own[0],
                    table.header[at],
                    f"this row is the total of the others of its date, {_TWICE}, or choose the "
                    "rows to sum with 'where'.",
                )
        labels = {label for label, name in names.items() if _SAYS_TOTAL.search(name)}
        marked = [place for place, row in enumerate(rows) if row.cells[at] in labels]
        for row in _subtotals(rows, marked, used):
            cause = f"this row is the total of the rows beside it, {_TWICE}."
            raise table.refusal(row, table.header[at], cause)


def _subtotals(rows: Sequence[Row], marked: list[int], used: Sequence[int]) -> list[Row]:
    """Return the `marked` rows that sum the rows up to the next such row, above or below.

    Unless most of them do, there are none, as "Total" is then part of a name.
    """
    between = [rows[a + 1 : b] for a, b in itertools.pairwise([-1, *marked, len(rows)])]
    found = [
        rows[place]
        for place, sides in zip(marked, itertools.pairwise(between), strict=True)
        if any(_adds_up(rows[place], side, used, least=1) for side in sides)
    ]
    return found if 2 * len(found) > len(marked) else []


def _refuse_months_among_days(table: Table, rows: Sequence[Row], timeline: Timeline) -> None:
    """Refuse a row such as "Jan 2024" among whole dates, as a pivot table heads its groups so."""
    parts = [len(_DATE_PART.findall(row.cells[timeline.at])) for row in rows]
    if not timeline.unit and 2 in parts and max(parts) > 2:
        row = rows[parts.index(2)]
        cause = f"{row.cells[timeline.at]!r} stands for the days of other rows, {_TWICE}."
        raise table.refusal(row, table.header[timeline.at], cause)


def _unclear(cause: str) -> str:
    return (
        f"{cause}, so it may be a total or a period. Delete it, or add a column of dates or of "
        "period numbers."
    )


def _says_total(row: Row) -> bool:
    return any(_ONLY_TOTAL.fullmatch(plain_name(cell)) for cell in row.cells)


def _is_bare(row: Row, used: Sequence[int]) -> bool:
    """Return whether a row has nothing but numbers."""
    return all(at in used or not cell or readings(cell) for at, cell in enumerate(row.cells))


def _adds_up(row: Row, parts: Sequence[Row], used: Sequence[int], least: int = 2) -> bool:
    """Return whether `row` is the sum of `parts`, of which at least `least` have some sales."""
    columns = [[_size(part.cells[at]) for part in parts] for at in used]
    selling = sum(map(any, zip(*columns, strict=True)))
    return selling >= least and [_size(row.cells[at]) for at in used] == list(map(sum, columns))


def _size(cell: str) -> Decimal:
    if cell.isascii() and cell.isdigit():
        return Decimal(cell)
    return max(readings(cell).values(), default=Decimal(0))
