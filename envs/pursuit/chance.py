"""Draw the starting cells and the evaders' moves, from few random words since each costs a hash."""

import itertools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop.env import select

from .._shared.bits import count
from .board import SIDES, STAY, look_up
from .options import Options


def evader_actions(game: Options, key: Array) -> Array:
    """Draw the evaders' int32[E] actions, uniformly and independently."""
    return _uniform(key, game.n_evaders, STAY + 1)


def spawn(game: Options, key: Array) -> tuple[Array, Array]:
    """Draw the starting cells of the pursuers, int32[N], and of the evaders, int32[E]."""
    free, everyone = game.board.free_cells, game.n_pursuers + game.n_evaders
    if game.sisl:
        picks = _uniform(key, everyone, len(free))
    else:
        teams = jnp.split(jax.random.bits(key, (everyone,), jnp.uint32), [game.n_pursuers])
        picks = jnp.concatenate([_apart(free, noise) for noise in teams])
    cells = look_up(free, picks)
    return cells[: game.n_pursuers], cells[game.n_pursuers :]


def _uniform(key: Array, size: int, n: int) -> Array:
    """Draw int32[size] values below `n`, as the leading base-n digits of random fractions.

    A word gives up at most 16 of its 32 bits, so no chance is off by more than 1 part in 65,536.
    """
    digits = int(16 / math.log2(n))
    words = jax.random.bits(key, (math.ceil(size / digits),), jnp.uint32)
    shifted = words[:, None] * n ** np.arange(digits, dtype=np.uint32)  # Overflow drops digits.
    return _below(shifted, n).ravel()[:size]


def _below(noise: Array, n: Array | int) -> Array:
    """Return `noise * n >> 32` as int32[...] for n below 2^16, without 64-bit integers."""
    size = jnp.asarray(n, jnp.uint32)
    return (((noise >> 16) * size + ((noise & 0xFFFF) * size >> 16)) >> 16).astype(jnp.int32)


def _apart(free: np.ndarray, noise: Array) -> Array:
    """Draw int32[team] indices into `free`, none of them on or beside an earlier one."""
    near = jnp.asarray(_bit_sets(np.isin(free[:, None] - free, (0, *SIDES))))

    def place(allowed: Array, noise: Array) -> tuple[Array, Array]:
        pick = _random_member(allowed, noise)
        return allowed & ~near[pick], pick

    return jax.lax.scan(place, jnp.asarray(_bit_sets(np.ones(len(free), bool))), noise)[1]


def _bit_sets(members: np.ndarray) -> np.ndarray:
    """Pack bool[..., n] into uint32[..., ceil(n / 32)] on the host."""
    padded = np.pad(members, [(0, 0)] * (members.ndim - 1) + [(0, -members.shape[-1] % 32)])
    return np.packbits(padded, axis=-1, bitorder="little").view("<u4")


def _random_member(words: Array, noise: Array) -> Array:
    """Return the int32[] index of a uniformly chosen set bit of uint32[words]."""
    # Written out word by word, this is one kernel across all games: 4 times faster than cumsum.
    *starts, total = itertools.accumulate(map(count, words), initial=jnp.int32(0))
    rank = _below(noise, total)
    found: tuple[Any, ...] = words[0], starts[0], jnp.int32(0)
    for index in range(1, len(words)):
        found = select(starts[index] <= rank, (words[index], starts[index], 32 * index), found)
    word, rank, bit = found[0], rank - found[1], found[2]
    for half in (16, 8, 4, 2, 1):
        lower = count(word & (2**half - 1))
        word, rank, bit = select(
            rank >= lower, (word >> half, rank - lower, bit + half), (word, rank, bit)
        )
    return bit
