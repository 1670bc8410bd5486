"""What both models keep of an episode, and how an action becomes an order."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


class Period(NamedTuple):
    """The last period at each node; zeros before the first."""

    order: Array  # int32[nodes]
    arrived: Array  # int32[nodes]
    demand: Array  # int32[nodes], of customers and of the nodes that it supplies
    filled: Array  # int32[nodes], the part of that demand that was met at once
    profit: Array  # f32[nodes]

    @classmethod
    def before_first(cls, nodes: int) -> "Period":
        """Zeros."""
        none = jnp.zeros(nodes, jnp.int32)
        return cls(none, none, none, none, jnp.zeros(nodes))


class Totals(NamedTuple):
    """The episode so far, as f32[] sums."""

    profit: Array
    demand: Array  # of customers
    filled: Array  # the part of it that was met at once

    @classmethod
    def before_first(cls) -> "Totals":
        """Zeros."""
        return cls(*[jnp.float32(0)] * 3)

    def plus(self, profit: Array, demand: Array, filled: Array) -> "Totals":
        """After a period with these arrays."""
        parts = zip(self, (profit, demand, filled), strict=True)
        return Totals(*(total + jnp.sum(part) for total, part in parts))


def order(actions: Array, stock: Array, capacity: ArrayLike, largest: ArrayLike) -> Array:
    """int32[nodes]: up to S wherever `stock` is below s. `actions` are f32[nodes, 2] in [-1, 1]."""
    point, level = (jnp.float32(capacity) * (actions[:, k] + 1) / 2 for k in range(2))
    wanted = jnp.clip(jnp.round(level - stock), 0, largest).astype(jnp.int32)
    return jnp.where(stock < point, wanted, 0)


def as_actions(levels: ArrayLike, capacity: ArrayLike) -> Array:
    """f32[..., nodes, 2]: the actions of whole levels (s, S).

    s is given as s - 0.5, since it is compared strictly and an action is rounded to 32 bits.
    """
    centred = jnp.asarray(levels) - jnp.array([0.5, 0.0])
    return jnp.clip(2 * centred / jnp.asarray(capacity)[..., None] - 1, -1, 1)
