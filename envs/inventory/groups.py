"""Sums and exact splits over the links of each node, at a cost that grows with the links."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike


class Groups:
    """Groups gather the links by one of their ends. Indices are static, so nothing is scattered."""

    def __init__(self, owners: np.ndarray, nodes: int) -> None:
        """`owners` is int[links]: each link's node, or -1 for a link in no group."""
        self._owners = owners
        self._before = np.full(len(owners), -1)  # the previous link of the same node
        self._last = np.full(nodes, -1)
        for link in np.flatnonzero(owners >= 0):
            self._before[link], self._last[owners[link]] = self._last[owners[link]], link

    def each(self, of_nodes: ArrayLike) -> Array:
        """Return for each link its owner's value, or 0. [nodes, ...] -> [links, ...]."""
        return pick(of_nodes, self._owners)

    def total(self, of_links: ArrayLike) -> Array:
        """Return for each node the sum over its links. [links, ...] -> [nodes, ...]."""
        return pick(self._running(of_links), self._last)

    def split(self, amounts: Array, weights: ArrayLike) -> Array:
        """Divide each node's amount among its links by their weights, into int32[links] parts.

        With W_k the sum of a node's first k weights, part k is ⌊x·W_k/W⌋ - ⌊x·W_(k-1)/W⌋.
        """
        running = self._running(weights)
        whole = self.each(pick(running, self._last))
        so_far = scaled(self.each(amounts), running, jnp.maximum(whole, 1))
        return so_far - pick(so_far, self._before)

    def _running(self, values: ArrayLike) -> Array:
        """Return the cumulative sums within each group, in log(largest group) rounds."""
        total, back = jnp.asarray(values), self._before
        while (back >= 0).any():
            total = total + pick(total, back)
            back = np.where(back >= 0, back[back], -1)
        return total


def pick(values: ArrayLike, index: np.ndarray) -> Array:
    """Return `values[index]` along the first axis, with 0 where the index is -1."""
    taken = jnp.asarray(values).at[np.maximum(index, 0)].get(mode="promise_in_bounds")
    if (index >= 0).all():
        return taken
    return jnp.where((index >= 0).reshape(index.shape + (1,) * (taken.ndim - index.ndim)), taken, 0)


def scaled(x: Array, part: Array, whole: Array) -> Array:
    """Return ⌊x·part/whole⌋ exactly in 32 bits, for x ≤ 2^20 and part ≤ whole ≤ 2^30.

    A float estimate is at most 1 off. Its remainder is small, so it is right although both
    products wrap around.
    """
    estimate = (jnp.float32(x) * (jnp.float32(part) / jnp.float32(whole))).astype(jnp.int32)
    remainder = x * part - estimate * whole
    return estimate - (remainder < 0) + (remainder >= whole)
