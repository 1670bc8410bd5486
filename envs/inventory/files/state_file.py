"""The state file of `orders`: a table with a row for each link, and a template of it."""

import itertools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxmarl_coop.errors import UserError, unknown

from ..network import MAX_GOODS, OUTSIDE, Network
from .quantities import decimal_mark, quantity
from .table import Row, Table, plain_name, read_table

SALES_PERIODS = 30  # The slowest forecast gives 4% of its weight to what lies further back.
_NO_VALUE = "n/a"
_NUMBERED = {"due": "due_in_{}", "sales": "sales_{}_ago"}


class Today(NamedTuple):
    """Today holds what a business knows before it orders, as `state_from` takes it."""

    stock: np.ndarray  # int[nodes]
    waiting: np.ndarray  # int[nodes]
    owed: np.ndarray  # int[links]
    pipeline: np.ndarray  # int[links, slots]
    sales: np.ndarray  # int[periods, retailers], oldest first; there may be no periods
    last_orders: np.ndarray  # int[links]


def template(network: Network, season: bool) -> list[list[str]]:
    """Return the rows of a state file, blank where a number goes and n/a where none does."""
    due, sales = _columns("due", network.slots), _columns("sales", SALES_PERIODS)
    header = ["node", "supplier", "stock", "backlog", "unshipped", *due]
    rows, seen = [header + ["last_order"] * season + sales], set()
    for link in sorted(network.links, key=lambda link: link.receiver):
        node, first = network.nodes[link.receiver], link.receiver not in seen
        sells = first and node.demand is not None
        wanted = [first, sells and node.unmet == "backlog", link.supplier != OUTSIDE]
        wanted += [slot < link.lead_time for slot in range(network.slots)]
        wanted += [True] * season + [sells] * len(sales)
        rows.append(
            [node.name, network.name(link.supplier), *("" if x else _NO_VALUE for x in wanted)]
        )
        seen.add(link.receiver)
    return rows


def read_state(
    path: Path, network: Network, season: bool, sheet: str | None = None, decimal: str | None = None
) -> tuple[Today, list[str]]:
    """Return the state in a CSV file or a workbook, and the columns that play no part in it."""
    table = read_table(path, ["node", "stock"], sheet)
    cells = _Cells(table, network, decimal)
    inner = network.of_links("supplier") != OUTSIDE
    today = Today(
        stock=cells.by_node("stock", required=True),
        waiting=cells.by_node("backlog"),
        owed=cells.by_link("unshipped", needed=inner.any()),
        pipeline=_pipeline(cells),
        sales=_sales(cells),
        last_orders=cells.by_link("last_order") if season else np.zeros(len(inner), int),
    )
    for number in np.flatnonzero(today.waiting):
        node, row = network.nodes[number], cells.of_node[number][0]
        if node.demand is None:
            cause = "has no customers. What it owes a node is 'unshipped', in that node's row."
            raise table.refusal(row, "backlog", f"{node.name!r} {cause}")
        if node.unmet == "lost":
            cause = "loses the customers that it cannot serve, so none are waiting."
            raise table.refusal(row, "backlog", f"{node.name!r} {cause}")
    for number in np.flatnonzero(today.owed * ~inner):
        cause = "'outside' ships at once. Enter its goods under the period in which they are due."
        raise table.refusal(cells.of_link[number], "unshipped", cause)
    if sum(int(part.sum()) for part in today[:4]) > MAX_GOODS:
        raise UserError(f"{table.name} holds more than {MAX_GOODS:,} units in all, the limit.")
    return today, [name for name in table.header if name and name not in cells.read]


class _Cells:
    """A _Cells finds the row of each link and node in a table, and reads their numbers."""

    def __init__(self, table: Table, network: Network, decimal: str | None) -> None:
        self.table, self.network, self.read = table, network, {"node", "supplier"}
        self.of_link = _rows_of_links(table, network)
        self.of_node: list[list[Row]] = [[] for _ in network.nodes]
        for link, row in zip(network.links, self.of_link, strict=True):
            self.of_node[link.receiver].append(row)
        known = re.compile(r"stock|backlog|unshipped|last order|due in \d+|sales \d+ ago")
        places = [at for at, name in enumerate(table.header) if known.fullmatch(name)]
        self._mark = decimal or decimal_mark(x.cells[at] for x in self.of_link for at in places)

    def numbered(self, kind: str) -> int:
        """Return the highest number among columns such as due_in_1 and due_in_2, or 0."""
        form = re.compile(plain_name(_NUMBERED[kind]).format(r"(\d{1,4})"))
        found = filter(None, map(form.fullmatch, self.table.header))
        return max((int(match[1]) for match in found), default=0)

    def number(self, row: Row, column: str) -> int | None:
        """Return the number in a cell, or None if it is blank or n/a."""
        if plain_name(column) not in self.table.header:
            raise UserError(
                f"{self.table.name} has no column {column!r}. Write a file with the right columns "
                "with template=FILE."
            )
        self.read.add(plain_name(column))
        if (cell := row.cells[self.table.place(column)]).lower() in ("", _NO_VALUE, "null", "-"):
            return None
        try:
            return quantity(cell, self._mark, "a quantity")
        except UserError as error:
            raise self.table.refusal(row, column, error) from None

    def of(self, node: int, column: str) -> int | None:
        """Return a node's number, which may stand in any or all of its rows."""
        given = [
            (x, row) for row in self.of_node[node] if (x := self.number(row, column)) is not None
        ]
        for value, row in (pair for pair in given if pair[0] != given[0][0]):
            cause = (
                f"{self.network.name(node)!r} has {given[0][0]} in one row and {value} in another."
            )
            raise self.table.refusal(row, column, f"{cause} Give the node's whole {column} once.")
        return given[0][0] if given else None

    def by_node(self, column: str, required: bool = False) -> np.ndarray:
        """Return a column as int[nodes]. A blank is 0, unless the number is `required`."""
        values = [self.of(node, column) for node in range(len(self.of_node))]
        if required and None in values:
            name, row = self.network.name(node := values.index(None)), self.of_node[node][0]
            raise self.table.refusal(row, column, f"it is blank for {name!r}. Write 0 for none.")
        return np.array([value or 0 for value in values])

    def by_link(self, column: str, needed: bool = True) -> np.ndarray:
        """Return a column as int[links]. A blank is 0, and so is a column that is not `needed`."""
        if not needed and plain_name(column) not in self.table.header:
            return np.zeros(len(self.of_link), int)
        return np.array([self.number(row, column) or 0 for row in self.of_link])


