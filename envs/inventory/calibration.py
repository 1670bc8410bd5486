"""The ranges of observations and actions around a first guess, scaled by each node's demand."""

import numpy as np

from jaxmarl_coop.env.calibration import Calibration

from .flows import echelons, first_echelon_levels, first_levels, flows, lot_sizes
from .forecast import RATES
from .network import Network
from .observations import full_scale


def of_reference(nodes: int) -> Calibration:
    """Return wide ranges: this model pays for moving goods, so demand says little of its levels."""
    centre = np.tile([0.0, -1, -0.5, 0, -0.5, *[-0.75] * 5], (nodes, 1))
    scale = np.tile([2.0, 4, 2, 0, 2, *[1] * 5], (nodes, 1))
    return Calibration.of(centre, scale, np.zeros((nodes, 2)), np.full((nodes, 2), 0.6))


def of_season(network: Network) -> Calibration:
    """Return the ranges for `ending=season`."""
    flow, level = flows(network), first_levels(network)
    unit = 2 / network.of_nodes("capacity", float)[:, None]
    period, none = np.maximum(flow.sd, flow.spread / 2), np.zeros(len(network.nodes))
    slots = [flow.mean * (slot < flow.lead_time) for slot in range(network.slots)]
    typical = [level - flow.cover, none, flow.mean * flow.lead_time, flow.mean, flow.mean, *slots]
    spread = [*[flow.spread] * 3, *[period] * (2 + network.slots)]
    centre, reach = _action_ranges(network)
    # The clock is centred late, since a policy has most to change near the end.
    return Calibration.of(
        np.column_stack([np.column_stack(typical) * unit - 1, none + 0.6]),
        np.column_stack([0.5 / (np.column_stack(spread) * unit), none + 3]),
        centre,
        reach,
    )


def of_continuing(network: Network) -> Calibration:
    """Return the ranges for `ending=continuing`.

    Positions are scaled like the levels, so that an echelon rule is one line for all nodes.
    """
    flow, level, lot = flows(network), first_levels(network), lot_sizes(network)
    echelon = first_echelon_levels(network) - flow.mean + echelons(network) @ lot / 2
    position, period = level - flow.mean + lot / 2, np.maximum(flow.sd, flow.spread / 2)
    typical = [level - flow.cover + lot / 2, 0 * lot, flow.mean * flow.lead_time]
    typical += [position, echelon - position, echelon, *[flow.mean] * len(RATES)]
    typical += [flow.mean * (slot < flow.lead_time) for slot in range(network.slots)]
    spread = [*[np.hypot(flow.spread, lot / 3)] * 6, *[period] * len(RATES)]
    spread += [np.hypot(period, lot / 3)] * network.slots
    unit, (centre, reach) = 2 / full_scale(network), _action_ranges(network)
    # Without a fixed cost S alone can place any order, and exploring s would only skip some.
    centre[lot == 0, 0], reach[lot == 0, 0] = 1, 0
    scale = 0.5 / (np.column_stack(spread) * unit)
    return Calibration.of(np.column_stack(typical) * unit - 1, scale, centre, reach)


def _action_ranges(network: Network) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre and the reach of (s, S). Without a fixed cost, s starts out of the way."""
    flow, level, lot = flows(network), first_levels(network), lot_sizes(network)
    point = np.where(lot > 0, level - flow.mean / 2, level + flow.spread)
    reach = np.column_stack([flow.spread, np.hypot(flow.spread, lot / 4)])
    unit = 2 / network.of_nodes("capacity", float)[:, None]
    return np.column_stack([point, level + lot]) * unit - 1, reach * unit
