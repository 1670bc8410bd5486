"""Compute the `+odds` features: each held card's chance of being playable, dead or a last copy.

They follow from the observation alone, and spare a network from learning the same sums over the
colours once for every slot.
"""

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..options import Options
from .beliefs import copies_left, reciprocal
from .layout import Layout

KINDS = ("playable", "dead", "critical")


def odds_size(game: Options) -> int:
    """Return the number of odds: each kind for each slot, as its holder and the observer see it."""
    return len(KINDS) * 2 * game.players * game.slots


def odds(game: Options, layout: Layout, rows: Array) -> Array:
    """Return the f32[..., odds_size] odds, from the f32[..., C, row_size] bits of the colour rows.

    The first half of a kind's entries rests on hints and public counts. In the second, the
    observer's own slots also count the cards that it sees, and the others' show the truth.
    """
    batch, ranks, held = rows.shape[:-2], game.ranks, game.players * game.slots
    rows = rows.reshape(-1, rows.shape[-1])
    top, cards, possible = (rows[:, layout.row_span(x)] for x in ("stacks", "cards", "possible"))
    left, lower = copies_left(game, layout, rows), np.tri(ranks, k=-1, dtype=np.float32)
    played = top @ np.tri(ranks, dtype=np.float32)
    playable = jnp.concatenate([1 - played[:, :1], top[:, :-1]], axis=-1)
    dead = jnp.minimum(played + ((left == 0) * (1 - played)) @ lower.T, 1)
    critical = (left == 1) * (1 - dead)

    def tiled(times: int) -> np.ndarray:
        return np.tile(np.eye(ranks, dtype=np.float32), times)

    unseen = (left - cards @ tiled(held - game.slots).T) @ tiled(game.slots)
    own = possible[:, : game.slots * ranks] * unseen
    weights = jnp.concatenate([possible * (left @ tiled(held)), own, cards], axis=-1)
    by_slot = np.repeat(np.eye(2 * held, dtype=np.float32), ranks, axis=0)

    def total(of_rows: Array) -> Array:
        return of_rows.reshape(-1, game.colors, of_rows.shape[-1]).sum(axis=1) @ by_slot

    scale = reciprocal(total(weights))
    shares = [total(weights * (x @ tiled(2 * held))) * scale for x in (playable, dead, critical)]
    return jnp.concatenate(shares, axis=-1).reshape(*batch, -1)
