"""The mixing network of QMIX (arXiv:1803.11485)."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array


class QMixer(nn.Module):
    """A QMixer computes the team's value from the seats' values, with weights from the state.

    The weights are never negative, so each seat's best action is also the team's.
    """

    width: int

    @nn.compact
    def __call__(self, values: Array, state: Array) -> Array:
        """Mix f32[..., seats] values into f32[...], given the f32[..., features] state."""
        seats, batch = values.shape[-1], values.shape[:-1]
        values, state = values.reshape(-1, seats), state.reshape(-1, state.shape[-1])
        code = nn.relu(nn.Dense(2 * self.width)(state))
        # The weights start near those of a plain sum, whose scale the seats' values then keep.
        small = nn.initializers.variance_scaling(0.01, "fan_in", "truncated_normal")
        made = nn.Dense((seats + 2) * self.width + 1, kernel_init=small)(code)
        first, first_bias, second, second_bias = jnp.split(
            made, [(seats + i) * self.width for i in range(3)], axis=-1
        )
        first = jnp.abs(1 + first).reshape(-1, seats, self.width)
        hidden = nn.elu(jnp.einsum("bs,bsw->bw", values, first) + first_bias)
        mixed = jnp.mean(hidden * jnp.abs(1 + second), axis=-1) + second_bias[:, 0]
        return mixed.reshape(batch)
