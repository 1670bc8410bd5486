"""Converting a network file's content, which is text, lists and dicts, to a `Network` and back."""

import contextlib
import dataclasses
import reprlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.settings import from_values, read_setting, setting, user_path, values_of

from ..demand import MAX_QUANTITY, Distribution, History
from ..network import OUTSIDE, Link, Network, Node, check_size
from .history import plain_name, read_columns

VERSION = 1
_NODE_KEYS = [field.name for field in dataclasses.fields(Node)][1:]
_EDGE_KEYS = ("from", "to", "lead_time", "share", "late_prob", "unit_cost", "fixed_cost")
_KINDS = {
    "poisson": ("mean",),
    "negative_binomial": ("mean", "sd"),
    "normal": ("mean", "sd"),
    "uniform": ("low", "high"),
    "constant": ("n",),
}


@dataclasses.dataclass(frozen=True)
class _Numbers:
    """The types and limits of the numbers that belong to no node or link."""

    version: int = setting(VERSION, "The version of the file's format", low=1)
    mean: float = setting(0.0, "The mean demand in a period", low=0, high=MAX_QUANTITY)
    sd: float = setting(0.0, "The standard deviation of demand", low=0, high=MAX_QUANTITY)
    low: int = setting(0, "The least demand", low=0, high=MAX_QUANTITY)
    high: int = setting(0, "The largest demand", low=0, high=MAX_QUANTITY)
    n: int = setting(0, "The same demand in every period", low=0, high=MAX_QUANTITY)


@dataclasses.dataclass(frozen=True)
class _Column:
    """A _Column holds a node's `csv` demand. None defers to other nodes that use the same file."""

    csv: str
    column: str
    sample: str | None = setting(None, "How rows are drawn", choices=("window", "bootstrap"))
    holdout: float | None = setting(None, "The last rows' share, for evaluation", low=0, high=0.9)
    decimal: str | None = setting(None, "The file's decimal mark", choices=("point", "comma"))
    values: Any = None  # The column itself, where there is no file.
    digest: str = ""  # In place of the column, in a policy file.

    @property
    def in_file(self) -> bool:
        return self.values is None and not self.digest


def from_data(data: Any, folder: Path | None) -> tuple[Network, dict[str, Path]]:
    """Return the network, and the histories' paths in `folder` by the names that it gives them."""
    top = _fields(data, ("version", "horizon", "defaults", "nodes", "edges"))
    if (version := read_setting(_Numbers, "version", top.get("version", VERSION))) > VERSION:
        raise UserError(f"it has format version {version}, and this release reads {VERSION}.")
    _need(top, "horizon", "nodes", "edges")
    if not isinstance(top["nodes"], dict):
        raise UserError("nodes must map each node's name to its keys.")
    if not isinstance(top["edges"], list):
        raise UserError("edges must be a list, with a '-' before each edge.")
    check_size(len(top["nodes"]), len(top["edges"]))
    horizon = read_setting(Network, "horizon", top["horizon"])
    with located("defaults"):
        defaults = _fields(top.get("defaults", {}), _NODE_KEYS)

    numbers, nodes = {"outside": OUTSIDE}, list[Node]()
    for name, given in top["nodes"].items():
        with located(f"node {name!r}"):
            if not name.strip() or not name.isprintable():
                raise UserError("a name must be printable, and not blank.")
            if numbers.setdefault(_plain(name), len(nodes)) != len(nodes):
                raise UserError("that name is taken, by another node or by the outside supplier.")
            nodes.append(_node(name, defaults, given))
    links = []
    for number, given in enumerate(top["edges"], 1):
        with located(f"edge {number}"):
            links.append(_link(given, numbers))
    nodes, files = _with_histories(nodes, horizon, folder)
    return Network(tuple(nodes), tuple(links), horizon), files


def as_data(network: Network) -> dict[str, Any]:
    """Return data that `from_data` turns into the same network without reading a file."""

    def demand(own: Distribution | History | None) -> Any:
        if isinstance(own, History):
            drawn = {"sample": own.sample, "holdout": own.holdout}
            held = {"digest": own.digest} if own.digest else {"values": own.values.tolist()}
            return {"csv": str(own.source), **drawn, **held}
        return {own.kind: list(own.parameters)} if own else "none"

    nodes = {
        node.name: {key: getattr(node, key) for key in _NODE_KEYS} | {"demand": demand(node.demand)}
        for node in network.nodes
    }
    rows = map(dataclasses.astuple, network.links)
    named = ([network.name(start), network.name(end), *rest] for start, end, *rest in rows)
    edges = [dict(zip(_EDGE_KEYS, row, strict=True)) for row in named]
    return {"version": VERSION, "horizon": network.horizon, "nodes": nodes, "edges": edges}


def _node(name: str, defaults: dict[str, Any], given: Any) -> Node:
    values = defaults | _fields({} if given is None else given, _NODE_KEYS)
    _need(values, "capacity", "holding_cost")
    demand = values.pop("demand", "none")
    if not (isinstance(demand, str) and _plain(demand) in ("none", "null", "~")):
        _need(values, "backlog_cost")
        with located("demand"):
            values["demand"] = _demand(demand, name)
    values.setdefault("max_order", values["capacity"])
    return from_values(Node, values | {"name": name})


