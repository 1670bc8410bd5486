"""Numbers of units, as the spreadsheets of different countries write them."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

from jaxmarl_coop.errors import UserError

from ..demand import MAX_QUANTITY

_MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and that of thousands


def quantity(cell: str, decimal: str | None, what: str = "a demand", least: int = 0) -> int:
    """Return the number in `cell`, whose `decimal` mark is "point", "comma" or unknown."""
    if cell.isascii() and cell.isdigit() and len(cell) < len(str(MAX_QUANTITY)):
        return int(cell)
    found = readings(cell)
    values = {value for mark, value in found.items() if decimal in (None, mark)}
    if not values:
        raise UserError(
            f"{cell[:40]!r} is not a number{f' with a decimal {decimal}' * bool(found)}."
        )
    if len(values) > 1:
        raise UserError(
            f"{cell!r} may be {min(values).normalize():f} or {max(values):f}. Save it without a "
            "thousands separator, or set the key 'decimal' to point or comma."
        )
    value = values.pop()
    if not least <= value <= MAX_QUANTITY:
        raise UserError(f"{what} must be from {least:,} to {MAX_QUANTITY:,}, not {cell[:40]}.")
    if value != value.to_integral_value():
        raise UserError(f"{what} must be a whole number, not {value.normalize():f}.")
    return int(value)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the mark that some cells need and none rules out, as "12,0" needs the comma."""
    found = (readings(cell) for cell in set(cells) if not cell.isdigit())
    needed = {next(iter(own)) for own in found if len(own) == 1}
    return needed.pop() if len(needed) == 1 else None


def readings(cell: str) -> dict[str, Decimal]:
    """Return the cell's value under each decimal mark for which it is well formed."""
    text, found = unicodedata.normalize("NFKC", cell).replace("\u2212", "-"), {}
    for name, (point, group) in _MARKS.items():
        whole = rf"[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|\d+"
        if parts := re.fullmatch(rf"([+-]?)({whole})(?:[{point}](\d*))?([eE][+-]?\d\d?)?", text):
            sign, digits, fraction, exponent = parts.groups("")
            digits = re.sub(r"\D", "", digits)
            found[name] = Decimal(f"{sign}{digits}.{fraction}{exponent}")
    return found
