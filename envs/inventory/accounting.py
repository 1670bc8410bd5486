"""The accounts that both models keep of an episode, and how an action becomes an order."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


class Period(NamedTuple):
    """A Period holds what happened at each node in the last period."""

    order: Array  # int32[nodes]
    arrived: Array  # int32[nodes]
    demand: Array  # int32[nodes], of customers and of the nodes that it supplies
    filled: Array  # int32[nodes], the part of that demand that was met at once
    profit: Array  # f32[nodes]

    @classmethod
    def before_first(cls, nodes: int) -> "Period":
        """Return the zeros with which an episode begins."""
        none = jnp.zeros(nodes, jnp.int32)
        return cls(none, none, none, none, jnp.zeros(nodes))


class Totals(NamedTuple):
    """Totals hold the f32[] sums over the episode so far."""

    profit: Array
    demand: Array  # of customers
    filled: Array  # the part of it that was met at once

    @classmethod
    def before_first(cls) -> "Totals":
        """Return the zeros with which an episode begins."""
        return cls(*[jnp.float32(0)] * 3)

    def plus(self, profit: Array, demand: Array, filled: Array) -> "Totals":
        """Return the totals with one period's values, summed over the nodes, added."""
        parts = zip(self, (profit, demand, filled), strict=True)
        return Totals(*(total + jnp.sum(part) for total, part in parts))


def order(actions: Array, stock: Array, capacity: ArrayLike, largest: ArrayLike) -> Array:
    """Return int32[nodes] orders up to S where `stock` is below s, for f32[nodes, 2] `actions`."""
    point, level = (jnp.float32(capacity) * (actions[:, k] + 1) / 2 for k in range(2))
    wanted = jnp.clip(jnp.round(level - stock), 0, largest).astype(jnp.int32)
    return jnp.where(stock < point, wanted, 0)


def in_packs(wanted: Array, room: Array, least: ArrayLike, pack: ArrayLike) -> Array:
    """Return the int32[nodes] packs in each order, which is rounded up as far as `room` allows.

    An order is first raised to the `least` that is allowed. If not even that fits, there is none.
    """
    packs = jnp.minimum(-(-jnp.maximum(wanted, least) // pack), room // pack)
    return jnp.where((wanted > 0) & (packs * pack >= least), packs, 0)


def as_actions(levels: ArrayLike, capacity: ArrayLike) -> Array:
    """Return the f32[..., nodes, 2] actions in [-1, 1] that stand for whole levels (s, S).

    s is given as s - 0.5, since it is compared strictly and an action is rounded to 32 bits.
    """
    centred = jnp.asarray(levels) - jnp.array([0.5, 0.0])
    return jnp.clip(2 * centred / jnp.asarray(capacity)[..., None] - 1, -1, 1)
