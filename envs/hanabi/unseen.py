"""Describe a seat's own hand as hidden items, which a learner can guess and redraw."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.env.unseen import Moved, Unseen

from .._shared.bits import field, keep, union
from . import deck, rules
from .faces import FACE, POSSIBLE_AT, face_of
from .moves import DISCARD, PLAY, SLOTS_AT
from .observations import beliefs
from .options import Options
from .state import State, hands_from, places_after_mover


def own_hand(game: Options, state: State, seat: ArrayLike) -> Unseen:
    """Return a seat's hand as `Unseen`. Its stock is the deck together with the hand itself."""
    hand, faces = hands_from(state, seat)[0][:, None], _faces(game)
    in_deck = deck.copies_in(game, state.deck).ravel().astype(jnp.int32)
    stock = in_deck + jnp.sum(hand & FACE == faces, axis=0, dtype=jnp.int32)
    allowed = (hand >> POSSIBLE_AT) & faces == faces
    return Unseen(beliefs.own_cards(game, state, seat), allowed, stock)


def with_own_hand(game: Options, state: State, seat: ArrayLike, cards: Array) -> State:
    """Swap a seat's cards for the int32[H] ids `cards` from the deck, and keep its hints."""
    old = hands_from(state, seat)[0]
    new = keep((old != 0) & (cards >= 0), face_of(*jnp.divmod(cards, game.ranks)))
    # The deck is built anew from counts, so that its bits keep no trace of the old hand.
    left = own_hand(game, state, seat).stock - jnp.sum(new[:, None] == _faces(game), axis=0)
    suits = deck.suits_of(game, jnp.maximum(left, 0).reshape(game.colors, game.ranks))
    own = (np.arange(game.players) == places_after_mover(state, seat))[:, None]
    hands = jnp.where(own, old & ~np.uint32(FACE) | new, state.hands)
    return state._replace(hands=hands, deck=suits)


def without_own_hand(game: Options, state: State, seat: ArrayLike) -> State:
    """Return a state in which a seat's cards have no faces, and all that it cannot see is deck."""
    own = (np.arange(game.players) == places_after_mover(state, seat))[:, None]
    hands = jnp.where(own, state.hands & ~np.uint32(FACE), state.hands)
    seen = jnp.sum(hands.reshape(-1, 1) & FACE == _faces(game), axis=0)
    left = (beliefs.public_counts(game, state) - seen).reshape(game.colors, game.ranks)
    return state._replace(hands=hands, deck=deck.suits_of(game, left))


def moved_cards(game: Options, state: State, seat: ArrayLike) -> Moved:
    """Return how the last move shifted a seat's cards, and which card it showed."""
    own = places_after_mover(state, seat) == game.players - 1
    move = keep(own & (state.last_move & (PLAY | DISCARD) != 0), state.last_move)
    gone, slots = field(move, SLOTS_AT, 8), np.arange(game.slots, dtype=np.uint32)
    shifted = (gone != 0) & (gone >> slots == 0)
    shown = jnp.where(gone >> slots == 1, rules.card_id(game, move), -1)
    return Moved(jnp.arange(game.slots) - shifted, shown)


def known_of_played(game: Options, state: State, action: Array) -> dict[str, Array]:
    """Return bool[] flags for what hints and public counts fix of the card that `action` plays."""
    slot = union(keep(np.arange(game.slots) == action - game.slots, state.hands[0]))
    faces = _faces(game)
    may_be = ((slot >> POSSIBLE_AT) & faces == faces) & (beliefs.public_counts(game, state) > 0)
    may_be = may_be.reshape(game.colors, game.ranks)
    colour, rank = (jnp.sum(jnp.any(may_be, axis=axis)) == 1 for axis in (1, 0))
    return {
        "played knowing both": colour & rank,
        "played knowing the colour": colour & ~rank,
        "played knowing the rank": ~colour & rank,
        "played knowing neither": (slot != 0) & ~colour & ~rank,
    }


def _faces(game: Options) -> Array:
    """Return the uint32[K] face of each card id."""
    return face_of(*np.divmod(np.arange(game.max_score), game.ranks))
