"""The distribution that a network's outputs stand for.

distrax is slow to load, so only the actor-critic learners import this module.
"""

import math

import distrax
from jax import Array

from ..env import Box, Discrete
from ..exploration import gaussian
from ..losses import legal_logits


def action_distribution(spec: Discrete | Box, outputs: Array, legal: Array) -> distrax.Distribution:
    """Return a softmax over the legal actions, or a diagonal Gaussian for continuous ones."""
    if isinstance(spec, Discrete):
        return distrax.Categorical(logits=legal_logits(outputs, legal))
    return distrax.Independent(distrax.Normal(*gaussian(outputs)), 1)


def output_size(spec: Discrete | Box) -> int:
    """Return the number of outputs that `action_distribution` takes."""
    return spec.n if isinstance(spec, Discrete) else 2 * math.prod(spec.shape)
