"""A sales file as each node's demand in consecutive periods, with a report of what was read."""

import collections
import dataclasses
import functools
import hashlib
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxmarl_coop.errors import UserError

from ..demand import MAX_QUANTITY, MAX_VALUES
from . import totals
from .periods import plural
from .placing import Placed, place_by_time, place_in_order
from .quantities import decimal_mark, quantity
from .series import Layout, Series, Where, chosen_rows, column_of, refuse_mixed, several_series
from .table import MAX_BYTES, Row, Table, plain_name, read_table
from .timelines import Timeline, find_timelines


class Sales(NamedTuple):
    """Sales hold what a file gives, and the same in words for the user to check."""

    values: np.ndarray  # int32[series, periods], oldest first
    span: str  # such as "52 weeks, 2024-01-01 to 2024-12-23"
    rows: int  # how many were read
    remarks: list[str]  # sentences on what was left out or filled in
    each: str  # the length of a period, such as "1 week", if dates show it

    def report(self, name: str) -> str:
        """Return the rows read, their range and those left out, for the file called `name`."""
        return " ".join([f"{name}: read {plural(self.rows, 'row')} as {self.span}.", *self.remarks])


def read_sales(path: Path, series: Sequence[Series], layout: Layout) -> Sales:
    """Read the series from a CSV file or a workbook. All of them get the same periods."""
    try:
        with path.open("rb") as file:
            digest = hashlib.sha256(file.read(4 * MAX_BYTES)).digest()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}.") from None
    return _read(path, tuple(series), layout, digest)


@functools.lru_cache(maxsize=16)  # A command makes its game several times.
def _read(path: Path, series: tuple[Series, ...], layout: Layout, digest: bytes) -> Sales:
    undated = plain_name(layout.date) == "none"
    wanted = [name for own in series for name in (own.column, *dict(own.where))]
    table = read_table(
        path, wanted + [layout.date] * bool(layout.date and not undated), layout.sheet
    )
    reader = _Reader(table, series, layout)
    rows = sorted({row.number: row for own in reader.chosen.values() for row in own}.values())
    timelines = []
    if not undated:
        others = [
            table.place(name) for name in wanted if plain_name(name) != plain_name(layout.date)
        ]
        timelines = find_timelines(table, rows, others, layout.date, layout.date_order)
    if timelines:
        return _agreed(reader, timelines)
    for key in (key for key in ("gaps", "period", "date_order") if getattr(layout, key)):
        raise UserError(f"{table.name} has no column of dates, which {key!r} needs.")
    return reader.read(None)


def _agreed(reader: "_Reader", timelines: list[Timeline]) -> Sales:
    """Read the table by each timeline, and refuse it if the choice among them matters.

    An order of day and month that leaves gaps or repeats gives way to one that does not.
    """
    table, found, errors = reader.table, dict[int, list[Sales]](), list[UserError]()
    for timeline in timelines:
        try:
            found.setdefault(timeline.at, []).append(reader.read(timeline))
        except UserError as error:
            errors.append(error)
    results = [sales for own in found.values() for sales in own]
    if results and all(found.values()) and len({x.values.tobytes() for x in results}) == 1:
        spans = dict.fromkeys(sales.span for sales in next(iter(found.values())))
        each = results[0].each if len({sales.each for sales in results}) == 1 else ""
        return results[0]._replace(span=", or as ".join(spans), each=each)
    if not results and (len(found) > 1 or len(set(map(str, errors))) == 1):
        raise errors[0]
    if len(found) > 1:
        names = [table.header[at] for at in found]
        raise UserError(
            f"{table.name} has dates in the columns {' and '.join(map(repr, names))}. "
            f"Say which one dates the sales, as in date: {names[0]}."
        )
    first, second = timelines[:2]
    row = next(x for x in table.rows if first.times.get(x.number) != second.times.get(x.number))
    raise table.refusal(
        row,
        table.header[first.at],
        f"{row.cells[first.at]!r} does not show which is the day and which the month. "
        f"Add {' or '.join(f'date_order: {timeline.order}' for timeline in timelines)}.",
    )


