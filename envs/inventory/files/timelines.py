"""Finding the column that says when each row of a table happened."""

import dataclasses
import itertools
import re
from collections.abc import Collection, Sequence

from . import dates
from .quantities import readings
from .table import Row, Table, plain_name

_UNITS = {
    "date": "date datetime timestamp time ds dt datum fecha data",
    "day": "day tag jour día dia giorno dag",
    "week": "week wk woche kw kalenderwoche semaine semana settimana",
    "month": "month monat mois mes mese maand",
    "quarter": "quarter quartal",
    "year": "year yr fy jahr année año anno jaar",
    "period": "period periode période periodo t hour",
}
_UNIT_OF = {word: unit for unit, words in _UNITS.items() for word in words.split()}
_FILLERS = re.compile(r"\b(no|nr|num|number|id|key|index|iso|fiscal|calendar|of \w+)\b|[#.]")
# Names such as "YearMonth" and "Week ending", which count only if no other column dates the rows.
_LOOSE_NAME = re.compile(
    r"(?:(?:sales?|trading|retail|order|fiscal|calendar|iso|year|yr|yyyy) ?)*"
    r"(week|wk|month|day|period|(?<=yyyy)(?:ww|mm))"
    r" ?(?:no|nr|num|number|id|key|label|(?:start|end)(?:ing)?)?"
)
_LIKE_A_DATE = re.compile(r"(?<![\d#])(19|20)\d\d(\d{4})?(?!\d)|^\d\d?[./-]\d")
_MONTH_AND_NUMBER = re.compile(r"([^\W\d]{3,})\.?[ -]+([0-3]?\d)")
_COUNT = re.compile(r"(?:(?:20\d\d ?)?([^\W\d]+)[ .#]*|20\d\d(?=[0-5]\d$))?(\d{1,9})(?:[.,]0+)?")
# The numbers after which a count starts again.
_LAST = {"week": (52, 53), "month": (12,), "quarter": (4,), "period": (12, 13, 23, 24, 52, 53)}
_LAST["day"] = (4, 5, 6, 7, 28, 29, 30, 31, 365, 366)
_SAMPLE = 60


@dataclasses.dataclass(frozen=True)
class Timeline:
    """A Timeline is one way to read when the rows happened. A row that it cannot read has no time.

    Attributes:
        at: the index of its column.
        times: by the number of each row, a time as `dates` gives it, or the number of a period.
        unit: what those numbers count, such as "week"; empty for dates.
        order: how it reads a date such as 01/02/2024.
    """

    at: int
    times: dict[int, int]
    unit: str = ""
    order: str = ""


