"""A supply network as plain, hashable data, and the checks that make it playable."""

import dataclasses
import functools
import graphlib
import math
from typing import Any

import numpy as np

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import check_settings, setting

from .demand import MAX_QUANTITY, Demand, History, Sampler

OUTSIDE = -1  # The supplier with unlimited stock.
MAX_NODES, MAX_LINKS, MAX_LEAD_TIME, MAX_HORIZON = 1000, 5000, 128, 10_000
MAX_GOODS = 10**9  # Debts are 32-bit integers, and `split` needs room for twice the largest.
_MAX_MONEY = 10**9


@dataclasses.dataclass(frozen=True, kw_only=True)
class Node:
    """A Node is one agent's stock point. Costs are per unit, and some also per period."""

    name: str
    capacity: int = setting(100, "The highest order-up-to level", low=1, high=MAX_QUANTITY)
    max_order: int = setting(100, "The largest order", low=1, high=MAX_QUANTITY)
    initial: int = setting(0, "Opening stock", low=0, high=MAX_QUANTITY)
    holding_cost: float = setting(0.0, "A period's cost of stock", low=0, high=_MAX_MONEY)
    backlog_cost: float = setting(0.0, "A period's cost of unmet demand", low=0, high=_MAX_MONEY)
    unit_cost: float = setting(0.0, "The cost of ordering", low=0, high=_MAX_MONEY)
    price: float = setting(0.0, "What a customer pays", low=0, high=_MAX_MONEY)
    unmet: str = setting("backlog", "Customers wait, or leave", choices=("backlog", "lost"))
    demand: Any = None  # a `Demand`, if it has customers
    fixed_cost: float = setting(0.0, "The cost of an order of any size", low=0, high=_MAX_MONEY)
    min_order: int = setting(0, "The smallest order", low=0, high=MAX_QUANTITY)
    pack_size: int = setting(1, "Orders are multiples of this", low=1, high=MAX_QUANTITY)

    def __post_init__(self) -> None:
        check_settings(self)
        if self.initial > self.capacity:
            raise UserError(f"initial={self.initial} exceeds capacity={self.capacity}.")
        smallest = math.ceil(max(self.min_order, 1) / self.pack_size) * self.pack_size
        for key in ("capacity", "max_order"):
            if smallest > getattr(self, key):
                raise UserError(
                    f"min_order={self.min_order} and pack_size={self.pack_size} allow no order "
                    f"below {smallest}, which exceeds {key}={getattr(self, key)}."
                )


@dataclasses.dataclass(frozen=True)
class Link:
    """A Link is a route for goods between two nodes, which it names by their numbers."""

    supplier: int
    receiver: int
    lead_time: int = setting(1, "Periods in transit", low=1, high=MAX_LEAD_TIME)
    share: int = setting(1, "Its weight in the receiver's orders", low=1, high=100_000)
    late_prob: float = setting(0.0, "The chance that due goods wait a period", low=0, high=1)
    unit_cost: float = setting(0.0, "The cost of a unit ordered here", low=0, high=_MAX_MONEY)
    fixed_cost: float = setting(0.0, "The cost of any order placed here", low=0, high=_MAX_MONEY)

    def __post_init__(self) -> None:
        check_settings(self)
        if self.late_prob == 1:
            raise UserError("late_prob must be below 1, or nothing would ever arrive.")


