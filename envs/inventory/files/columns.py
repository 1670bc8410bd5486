"""The demands that a network file takes from sales files, and giving each node its history."""

import dataclasses
import reprlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import read_setting, setting, user_path, values_of

from ..demand import MAX_QUANTITY, History
from ..network import Node
from .history import read_sales
from .series import Layout, Series
from .table import plain_name

FILE_KEYS = ("csv", "xlsx")  # Either names any sales file, whose content shows its format.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Column(Layout):
    """A Column holds a node's recorded demand. None defers to other nodes on the same file."""

    csv: str = ""
    column: str = ""
    where: Any = None  # The values that choose its rows, by column.
    sample: str | None = setting(None, "How rows are drawn", choices=("window", "bootstrap"))
    holdout: float | None = setting(None, "The last rows' share, for evaluation", low=0, high=0.9)
    values: Any = None  # The column itself, where there is no file.
    digest: str = ""  # In place of the column, in a policy file.

    def __post_init__(self) -> None:
        given = {} if self.where is None else self.where
        if not isinstance(given, dict) or not all(map(_is_choice, given.values())):
            raise UserError(
                "where takes columns with a value or a list of values, as in "
                f"where: {{store: north}}, not {reprlib.repr(given)}."
            )

    @property
    def in_file(self) -> bool:
        return self.values is None and not self.digest

    @property
    def series(self) -> Series:
        """The column and the rows of the file that hold this demand."""
        given = (self.where or {}).items()
        where = ((name, tuple([x] if isinstance(x, str) else x)) for name, x in given)
        return Series(self.column, tuple(where))


class Loaded(NamedTuple):
    """Loaded says which sales files a network has read."""

    files: dict[str, Path]  # by the names that the network file gives them
    reports: list[str]  # for each table, the rows read, their range and those left out
    columns: dict[str, Column]  # by the name of each node that has one in a file


@dataclasses.dataclass(frozen=True)
class _Value:
    value: int = setting(0, "One period's demand", low=0, high=MAX_QUANTITY)


def with_histories(
    nodes: list[Node], horizon: int, folder: Path | None
) -> tuple[list[Node], Loaded]:
    """Return the nodes with a `History` in place of each `Column`. Each table is read only once."""
    users: dict[tuple[Path, str], dict[int, Column]] = {}
    loaded, nodes = Loaded({}, [], {}), list(nodes)
    for number, node in enumerate(nodes):
        if isinstance(column := node.demand, Column):
            path = Path(column.csv)
            if column.in_file:
                if folder is None:
                    raise UserError("a network given as JSON has no folder to find a csv in.")
                path = (folder / user_path(column.csv.replace("\\", "/"))).resolve()
                loaded.files[column.csv], loaded.columns[node.name] = path, column
            users.setdefault((path, plain_name(column.sheet or "")), {})[number] = column
    lengths: dict[str, Path] = {}
    for source, ((path, _), columns) in enumerate(users.items()):
        sample, holdout = (_agreed(path, columns.values(), key) for key in ("sample", "holdout"))
        table, each = _table(path, columns.values(), loaded.reports)
        if each and len(lengths := lengths | {each: path}) > 1:
            found = " and ".join(f"{x} in {file.name}" for x, file in lengths.items())
            raise UserError(
                f"a period is {found}, but a network has one length of period. Add up the shorter "
                "ones with 'period', or add 'date: none' to take a file's rows as they stand."
            )
        for number, column in columns.items():
            history = History(source, b"", sample or "window", holdout or 0.0, column.digest)
            if not column.digest:
                values = table[column.series] if column.in_file else _listed(column.values)
                history = dataclasses.replace(history, data=values.tobytes())
                _check_length(path, history, horizon)
            nodes[number] = dataclasses.replace(nodes[number], demand=history)
        if len({len(nodes[number].demand.data) for number in columns}) > 1:
            raise UserError(f"the columns of {path.name} differ in length.")
    return nodes, loaded


def recent_sales(
    path: Path, nodes: Sequence[str], known: Mapping[str, Column]
) -> tuple[np.ndarray, str]:
    """Return int32[periods, nodes] sales from a newer export, and the report of reading it.

    It is read with the keys that are `known` from the network file, or else by the nodes' names.
    """
    columns, reports = [known.get(name, Column(column=name)) for name in nodes], list[str]()
    if len({plain_name(column.sheet) for column in columns if column.sheet}) > 1:
        raise UserError("sales= reads one sheet, and the nodes have several. Fill in the state.")
    if len({column.series for column in columns}) < len({(x.csv, x.series) for x in columns}):
        raise UserError("sales= reads one file, and the nodes have several. Fill in the state.")
    table, _ = _table(path, columns, reports)
    return np.column_stack([table[column.series] for column in columns]), reports[0]


def _table(
    path: Path, columns: Collection[Column], reports: list[str]
) -> tuple[dict[Series, np.ndarray], str]:
    """Return the values of the file's columns and the length of its periods. Add to `reports`."""
    if not (series := list(dict.fromkeys(x.series for x in columns if x.in_file))):
        return {}, ""
    keys = {key: _agreed(path, columns, key) for key in values_of(Layout()) if key != "sheet"}
    sheet = next((column.sheet for column in columns if column.sheet), None)
    sales = read_sales(path, series, Layout(**keys | {"date": keys["date"] or ""}, sheet=sheet))
    reports.append(sales.report(f"{path.name}, sheet {sheet!r}" if sheet else path.name))
    return dict(zip(series, sales.values, strict=True)), sales.each


def _agreed(path: Path, columns: Collection[Column], key: str) -> Any:
    """Return the value of `key` that the columns of one file give, and refuse a second one."""
    given = sorted({getattr(column, key) for column in columns} - {None, ""})
    if len(given) > 1:
        raise UserError(
            f"nodes on {path.name} share their rows, so they need one {key}, "
            f"not {given[0]} and {given[1]}."
        )
    return given[0] if given else None


def _is_choice(given: Any) -> bool:
    values = given if isinstance(given, list) else [given]
    return bool(values) and all(isinstance(value, str) and value.strip() for value in values)


def _listed(values: Any) -> np.ndarray:
    if not isinstance(values, list):
        raise UserError("values must be a list of demands.")
    if not all(type(value) is int and 0 <= value <= MAX_QUANTITY for value in values):
        values = [read_setting(_Value, "value", value) for value in values]
    return np.array(values, np.int32)


def _check_length(path: Path, history: History, horizon: int) -> None:
    least = horizon if history.sample == "window" else 1
    for held_out, use in ((False, "training"), (True, "evaluation")):
        if (rows := len(history.rows(held_out))) < least:
            raise UserError(
                f"{path.name} has {len(history.values)} periods, and holdout={history.holdout:g} "
                f"leaves {rows} for {use}, but sample={history.sample} needs {least}. "
                "Change holdout, horizon or sample, or give more rows."
            )