def find_timelines(
    table: Table, rows: Sequence[Row], used: Collection[int], column: str | None, order: str | None
) -> list[Timeline]:
    """Return every plausible timeline of `rows`, or none if the table does not date its rows.

    `column` and `order` are what the network file says, and `used` are the columns of other things.
    """
    places = [table.place(column)] if column else sorted(set(range(len(table.header))) - {*used})
    named = [at for at in places if column or unit_named(table.header[at])]
    dated = {at: _as_dates(table, rows, at, order, at in named) for at in places}
    varying = [at for at in places if dated[at] and (at in named or _spread(dated[at][0]) > 1)]
    if best := [at for at in varying if at in named]:
        return dated[max(best, key=lambda at: _spread(dated[at][0]))]
    if varying:
        return [timeline for at in varying for timeline in dated[at]]
    if joined := _from_parts(table, rows, named):
        return [joined]
    counts = filter(None, (_as_counts(table, rows, at, at in named) for at in places))
    if finest := max(counts, key=_changes, default=None):
        return [finest]
    for at in (at for at in places if at not in named and _LOOSE_NAME.fullmatch(table.header[at])):
        return find_timelines(table, rows, used, table.header[at], order)
    for at in places:
        middle = rows[len(rows) // 2]
        if column or _has_unread_dates(table, rows, at):
            raise table.refusal(
                middle,
                table.header[at],
                f"{middle.cells[at][:40]!r} is not a whole date. Write it as 2024-03-31, or add "
                "'date: none' to take the rows as they stand, oldest first.",
            )
    return []


def unit_named(header: str) -> str:
    """Return what a column counts if its name says only that, as "Week no." does."""
    return _UNIT_OF.get(_FILLERS.sub("", header).strip(), "")


def all_times(table: Table, timeline: Timeline) -> set[int]:
    """Return the dates in a timeline's column, those of rows that no node chooses included."""
    cells, unit = (
        {x.cells[timeline.at] for x in table.rows},
        _unit_within(table.header[timeline.at]),
    )
    return {time for cell in cells if (time := dates.read_time(cell, timeline.order, unit))}


def counted_on(table: Table, rows: Sequence[Row], timeline: Timeline) -> list[int]:
    """Return the rows' period numbers, counting on where they start again, as 52, 1 gives 52, 53.

    They do not count on if another column changes just there, as a store's name would.
    """
    numbers = [timeline.times[row.number] for row in rows]
    steps = sorted((b - a for a, b in itertools.pairwise(numbers) if a != b), key=abs)
    way, first = -1 if steps and steps[(len(steps) - 1) // 2] < 0 else 1, min(numbers)

    def shift(before: int, after: int) -> int:
        if before in _LAST.get(timeline.unit, ()) and after == first <= 1:
            return before + 1 - first
        return 365 if timeline.unit == "day" and before - after > 330 else 0  # 25-Dec, 1-Jan

    shifts = list(itertools.starmap(shift, itertools.pairwise(numbers[::way])))
    breaks = list(map(bool, shifts))
    for at, name in enumerate(table.header) if len(set(numbers)) < len(numbers) else ():
        changes = [a.cells[at] != b.cells[at] for a, b in itertools.pairwise(rows[::way])]
        if changes == breaks and not unit_named(name):
            return numbers
    offsets = itertools.accumulate(shifts, initial=0)
    return [x + offset for x, offset in zip(numbers[::way], offsets, strict=True)][::way]


def _has_unread_dates(table: Table, rows: Sequence[Row], at: int) -> bool:
    """Return whether a column seems to say when the rows happened, in a form that is not read."""
    cell, unit = rows[len(rows) // 2].cells[at], unit_named(table.header[at])
    if unit in ("week", "month", "quarter"):
        return any(map(str.isdigit, cell))
    if unit:
        return unit != "year" and bool(re.search(r"\b(19|20)\d\d\b|\d[./-]\d", cell))
    alike = {x for row in rows if _LIKE_A_DATE.search(x := row.cells[at]) and not readings(x)}
    return 2 * len(alike) > max(len(rows), 2)


def _are_days_of_months(cells: Sequence[str]) -> bool:
    """Return whether cells such as "Jan 24" are days. If 24 is a year, the months change first."""
    found = list(filter(None, map(_MONTH_AND_NUMBER.fullmatch, dict.fromkeys(cells))))
    numbers, same = [int(x[2]) for x in found], [a[1] == b[1] for a, b in itertools.pairwise(found)]
    return 2 * sum(same) > len(set(cells)) and max(numbers) - min(numbers) >= 14


def _are_months(cells: Collection[str]) -> bool:
    """Return whether a column's numbers are all like 202403."""
    numbers = list(filter(str.isdigit, cells))
    return bool(numbers) and all(re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])", x) for x in numbers)


def _as_dates(
    table: Table, rows: Sequence[Row], at: int, order: str | None, named: bool
) -> list[Timeline]:
    """Return the readings of a column as dates that read the most rows, or none if it has none."""
    unit = _unit_within(table.header[at])
    sample = [row.cells[at] for row in rows[:: len(rows) // _SAMPLE + 1]]
    if _are_days_of_months([row.cells[at] for row in rows]):
        return []
    if named and unit != "week" and _are_months({row.cells[at] for row in rows}):
        unit = "month"
    orders = [order] if order else list(dates.ORDERS[:2])
    if not order and any(re.match(r"\d\d-\d\d-\d\d\b", cell) for cell in sample):
        orders = list(dates.ORDERS)
    found = sum(any(dates.read_time(cell, x, unit) for x in orders) for cell in sample)
    if found < (1 if named and unit != "week" else len(sample) / 2):
        return []
    timelines, cells = list[Timeline](), {row.cells[at] for row in rows}
    for own in orders[:1] if all(cell[:4].isdigit() for cell in cells) else orders:
        read = {cell: dates.read_time(cell, own, unit) for cell in cells}
        times = {row.number: time for row in rows if (time := read[row.cells[at]])}
        if all(times != other.times for other in timelines):
            timelines.append(Timeline(at, times, order=own))
    most = max(len(timeline.times) for timeline in timelines)
    return [timeline for timeline in timelines if len(timeline.times) == most]


def _from_parts(table: Table, rows: Sequence[Row], named: Sequence[int]) -> Timeline | None:
    """Return the dates in separate columns, such as a year and a week."""
    place = {unit_named(table.header[at]): at for at in named}
    forms = {"month day": "{}-{}-{}", "week": "{}-W{}", "month": "{}-{}", "quarter": "{}-Q{}"}
    for units, form in forms.items():
        if set(parts := ["year", *units.split()]) <= place.keys():
            texts = {row.number: [row.cells[place[x]] for x in parts] for row in rows}
            texts = {row: own for row, own in texts.items() if all(own) and own[0].isdigit()}
            read = {
                row: dates.read_time(form.format(*own), "year_first") for row, own in texts.items()
            }
            if read and all(read.values()):
                return Timeline(place[parts[-1]], {k: x for k, x in read.items() if x})
            return None
    return None


def _as_counts(table: Table, rows: Sequence[Row], at: int, named: bool) -> Timeline | None:
    """Return a column that counts periods: 7 under "week", or W7, Mon or March under any name."""
    year = 2000 if any(re.search(r"(?i)29.?feb|feb\w*.?29", x.cells[at]) for x in rows) else 2001

    def count(cell: str) -> tuple[int, str] | None:
        if parts := _COUNT.fullmatch(plain_name(cell)):
            unit = _UNIT_OF.get({"w": "week", "q": "quarter"}.get(parts[1], parts[1]), "")
            if unit or (named and not dates.read_yearless(cell, year)):
                return int(parts[2]), unit or unit_named(table.header[at]) or "period"
        return dates.read_yearless(cell, year)

    sample = [row.cells[at] for row in rows[:: len(rows) // _SAMPLE + 1]]
    if 2 * len(units := [own[1] for own in map(count, sample) if own]) < len(sample):
        return None
    unit, read = max(units, key=units.count), {x: count(x) for x in {row.cells[at] for row in rows}}
    times = {x.number: own[0] for x in rows if (own := read[x.cells[at]]) and own[1] == unit}
    timeline = Timeline(at, times, "period" if unit == "date" else unit)
    # A year beside each row, or one label for all of them, does not say what the rows are.
    repeats = _spread(timeline) < len(times)
    return None if repeats and (unit == "year" or not (named or _changes(timeline))) else timeline


def _unit_within(header: str) -> str:
    if loose := _LOOSE_NAME.fullmatch(header):
        return {"ww": "week", "mm": "month"}.get(loose[1]) or _UNIT_OF[loose[1]]
    words = re.findall(r"[^\W\d]+", header.replace("date", " date "))
    return next((_UNIT_OF[word] for word in words if word in _UNIT_OF), "")


def _spread(timeline: Timeline) -> int:
    return len(set(timeline.times.values()))


def _changes(timeline: Timeline) -> int:
    return sum(a != b for a, b in itertools.pairwise(timeline.times.values()))
