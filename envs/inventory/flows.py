"""What passes through each node on average, what it has cost, and first guesses of levels."""

import functools
from typing import NamedTuple

import numpy as np

from .network import OUTSIDE, Network


class Flows(NamedTuple):
    """Flows hold float[nodes] means, assuming that every node passes on what it is asked for."""

    mean: np.ndarray  # units a period
    sd: np.ndarray  # with customers taken as independent
    lead_time: np.ndarray  # the mean over its suppliers, lateness included

    @property
    def cover(self) -> np.ndarray:
        """The mean demand from placing an order until the next one can be sold."""
        return self.mean * (self.lead_time + 1)

    @property
    def spread(self) -> np.ndarray:
        """The standard deviation of `cover`, but at least one unit and a twentieth of `cover`."""
        return np.maximum(self.sd * np.sqrt(self.lead_time + 1), np.maximum(self.cover / 20, 1))


def flows(network: Network) -> Flows:
    """Return the flows that the demands' moments imply. Only a history's training rows count."""
    moments, lead_time = np.zeros((len(network.nodes), 2)), np.zeros(len(network.nodes))
    moments[network.retailers] = [demand.moments() for demand in network.demands]
    receivers = network.of_links("receiver")
    for node in network.downstream_first:
        links = [network.links[number] for number in np.flatnonzero(receivers == node)]
        for link in links:
            share = link.share / sum(other.share for other in links)
            lead_time[node] += share * (link.lead_time + link.late_prob / (1 - link.late_prob))
            if link.supplier != OUTSIDE:
                moments[link.supplier] += moments[node] * (share, share**2)
    return Flows(moments[:, 0], np.sqrt(moments[:, 1]), lead_time)


def first_levels(network: Network) -> np.ndarray:
    """Return float[nodes] order-up-to levels, with safety stock only where customers are."""
    flow, safety = flows(network), np.zeros(len(network.nodes))
    safety[network.retailers] = 1.0
    return np.minimum(flow.cover + safety * flow.spread, network.of_nodes("capacity"))


def first_echelon_levels(network: Network) -> np.ndarray:
    """Return float[nodes] echelon levels: the goods in transit to each echelon, and a period's."""
    flow = flows(network)
    return echelons(network) @ (first_levels(network) - flow.mean) + flow.mean


def lot_sizes(network: Network) -> np.ndarray:
    """Return each node's economic order quantity, as float[nodes]. It is 0 without a fixed cost."""
    fixed = network.of_nodes("fixed_cost", float)
    np.add.at(fixed, network.of_links("receiver"), network.of_links("fixed_cost", float))
    holding = np.maximum(network.of_nodes("holding_cost", float), 1e-9)
    room = network.of_nodes("capacity") - first_levels(network)
    most = np.minimum(room, network.of_nodes("max_order"))
    return np.minimum(np.sqrt(2 * fixed * flows(network).mean / holding), most)


def times_to_sell(network: Network) -> np.ndarray:
    """Return the float[nodes] periods from a node's order to the first sale that it serves."""
    lead_time, onward = flows(network).lead_time, np.full(len(network.nodes) + 1, np.inf)
    onward[network.retailers] = 0
    for link in network.links_downstream_first:
        onward[link.supplier] = min(onward[link.supplier], link.lead_time + onward[link.receiver])
    return lead_time + onward[:-1]


@functools.lru_cache(maxsize=8)
def echelons(network: Network) -> np.ndarray:
    """Return f32[nodes, nodes]: the share of the column's goods that pass through the row's node.

    A row is that node's echelon. It holds 1 for the node itself, and a node with several suppliers
    counts for each of them by its share.
    """
    nodes = len(network.nodes)
    whole = np.bincount(network.of_links("receiver"), network.of_links("share"), nodes)
    table = np.eye(nodes)
    for link in network.links_downstream_first:
        if link.supplier != OUTSIDE:
            table[link.supplier] += table[link.receiver] * link.share / whole[link.receiver]
    return table.astype(np.float32)


def unit_values(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Return what a unit has cost on its whole way from outside, as float[nodes] and float[links].

    A node's value is the mean of those of its incoming links, weighted by their shares.
    """
    receivers, suppliers = network.of_links("receiver"), network.of_links("supplier")
    of_links = (
        network.of_links("unit_cost", float) + network.of_nodes("unit_cost", float)[receivers]
    )
    of_nodes, shares = np.zeros(len(network.nodes) + 1), network.of_links("share")
    for node in reversed(network.downstream_first):
        own = receivers == node
        of_links[own] += of_nodes[suppliers[own]]  # The last entry, which stays 0, is outside's.
        of_nodes[node] = of_links[own] @ (shares[own] / shares[own].sum())
    return of_nodes[:-1], of_links


def margins(network: Network) -> np.ndarray:
    """Return each retailer's price, less the mean cost of ordering a unit all the way there."""
    return (network.of_nodes("price", float) - unit_values(network)[0])[network.retailers]


def shortages(network: Network) -> list[str]:
    """Return a warning for each node whose capacity is too small ever to cover its demand."""
    return [
        f"{node.name!r} has capacity {node.capacity}, below the {cover:.0f} units that pass "
        "through it in its lead time plus one period, so it will always be short."
        for node, cover in zip(network.nodes, flows(network).cover, strict=True)
        if node.capacity < cover - 1e-3
    ]
