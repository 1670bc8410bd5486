"""What a network file asks of a sales file, and choosing one series of rows from a long table."""

import dataclasses
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.settings import setting

from .dates import ORDERS, read_time
from .table import Row, Table, is_word, plain_name
from .timelines import unit_named

Where = tuple[tuple[str, tuple[str, ...]], ...]  # columns, each with the values that choose a row

_NAMES_SERIES = re.compile(
    r"(store|shop|branch|site|location|outlet|warehouse|node|region|sku|product|item|article"
    r"|filiale|artikel)( ?(id|key|name|no|number|nbr|code))?"
)


class Series(NamedTuple):
    """A Series is one node's demand: a column, in all rows or in those that `where` chooses."""

    column: str
    where: Where = ()

    def __str__(self) -> str:
        return ", ".join(f"{x} {' or '.join(y)}" for x, y in self.where) or repr(self.column)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Layout:
    """A Layout holds the keys that say how to read a sales file. None leaves it to the file."""

    sheet: str | None = setting(None, "The sheet of a workbook")
    decimal: str | None = setting(None, "The file's decimal mark", choices=("point", "comma"))
    date: str = setting("", "The column of dates, or none to take the rows as they stand")
    date_order: str | None = setting(None, "How to read 01/02/2024", choices=ORDERS)
    gaps: str | None = setting(None, "What a missing date means", choices=("zero", "closed"))
    period: str | None = setting(None, "What to sum the rows by", choices=("day", "week", "month"))


def column_of(table: Table, name: str) -> int:
    """Return the index of a column of sales. A refusal says how to read another shape."""
    if plain_name(name) not in table.header:
        if sum(bool(read_time(x.replace(" ", "-"), ORDERS[0])) for x in table.header) > 2:
            raise UserError(
                f"{table.name} has its dates across the top. Transpose it, to have one a row."
            )
        for at, column in enumerate(table.header):
            if any(plain_name(row.cells[at]) == plain_name(name) for row in table.rows):
                raise UserError(
                    f"{table.name} has no column {name!r}, but rows with that {column}. Choose "
                    f"them with where: {{{column}: {name}}}, and name the column of sales with "
                    f"'column'. Columns: {', '.join(filter(None, table.header))}."
                )
    return table.place(name)


def chosen_rows(table: Table, where: Where) -> list[Row]:
    """Return the rows that have one of the given values in each column of `where`."""
    rows = table.rows
    for column, values in where:
        at, wanted = table.place(column), set(map(plain_name, values))
        cells = [row.cells[at] for row in table.rows]
        if 2 * cells.count("") > len(cells):
            raise UserError(
                f"{table.name}: the column {column!r} is blank in most rows. Repeat its label in "
                "every row, and unmerge any merged cells."
            )
        names = {cell: plain_name(cell) for cell in dict.fromkeys(cells) if cell}
        for value in (x for x in values if plain_name(x) not in names.values()):
            raise unknown(f"{column} in {table.name}:", value, names)
        rows = [row for row in rows if names.get(row.cells[at]) in wanted]
    if not rows:
        which = f"with {Series('', where)}" if where else "below its header"
        raise UserError(f"{table.name} has no rows {which}.")
    return rows


def how_to_choose(table: Table, rows: Sequence[Row], skip: Collection[int]) -> str:
    """Return advice that names a column of labels in which `rows` differ, if there is one."""

    def is_label(at: int) -> bool:
        few = 2 * len({row.cells[at] for row in table.rows}) <= len(table.rows)
        return bool(table.header[at]) and few and not unit_named(table.header[at])

    places = [at for at in range(len(table.header)) if at not in skip]
    differing = [at for at in places if len({row.cells[at] for row in rows}) > 1]
    labels = sorted(filter(is_label, differing), key=lambda at: not is_word(rows[0].cells[at]))
    for at in [*several_series(table, rows, skip), *labels]:
        name, value = table.header[at], next(row.cells[at] for row in rows if row.cells[at])
        return f"Choose the rows of one {name}, as in where: {{{name}: {value[:40]}}}."
    return ""


def several_series(table: Table, rows: Sequence[Row], skip: Collection[int]) -> dict[int, int]:
    """Return the columns such as "store" or "SKU" in which `rows` differ, and in how many ways."""
    places = (at for at, name in enumerate(table.header) if _NAMES_SERIES.fullmatch(name))
    counts = {at: len({plain_name(row.cells[at]) for row in rows} - {""}) for at in places}
    return {at: count for at, count in counts.items() if count > 1 and at not in skip}


def refuse_mixed(table: Table, rows: Sequence[Row], skip: Collection[int]) -> None:
    """Refuse undated rows of several stores or products, which would be read as one series."""
    for at, count in several_series(table, rows, skip).items():
        raise UserError(
            f"{table.name}: the column {table.header[at]!r} has {count} values, whose rows would "
            f"be mixed. {how_to_choose(table, rows, skip)}"
        )
