"""Rename the colours. A symmetry is int32[colors], the new name of each true colour."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from .._shared.bits import field, keep, union, word
from .faces import COLOURS, HINTED_AT, POSSIBLE_AT
from .options import Options
from .state import State

_SLOT_FACES = 1 | 1 << POSSIBLE_AT | 1 << HINTED_AT


def relabel(game: Options, state: State, symmetry: Array) -> State:
    """Return the same game with every colour renamed."""
    colours, names = np.arange(game.colors, dtype=np.uint32), word(symmetry)

    def rename_faces(words: Array, faces: int) -> Array:
        """Rename the colours of each face in `words`. `faces` marks each face's lowest bit."""
        renamed = union(((words[..., None] >> colours) & faces) << names)
        return (words & ~np.uint32(faces * COLOURS)) | renamed

    def reorder(suits: Array) -> Array:
        return union(keep(colours[:, None] == names, suits))

    return state._replace(
        hands=rename_faces(state.hands, _SLOT_FACES),
        deck=reorder(state.deck),
        pile=reorder(state.pile),
        stacks=union(field(state.stacks, colours * game.ranks, game.ranks) << names * game.ranks),
        last_move=rename_faces(state.last_move, 1),
        second_move=rename_faces(state.second_move, 1),
    )


def true_action(game: Options, action: Array, symmetry: Array) -> Array:
    """Return the int32[] action in true colours for one that was chosen under their new names."""
    name = (action - game.first_colour_hint) % game.colors
    colour = jnp.argmax(symmetry == name).astype(jnp.int32)
    names_colour = (action >= game.first_colour_hint) & (action < game.first_rank_hint)
    return jnp.where(names_colour, action - name + colour, action)
