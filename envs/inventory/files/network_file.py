"""Converting a network file's content, which is text, lists and dicts, to a `Network` and back."""

import contextlib
import dataclasses
import reprlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.settings import from_values, read_setting, setting, values_of

from ..demand import MAX_QUANTITY, Distribution, History
from ..network import OUTSIDE, Link, Network, Node, check_size
from .columns import FILE_KEYS, Column, Loaded, with_histories
from .table import plain_name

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


def from_data(data: Any, folder: Path | None) -> tuple[Network, Loaded]:
    """Return the network, and what was read of the sales files that it names in `folder`."""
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
    nodes, loaded = with_histories(nodes, horizon, folder)
    return Network(tuple(nodes), tuple(links), horizon), loaded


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


def _demand(given: Any, node: str) -> Distribution | Column:
    values = _fields(given, dict.fromkeys([*_KINDS, *FILE_KEYS, *values_of(Column())]))
    if len(kinds := values.keys() & {*_KINDS, *FILE_KEYS}) == 1 and kinds <= {*FILE_KEYS}:
        values["csv"] = values.pop(kinds.pop())
        return from_values(Column, {"column": node} | values)
    if len(values) != 1 or (kind := next(iter(values))) not in _KINDS:
        raise UserError(f"give exactly one of {', '.join(_KINDS)}, csv or xlsx.")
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
