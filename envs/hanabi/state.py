"""Hanabi's state, and the meaning of its bits.

A *face* is ten bits: a set of colours in the low five and a set of ranks in the high five. A card
has one of each, a hint names a single bit, and a hint touches a card if they share a bit.

A *slot* of a hand holds three faces: the card, what it may still be, and what it was told to be.
An empty slot is zero.

A *suit* has one bit for each physical card of a colour: ranks 0 0 0 1 1 2 2 3 3 4.

A *move* holds the face of its card or hint, and the fields named below. No move is zero.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

RANKS_AT = 5
COLOURS = 0b11111
RANKS = COLOURS << RANKS_AT
FACE = COLOURS | RANKS

POSSIBLE_AT, HINTED_AT = 10, 20

KIND_AT = 10
PLAY, DISCARD, COLOUR_HINT, RANK_HINT = (1 << (KIND_AT + kind) for kind in range(4))
SLOTS_AT = 14  # 8 bits: the slot that was emptied, or those that a hint touched
TARGET_AT = 22  # 3 bits: how many seats after the actor a hint went
RESULT_AT = 25
SCORED, GAINED_TOKEN = 1 << RESULT_AT, 2 << RESULT_AT


class State(NamedTuple):
    """One game."""

    hands: Array  # uint32[players, hand_size], slots, oldest first; row 0 is the mover's
    deck: Array  # uint32[colors], suits: the cards left to draw, in no order
    pile: Array  # uint32[colors], suits: the discards, each rank filled from its low bit
    stacks: Array  # uint32[], bit `colour * ranks + rank` is set once that card is played
    cards_left: Array  # int32[], in the deck
    tokens: Array  # int32[]
    lives: Array  # int32[]
    turns_left: Array  # int32[], counts down once the deck is empty
    moves_made: Array  # int32[]
    mover: Array  # int32[], the seat on turn
    last_move: Array  # uint32[], a move by the seat before the mover
    second_move: Array  # uint32[], the move that the `sad` views show beside it


def word(value: ArrayLike) -> Array:
    """`value` as uint32."""
    return jnp.asarray(value, jnp.uint32)


def bit(index: ArrayLike) -> Array:
    """uint32: only bit `index` is set."""
    return np.uint32(1) << word(index)


def field(words: Array, start: ArrayLike, width: int) -> Array:
    """The `width` bits from `start` on."""
    return (words >> start) & np.uint32((1 << width) - 1)


def count(words: Array) -> Array:
    """int32: the number of set bits."""
    return jax.lax.population_count(words).astype(jnp.int32)


def keep(condition: ArrayLike, words: ArrayLike) -> Array:
    """uint32: `words` where `condition` holds, and zero elsewhere."""
    return word(condition) * word(words)


def union(words: Array, axis: int = -1) -> Array:
    """The bitwise or along an axis."""
    return jax.lax.reduce_or(words, (axis % words.ndim,))


def as_set(marks: Array) -> Array:
    """bool[..., n] -> uint32[...], for n up to 32."""
    return union(word(marks) << np.arange(marks.shape[-1], dtype=np.uint32))


def face_of(colour: ArrayLike, rank: ArrayLike) -> Array:
    """uint32: the face of a card."""
    return bit(colour) | (bit(rank) << RANKS_AT)


def colour_of(card: Array) -> Array:
    """int32: the colour of a card, a slot's card or a move's card."""
    return count((card & COLOURS) - 1)


def rank_of(card: Array) -> Array:
    """int32: the rank of a card, a slot's card or a move's card."""
    return count(field(card, RANKS_AT, 5) - 1)


def rotate(rows: Array, first: Array) -> Array:
    """The rows from `first` on, round the table. It selects, since a gather is slow under vmap."""
    return jax.lax.select_n(first, *(jnp.roll(rows, -shift, 0) for shift in range(len(rows))))


def places_after_mover(state: State, seat: ArrayLike) -> Array:
    """int32: the row of `state.hands` that `seat` holds."""
    places = jnp.asarray(seat, jnp.int32) - state.mover
    return jnp.where(places < 0, places + len(state.hands), places)


def hands_from(state: State, seat: ArrayLike) -> Array:
    """uint32[players, hand_size]: the hands in playing order, with that of `seat` first."""
    return rotate(state.hands, places_after_mover(state, seat))
