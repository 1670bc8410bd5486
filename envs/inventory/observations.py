"""What the nodes of the `corrected` model see."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from .flows import echelons
from .forecast import RATES
from .network import Network
from .state import State

LARGEST_FEATURE = 3.0
PLAN, PLAN_FEATURES = "plan", 2 + len(RATES)  # The view that the baselines read.


def with_clock(network: Network, state: State) -> Array:
    """Return the observations of a season, as f32[nodes, 6 + slots]."""
    own = state.on_hand, state.backlog, state.on_order, state.last.demand, state.last.order
    features = len(own) + network.slots + 1
    goods = jnp.pad(state.due, ((0, 0), (len(own), 1)))
    for column, values in [*enumerate(own), (features - 1, state.time[None])]:
        goods = jnp.where(np.arange(features) == column, values[:, None], goods)
    whole = np.tile(network.of_nodes("capacity", np.float32)[:, None], features)
    whole[:, -1] = network.horizon
    return jnp.minimum(goods * (2 / whole) - 1, LARGEST_FEATURE)


def with_forecasts(network: Network, state: State) -> Array:
    """Return the observations of a business that goes on, as f32[nodes, 10 + slots]."""
    position, below = state.position, _downstream_position(network, state)
    own = state.on_hand, state.backlog, state.on_order, position, below, position + below
    columns = [jnp.stack(own, axis=1), _downstream_demand(network, state), state.due]
    scaled = jnp.concatenate(columns, axis=1) * (2 / full_scale(network)) - 1
    return jnp.clip(scaled, -LARGEST_FEATURE, LARGEST_FEATURE)


def full_scale(network: Network) -> np.ndarray:
    """Return the f32[nodes, 10 + slots] quantities that `with_forecasts` shows as 1."""
    capacity = network.of_nodes("capacity", np.float32)[:, None]
    whole = np.tile(capacity, 6 + len(RATES) + network.slots)
    whole[:, 4:6] = echelons(network) @ capacity
    return whole


def plan(network: Network, state: State, periods_left: Array | int) -> Array:
    """Return f32[nodes, 6] in units: the position downstream, the forecasts, and `periods_left`."""
    below = _downstream_position(network, state)[:, None]
    columns = below, _downstream_demand(network, state), jnp.full_like(below, periods_left)
    return jnp.concatenate(columns, axis=1)


def _downstream_position(network: Network, state: State) -> Array:
    """Return each node's echelon position without its own position, as f32[nodes]."""
    others = echelons(network) - np.eye(len(network.nodes), dtype=np.float32)
    return jnp.matmul(others, jnp.float32(state.position), precision="highest")


def _downstream_demand(network: Network, state: State) -> Array:
    """Return the f32[nodes, rates] forecasts for all the customers that each node serves."""
    served = echelons(network)[:, network.retailers]
    return jnp.matmul(served, state.forecast.demand, precision="highest")
