"""Exponential smoothing of the customers' demand, at a few rates at once."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

RATES = (1.0, 0.5, 0.3, 0.1)  # The weight of the newest period. The first is the last demand alone.


class Forecast(NamedTuple):
    """A Forecast holds exponentially weighted means of the demand so far.

    The weights are rescaled to sum to 1, so the first guess is forgotten after one period. A list
    of recent sales is therefore all that it takes to rebuild a forecast.
    """

    demand: Array  # f32[retailers, rates]
    weight: Array  # f32[rates], the sum of the weights before rescaling

    @classmethod
    def before_first(cls, guess: ArrayLike) -> "Forecast":
        """Return the forecast that has seen nothing, and expects the f32[retailers] `guess`."""
        return cls(jnp.tile(jnp.float32(guess)[:, None], len(RATES)), jnp.zeros(len(RATES)))

    def after(self, demand: Array) -> "Forecast":
        """Return the forecast that has also seen one period's int[retailers] `demand`."""
        rates = np.array(RATES, np.float32)
        weight = self.weight + rates * (1 - self.weight)
        return Forecast(self.demand + rates / weight * (demand[:, None] - self.demand), weight)
