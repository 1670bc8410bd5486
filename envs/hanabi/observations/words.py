"""Write and read runs of bits at fixed places in a row of words, with a few shifts and ors."""

import functools
import operator
from collections.abc import Iterable, Sequence

import jax.numpy as jnp
from jax import Array

Piece = tuple[Array, int, int]  # a run of at most 32 bits, the index of its first, and their number


def join_words(pieces: Sequence[Piece], size: int) -> Array:
    """Return the uint32[..., words] that hold `size` bits: the `pieces`, and zeros elsewhere."""
    words: list[list[Array]] = [[] for _ in range(word_count(size))]
    for bits, start, width in pieces:
        index, shift = divmod(start, 32)
        words[index].append(bits << shift)
        if shift + width > 32:
            words[index + 1].append(bits >> (32 - shift))
    empty = [jnp.zeros_like(pieces[0][0])]
    return jnp.stack([functools.reduce(operator.or_, parts or empty) for parts in words], axis=-1)


def read_pieces(words: Array, starts: Iterable[int], width: int) -> Array:
    """Read uint32[..., pieces] of fewer than 32 bits each out of uint32[..., words]."""
    pieces = []
    for start in starts:
        index, shift = divmod(int(start), 32)
        bits = words[..., index] >> shift
        pieces.append(bits | words[..., index + 1] << (32 - shift) if shift + width > 32 else bits)
    return jnp.stack(pieces, axis=-1) & (2**width - 1)


def word_count(bits: int) -> int:
    """Return the number of words needed to hold so many bits."""
    return -(-bits // 32)
