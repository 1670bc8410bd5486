"""A policy's orders in a state that a business has found, by the simulator's own rules."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.network_policy import NetworkPolicy

from ..files.state_file import Today
from ..game import Inventory
from ..state import state_from

HEADER = ["node", "supplier", "order", "lead_time", "position", "reorder_point", "order_up_to"]


def decide(env: Inventory, policy: NetworkPolicy, today: Today, period: int) -> list[list[Any]]:
    """Return a table with each link's order, and its node's position and levels."""
    network = env.supply
    choose = jax.jit(lambda policy, today: _choose(env, policy, today, period))
    capacity = network.of_nodes("capacity")
    if not len(today.sales):  # Static and echelon levels need none, and nor does a first period.
        today = today._replace(sales=np.zeros((1, len(network.retailers)), int))
        other = today._replace(sales=today.sales + capacity[network.retailers] // 2 + 1)
        opening = not env.continuing and period == 0 and policy.view == env.default_view
        if not (opening or np.array_equal(choose(policy, today)[0], choose(policy, other)[0])):
            raise UserError(
                "this policy orders by recent sales, and the state has none. Fill in sales_1_ago "
                "and the columns after it, or name a sales file with sales=."
            )
    actions, position, orders = jax.device_get(choose(policy, today))
    if np.isnan(actions).any():
        raise UserError("this policy's levels are not numbers. Its training may have diverged.")
    levels = capacity.astype(np.float32)[:, None] * (actions + 1) / 2
    level = np.round(levels[:, 1])
    point = np.minimum(np.ceil(levels[:, 0]), level)  # Any s above S orders as s = S does.
    nodes = np.column_stack([position, point, level]).astype(int)
    pairs = sorted(zip(network.links, orders.tolist(), strict=True), key=lambda x: x[0].receiver)
    rows: list[list[Any]] = [HEADER]
    for link, order in pairs:
        names = map(network.name, (link.receiver, link.supplier))
        rows.append([*names, order, link.lead_time, *nodes[link.receiver].tolist()])
    return rows


def _choose(
    env: Inventory, policy: NetworkPolicy, today: Today, period: int
) -> tuple[Array, Array, Array]:
    """Return the f32[nodes, 2] actions, the int32[nodes] positions and the int32[links] orders."""
    state = state_from(env.supply, **today._asdict(), period=period)

    def act(obs: Array, seat: Array) -> Array:
        key, no_mask = jax.random.key(0), jnp.zeros(0, bool)
        return policy.act(key, policy.init_memory(), obs, no_mask, True, seat)[1]

    actions = jax.vmap(act)(env.observe(state, policy.view), jnp.arange(env.num_agents)).clip(-1, 1)
    return actions, state.position, env.rules.orders(state, actions)[1]
