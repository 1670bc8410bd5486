"""Beliefs about hidden cards from hints and card counts, and the facts that they try to guess.

V0 (arXiv:1811.01458) weighs each card that a slot's hints allow by its copies still unplayed.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.bits import unpack_bits

from . import rules
from .layout import Layout
from .options import Options
from .state import HINTED_AT, POSSIBLE_AT, RANKS_AT, State, bit, field, hands_from


def public_counts(game: Options, stacks: Array, pile: Array) -> Array:
    """f32[..., C, R]: the copies neither played nor discarded, from an observation's entries.

    Args:
        stacks: f32[..., C, R], one-hot at the top card of each stack.
        pile: f32[..., C, suit_size].
    """
    ranks = np.arange(game.ranks)
    covers = (ranks[:, None] >= ranks).astype(np.float32)
    is_copy = (np.repeat(ranks, game.copies)[:, None] == ranks).astype(np.float32)
    return np.array(game.copies, np.float32) - stacks @ covers - pile @ is_copy


def flat_v0(game: Options, layout: Layout, bits: Array) -> Array:
    """f32[..., size]: canonical observations with V0 in place of the possible cards."""
    batch, cards = bits.shape[:-1], game.max_score
    stacks = bits[..., layout.span("stacks")].reshape(*batch, game.colors, -1)
    pile = bits[..., layout.span("pile")].reshape(*batch, game.colors, -1)
    counts = public_counts(game, stacks, pile).reshape(*batch, 1, cards)
    start, stop = layout.span("possible").start, layout.span("hinted_rank").stop
    slots = bits[..., start:stop].reshape(*batch, game.players * game.slots, -1)
    slots = jnp.concatenate([_normalise(slots[..., :cards] * counts), slots[..., cards:]], -1)
    return jnp.concatenate([bits[..., :start], slots.reshape(*batch, -1), bits[..., stop:]], -1)


def grouped_v0(game: Options, layout: Layout, rows: Array) -> Array:
    """f32[..., C, row_size]: colour rows with V0 in place of the possible cards."""
    stacks, pile, span = (layout.row_span(name) for name in ("stacks", "pile", "possible"))
    counts = public_counts(game, rows[..., stacks], rows[..., pile])
    possible = rows[..., span].reshape(*rows.shape[:-1], -1, game.ranks)
    belief = _normalise(possible * counts[..., None, :], (-3, -1)).reshape(*rows.shape[:-1], -1)
    return jnp.concatenate([rows[..., : span.start], belief, rows[..., span.stop :]], -1)


def private_v0(game: Options, state: State, seat: ArrayLike, autoregressive: bool) -> Array:
    """f32[H * (K + C + R)]: a seat's knowledge of its hand, less the cards that it sees."""
    hands = hands_from(state, seat)
    held = _card_sets(game, hands)
    played = field(state.stacks, np.arange(game.colors, dtype=np.uint32) * game.ranks, game.ranks)
    stacks = unpack_bits((played ^ (played >> 1))[:, None], game.ranks)
    pile = unpack_bits(state.pile[:, None], game.suit_size)
    counts = public_counts(game, stacks, pile).ravel() - held[1:].sum((0, 1))
    if autoregressive:
        counts -= jnp.cumsum(held[0], 0) - held[0]
    belief = _normalise(_card_sets(game, hands[0] >> POSSIBLE_AT) * counts)
    return jnp.concatenate([belief, *_face_sets(game, hands[0] >> HINTED_AT)], -1).ravel()


def own_cards(game: Options, state: State, seat: ArrayLike) -> Array:
    """int32[H]: the ids of a seat's cards, and -1 for an empty slot."""
    hand = hands_from(state, seat)[0]
    return jnp.where(hand != 0, rules.card_id(game, hand), -1)


def own_hand(game: Options, state: State, seat: ArrayLike) -> Array:
    """f32[H, K]: a seat's cards, one-hot."""
    return jax.nn.one_hot(own_cards(game, state, seat), game.max_score, dtype=jnp.float32)


def trinary(game: Options, state: State, seat: ArrayLike) -> Array:
    """int32[H]: 0 for a playable card, 1 for one already played, 2 for the rest, -1 for none."""
    ids = own_cards(game, state, seat)
    is_playable = bit(ids) & rules.playable(game, state.stacks) != 0
    is_played = bit(ids) & state.stacks != 0
    return jnp.select([ids < 0, is_playable, is_played], [-1, 0, 1], 2).astype(jnp.int32)


def _face_sets(game: Options, faces: Array) -> tuple[Array, Array]:
    """The f32[..., C] colours and f32[..., R] ranks of uint32[...] faces."""
    words = faces[..., None]
    return unpack_bits(words, game.colors), unpack_bits(words >> RANKS_AT, game.ranks)


def _card_sets(game: Options, faces: Array) -> Array:
    """f32[..., K]: the card ids that fit uint32[...] faces."""
    colours, ranks = _face_sets(game, faces)
    return (colours[..., :, None] * ranks[..., None, :]).reshape(*faces.shape, -1)


def _normalise(weights: Array, axes: int | tuple[int, ...] = -1) -> Array:
    # The weights are whole numbers, so only an empty slot has a sum below 1.
    return weights / jnp.maximum(weights.sum(axes, keepdims=True), 1)
