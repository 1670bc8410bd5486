"""The device axis as a learner sees it. With no name, every operation is the identity."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree

from .env import Tree
from .errors import UserError


@dataclasses.dataclass(frozen=True)
class DeviceAxis:
    """These collectives act over the mapped axis `name`, inside `shard_map` or a named `vmap`."""

    name: str | None = None

    @property
    def size(self) -> int:
        """Return the number of devices."""
        return 1 if self.name is None else jax.lax.axis_size(self.name)

    @property
    def index(self) -> Array | int:
        """Return this device's place on the axis."""
        return 0 if self.name is None else jax.lax.axis_index(self.name)

    def share(self, setting: str, total: int) -> int:
        """Return one device's part of a size that is a total over all of them."""
        if total % self.size:
            nearest = max(1, round(total / self.size)) * self.size
            raise UserError(
                f"{setting}={total} does not divide among devices={self.size}. "
                f"Try {setting}={nearest}."
            )
        return total // self.size

    def mean(self, tree: Tree) -> Tree:
        """Return the mean of a pytree of floats."""
        return tree if self.size == 1 else self._at_once(jax.lax.pmean, tree)

    def split_work(self, function: Callable[[Array], Array], tree: Tree) -> Tree:
        """Apply a `function` that keeps shapes to each matrix that all devices hold alike.

        On a CPU each is computed by one device and sent to the rest. On an accelerator that
        exchange would cost more than the work.
        """
        if self.size == 1 or jax.default_backend() != "cpu":
            return jax.tree.map(function, tree)
        matrices, structure = jax.tree.flatten(tree)
        costs, loads = [x.size * min(x.shape) for x in matrices], [0] * self.size
        for i in sorted(range(len(costs)), key=lambda i: -costs[i]):
            loads[owner := loads.index(min(loads))] += costs[i]
            matrices[i] = jax.lax.cond(self.index == owner, function, jnp.zeros_like, matrices[i])
        return jax.tree.unflatten(structure, self._at_once(jax.lax.psum, matrices))

    def weights(self, *masks: Array) -> Array:
        """Return f32[masks]: the weight of this device's mean over each mask.

        With it, the mean over devices is the mean over all their marked entries.
        """
        if self.size == 1:
            return jnp.ones(len(masks))
        counts = jnp.stack([jnp.sum(mask, dtype=jnp.float32) for mask in masks])
        return counts / jnp.maximum(self.mean(counts), 1e-6)

    def max(self, value: Array) -> Array:
        """Return the largest value on any device."""
        return value if self.size == 1 else jax.lax.pmax(value, self.name)

    def min(self, value: Array) -> Array:
        """Return the smallest value on any device."""
        return value if self.size == 1 else jax.lax.pmin(value, self.name)

    def _at_once(self, collective: Callable[..., Array], tree: Tree) -> Tree:
        """Exchange a whole pytree as one message, since each exchange costs a wait."""
        flat, unravel = ravel_pytree(tree)
        return unravel(collective(flat, self.name))


ALONE = DeviceAxis()
