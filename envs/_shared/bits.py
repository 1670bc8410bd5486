"""Treat uint32 words as sets of bits, entry by entry."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike


def word(value: ArrayLike) -> Array:
    """Return `value` as uint32."""
    return jnp.asarray(value, jnp.uint32)


def bit(index: ArrayLike) -> Array:
    """Return the uint32 word in which only bit `index` is set."""
    return np.uint32(1) << word(index)


def field(words: Array, start: ArrayLike, width: int) -> Array:
    """Return the `width` bits that begin at bit `start`, shifted down to bit 0."""
    return (words >> start) & np.uint32((1 << width) - 1)


def count(words: Array) -> Array:
    """Return the int32 number of set bits."""
    return jax.lax.population_count(words).astype(jnp.int32)


def keep(condition: ArrayLike, words: ArrayLike) -> Array:
    """Return uint32 `words` where `condition` holds, and zero elsewhere."""
    return word(condition) * word(words)


def union(words: Array, axis: int = -1) -> Array:
    """Return the bitwise or of `words` along an axis."""
    return jax.lax.reduce_or(words, (axis % words.ndim,))


def as_set(marks: Array) -> Array:
    """Pack bool[..., n] into uint32[...], lowest bit first, for n up to 32."""
    return union(word(marks) << np.arange(marks.shape[-1], dtype=np.uint32))
