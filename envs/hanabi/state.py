"""Hold the state of a game of Hanabi in a few words. `faces` and `moves` explain their bits.

A *suit* has one bit for each physical card of a colour, in the order of ranks 0 0 0 1 1 2 2 3 3 4.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


class State(NamedTuple):
    """This is the state of one game of Hanabi."""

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
    released: Array  # uint32[players], as in `hands`: the bit of the slot each last gave up, or 0


def rotate(rows: Array, first: Array) -> Array:
    """Roll `rows` so that row `first` leads. It selects, since a gather is slow under vmap."""
    return jax.lax.select_n(first, *(jnp.roll(rows, -shift, 0) for shift in range(len(rows))))


def places_after_mover(state: State, seat: ArrayLike) -> Array:
    """Return how many places after the mover `seat` is, which is its row in `state.hands`."""
    places = jnp.asarray(seat, jnp.int32) - state.mover
    return jnp.where(places < 0, places + len(state.hands), places)


def hands_from(state: State, seat: ArrayLike) -> Array:
    """Return the uint32[players, hand_size] hands in playing order, with that of `seat` first."""
    return rotate(state.hands, places_after_mover(state, seat))