def _demand(given: Any, node: str) -> Distribution | _Column:
    values = _fields(given, (*_KINDS, *values_of(_Column("", ""))))
    if "csv" in values and not set(values) & set(_KINDS):
        return from_values(_Column, {"column": node} | values)
    if len(values) != 1 or (kind := next(iter(values))) not in _KINDS:
        raise UserError(f"give exactly one of {', '.join(_KINDS)} or csv.")
    names, numbers = _KINDS[kind], values[kind]
    if isinstance(numbers, dict):
        _need(named := _fields(numbers, names), *names)
        numbers = [named[name] for name in names]
    if len(numbers := numbers if isinstance(numbers, list) else [numbers]) != len(names):
        raise UserError(f"{kind} takes {' and '.join(names)}, not {reprlib.repr(numbers)}.")
    pairs = zip(names, numbers, strict=True)
    return Distribution(kind, tuple(read_setting(_Numbers, *pair) for pair in pairs))


def _link(given: Any, numbers: dict[str, int]) -> Link:
    _need(values := _fields(given, _EDGE_KEYS), "from", "to", "lead_time")
    for key, field in (("from", "supplier"), ("to", "receiver")):
        if _plain(name := str(values.pop(key))) not in numbers:
            raise unknown(f"node under {key!r}:", name, numbers)
        values[field] = numbers[_plain(name)]
    if values["receiver"] == OUTSIDE:
        raise UserError("'outside' only supplies. For customers, give a node a demand.")
    return from_values(Link, values)


def _with_histories(
    nodes: list[Node], horizon: int, folder: Path | None
) -> tuple[list[Node], dict[str, Path]]:
    """Return the nodes with their histories, and the files, each of which is read only once."""
    users: dict[Path, dict[int, _Column]] = {}
    files, nodes = {}, list(nodes)
    for number, node in enumerate(nodes):
        if isinstance(column := node.demand, _Column):
            path = Path(column.csv)
            if column.in_file:
                if folder is None:
                    raise UserError("a network given as JSON has no folder to find a csv in.")
                path = (folder / user_path(column.csv.replace("\\", "/"))).resolve()
                files[column.csv] = path
            users.setdefault(path, {})[number] = column
    for source, (path, columns) in enumerate(users.items()):
        sample, holdout, decimal = (
            _agreed(path, columns.values(), key) for key in ("sample", "holdout", "decimal")
        )
        names = [column.column for column in columns.values() if column.in_file]
        table = read_columns(path, names, decimal) if names else {}
        for number, column in columns.items():
            history = History(source, b"", sample or "window", holdout or 0.0, column.digest)
            if not column.digest:
                values = table[column.column] if column.in_file else _listed(column.values)
                history = dataclasses.replace(history, data=values.tobytes())
                _check_length(path, history, horizon)
            nodes[number] = dataclasses.replace(nodes[number], demand=history)
        if len({len(nodes[number].demand.data) for number in columns}) > 1:
            raise UserError(f"the columns of {path.name} differ in length.")
    return nodes, files


def _agreed(path: Path, columns: Iterable[_Column], key: str) -> Any:
    """Return the value of `key` that the columns of one file give, and refuse a second one."""
    given = sorted({getattr(column, key) for column in columns} - {None})
    if len(given) > 1:
        raise UserError(
            f"nodes on {path.name} share their rows, so they need one {key}, "
            f"not {given[0]} and {given[1]}."
        )
    return given[0] if given else None


def _listed(values: Any) -> np.ndarray:
    if not isinstance(values, list):
        raise UserError("values must be a list of demands.")
    if not all(type(value) is int and 0 <= value <= MAX_QUANTITY for value in values):
        values = [read_setting(_Numbers, "n", value) for value in values]
    return np.array(values, np.int32)


def _check_length(path: Path, history: History, horizon: int) -> None:
    least = horizon if history.sample == "window" else 1
    for held_out, use in ((False, "training"), (True, "evaluation")):
        if (rows := len(history.rows(held_out))) < least:
            raise UserError(
                f"{path.name} has {len(history.values)} rows, and holdout={history.holdout:g} "
                f"leaves {rows} for {use}, but sample={history.sample} needs {least}. "
                "Change holdout, horizon or sample, or give more rows."
            )


def _fields(given: Any, keys: Iterable[str]) -> dict[str, Any]:
    """Return a mapping with its keys in lower case, and refuse unknown, repeated or empty ones."""
    if not isinstance(given, dict):
        raise UserError(f"expected 'key: value' pairs, not {reprlib.repr(given)}.")
    values: dict[str, Any] = {}
    for key, value in given.items():
        if (name := plain_name(key).replace(" ", "_")).isdigit():
            raise UserError(f"there is a stray {key!r}. Write numbers with a point and no commas.")
        if name not in keys:
            raise unknown("key", key, keys)
        if name in values:
            raise UserError(f"{name!r} is set twice.")
        if value is None:
            raise UserError(f"{name!r} has no value. Give one, or leave the key out.")
        values[name] = value
    return values


def _need(values: dict[str, Any], *keys: str) -> None:
    for key in keys:
        if key not in values:
            raise UserError(f"{key!r} is required.")


def _plain(name: str) -> str:
    return name.strip().casefold()


@contextlib.contextmanager
def located(where: str) -> Iterator[None]:
    """Put `where` in front of the message of any `UserError`."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{where}: {error}") from None
