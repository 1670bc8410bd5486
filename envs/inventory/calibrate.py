"""The ranges in which a network's observations and good actions lie."""

import numpy as np

from jaxmarl_coop.env.calibration import Calibration

from .flows import first_levels, flows
from .network import Network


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
