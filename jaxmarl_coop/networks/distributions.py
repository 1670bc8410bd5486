"""The distribution that a network's outputs stand for.

distrax is slow to load, so only the actor-critic learners import this module.
"""

import math

import distrax
import jax.numpy as jnp
from jax import Array

from ..env import Box, Discrete
from ..exploration import gaussian

_NEVER = -1e9  # Finite, so that 0 times its logarithm is 0 in every gradient.


def action_distribution(spec: Discrete | Box, outputs: Array, legal: Array) -> distrax.Distribution:
    """Return a softmax over the legal actions, or a diagonal Gaussian for continuous ones."""
    if isinstance(spec, Discrete):
        return distrax.Categorical(logits=jnp.where(legal, outputs, _NEVER))
    return distrax.Independent(distrax.Normal(*gaussian(outputs)), 1)


def output_size(spec: Discrete | Box) -> int:
    """Return the number of outputs that `action_distribution` takes."""
    return spec.n if isinstance(spec, Discrete) else 2 * math.prod(spec.shape)
