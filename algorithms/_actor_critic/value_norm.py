"""Means and deviations over all devices, to standardise advantages and value targets."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.parallel import DeviceAxis

_LEAST_RATE = 0.01  # Slow, since every change of units is an error that the critic must undo.


class ValueNorm(NamedTuple):
    """This running mean and variance of the targets give the units of a critic's outputs."""

    mean: Array  # f32[]
    variance: Array  # f32[]

    @property
    def deviation(self) -> Array:
        """Return the standard deviation, kept above 0."""
        return jnp.maximum(jnp.sqrt(self.variance), 1e-4)

    def after(
        self, target: Array, valid: Array, updates: ArrayLike, axis: DeviceAxis
    ) -> "ValueNorm":
        """Take in one more rollout's targets. The first rollout replaces the defaults."""
        mean, variance = _moments(target, valid, axis)
        rate, shift = jnp.maximum(1 / (updates + 1), _LEAST_RATE), mean - self.mean
        variance = (1 - rate) * (self.variance + rate * shift**2) + rate * variance
        return ValueNorm(self.mean + rate * shift, variance)


def standardized(
    x: Array, counted: Array, axis: DeviceAxis, ddof: int = 0, least: float = 1e-4
) -> Array:
    """Give the counted entries mean 0, and divide by their deviation or at the `least` by that."""
    mean, variance = _moments(x, counted, axis)
    if ddof:
        count = jnp.maximum(axis.mean(jnp.sum(counted, dtype=jnp.float32)) * axis.size, ddof + 1)
        variance *= count / (count - ddof)
    return (x - mean) / jnp.maximum(jnp.sqrt(variance), least)


def _moments(x: Array, counted: Array, axis: DeviceAxis) -> tuple[Array, Array]:
    def pooled_mean(x: Array) -> Array:
        total, count = axis.mean((jnp.sum(x, where=counted), jnp.sum(counted, dtype=jnp.float32)))
        return total / jnp.maximum(count, 1e-6)

    mean = pooled_mean(x)
    return mean, pooled_mean(jnp.square(x - mean))