def _rows_of_links(table: Table, network: Network) -> list[Row]:
    """Return each link's row, and refuse a node or a link that is unknown, missing or repeated."""
    names, at = [node.name for node in network.nodes], table.place("node")
    suppliers: dict[str, dict[str, int]] = {name: {} for name in names}
    for number, link in enumerate(network.links):
        suppliers[names[link.receiver]][network.name(link.supplier)] = number
    found: dict[int, Row] = {}
    for row in table.rows:
        if (node := _match(cell := row.cells[at], names)) is None:
            if re.match(r"#|(grand )?totals?$", cell.lower()):
                continue
            raise table.refusal(row, None, unknown("node", cell, names))
        own = suppliers[node]
        given = row.cells[table.place("supplier")] if "supplier" in table.header else ""
        if not given and len(own) > 1:
            cause = f"{node!r} needs a row for each 'supplier': {', '.join(own)}."
            raise table.refusal(row, None, cause)
        if (supplier := _match(given, list(own)) if given else next(iter(own))) is None:
            raise table.refusal(row, None, unknown(f"supplier of {node!r}:", given, own))
        if (other := found.setdefault(own[supplier], row)) is not row:
            cause = f"{node!r} with supplier {supplier!r} is in row {other.number} already."
            raise table.refusal(row, None, cause)
    if missing := [repr(x) for x, own in suppliers.items() if not found.keys() & own.values()]:
        more = f" and {len(missing) - 10} more" if missing[10:] else ""
        raise UserError(f"{table.name} has no row for the node {', '.join(missing[:10])}{more}.")
    for link in (link for number, link in enumerate(network.links) if number not in found):
        node, supplier = network.name(link.receiver), network.name(link.supplier)
        raise UserError(f"{table.name} has no row for {node!r} with supplier {supplier!r}.")
    return [found[number] for number in range(len(network.links))]


def _match(cell: str, names: Sequence[str]) -> str | None:
    """Return the name that a cell stands for. A quote before it kept it from being a formula."""
    forms: list[Callable[[str], str]] = [str.casefold, plain_name]
    for form, text in itertools.product(forms, (cell, cell.removeprefix("'"))):
        if len(same := [name for name in names if form(name) == form(text)]) == 1:
            return same[0]
    return None


def _pipeline(cells: _Cells) -> np.ndarray:
    slots = cells.network.slots
    columns = _columns("due", max(slots, cells.numbered("due")))
    due = np.column_stack([cells.by_link(name, i < slots) for i, name in enumerate(columns)])
    for link, later in np.argwhere(due[:, slots:]):
        cause = f"that is beyond the longest lead time. Add these goods to {columns[slots - 1]}."
        raise cells.table.refusal(cells.of_link[link], columns[slots + later], cause)
    if "due in 0" in cells.table.header and cells.by_link("due_in_0").any():
        raise UserError(f"{cells.table.name}: goods that arrive in this period are due_in_1.")
    return due[:, :slots]


def _sales(cells: _Cells) -> np.ndarray:
    """Return the sales, which all nodes with customers must give for the same recent periods."""
    network, columns = cells.network, _columns("sales", cells.numbered("sales"))
    sales = [[cells.of(node, name) for name in columns] for node in range(len(network.nodes))]
    given = (
        i + 1 for node in network.retailers for i, x in enumerate(sales[node]) if x is not None
    )
    periods = max(given, default=0)
    for number, (node, own) in enumerate(zip(network.nodes, sales, strict=True)):
        row = cells.of_node[number][0]
        if node.demand is None and any(own):
            cause = f"{node.name!r} has no customers, so it has no sales. Leave them blank."
            raise cells.table.refusal(row, None, cause)
        if node.demand is not None and None in own[:periods]:
            raise cells.table.refusal(
                row,
                columns[own.index(None)],
                f"it is blank for {node.name!r}, but the file has sales up to "
                f"{columns[periods - 1]}. Write 0 for a period without any.",
            )
    return np.array([sales[node][:periods] for node in network.retailers], int).T[::-1]


def _columns(kind: str, count: int) -> list[str]:
    return [_NUMBERED[kind].format(number) for number in range(1, count + 1)]
