"""Store binary features in 32-bit words, lowest bit first."""

import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike


def pack_bits(bits: Array) -> Array:
    """Pack bool[..., n] into uint32[..., ceil(n / 32)]."""
    *batch, size = bits.shape
    padded = jnp.pad(bits, [(0, 0)] * len(batch) + [(0, -size % 32)])
    rows = padded.reshape(*batch, -1, 32).astype(jnp.uint32)
    return jnp.sum(rows << jnp.arange(32, dtype=jnp.uint32), axis=-1, dtype=jnp.uint32)


def unpack_bits(words: Array, size: int, dtype: DTypeLike = jnp.float32) -> Array:
    """Unpack the first `size` bits of uint32[..., words] into dtype[..., size]."""
    bits = (words[..., None] >> jnp.arange(32, dtype=jnp.uint32)) & 1
    return bits.reshape(*words.shape[:-1], words.shape[-1] * 32)[..., :size].astype(dtype)