@dataclasses.dataclass(frozen=True)
class Network:
    """A Network lists nodes in the agents' order, and links in the order of splitting goods."""

    nodes: tuple[Node, ...]
    links: tuple[Link, ...]
    horizon: int = setting(50, "Periods in an episode", low=1, high=MAX_HORIZON)

    def __post_init__(self) -> None:
        check_settings(self)
        check_size(len(self.nodes), len(self.links))
        self._check_links()
        goods = sum(node.capacity for node in self.nodes) + self.horizon * self.sampler.most
        if goods > MAX_GOODS:
            raise UserError(
                f"all capacities plus the largest demand of an episode come to {goods:,} units, "
                f"and the limit is {MAX_GOODS:,}. Count in larger units, such as cases."
            )

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        return hash((self.nodes, self.links, self.horizon))

    def of_nodes(self, field: str, dtype: Any = np.int32) -> np.ndarray:
        """Return one field of every node, as an array of shape [nodes]."""
        return np.array([getattr(node, field) for node in self.nodes], dtype)

    def of_links(self, field: str, dtype: Any = np.int32) -> np.ndarray:
        """Return one field of every link, as an array of shape [links]."""
        return np.array([getattr(link, field) for link in self.links], dtype)

    @functools.cached_property
    def retailers(self) -> np.ndarray:
        """The numbers of the nodes that have customers, as int[retailers]."""
        return np.flatnonzero([node.demand is not None for node in self.nodes])

    @property
    def demands(self) -> list[Demand]:
        """The demand of each retailer."""
        return [self.nodes[number].demand for number in self.retailers]

    @functools.cached_property
    def sampler(self) -> Sampler:
        """The sampler that draws the retailers' demands."""
        return Sampler(self.demands, self.horizon)

    @property
    def holds_out(self) -> bool:
        """Whether some history keeps its last rows from training."""
        return any(source.holdout for source in self.sampler.sources)

    @property
    def lacks_sales(self) -> bool:
        """Whether its histories are digests alone, so that it cannot be played."""
        return any(source.digest for source in self.sampler.sources)

    def without_sales(self) -> "Network":
        """Return this network with a digest in place of each history's values."""
        nodes = (
            dataclasses.replace(node, demand=node.demand.withheld())
            if isinstance(node.demand, History)
            else node
            for node in self.nodes
        )
        return dataclasses.replace(self, nodes=tuple(nodes))

    @property
    def slots(self) -> int:
        """The length of a pipeline, which is the longest lead time."""
        return max(link.lead_time for link in self.links)

    @functools.cached_property
    def warm_up(self) -> int:
        """The first periods of an episode, which still show the opening stock more than the policy.

        They are a quarter of the horizon, or as many as the longest route takes with a period for
        each order, but at most half of the horizon.
        """
        route = np.zeros(len(self.nodes) + 1, int)  # The last entry is that of `outside`.
        for link in self.links_downstream_first:
            through = route[link.receiver] + link.lead_time + 1
            route[link.supplier] = max(route[link.supplier], through)
        return min(max(self.horizon // 4, int(route[OUTSIDE])), self.horizon // 2)

    @functools.cached_property
    def links_downstream_first(self) -> tuple[Link, ...]:
        """The links, in an order that puts those out of each node before those into it."""
        place = {node: place for place, node in enumerate(self.downstream_first)}
        return tuple(sorted(self.links, key=lambda link: place[link.receiver]))

    @functools.cached_property
    def downstream_first(self) -> tuple[int, ...]:
        """The nodes' numbers, in an order that puts each node before its suppliers."""
        order: graphlib.TopologicalSorter[int] = graphlib.TopologicalSorter()
        for link in self.links:
            order.add(link.supplier, link.receiver)
        try:
            return tuple(node for node in order.static_order() if node != OUTSIDE)
        except graphlib.CycleError as error:
            path = " -> ".join(self.name(node) for node in reversed(error.args[1]))
            raise UserError(f"the edges form a cycle: {path}.") from None

    def name(self, number: int) -> str:
        """Return a node's name, or `outside`."""
        return "outside" if number == OUTSIDE else self.nodes[number].name

    def _check_links(self) -> None:
        seen = set()
        for link in self.links:
            if (ends := (link.supplier, link.receiver)) in seen:
                start, end = map(self.name, ends)
                raise UserError(f"the edge from {start!r} to {end!r} is given twice.")
            seen.add(ends)
        _ = self.downstream_first
        suppliers, receivers = ({ends[side] for ends in seen} for side in (0, 1))
        for number, node in enumerate(self.nodes):
            # Without a cycle, following suppliers upstream must end at `outside`.
            if number not in receivers:
                raise UserError(f"no edge leads to {node.name!r}, so 'outside' cannot reach it.")
            if number not in suppliers and node.demand is None:
                raise UserError(f"{node.name!r} has neither demand nor an outgoing edge.")


def check_size(nodes: int, links: int) -> None:
    """Refuse a network with too many nodes or links, or with no node."""
    if not 1 <= nodes <= MAX_NODES:
        raise UserError(f"there must be 1 to {MAX_NODES:,} nodes, not {nodes:,}.")
    if links > MAX_LINKS:
        raise UserError(f"there may be at most {MAX_LINKS:,} edges, not {links:,}.")
