"""Compute the V0 belief (see `beliefs`) in the reference engine's order, on the packed words.

A card weighs 0 to 3, so all weights fit two sets of words with the observation's own layout. The
floats are then written in one pass, which takes a CPU half the time of working on floats.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.lax import population_count

from ..._shared.bits import union
from ..deck import copies_in
from ..options import Options
from .beliefs import reciprocal
from .layout import Layout
from .words import join_words, read_pieces

_SHIFTS = np.arange(32, dtype=np.uint32)


def unpack_v0(game: Options, layout: Layout, packed: Array) -> Array:
    """Unpack uint32[..., words] into f32[..., size], with V0 in place of the possible cards."""
    tops = read_pieces(packed, layout.flat["stacks"][0, :, 0], game.ranks)
    piles = read_pieces(packed, layout.flat["pile"][0, :, 0], game.suit_size)
    gone = copies_in(game, piles) + (tops[..., None] >> _SHIFTS[: game.ranks] != 0)
    left = jnp.subtract(np.array(game.copies, np.uint32), gone)
    counts = left.reshape(*packed.shape[:-1], game.max_score)
    low, high, totals, slot_of = _weigh(packed, layout.flat["possible"][:, 0, 0], counts)

    # A word overlaps few slots, so each bit selects its scale from those, with no gather.
    scales = jnp.unstack(reciprocal(totals), axis=-1)
    first = np.min(slot_of, axis=1, where=slot_of >= 0, initial=len(scales))
    place = slot_of - first[:, None]
    candidates = [
        jnp.stack([scales[min(slot + i, len(scales) - 1)] for slot in first], axis=-1)
        for i in range(place.max() + 1)
    ]
    low, high, candidates = jax.lax.optimization_barrier((low, high, candidates))
    scale = jnp.float32(1)
    for i, candidate in enumerate(candidates):
        scale = jnp.where(place == i, candidate[..., None], scale)
    weight = (low[..., None] >> _SHIFTS & 1) + 2 * (high[..., None] >> _SHIFTS & 1)
    values = weight.astype(jnp.int32).astype(jnp.float32) * scale
    return values.reshape(*packed.shape[:-1], slot_of.size)[..., : layout.size]


def _weigh(
    packed: Array, starts: np.ndarray, counts: Array
) -> tuple[Array, Array, Array, np.ndarray]:
    """Weigh the possible cards that begin at `starts`, a slot each, by uint32[..., cards] counts.

    Returns:
        Bit 0 and bit 1 of every entry, as words; each slot's total weight; and int[words, 32], the
        slot that each entry belongs to, or -1 for one that stays as it is.
    """
    cards, size = counts.shape[-1], 32 * packed.shape[-1]
    slot_of = np.full((packed.shape[-1], 32), -1)
    for slot, start in enumerate(starts):
        slot_of.flat[start : start + cards] = slot

    ones, twos = (union((counts >> digit & 1) << _SHIFTS[:cards]) for digit in range(2))
    low, high = (join_words([(x, int(at), cards) for at in starts], size) for x in (ones, twos))
    others = np.sum((slot_of < 0) << _SHIFTS, axis=1, dtype=np.uint32)
    held = read_pieces(packed, starts, cards)
    totals = population_count(held & ones[..., None]) + 2 * population_count(held & twos[..., None])
    return packed & (low | others), packed & high, totals, slot_of
