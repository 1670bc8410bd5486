"""A digest of the first Overcooked's picture, which tells the same in a seventh of the entries.

The picture has 26 layers for every cell, and most of its entries never change in one layout.
"""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

LAYERS = 26
# These are the picture's layers. Where each cook has some, the viewer's come first.
_PLACE, _DIRECTIONS = (0, 1), (2, 6)
_FIXTURES = [10, 11, 12, 14, 15]  # a pot, a free counter, the onions, the plates and the hatch
_ONIONS_IN_POT, _COOKING_TIME, _SOUP, _URGENT = 16, 20, 21, 25
_ITEMS = [_SOUP, 22, 23]  # a soup, a plate and an onion
_LONGEST_COOKING = 20
_STEPS = np.array([[-1, 0], [1, 0], [0, 1], [0, -1]])  # the rows and columns of each direction


def digest(layout: Mapping[str, Any], picture: Array) -> Array:
    """Return f32[features] for one cook's [height, width, 26] picture, and from nothing else.

    For the viewer and then its partner, it has the cell, the direction, the item in hand and what
    lies ahead. Then follow the partner's offset, each pot, each counter in reach, and the flag of
    the last 40 steps.
    """
    width = picture.shape[1]
    cells, (floor, pots, counters) = picture.reshape(-1, LAYERS), _kinds_of_cell(layout)
    places = [jnp.argmax(cells[floor, layer]) for layer in _PLACE]
    parts = []
    for place, first in zip(places, _DIRECTIONS, strict=True):
        cell = jnp.asarray(floor)[place]
        here = cells[cell]
        direction = here[first : first + 4]
        ahead = cells[cell + jnp.asarray(_STEPS @ [width, 1])[jnp.argmax(direction)]]
        parts += [jnp.arange(len(floor)) == place, direction, here[np.array(_ITEMS)]]
        parts += [ahead[np.array([*_FIXTURES, *_ITEMS])], _pot(ahead)]
    own, other = (jnp.asarray(np.stack(np.divmod(floor, width), 1))[place] for place in places)
    parts += [(other - own) / np.array(picture.shape[:2]), (other - own == _STEPS).all(axis=1)]
    parts += [_pot(cells[pots]), cells[pots, _SOUP], cells[counters[:, None], np.array(_ITEMS)]]
    parts += [cells[0, _URGENT]]
    return jnp.concatenate([jnp.ravel(x).astype(jnp.float32) for x in parts])


def _pot(cell: Array) -> Array:
    """Return whether a pot has one onion or two, whether it cooks, and the share of time left."""
    onions, time = cell[..., _ONIONS_IN_POT], cell[..., _COOKING_TIME]
    time = jnp.where(onions == 3, _LONGEST_COOKING, time)  # A random start may have just filled it.
    return jnp.stack([onions == 1, onions == 2, time > 0, time / _LONGEST_COOKING], axis=-1)


def _kinds_of_cell(layout: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the numbers of the floor's cells, of the pots, and of the counters in reach."""
    height, width = int(layout["height"]), int(layout["width"])
    walls, pots, *others = (
        np.asarray(layout[f"{kind}_idx"], int)
        for kind in ("wall", "pot", "goal", "onion_pile", "plate_pile")
    )
    fixtures = np.concatenate([pots, *others])
    floor = np.setdiff1d(np.arange(height * width), np.concatenate([walls, fixtures]))
    in_reach = np.intersect1d(floor[:, None] + _STEPS @ [width, 1], walls)
    return floor, pots, np.setdiff1d(in_reach, fixtures)
