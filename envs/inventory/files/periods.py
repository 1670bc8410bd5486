"""The length of a period, as a history's dates show it, and summing days into weeks or months."""

import dataclasses
import datetime
import itertools
import math
import statistics
from collections.abc import Collection

from jaxmarl_coop.errors import UserError

from .dates import DAY

_WEEK, _MONTH = 7 * DAY, 2_629_746  # The mean month, to which any date of one rounds.
_NAMES = {12 * _MONTH: "year", 3 * _MONTH: "quarter", _MONTH: "month", _WEEK: "week", DAY: "day"}
_NAMES |= {3600: "hour", 60: "minute", 1: "second"}


@dataclasses.dataclass(frozen=True)
class Calendar:
    """A Calendar numbers periods of one `length` from 0, which is at the time `first`.

    `unit` is what a table's own period numbers count. It is empty for dates.
    """

    first: int
    length: int
    unit: str = ""

    def index(self, time: int) -> int:
        """Return the period of a time."""
        return round((time - self.first) / self.length)

    def start(self, index: int) -> datetime.datetime:
        """Return the date of a period, and its time of day if periods are shorter than days."""
        from dateutil.relativedelta import relativedelta

        if self.length % _MONTH:
            return _moment(self.first + index * self.length)
        return _moment(self.first) + relativedelta(months=index * self.length // _MONTH)

    def name(self, index: int) -> str:
        """Return a period's date as text."""
        size = 7 if self.length % _MONTH == 0 else 16 if self.length % DAY else 10
        return self.start(index).isoformat(" ")[:size]

    def count(self, periods: int) -> str:
        """Return a number of periods in words, such as "3 weeks" or "5 periods of 2 days"."""
        if self.unit:
            return plural(periods, self.unit if self.length == 1 else "period")
        size = next(size for size in _NAMES if self.length % size == 0)
        if size == self.length:
            return plural(periods, _NAMES[size])
        return f"{plural(periods, 'period')} of {plural(self.length // size, _NAMES[size])}"


def calendar_of(times: Collection[int], unit: str = "") -> Calendar:
    """Return the calendar that fits these times, which may have gaps."""
    first, *_ = ordered = sorted(set(times))
    steps = [b - a for a, b in itertools.pairwise(ordered)] or [1 if unit else DAY]
    least, usual = min(steps), statistics.median_low(steps)
    even = usual == least == math.gcd(*steps)
    if unit:
        return Calendar(first, least if even and steps[1:] else 1, unit)
    if least >= 28 * DAY and _same_day_of_month(ordered):
        months = math.gcd(*(round(step / _MONTH) for step in steps))
        return Calendar(first, _MONTH * (months if months in (3, 6, 12) else 1))
    if even and steps[1:] and (least == max(steps) or least < DAY or least % _WEEK == 0):
        return Calendar(first, least)
    # A holiday may move a week's date, and a fiscal month has four or five weeks.
    if math.gcd(*steps) % _WEEK == 0 and least < 4 * _WEEK:
        return Calendar(first, _WEEK)
    for length in (_WEEK, _MONTH, 3 * _MONTH):
        if least > length / 2 and abs(usual - length) <= length / 6:
            return Calendar(first, length)
    return Calendar(first, DAY)


def summed(
    rows: Calendar, indices: Collection[int], period: str
) -> tuple[Calendar, dict[int, int]]:
    """Return a calendar of `period`s, and the period of each of the `indices` of `rows`.

    Weeks start on Monday. The days of a first or last period that the rows cover only in part are
    left out; a weekday that never has a row, such as a closed Sunday, is not missed.
    """
    if rows.count(1) == f"1 {period}":
        return rows, {index: index for index in indices}
    if rows.unit or rows.length != DAY:
        raise UserError(
            f"its rows are {rows.count(1)} apart, so they cannot be summed by {period}."
        )

    def start(index: int) -> int:
        day = rows.start(index)
        return rows.first + DAY * (index - (day.weekday() if period == "week" else day.day - 1))

    calendar = Calendar(start(0), _WEEK if period == "week" else _MONTH)
    weekdays, low, high = {index % 7 for index in indices}, min(indices), max(indices)
    outside = [*range(low - 7, low), *range(high + 1, high + 8)]
    partial = {start(index) for index in outside if index % 7 in weekdays}
    return calendar, {x: calendar.index(start(x)) for x in indices if start(x) not in partial}


def plural(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _moment(time: int) -> datetime.datetime:
    return datetime.datetime.min + datetime.timedelta(seconds=time - DAY)


def _same_day_of_month(times: list[int]) -> bool:
    """Return whether all the times are on one day of the month, or all on its last day."""
    return any(len({_moment(time + shift).day for time in times}) == 1 for shift in (0, DAY))
