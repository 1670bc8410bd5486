"""Dealing and drawing without a shuffle: the deck is a set, and each draw picks a member.

A *position* numbers the physical cards: `colour * suit_size` plus the card's bit in its suit.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .options import Options
from .state import bit, count, face_of, keep, rank_of, union, word


def below(noise: Array, limit: Array | np.ndarray | int) -> Array:
    """int32: uniform in [0, limit) to within one part in a million, from 32 random bits."""
    return (((noise >> 6) * word(limit)) >> 26).astype(jnp.int32)  # limit < 64, so no overflow


def draw_distinct(noise: Array, limit: int) -> Array:
    """int32[n]: a uniform draw from [0, limit) without replacement, from uint32[n] random bits."""
    order = np.arange(len(noise))
    picks = below(noise, limit - order)

    # Draw i picks among the values that the earlier draws left, so it steps over each of them.
    def step_over(values: Array, earlier: tuple[Array, Array]) -> tuple[Array, None]:
        index, pick = earlier
        return values + ((order > index) & (values >= pick)), None

    # Unrolled, this is one kernel on a GPU, but slow scalar code on a CPU.
    unroll = jax.default_backend() != "cpu"
    return jax.lax.scan(step_over, picks, (order, picks), reverse=True, unroll=unroll)[0]


def positions_of(game: Options, ids: Array) -> Array:
    """int32[n]: distinct positions for int32[n] card ids."""
    repeats = jnp.sum(jnp.tril(ids[:, None] == ids, -1), axis=1, dtype=jnp.int32)
    return ids // game.ranks * game.suit_size + _first_copy(ids % game.ranks) + repeats


def take(game: Options, positions: Array) -> tuple[Array, Array]:
    """The uint32[n] faces at `positions`, and the uint32[colors] deck without them."""
    colour, copy = jnp.divmod(word(positions), game.suit_size)
    taken = union(keep(colour == np.arange(game.colors)[:, None], bit(copy)))
    return face_of(colour, _rank_at(copy)), taken ^ ((1 << game.suit_size) - 1)


def nth_card(deck: Array, n: Array) -> Array:
    """uint32[]: the face of card number int32[] `n` of those in the deck."""
    colour, suit = word(0), deck[0]
    for next_suit in deck[1:]:
        size = count(suit)
        beyond = n >= size
        n, colour, suit = n - beyond * size, colour + beyond, jnp.where(beyond, next_suit, suit)
    copy = word(0)
    for span in (8, 4, 2, 1):  # A binary search for the last bit with at most n cards below it.
        copy += keep(count(suit & (bit(copy + span) - 1)) <= n, span)
    return face_of(colour, _rank_at(copy))


def remove(game: Options, suits: Array, card: Array) -> Array:
    """uint32[colors]: `suits` with one copy of `card` fewer. A zero card changes nothing."""
    return suits ^ _lowest(suits & _copies_of(game, card))


def add(game: Options, suits: Array, card: Array) -> Array:
    """uint32[colors]: `suits` with one copy of `card` more. A zero card changes nothing."""
    return suits | _lowest(~suits & _copies_of(game, card))


def _copies_of(game: Options, card: Array) -> Array:
    """uint32[colors]: the suits that hold just the copies of `card`."""
    rank = rank_of(card)
    end = jnp.minimum(2 * rank + 3, game.suit_size)
    in_suit = (card >> np.arange(game.colors, dtype=np.uint32)) & 1
    return in_suit * (bit(end) - bit(_first_copy(rank)))


def _first_copy(rank: Array) -> Array:
    return 2 * rank + (rank > 0)


def _rank_at(copy: Array) -> Array:
    return (jnp.maximum(copy, 1) - 1) >> 1


def _lowest(words: Array) -> Array:
    return words & -words