@dataclasses.dataclass
class _Reader:
    """A _Reader holds what all readings of one table share."""

    table: Table
    series: Sequence[Series]
    layout: Layout

    def __post_init__(self) -> None:
        self.places = [column_of(self.table, own.column) for own in self.series]
        self.used: dict[Where, list[int]] = {}
        for own, at in zip(self.series, self.places, strict=True):
            self.used.setdefault(own.where, []).append(at)
        self.chosen = {where: chosen_rows(self.table, where) for where in self.used}

    def read(self, timeline: Timeline | None) -> Sales:
        """Return the sales under one timeline, or in the file's order if there is none."""
        table, kept = self.table, {}
        left = {row.number: "note" for row in table.remarks}
        for where in self.used:
            kept[where], own = self._periods(where, timeline)
            left |= own
        if timeline:
            placed = place_by_time(table, kept, self.places, timeline, self.layout)
        else:
            placed = place_in_order(table, kept)
        if placed.length * len(self.series) > MAX_VALUES:
            raise UserError(f"{table.name} gives more than {MAX_VALUES:,} values, the limit.")
        cells = (row.cells[at] for x, used in self.used.items() for row in kept[x] for at in used)
        mark = self.layout.decimal or decimal_mark(cells)
        values, absent = zip(
            *(self._column(own, kept[own.where], placed, mark) for own in self.series), strict=True
        )
        read = {number for own in placed.periods.values() for number in own}
        left |= {x.number: "partial" for own in kept.values() for x in own if x.number not in read}
        remarks = _left_out(left, len(table.rows) + len(table.remarks) - len(read | left.keys()))
        if self.layout.period:
            mixed = {at for rows in kept.values() for at in several_series(table, rows, ())}
            remarks += [f"Summed over more than one {table.header[at]}." for at in sorted(mixed)]
        if placed.closed:
            remarks.append(f"Skipped as closed: {placed.closed}.")
        if zeros := [f"{n:,} for {x}" for x, n in zip(self.series, absent, strict=True) if n]:
            remarks.append(f"Periods counted as 0: {_some(zeros)}.")
        return Sales(np.array(values, np.int32), placed.span, len(read), remarks, placed.each)

    def _periods(self, where: Where, timeline: Timeline | None) -> tuple[list[Row], totals.LeftOut]:
        table, rows, used = self.table, self.chosen[where], self.used[where]
        if timeline is None:
            rows, left = totals.undated_rows(table, rows, used)
            if not self.layout.date:
                refuse_mixed(table, rows, used)
        else:
            rows, left = totals.dated_rows(table, rows, used, timeline)
            if self.layout.period:
                totals.refuse_dated_totals(table, rows, used, timeline)
        if self.layout.gaps:
            left |= {x.number: "blank" for x in rows if not any(x.cells[at] for at in used)}
            rows = [row for row in rows if row.number not in left]
        for at in (at for at in used if not any(row.cells[at] for row in rows)):
            raise UserError(
                f"{table.name} has no rows below its header with sales in {table.header[at]!r}."
            )
        return rows, left

    def _column(
        self, series: Series, rows: list[Row], placed: Placed, mark: str | None
    ) -> tuple[list[int], int]:
        """Return a series' demand in each period, and the number of periods without a row."""
        at, periods = self.table.place(series.column), placed.periods[series.where]
        least = -MAX_QUANTITY if self.layout.period else 0  # A till lists what was brought back.
        sums, last = collections.Counter[int](), {}
        for row in (row for row in rows if row.number in periods):
            try:
                if row.cells[at]:
                    sums[periods[row.number]] += quantity(row.cells[at], mark, least=least)
                    last[periods[row.number]] = row
                elif not self.layout.gaps:
                    raise UserError("the demand is blank. Write 0, or add 'gaps: zero'.")
            except UserError as error:
                raise self.table.refusal(row, series.column, error) from None
        for period in (x for x, total in sums.items() if not 0 <= total <= MAX_QUANTITY):
            cause = f"the rows of its {self.layout.period} add up to {sums[period]:,}"
            limits = f"a demand must be from 0 to {MAX_QUANTITY:,}"
            raise self.table.refusal(last[period], series.column, f"{cause}, and {limits}.")
        return [sums[period] for period in range(placed.length)], placed.length - len(sums)


def _left_out(left: totals.LeftOut, others: int) -> list[str]:
    words = {"total": "totals", "note": "notes", "blank": "blank", "partial": "part of a period"}
    parts = []
    for reason, own in itertools.groupby(sorted(left, key=lambda x: (left[x], x)), left.get):
        numbers = list(map(str, own))
        parts.append(f"row{'s' * (len(numbers) > 1)} {_some(numbers)} ({words[str(reason)]})")
    if others:
        parts.append(f"{plural(others, 'row')} that 'where' does not choose")
    return [f"Left out: {'; '.join(parts) or 'none'}."]


def _some(items: list[str], most: int = 6) -> str:
    more = f" and {len(items) - most:,} more" if items[most:] else ""
    return ", ".join(items[:most]) + more
