"""The precision of arithmetic: 32 bits, or 16 for the inputs of a network's matrix products."""

import contextlib
import contextvars
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
from jax import Array

F = TypeVar("F", bound=Callable[..., Any])

_MOST_IN_PATCHES = 2**21  # Up to so many entries, chunks would not repay their time to compile.
_IN_A_CHUNK = 2**18  # So many stay in a core's cache.
_NARROW = 24  # Rounding for a layer narrower than this costs more than it saves.
_HALVED = {jnp.dtype(f"{kind}64"): f"{kind}32" for kind in ("float", "int", "uint")}
_current = contextvars.ContextVar("precision", default="f32")


def in_32_bits(function: F) -> F:
    """Wrap `function` so that it runs with `jax_enable_x64` off, whatever the caller has set.

    That flag changes the default dtype of every array and random draw. JAX arrays of 64 bits,
    such as a caller's actions or a module's constants, are narrowed on their way in and out.
    """

    @functools.wraps(function)
    def narrowed(*args: Any, **kwargs: Any) -> Any:
        if not jax.enable_x64.value:
            return function(*args, **kwargs)
        with jax.enable_x64(False):
            given = {name: _narrow(value) for name, value in kwargs.items()}
            return _narrow(function(*map(_narrow, args), **given))

    return cast(F, narrowed)


class In32Bits:
    """A base class whose subclasses run each public method that they define `in_32_bits`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and not name.startswith("_"):
                setattr(cls, name, in_32_bits(member))


def _narrow(tree: Any) -> Any:
    def wide(x: Any) -> bool:
        return isinstance(x, Array) and x.dtype in _HALVED

    if not any(map(wide, jax.tree.leaves(tree))):
        return tree  # Building it anew would sort the keys of a dict.
    return jax.tree.map(lambda x: x.astype(_HALVED[x.dtype]) if wide(x) else x, tree)


@contextlib.contextmanager
def products_in(precision: str) -> Iterator[None]:
    """With "bf16", the layers traced inside round the inputs of their products and gradients."""
    token = _current.set(precision)
    try:
        yield
    finally:
        _current.reset(token)


def layer_product(x: Array, kernel: Array, dimensions: Any, **options: Any) -> Array:
    """Compute a dense layer's `dot_general` of f32[..., inputs] and f32[inputs, outputs]."""
    if _current.get() == "f32" or min(kernel.shape) < _NARROW:
        return jax.lax.dot_general(x, kernel, dimensions, **options)
    return _layer(x.reshape(-1, len(kernel)), kernel).reshape(*x.shape[:-1], kernel.shape[1])


def layer_convolution(x: Array, kernel: Array, strides: Any, padding: Any, **options: Any) -> Array:
    """Compute the `conv_general_dilated` of flax's Conv. With "bf16", sums may be rounded too."""
    inputs = kernel.size // kernel.shape[-1]
    dilations = (*(options.get("lhs_dilation") or ()), *(options.get("rhs_dilation") or ()))
    plain = x.ndim == 4 and x.shape[-1] == kernel.shape[-2] and set(dilations) <= {1}
    if jax.default_backend() == "cpu" and plain:
        # Within a loop, XLA's own convolution can take over 30 times as long for its gradient.
        return _product_of_patches(x, kernel, strides, padding, options.get("precision"))
    if _current.get() == "f32" or min(inputs, kernel.shape[-1]) < _NARROW:
        return jax.lax.conv_general_dilated(x, kernel, strides, padding, **options)
    x, kernel = x.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16)
    return jax.lax.conv_general_dilated(x, kernel, strides, padding, **options).astype(jnp.float32)


def _product_of_patches(
    x: Array, kernel: Array, strides: Any, padding: Any, precision: Any
) -> Array:
    """Convolve [batch, height, width, channels], a few pictures at a time if the batch is large."""
    matrix = kernel.reshape(-1, kernel.shape[-1])

    def convolve(pictures: Array) -> Array:
        patches = _patches(pictures, kernel.shape[:2], strides, padding)
        return layer_product(patches, matrix, (((3,), (0,)), ((), ())), precision=precision)

    each = x.shape[1] * x.shape[2] * len(matrix)
    if len(x) * each <= _MOST_IN_PATCHES:
        return convolve(x)
    # The gradient gathers the patches again, so that they are never all in memory.
    of_one = jax.checkpoint(lambda picture: convolve(picture[None])[0])
    most = max(_IN_A_CHUNK // each, 1)
    # Pictures that are left over would be compiled apart.
    even = (size for size in range(most, most // 4, -1) if len(x) % size == 0)
    return jax.lax.map(of_one, x, batch_size=next(even, most))


def _patches(x: Array, size: tuple[int, ...], strides: Any, padding: Any) -> Array:
    """Return what each output of a convolution reads of [batch, height, width, channels]."""
    if isinstance(padding, str):
        padding = jax.lax.padtype_to_pads(x.shape[1:3], size, strides, padding)
    x = jax.lax.pad(x, x.dtype.type(0), [(a, b, 0) for a, b in ((0, 0), *padding, (0, 0))])
    rows, columns = (
        [slice(i, i + max(length - side + 1, 0), stride) for i in range(side)]
        for length, side, stride in zip(x.shape[1:3], size, strides, strict=True)
    )
    return jnp.concatenate([x[:, row, column] for row in rows for column in columns], axis=-1)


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
