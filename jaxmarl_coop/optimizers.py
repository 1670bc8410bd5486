"""Optimisers and schedules whose rates are traced, so that one program serves many values."""

import math

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from .errors import unknown
from .parallel import ALONE, DeviceAxis

_QUINTIC = (3.4445, -4.775, 2.0315)  # Its slope at 0 is steep, and it keeps 1 near 1.
_NEWTON_SCHULZ_STEPS = 5
_UPDATE_RMS = 0.2  # Adam's, so that matrices and vectors can share one rate (arXiv:2502.16982).


def make_optimizer(
    name: str,
    rate: ArrayLike,
    clip: ArrayLike,
    adam_eps: float,
    weight_decay: ArrayLike = 0.0,
    clip_each: bool = False,
    axis: DeviceAxis = ALONE,
) -> optax.GradientTransformation:
    """Clipping of the gradient's norm, or with `clip_each` of each array's, then Adam or Muon.

    The state does not depend on the arguments after `name`, so a learner builds the optimiser
    anew inside each update, with that update's rate.
    """
    if name == "adam":
        inner = optax.adamw(rate, eps=adam_eps, weight_decay=weight_decay)
    elif name == "muon":
        inner = _muon(rate, adam_eps, weight_decay, axis)
    else:
        raise unknown("optimizer", name, ("adam", "muon"))
    if not clip_each:
        return optax.chain(optax.clip_by_global_norm(clip), inner)

    def shorten(grad: Array, _: Array | None) -> Array:
        return grad * (clip / jnp.maximum(optax.tree.norm(grad), clip))

    return optax.chain(optax.stateless_with_tree_map(shorten), inner)


def _muon(
    rate: ArrayLike, eps: float, weight_decay: ArrayLike, axis: DeviceAxis
) -> optax.GradientTransformation:
    """`optax.contrib.muon`, with its costly part shared among the devices of `axis`."""
    matrices = optax.chain(
        # With no steps, this is the momentum, scaled to norm 1.
        optax.contrib.scale_by_muon(ns_steps=0, eps=eps, weight_dimension_numbers=_plain_axes),
        optax.stateless(lambda momenta, _: axis.split_work(_orthogonalized, momenta)),
        optax.add_decayed_weights(weight_decay),
        optax.scale_by_learning_rate(rate),
    )
    others = optax.adamw(rate, eps=eps, weight_decay=0.0, nesterov=True)
    return optax.partition(
        {"muon": matrices, "adam": others},
        lambda params: jax.tree.map(lambda x: "muon" if x.ndim == 2 else "adam", params),
    )


def _plain_axes(matrices: optax.Params) -> optax.Params:
    return jax.tree.map(lambda _: optax.contrib.MuonDimensionNumbers(), matrices)


def _orthogonalized(matrix: Array) -> Array:
    """Singular values of at most 1 are made about equal, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalized(matrix.T).T

    def step(_: int, x: Array) -> Array:
        gram, (a, b, c) = x @ x.T, _QUINTIC
        return a * x + (b * gram + c * gram @ gram) @ x

    even = jax.lax.fori_loop(0, _NEWTON_SCHULZ_STEPS, step, matrix)
    return even * (_UPDATE_RMS * math.sqrt(matrix.shape[1]))


def ramp(progress: Array, start: ArrayLike, end: ArrayLike) -> Array:
    """0 before `start`, 1 from `end` on, and linear between."""
    rising = (progress - start) / jnp.maximum(jnp.subtract(end, start), 1e-9)
    return jnp.where(progress >= end, 1.0, jnp.maximum(rising, 0.0))
