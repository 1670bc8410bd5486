"""Describe a seat's own hand as hidden items, which a learner can guess and redraw."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.env.unseen import Unseen

from .._shared.bits import keep, union
from . import deck
from .faces import FACE, POSSIBLE_AT, face_of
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
    suits = state.deck
    for card in old & FACE:
        suits = deck.add(game, suits, card)
    for card in new:
        suits = deck.remove(game, suits, card)
    own = (np.arange(game.players) == places_after_mover(state, seat))[:, None]
    hands = jnp.where(own, old & ~np.uint32(FACE) | new, state.hands)
    return state._replace(hands=hands, deck=suits)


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
