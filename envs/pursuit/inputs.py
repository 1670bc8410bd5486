"""Check the recorded draws that a caller gives: shapes always, and values unless traced."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop.env import shaped
from jaxmarl_coop.errors import UserError

from .board import cell_at
from .options import MAX_TEAM, Options


def cells(game: Options, name: str, value: Any, count: int) -> Array:
    """Return the int32[count] cells at int[count, 2] coordinates, which must be free."""
    places, free = shaped(name, value, jnp.int32, (count, 2)), game.board.free
    for x, y in _known(value).reshape(-1, 2):
        if not (0 <= x < game.width and 0 <= y < game.height and free[x, y]):
            raise UserError(f"{name} has ({x}, {y}), which is off the map or in the building.")
    return cell_at(places[:, 0], places[:, 1])


def memory(game: Options, value: Any) -> Array:
    """Return the counts that cells off the map start with, as uint8[N, 2, R, R]."""
    shape = game.n_pursuers, 2, game.obs_range, game.obs_range
    counts = shaped("memory", value, jnp.int32, shape)
    known = _known(value)
    if np.any((known < 0) | (known > MAX_TEAM)):
        raise UserError(f"memory holds counts, which must be from 0 to {MAX_TEAM}.")
    return counts.astype(jnp.uint8)


def _known(value: Any) -> np.ndarray:
    """Return the entries of `value`, or an empty array if it is being traced."""
    traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))
    return np.asarray([] if traced else value, int)
