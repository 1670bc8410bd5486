"""Rebuild a state from the canonical bits, so that any view can be made of the engine's games."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..._shared.bits import as_set, keep, union, word
from ..faces import HINTED_AT, POSSIBLE_AT, RANKS_AT
from ..moves import KIND_AT, RESULT_AT, SLOTS_AT, TARGET_AT
from ..options import Options
from ..state import State, rotate


def state_of(game: Options, features: dict[str, Array]) -> State:
    """Return a state that shows seat 0 the canonical `features`, each int[items, colours, width].

    Seat 0's own cards are unknown, so they stand there as every card at once.
    """

    def number(name: str) -> Array:
        return jnp.sum(features[name], dtype=jnp.int32) if name in features else jnp.int32(0)

    def bits(name: str) -> Array:
        return as_set(features[name][:, 0])

    def colours(name: str) -> Array:
        return as_set(features[name].max(axis=-1))

    def faces(name: str) -> Array:
        return colours(name) | as_set(features[name].max(axis=1)) << RANKS_AT

    def place(name: str) -> Array:
        return jnp.argmax(features[name]).astype(jnp.int32)

    possible = faces("possible")
    cards = jnp.concatenate([possible[: game.slots], faces("cards")])
    hinted = colours("hinted_colour") | bits("hinted_rank") << RANKS_AT
    hands = (cards | possible << POSSIBLE_AT | hinted << HINTED_AT).reshape(game.players, -1)
    move = colours("last_colour") | bits("last_rank") << RANKS_AT | faces("last_card")
    move |= bits("last_kind") << KIND_AT | bits("last_result") << RESULT_AT
    move |= (bits("last_touched") | bits("last_slot")) << SLOTS_AT
    ahead = (place("last_target") - place("last_actor")) % game.players
    move = (move | keep(number("last_target"), ahead << TARGET_AT))[0]
    mover = jnp.where(move != 0, (place("last_actor") + 1) % game.players, 0)
    heights = as_set(features["stacks"][0])
    played = keep(heights != 0, 2 * heights - 1) << word(np.arange(game.colors) * game.ranks)
    pile, zero = as_set(features["pile"][0]), jnp.int32(0)
    counts = number("deck"), number("tokens"), number("lives"), zero, zero
    return State(rotate(hands, mover), pile, pile, union(played), *counts, mover, move, move)
