"""Encode cards, hints and what a player knows of a card as bits.

A *face* is ten bits: a set of colours in the low five and a set of ranks in the high five. A card
has one of each, a hint names a single bit, and a hint touches a card if they share a bit.

A *slot* of a hand is one word with three faces: the card, what it may still be, and what hints
have named. An empty slot is zero. Each constant that ends in `_AT` is the first bit of a field.
"""

from jax import Array
from jax.typing import ArrayLike

from .._shared.bits import bit, count, field

RANKS_AT, POSSIBLE_AT, HINTED_AT = 5, 10, 20
COLOURS = 0b11111
RANKS = COLOURS << RANKS_AT
FACE = COLOURS | RANKS


def face_of(colour: ArrayLike, rank: ArrayLike) -> Array:
    """Return the uint32 face of a card."""
    return bit(colour) | (bit(rank) << RANKS_AT)


def colour_of(card: Array) -> Array:
    """Return the int32 colour of the card in a face, a slot or a move."""
    return count((card & COLOURS) - 1)


def rank_of(card: Array) -> Array:
    """Return the int32 rank of the card in a face, a slot or a move."""
    return count(field(card, RANKS_AT, 5) - 1)
