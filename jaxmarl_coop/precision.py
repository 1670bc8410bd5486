"""The precision of a network's matrix products. Weights, sums and losses are always float32."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

_NARROW = 24  # Rounding for a layer narrower than this costs more than it saves.
_current = contextvars.ContextVar("precision", default="f32")


@contextlib.contextmanager
def products_in(precision: str) -> Iterator[None]:
    """With "bf16", the layers traced inside round the inputs of their products and gradients."""
    token = _current.set(precision)
    try:
        yield
    finally:
        _current.reset(token)


def layer_product(x: Array, kernel: Array, dimensions: Any, **options: Any) -> Array:
    """A dense layer's `dot_general`. f32[..., inputs], f32[inputs, outputs]."""
    if _current.get() == "f32" or min(kernel.shape) < _NARROW:
        return jax.lax.dot_general(x, kernel, dimensions, **options)
    return _layer(x.reshape(-1, len(kernel)), kernel).reshape(*x.shape[:-1], kernel.shape[1])


def _rounded(a: Array, b: Array) -> Array:
    a, b = a.astype(jnp.bfloat16), b.astype(jnp.bfloat16)
    return jnp.matmul(a, b, precision="default", preferred_element_type=jnp.float32)


def _forward(x: Array, kernel: Array) -> tuple[Array, tuple[Array, Array]]:
    return _rounded(x, kernel), (x, kernel)


def _backward(inputs: tuple[Array, Array], grad: Array) -> tuple[Array, Array]:
    x, kernel = inputs
    # XLA has no bfloat16 product on a CPU for a transposed left side.
    of_kernel = x.T @ grad if jax.default_backend() == "cpu" else _rounded(x.T, grad)
    return _rounded(grad, kernel.T), of_kernel


_layer = jax.custom_vjp(_rounded)
_layer.defvjp(_forward, _backward)
