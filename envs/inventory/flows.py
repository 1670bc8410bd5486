"""What passes through each node on average, and the first guess of good levels that follows."""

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


def margins(network: Network) -> np.ndarray:
    """Return each retailer's price, less the mean cost of ordering a unit all the way there."""
    cost, receivers = network.of_nodes("unit_cost", float), network.of_links("receiver")
    for node in reversed(network.downstream_first):
        links = [network.links[number] for number in np.flatnonzero(receivers == node)]
        upstream = [0 if link.supplier == OUTSIDE else cost[link.supplier] for link in links]
        cost[node] += np.average(upstream, weights=[link.share for link in links])
    return (network.of_nodes("price", float) - cost)[network.retailers]


def shortages(network: Network) -> list[str]:
    """Return a warning for each node whose capacity is too small ever to cover its demand."""
    return [
        f"{node.name!r} has capacity {node.capacity}, below the {cover:.0f} units that pass "
        "through it in its lead time plus one period, so it will always be short."
        for node, cover in zip(network.nodes, flows(network).cover, strict=True)
        if node.capacity < cover - 1e-3
    ]
