"""Optimisers and schedules whose rates are traced, so that one program serves many values."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.tree_util import KeyPath
from jax.typing import ArrayLike

from .errors import unknown
from .parallel import ALONE, DeviceAxis

_QUINTIC = (3.4445, -4.775, 2.0315)  # Its slope at 0 is steep, and it keeps 1 near 1.
_NEWTON_SCHULZ_STEPS = 5
_UPDATE_RMS = 0.2  # Adam's, so that matrices and vectors can share one rate (arXiv:2502.16982).
_NOT_KERNELS = ("bias", "scale", "sigma", "embedding")  # They may have two axes, as in a stack.


def make_optimizer(
    name: str,
    rate: ArrayLike,
    clip: ArrayLike,
    adam_eps: float,
    weight_decay: ArrayLike = 0.0,
    clip_each: bool = False,
    axis: DeviceAxis = ALONE,
) -> optax.GradientTransformation:
    """Return Adam or Muon, after clipping the gradient's norm, or with `clip_each` each array's.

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
    """Return Muon for kernels and Adam for the rest. The devices of `axis` share the work."""
    matrices = optax.chain(
        # With no steps, this is the momentum, with each matrix scaled to norm 1.
        optax.contrib.scale_by_muon(ns_steps=0, eps=eps, weight_dimension_numbers=_last_two_axes),
        optax.stateless(lambda momenta, _: axis.split_work(_orthogonalized, momenta)),
        optax.add_decayed_weights(weight_decay),
        optax.scale_by_learning_rate(rate),
    )
    others = optax.adamw(rate, eps=eps, weight_decay=0.0, nesterov=True)
    both = optax.partition(
        {"muon": matrices, "adam": others},
        lambda params: jax.tree.map_with_path(
            lambda path, x: "muon" if _is_kernel(path, x) else "adam", params
        ),
    )

    def update(grads: Any, state: Any, params: Any = None) -> tuple[Any, Any]:
        changes, state = both.update(_as_matrices(grads), state, _as_matrices(params))
        return jax.tree.map(lambda x, like: x.reshape(like.shape), changes, grads), state

    return optax.GradientTransformation(lambda params: both.init(_as_matrices(params)), update)


def _is_kernel(path: KeyPath, array: Array) -> bool:
    """Say whether a parameter is a linear map: by flax's names, or else if it is a matrix."""
    name = _name(path)
    if name == "kernel":
        return array.ndim >= 2
    return array.ndim == 2 and not any(word in name for word in _NOT_KERNELS)


def _as_matrices(params: Any) -> Any:
    """Return `params` with each kernel reshaped to [*stack, inputs, outputs].

    A layer's bias is [*stack, *outputs], so it tells a stack of layers from a convolution. A kernel
    without a bias is taken for one layer, whose last axis holds its outputs, or in the
    query, key and value of flax's attention its last two.
    """
    leaves = jax.tree.leaves_with_path(params)
    biases = {path[:-1]: x.shape for path, x in leaves if _name(path) == "bias"}

    def reshaped(path: KeyPath, x: Array) -> Array:
        if x.ndim <= 2 or not _is_kernel(path, x):
            return x
        bias = biases.get(path[:-1], ())
        for split in reversed(range(len(bias))):
            stack, outputs = bias[:split], bias[split:]
            if x.shape[:split] == stack and x.shape[-len(outputs) :] == outputs:
                return x.reshape(*stack, -1, math.prod(outputs))
        heads = x.ndim == 3 and _name(path[:-1]) in ("query", "key", "value")
        return x.reshape(len(x), -1) if heads else x.reshape(-1, x.shape[-1])

    return jax.tree.map_with_path(reshaped, params)


def _name(path: KeyPath) -> str:
    return jax.tree_util.keystr(path[-1:], simple=True)


def _last_two_axes(matrices: optax.Params) -> optax.Params:
    return jax.tree.map(lambda _: optax.contrib.MuonDimensionNumbers(-2, -1), matrices)


def _orthogonalized(matrix: Array) -> Array:
    """Make singular values of at most 1 about equal, by Newton-Schulz iteration.

    Each matrix of a [..., inputs, outputs] stack is treated on its own.
    """
    if matrix.ndim > 2:
        return jax.vmap(_orthogonalized)(matrix)
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalized(matrix.T).T

    def step(_: int, x: Array) -> Array:
        gram, (a, b, c) = x @ x.T, _QUINTIC
        return a * x + (b * gram + c * gram @ gram) @ x

    even = jax.lax.fori_loop(0, _NEWTON_SCHULZ_STEPS, step, matrix)
    return even * (_UPDATE_RMS * math.sqrt(matrix.shape[1]))


def ramp(progress: Array, start: ArrayLike, end: ArrayLike) -> Array:
    """Return 0 before `start`, 1 from `end` on, and a linear rise between them."""
    rising = (progress - start) / jnp.maximum(jnp.subtract(end, start), 1e-9)
    return jnp.where(progress >= end, 1.0, jnp.maximum(rising, 0.0))
