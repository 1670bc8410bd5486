"""Giving each row of a history its period, and refusing repeats and gaps that are not explained."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from jaxmarl_coop.errors import UserError

from .dates import DAY
from .periods import Calendar, calendar_of, plural, summed
from .series import Layout, Series, Where, how_to_choose, several_series
from .table import Row, Table
from .timelines import Timeline, all_times, counted_on

MAX_PERIODS = 100_000

Groups = Mapping[Where, Sequence[Row]]  # the rows that each `where` chooses
_Timed = list[tuple[int, Row]]  # each row after its time or its period


class Placed(NamedTuple):
    """Placed rows have periods from 0 to `length` - 1. A row of a partial period has none."""

    periods: dict[Where, dict[int, int]]  # by the number of the row
    length: int
    span: str  # the periods, in words
    closed: str = ""  # those that were skipped, in words
    each: str = ""  # the length of a period, such as "1 week", if dates show it


def place_in_order(table: Table, groups: Groups) -> Placed:
    """Take each row as the period after the one above it."""
    if len(counts := {len(rows) for rows in groups.values()}) > 1:
        raise UserError(
            f"{table.name} has no dates, and 'where' chooses {min(counts)} rows for one node and "
            f"{max(counts)} for another."
        )
    _check_count(table, count := counts.pop())
    periods = {x: {row.number: i for i, row in enumerate(rows)} for x, rows in groups.items()}
    return Placed(periods, count, f"{plural(count, 'period')} in the file's order, without dates")


def place_by_time(
    table: Table, groups: Groups, used: Sequence[int], timeline: Timeline, layout: Layout
) -> Placed:
    """Sort the rows into the periods that their times show, or into those of `layout.period`."""
    timed, calendar = _timed(table, groups, timeline, layout.period)
    indexed = {x: [(calendar.index(time), row) for time, row in own] for x, own in timed.items()}
    for own in indexed.values():
        if not layout.period:
            _refuse_repeats(table, own, used, timeline)
        _refuse_disorder(table, own, timeline)
    rows = {index: row for own in indexed.values() for index, row in own}
    for where, own in indexed.items():
        _refuse_gaps(table, where, dict(own), max(rows), calendar, timeline, layout.gaps)

    periods = {index: index for index in rows}
    if layout.gaps == "zero" and not timeline.unit and all(groups):
        periods |= {index: index for index in _quiet_ends(table, rows, calendar, timeline)}
    if layout.gaps == "zero" and layout.period:  # An empty week beside a partial one counts too.
        periods |= {index: index for index in range(min(periods), max(periods), 7)}
    if layout.period:
        try:
            calendar, periods = summed(calendar, periods, layout.period)
        except UserError as error:
            raise UserError(f"{table.name}: {error}") from None
        if not periods:
            raise UserError(f"{table.name} does not cover one whole {layout.period}.")
    first, last = min(periods.values()), max(periods.values())
    kept = sorted(set(periods.values())) if layout.gaps == "closed" else range(first, last + 1)
    _check_count(table, len(kept))
    number = {period: place for place, period in enumerate(kept)}
    ends = [
        rows[x].cells[timeline.at] if timeline.unit else calendar.name(x) for x in (first, last)
    ]
    skipped = last + 1 - first - len(kept)
    return Placed(
        {
            where: {row.number: number[periods[index]] for index, row in own if index in periods}
            for where, own in indexed.items()
        },
        len(kept),
        f"{calendar.count(len(kept))}, {ends[0]} to {ends[1]}",
        calendar.count(skipped) if skipped else "",
        "" if timeline.unit else calendar.count(1),
    )


def _timed(
    table: Table, groups: Groups, timeline: Timeline, period: str | None
) -> tuple[dict[Where, _Timed], Calendar]:
    """Return the rows' times and their calendar. The time of day counts only in an even rhythm."""
    if timeline.unit:
        timed = {
            where: list(zip(counted_on(table, rows, timeline), rows, strict=True))
            for where, rows in groups.items()
        }
        return timed, calendar_of([x for own in timed.values() for x, _ in own], timeline.unit)
    timed = {x: [(timeline.times[row.number], row) for row in rows] for x, rows in groups.items()}
    calendar = calendar_of([time for own in timed.values() for time, _ in own])
    several_a_day = any(len({time // DAY for time, _ in own}) < len(own) for own in timed.values())
    if several_a_day and not period and 15 * 60 <= calendar.length < DAY:
        return timed, calendar
    timed = {x: [(time - time % DAY, row) for time, row in own] for x, own in timed.items()}
    days = [time for own in timed.values() for time, _ in own]
    calendar, steps = calendar_of(days), {b - a for a, b in itertools.pairwise(sorted({*days}))}
    # An item that sells now and then is not weekly or monthly, if the file's other rows are daily.
    seldom = calendar.length > DAY and len(steps) > 1 and _has_most_days(table, timeline)
    return timed, Calendar(min(days), DAY) if period == "day" or seldom else calendar


def _has_most_days(table: Table, timeline: Timeline) -> bool:
    """Return whether the whole file has a row on most of the days that it spans."""
    days = {time // DAY for time in all_times(table, timeline)}
    return bool(days) and 2 * len(days) > max(days) - min(days)


def _quiet_ends(
    table: Table, indices: Collection[int], calendar: Calendar, timeline: Timeline
) -> list[int]:
    """Return the file's first and last period, where the chosen rows seem only to pause there.

    A longer pause than any between them is a store that had not opened, or a product that ended.
    """
    longest = max((b - a - 1 for a, b in itertools.pairwise(sorted(indices))), default=0)
    if not (times := all_times(table, timeline)):
        return []
    whole = min(calendar.length, DAY)
    first, last = (calendar.index(time - time % whole) for time in (min(times), max(times)))
    pauses = (first, min(indices) - first), (last, last - max(indices))
    return [index for index, pause in pauses if 0 < pause <= longest]


def _refuse_repeats(table: Table, rows: _Timed, used: Sequence[int], timeline: Timeline) -> None:
    seen: dict[int, Row] = {}
    for index, row in rows:
        if (other := seen.setdefault(index, row)) is not row:
            choose = how_to_choose(table, [other, row], [*used, timeline.at])
            labels = timeline.unit and not several_series(table, [other, row], used)
            raise table.refusal(
                row,
                table.header[timeline.at],
                f"the {timeline.unit or 'date'} repeats that of row {other.number}. "
                f"{choose or 'Give one row a period.'} Or, to add rows up, set 'period' to day, "
                "week or month."
                + " If each row is a period of its own, add 'date: none'."
                * bool(labels),
            )


def _refuse_disorder(table: Table, rows: _Timed, timeline: Timeline) -> None:
    """Refuse rows that are out of order, where sorting them could hide a fault."""
    steps = [(a < b) - (a > b) for (a, _), (b, _) in itertools.pairwise(rows)]
    if not {1, -1} <= set(steps):
        return
    row = rows[steps.index(-1 if sum(steps) >= 0 else 1) + 1][1]
    if timeline.unit:
        cause = f"the {timeline.unit} is out of order. Sort the rows, or give them whole dates."
        raise table.refusal(row, table.header[timeline.at], cause)
    if len({x.cells[timeline.at][:4].isdigit() for _, x in rows}) > 1:
        raise table.refusal(
            row,
            table.header[timeline.at],
            "the dates are out of order and written in two ways, as when a spreadsheet has "
            "swapped day and month in some. Export them again, as 2024-03-31.",
        )


def _refuse_gaps(
    table: Table,
    where: Where,
    rows: dict[int, Row],
    last: int,
    calendar: Calendar,
    timeline: Timeline,
    gaps: str | None,
) -> None:
    """Refuse missing periods. `gaps: zero` excuses all but a gap that looks like a wrong year."""
    found = [(a, b) for a, b in itertools.pairwise([-1, *sorted(rows), last + 1]) if b - a > 1]
    if gaps == "zero" and not timeline.unit:
        found = [x for x in found if x[1] - x[0] > max(366 * DAY / calendar.length, last / 2)]
    if not found or gaps == "closed" or (gaps and timeline.unit):
        return
    before, after = found[0]
    beside = [
        f"{word} {rows[index].cells[timeline.at]} (row {rows[index].number})"
        for word, index in (("after", before), ("before", after))
        if index in rows
    ]
    gap = calendar.count(after - before - 1)
    if not timeline.unit:
        gap += f" ({' to '.join(dict.fromkeys(map(calendar.name, (before + 1, after - 1))))})"
    whose = f" with {Series('', where)}" if where else ""
    more = f" That is the first of {len(found):,} gaps." if found[1:] else ""
    advice = (
        "Add the rows, or say what a gap means: 'gaps: zero' for no sales, or 'gaps: closed' to "
        "skip those periods."
    )
    raise UserError(
        f"{table.name} has a gap: no row{whose} for {gap}, {' and '.join(beside)}.{more} "
        + ("That is too long to count as zero sales. Is a year mistyped?" if gaps else advice)
    )


def _check_count(table: Table, count: int) -> None:
    if count > MAX_PERIODS:
        raise UserError(f"{table.name} has more than {MAX_PERIODS:,} periods, the limit.")
