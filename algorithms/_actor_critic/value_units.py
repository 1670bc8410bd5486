"""The units in which a critic speaks: a running mean and deviation of its targets."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.parallel import DeviceAxis

_LEAST_RATE = 0.01  # Slow, since every change of units is an error that the critic must undo.


class ValueUnits(NamedTuple):
    """f32[] each."""

    mean: Array
    variance: Array

    @property
    def deviation(self) -> Array:
        """Never 0."""
        return jnp.maximum(jnp.sqrt(self.variance), 1e-4)

    def after(self, target: Array, valid: Array, updates: Array, axis: DeviceAxis) -> "ValueUnits":
        """With one more rollout's targets, from all devices. The first replaces the defaults."""
        mean = pooled_mean(target, valid, axis)
        variance = pooled_mean(jnp.square(target - mean), valid, axis)
        rate, shift = jnp.maximum(1 / (updates + 1), _LEAST_RATE), mean - self.mean
        variance = (1 - rate) * (self.variance + rate * shift**2) + rate * variance
        return ValueUnits(self.mean + rate * shift, variance)


def pooled_mean(x: Array, counted: Array, axis: DeviceAxis) -> Array:
    """f32[]: the mean of the counted entries on all devices."""
    total, count = axis.mean((jnp.sum(x, where=counted), jnp.sum(counted, dtype=x.dtype)))
    return total / jnp.maximum(count, 1e-6)
