"""Reading one cell as a date. dateutil reads the spellings, and is kept from guessing."""

import contextlib
import datetime
import functools
import re
import unicodedata
from typing import Any

ORDERS = ("day_first", "month_first", "year_first")
DAY = 86_400  # A time is a number of seconds, from the start of `date.toordinal`.

# In English, German, French, Spanish, Italian, Dutch and Portuguese.
_MONTHS = (
    "january januar jänner janvier enero gennaio januari janeiro",
    "february februar février febrero febbraio februari fevereiro",
    "march märz mrz mars marzo maart mrt março",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_CLOCK = re.compile(
    r"(?:T|(?<=[\s,]))(\d\d?):(\d\d)(?::(\d\d)(?:[.,:]\d+)?)?\s*(?:([AaPp])\.?[Mm]\b\.?)?"
    r"\s*(?:Z|[A-Z]{2,3}[TC])?\s*(?:[+-]\d\d(?::?\d\d)?)?(?:\s*\(.*\))?"
)
_AROUND = re.compile(r"^(week (of|ending|starting|commencing)|w/[ce]) | (-|\u2013|to) .*\d$")
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_PART = r"(?P<unit>w|wk|week|kw|cw|q|m)[ .-]?(?P<part>\d\d?)"
_PARTS_OF_YEARS = [
    re.compile(form)
    for form in (
        rf"{_YEAR}[ ,/_-]*{_PART}",
        rf"{_PART}[ ,/_-]+{_YEAR}",
        rf"{_YEAR}[/-](?P<unit>)(?P<part>\d\d?)",
        rf"(?P<unit>)(?P<part>\d\d?)[./-]{_YEAR}",
    )
]
_NUMBERS = re.compile(r"(\d{4}|\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d?)\b")
_EXCEL_START, _UNIX_START = datetime.date(1899, 12, 30), datetime.date(1970, 1, 1)


def read_time(cell: str, order: str, unit: str = "") -> int | None:
    """Return the time in a cell, as it is written whatever its zone, or None if it holds no date.

    `order` is one of `ORDERS`, and matters only for a date such as 01/02/2024. `unit` is what the
    column's name says that it counts, which tells week 2024-03 from March.
    """
    if len(cell) > 80:
        return None
    if unit in ("date", "day") and re.fullmatch(r"[3-5]\d{4}(\.\d+)?", cell):
        return _EXCEL_START.toordinal() * DAY + round(float(cell) * DAY)
    if unit == "date" and re.fullmatch(r"1\d{9}(\d{3})?", cell):
        return _UNIX_START.toordinal() * DAY + int(cell[:10])
    seconds, cell = 0, unicodedata.normalize("NFKC", cell)
    if clock := _CLOCK.search(cell):
        hour, minute, second = (int(part or 0) for part in clock.groups()[:3])
        hour = hour % 12 + 12 * (clock[4] in "Pp") if clock[4] else hour
        seconds = min(3600 * hour + 60 * minute + second, DAY - 1)
        cell = f"{cell[: clock.start()]} {cell[clock.end() :]}"
    day = _read_date(cell.strip(" ,").lower(), order, unit)
    return day.toordinal() * DAY + seconds if day and 1900 < day.year < 2200 else None


def read_yearless(cell: str, year: int) -> tuple[int, str] | None:
    """Return (3, "month") for March, (60, "day") for 1-Mar and (2, "day") for Tue, or None."""
    if (weekday := _parser().info.weekday(cell)) is not None:
        return weekday + 1, "day"
    if not re.search(r"[^\W\d]{3}", cell) or len(cell) > 20:
        return None
    first, second = (_parse(cell, datetime.datetime(year, month, month)) for month in (1, 2))
    if not first or not second or first.month != second.month or first.year != year:
        return None
    return (first.timetuple().tm_yday, "day") if first == second else (first.month, "month")


@functools.lru_cache(maxsize=2**16)
def _read_date(text: str, order: str, unit: str) -> datetime.date | None:
    text = _AROUND.sub("", text)  # A range of dates stands for its start.
    if unit in ("week", "month"):
        text = re.sub(rf"^{_YEAR}(\d\d)$", r"\1-\2", text)
    if parts := next(filter(None, (form.fullmatch(text) for form in _PARTS_OF_YEARS)), None):
        return _start_of(int(parts["year"]), parts["unit"] or unit[:1], int(parts["part"]))
    text = re.sub(rf"^{_YEAR}(\d\d)(\d\d)$", r"\1-\2-\3", text)
    if numbers := _NUMBERS.search(text):
        return _in_order(text, numbers, order)
    if not re.search(r"[^\W\d]{3}", text):
        return None  # dateutil would take a price for a date.
    text = re.sub(r"^([^\W\d]+)\.?[ '-]+(\d\d)$", r"1 \1 \2", text)  # Excel's Jan-24 is a month.
    # What the text leaves out comes from the default, so two defaults show whether it has a year.
    first, second = (_parse(text, datetime.datetime(2000 + x, x, 1)) for x in (1, 2))
    return first if first == second else None


def _start_of(year: int, unit: str, part: int) -> datetime.date | None:
    with contextlib.suppress(ValueError):
        if unit in ("w", "wk", "week", "kw", "cw"):
            return datetime.date.fromisocalendar(year, part, 1)
        return datetime.date(year, 3 * part - 2 if unit == "q" else part, 1)
    return None


def _in_order(text: str, numbers: re.Match[str], order: str) -> datetime.date | None:
    """Read a date of three numbers. dateutil alone would swap day and month to make them fit."""
    first, mark, second, third = numbers.groups()
    if len(first) == 4:
        order = "year_first"
    elif mark == "." and order == "month_first":
        order = "day_first"  # No country puts the month first with points.
    keys = {"dayfirst": order == "day_first", "yearfirst": order == "year_first"}
    day = _parse(text, datetime.datetime(2000, 1, 1), **keys)
    wanted = {"day_first": (first, second), "month_first": (second, first)}
    stated = tuple(map(int, wanted.get(order, (third, second))))
    return day if day and (day.day, day.month) == stated else None


def _parse(text: str, default: datetime.datetime, **keys: bool) -> datetime.date | None:
    with contextlib.suppress(ValueError, ArithmeticError):
        return _parser().parse(text, default, ignoretz=True, **keys).date()
    return None


@functools.cache
def _parser() -> Any:
    from dateutil import parser  # Not above: importing a game loads only JAX and NumPy.

    def spellings(names: str) -> tuple[str, ...]:
        return tuple({name[:size] for name in names.split() for size in (3, 4, 5, 12)} - {"jui"})

    words = {"MONTHS": list(map(spellings, _MONTHS)), "JUMP": [*parser.parserinfo.JUMP, "de"]}
    return parser.parser(type("Words", (parser.parserinfo,), words)())
