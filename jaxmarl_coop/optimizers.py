"""Optimisers and schedules whose rates are traced, so that one program serves many values."""

import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from .errors import unknown


def make_optimizer(
    name: str,
    rate: ArrayLike,
    clip: ArrayLike,
    adam_eps: float,
    weight_decay: ArrayLike = 0.0,
    clip_each: bool = False,
) -> optax.GradientTransformation:
    """Clipping of the gradient's norm, or with `clip_each` of each array's, then Adam or Muon.

    The state does not depend on the arguments after `name`, so a learner builds the optimiser
    anew inside each update, with that update's rate.
    """
    if name == "adam":
        inner = optax.adamw(rate, eps=adam_eps, weight_decay=weight_decay)
    elif name == "muon":
        # With this scaling Muon's matrices and Adam's vectors can share one rate.
        inner = optax.contrib.muon(
            rate, eps=adam_eps, weight_decay=weight_decay, consistent_rms=0.2
        )
    else:
        raise unknown("optimizer", name, ("adam", "muon"))
    if not clip_each:
        return optax.chain(optax.clip_by_global_norm(clip), inner)

    def shorten(grad: Array, _: Array | None) -> Array:
        return grad * (clip / jnp.maximum(optax.tree.norm(grad), clip))

    return optax.chain(optax.stateless_with_tree_map(shorten), inner)


def ramp(progress: Array, start: ArrayLike, end: ArrayLike) -> Array:
    """0 before `start`, 1 from `end` on, and linear between."""
    rising = (progress - start) / jnp.maximum(jnp.subtract(end, start), 1e-9)
    return jnp.where(progress >= end, 1.0, jnp.maximum(rising, 0.0))
