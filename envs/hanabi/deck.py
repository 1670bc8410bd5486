"""Deal and draw without a shuffle: the deck is a set, and each draw picks one of its members.

A *position* numbers the physical cards: `colour * suit_size` plus the card's bit in its suit.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.core import Tracer

from jaxmarl_coop.errors import UserError

from .._shared.bits import bit, count, keep, union, word
from .faces import face_of, rank_of
from .options import Options


def below(noise: Array, limit: Array | np.ndarray | int) -> Array:
    """Turn 32 random bits into an int32 in [0, limit), uniform to one part in a million."""
    return (((noise >> 6) * word(limit)) >> 26).astype(jnp.int32)  # limit < 64, so no overflow


def draw_distinct(noise: Array, limit: int) -> Array:
    """Turn uint32[n] random bits into int32[n] distinct values, uniform in [0, limit)."""
    picks = jnp.unstack(below(noise, limit - np.arange(len(noise))))
    values = []
    # Draw i picks among the values that the earlier draws left, so it steps over each of them
    # (a Lehmer code). In scalars this needs no loop, and each step is one vector op under vmap.
    for i, value in enumerate(picks):
        for earlier in reversed(picks[:i]):
            value += value >= earlier
        values.append(value)
    return jnp.stack(values)


def check_deal(game: Options, hands: Array, first_seat: Array) -> None:
    """Refuse an impossible deal. Of traced values only the shape can be checked."""
    if hands.shape != (game.players, game.slots):
        raise UserError(f"hands must have shape {game.players, game.slots}, not {hands.shape}.")
    if not isinstance(first_seat, Tracer) and not 0 <= int(first_seat) < game.players:
        raise UserError(f"start_player must be from 0 to {game.players - 1}, not {first_seat}.")
    if isinstance(hands, Tracer):
        return
    for card, dealt in zip(*np.unique(np.asarray(hands), return_counts=True), strict=True):
        exist = game.copies[card % game.ranks] if 0 <= card < game.max_score else 0
        if dealt > exist:
            raise UserError(f"the hands hold {dealt} of card {card}, but the game has {exist}.")


def positions_of(game: Options, ids: Array) -> Array:
    """Return int32[n] distinct deck positions for int32[n] card ids."""
    repeats = jnp.sum(jnp.tril(ids[:, None] == ids, -1), axis=1, dtype=jnp.int32)
    return ids // game.ranks * game.suit_size + _first_copy(ids % game.ranks) + repeats


def take(game: Options, positions: Array) -> tuple[Array, Array]:
    """Return the uint32[n] faces at `positions`, and the uint32[colors] deck without them."""
    colour, copy = jnp.divmod(word(positions), game.suit_size)
    taken = union(keep(colour == np.arange(game.colors)[:, None], bit(copy)))
    return face_of(colour, _rank_at(copy)), taken ^ ((1 << game.suit_size) - 1)


def nth_card(game: Options, deck: Array, n: Array) -> Array:
    """Return the uint32[] face of the `n`th card that is still in the deck, counting from 0."""
    colour, suit = word(0), deck[0]
    for next_suit in deck[1:]:
        size = count(suit)
        beyond = n >= size
        n, colour, suit = n - beyond * size, colour + beyond, jnp.where(beyond, next_suit, suit)
    copy = np.arange(game.suit_size, dtype=np.uint32)
    is_nth = (suit >> copy & 1 == 1) & (count(suit & (bit(copy) - 1)) == n)
    return union(keep(is_nth, face_of(colour, _rank_at(word(copy)))))


def remove(game: Options, suits: Array, card: Array) -> Array:
    """Return the uint32[colors] `suits` less one copy of `card`. A zero card changes nothing."""
    return suits ^ _lowest(suits & _copies_of(game, card))


def add(game: Options, suits: Array, card: Array) -> Array:
    """Return the uint32[colors] `suits` plus one copy of `card`. A zero card changes nothing."""
    return suits | _lowest(~suits & _copies_of(game, card))


def copies_in(game: Options, suits: Array) -> Array:
    """Return uint32[..., ranks], how many cards of each rank the uint32[...] `suits` hold."""
    copies = np.array(game.copies, np.uint32)
    of_rank = (2**copies - 1) << (np.cumsum(copies, dtype=np.uint32) - copies)
    return jax.lax.population_count(suits[..., None] & of_rank)


def suits_of(game: Options, copies: Array) -> Array:
    """Return the uint32[...] suits that hold int[..., ranks] `copies` of each rank."""
    return union((bit(copies) - 1) << word(_first_copy(jnp.arange(game.ranks))))


def _copies_of(game: Options, card: Array) -> Array:
    """Return the uint32[colors] suits that hold every copy of `card` and nothing else."""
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
