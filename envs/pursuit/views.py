"""Build observations by counting everyone onto a map of bytes, and cutting windows from it.

The channels are walls, pursuers and evaders. `sisl` orders a window [channel, x, y]; `pettingzoo`
orders it [y, x, channel], as both variants do the global state.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .board import GONE, coordinates
from .options import MAX_TEAM, Options

WINDOW, POSITION, TURNED, PICTURE = VIEWS = ("window", "position", "turned", "picture")
_QUARTER_TURNS = (0, 2, 1, 3)  # These bring the cell of each move to where that of move 0 is.
_STALE = MAX_TEAM + 1  # In place of a count: show what this entry showed before.


def windows(game: Options, pursuers: Array, evaders: Array, earlier: Array | None) -> Array:
    """Return each pursuer's counts, uint8[N, 3 * R * R]. Stale cells show `earlier`, or zero."""
    side, earlier = game.obs_range, earlier if game.stale_cells else None
    empty = _empty_map(game, side // 2, 0 if earlier is None else _STALE)
    drawn = _draw(game, empty, jnp.concatenate([pursuers, evaders]), planar=game.sisl)

    def cut(cell: Array) -> Array:
        x, y = coordinates(cell)
        corner = (jnp.int32(0), x, y) if game.sisl else (y, 3 * x)
        size = (3, side, side) if game.sisl else (side, 3 * side)
        return jax.lax.dynamic_slice(drawn, corner, size, allow_negative_indices=False)

    # Two halves in a loop, and not one vmap: on a CPU, XLA fuses the slices with the reshape even
    # across an optimization barrier, and then divides to find every byte, which is 6 times slower.
    rows = jax.lax.map(cut, pursuers, batch_size=max(1, game.n_pursuers // 2))
    rows = rows.reshape(game.n_pursuers, -1)
    return rows if earlier is None else jnp.where(rows == _STALE, earlier, rows)


def remembered(game: Options, memory: Array) -> Array:
    """Return uint8[N, 3 * R * R] windows that hold the counts uint8[N, 2, R, R] and no walls."""
    planes = jnp.pad(memory, ((0, 0), (1, 0), (0, 0), (0, 0)))
    return (planes if game.sisl else planes.transpose(0, 3, 2, 1)).reshape(game.n_pursuers, -1)


def pack(game: Options, windows: Array) -> Array:
    """Return the uint8[N, size] packed observations: each window and, in `sisl`, its seat."""
    if not game.sisl:
        return windows
    return jnp.concatenate([windows, jnp.arange(game.n_pursuers, dtype=jnp.uint8)[:, None]], axis=1)


def unpack(game: Options, packed: Array, picture: bool) -> Array:
    """Turn uint8[..., size] packed observations into windows, or f32[..., y, x, 3] raw counts."""
    counts, batch, side = packed.astype(jnp.float32), packed.shape[:-1], game.obs_range
    if not game.sisl:
        return counts.reshape(*batch, side, side, 3)
    if picture:
        return jnp.swapaxes(counts[..., :-1].reshape(*batch, 3, side, side), -1, -3)
    divisors = np.append(np.full(3 * side**2, 10), game.n_pursuers)
    return counts * (1 / divisors).astype(np.float32)


def unpack_turned(game: Options, packed: Array) -> Array:
    """Turn uint8[..., size] packed observations into the `turned` view, f32[..., 4 * row + 1].

    Each move has a row, the window turned to face that way, with stale cells empty. The last entry
    counts the pursuers on the observer's cell.
    """
    side, flat = game.obs_range, packed.reshape(-1, packed.shape[-1])
    planes = flat[:, : 3 * side**2].astype(jnp.float32)
    if not game.sisl:
        planes = planes.reshape(-1, side, side, 3).transpose(0, 3, 2, 1)
    walls, counts = jnp.split(planes.reshape(len(flat), 3, -1), [1], axis=1)
    counts = jnp.concatenate([walls, counts * (1 - walls)], axis=1).reshape(len(flat), -1)
    places = np.arange(3 * side**2).reshape(3, side, side)
    turns = np.concatenate([np.rot90(places, k, axes=(1, 2)).ravel() for k in _QUARTER_TURNS])
    own = counts[:, places[1, side // 2, side // 2], None]
    rows = jax.lax.optimization_barrier(counts)[:, turns]
    return jnp.concatenate([rows, own], axis=-1).reshape(*packed.shape[:-1], -1)


def whole_map(game: Options, cells: Array) -> Array:
    """Return the f32[height, width, 3] map for the int[N + E] cells of pursuers and evaders."""
    drawn = _draw(game, _empty_map(game, 0, 0), cells.astype(jnp.int32), planar=False)
    return drawn.reshape(game.height, game.width, 3).astype(jnp.float32)


def _empty_map(game: Options, margin: int, outside: int) -> np.ndarray:
    """Return the uint8[3, x, y] map of walls, in a `margin` of wall whose counts are `outside`."""
    walls = np.pad(~game.board.free, margin, constant_values=True)
    counts = np.pad(np.zeros((game.width, game.height)), margin, constant_values=outside)
    return np.stack([walls, counts, counts]).astype(np.uint8)


def _draw(game: Options, empty: np.ndarray, cells: Array, planar: bool) -> Array:
    """Count everyone onto `empty`, giving uint8[3, x, y] if `planar`, and else uint8[y, 3 * x]."""
    _, width, height = empty.shape
    margin = (width - game.width) // 2
    x, y = (coordinate + margin for coordinate in coordinates(cells))
    channel = np.repeat(np.array([1, 2], np.int32), [game.n_pursuers, game.n_evaders])
    if planar:
        index = (channel * width + x) * height + y
    else:
        index, empty = (y * width + x) * 3 + channel, empty.T.reshape(height, -1)
    index = jnp.where(cells == GONE, empty.size, index)  # The caught fall off the end.
    flat = jnp.asarray(empty.ravel()).at[index].add(1, mode="drop", wrap_negative_indices=False)
    return flat.reshape(empty.shape)
