"""What passes through each node on average, and the first guesses of levels and ranges."""

from typing import NamedTuple

import numpy as np

from jaxmarl_coop.env.calibration import Calibration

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


def calibration(network: Network, reference: bool) -> Calibration:
    """Return ranges that centre on a first guess of the levels, scaled by each node's demand.

    The reference model pays for moving goods, so its good levels have nothing to do with demand.
    """
    nodes = len(network.nodes)
    if reference:
        centre = np.tile([0.0, -1, -0.5, 0, -0.5, *[-0.75] * 5], (nodes, 1))
        scale = np.tile([2.0, 4, 2, 0, 2, *[1] * 5], (nodes, 1))
        return Calibration.of(centre, scale, np.zeros((nodes, 2)), np.full((nodes, 2), 0.6))
    flow, level = flows(network), first_levels(network)
    unit = 2 / network.of_nodes("capacity", float)[:, None]
    period, none = np.maximum(flow.sd, flow.spread / 2), np.zeros(nodes)
    slots = [flow.mean * (slot < flow.lead_time) for slot in range(network.slots)]
    typical = [level - flow.cover, none, flow.mean * flow.lead_time, flow.mean, flow.mean, *slots]
    spread = [*[flow.spread] * 3, *[period] * (2 + network.slots)]
    # The clock is centred late, since a policy has most to change near the end.
    return Calibration.of(
        obs_centre=np.column_stack([np.column_stack(typical) * unit - 1, none + 0.6]),
        obs_scale=np.column_stack([0.5 / (np.column_stack(spread) * unit), none + 3]),
        # With no fixed cost of an order, s is best out of the way: every period orders up to S.
        action_centre=np.column_stack([level + flow.spread, level]) * unit - 1,
        action_reach=np.column_stack([flow.spread] * 2) * unit,
    )
