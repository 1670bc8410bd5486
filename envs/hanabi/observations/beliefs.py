"""Compute beliefs about hidden cards from hints and card counts, and the labels that they predict.

The V0 belief weighs each card that a slot's hints allow by its copies not yet played or discarded.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.env.bits import unpack_bits

from ..._shared.bits import bit, field
from .. import deck, rules
from ..faces import HINTED_AT, POSSIBLE_AT, RANKS_AT
from ..options import Options
from ..state import State, hands_from
from .layout import Layout


def grouped_v0(game: Options, layout: Layout, rows: Array) -> Array:
    """Return the f32[..., C, row_size] colour rows with V0 in place of the possible cards."""
    span, held = layout.row_span("possible"), game.players * game.slots
    weights = rows[..., span] * _copies_left(game, layout, rows, held)
    same_slot = np.kron(np.eye(held), np.ones((game.ranks, game.ranks))).astype(np.float32)
    belief = weights * reciprocal(weights.sum(-2) @ same_slot)[..., None, :]
    return jnp.concatenate([rows[..., : span.start], belief, rows[..., span.stop :]], -1)


def odds_size(game: Options) -> int:
    """Return the number of odds: three kinds for each slot, as holder and observer see it."""
    return 3 * 2 * game.players * game.slots


def odds(game: Options, layout: Layout, rows: Array) -> Array:
    """Return `+odds`, f32[..., odds_size], from the f32[..., C, row_size] bits of the colour rows.

    These are each held card's chances of being playable, dead or a last copy, which spare a network
    from learning the same sums over the colours for every slot. The first half of a kind's entries
    rests on hints and public counts. In the second, the observer's own slots also count the cards
    that it sees, and the others' show the truth.
    """
    batch, ranks, held = rows.shape[:-2], game.ranks, game.players * game.slots
    rows = rows.reshape(-1, rows.shape[-1])
    top, cards, possible = (rows[:, layout.row_span(x)] for x in ("stacks", "cards", "possible"))
    left, lower = _copies_left(game, layout, rows), np.tri(ranks, k=-1, dtype=np.float32)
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


def _copies_left(game: Options, layout: Layout, rows: Array, times: int = 1) -> Array:
    """Return f32[..., times·R], `public_counts` of each colour row's cards, repeated `times`."""
    board = slice(layout.row_span("stacks").start, layout.row_span("pile").stop)
    copies = np.tile(np.array(game.copies, np.float32), times)
    by_pile = np.repeat(np.eye(game.ranks), game.copies, axis=0)
    gone = np.vstack([np.tri(game.ranks), by_pile], dtype=np.float32)  # by each bit of the board
    return jnp.asarray(copies) - rows[..., board] @ np.tile(gone, times)


def public_counts(game: Options, state: State) -> Array:
    """Count the int32[K] copies of each card that are neither played nor discarded."""
    played = field(state.stacks, np.arange(game.max_score, dtype=np.uint32), 1)
    gone = deck.copies_in(game, state.pile).ravel() + played
    return jnp.array(game.copies * game.colors, jnp.int32) - gone.astype(jnp.int32)


def private_v0(game: Options, state: State, seat: ArrayLike, autoregressive: bool) -> Array:
    """Return f32[H * (K + C + R)]: V0 of a seat's hand given the cards it sees, and its hints."""
    hands = hands_from(state, seat)
    held = _card_sets(game, hands)
    counts = public_counts(game, state) - held[1:].sum((0, 1))
    if autoregressive:
        counts -= jnp.cumsum(held[0], 0) - held[0]
    weights = _card_sets(game, hands[0] >> POSSIBLE_AT) * counts
    belief = weights * reciprocal(weights.sum(-1, keepdims=True))
    return jnp.concatenate([belief, *_face_sets(game, hands[0] >> HINTED_AT)], -1).ravel()


def own_cards(game: Options, state: State, seat: ArrayLike) -> Array:
    """Return the int32[H] ids of a seat's cards, with -1 for an empty slot."""
    hand = hands_from(state, seat)[0]
    return jnp.where(hand != 0, rules.card_id(game, hand), -1)


def own_hand(game: Options, state: State, seat: ArrayLike) -> Array:
    """Return a seat's cards, one-hot, as f32[H, K]."""
    return jax.nn.one_hot(own_cards(game, state, seat), game.max_score, dtype=jnp.float32)


def trinary(game: Options, state: State, seat: ArrayLike) -> Array:
    """Label a seat's int32[H] cards 0 if playable, 1 if already played, else 2; -1 if empty."""
    ids = own_cards(game, state, seat)
    is_playable = bit(ids) & rules.playable(game, state.stacks) != 0
    is_played = bit(ids) & state.stacks != 0
    return jnp.select([ids < 0, is_playable, is_played], [-1, 0, 1], 2).astype(jnp.int32)


def _face_sets(game: Options, faces: Array) -> tuple[Array, Array]:
    """Unpack uint32[...] faces into their f32[..., C] colours and f32[..., R] ranks."""
    words = faces[..., None]
    return unpack_bits(words, game.colors), unpack_bits(words >> RANKS_AT, game.ranks)


def _card_sets(game: Options, faces: Array) -> Array:
    """Return f32[..., K], with 1 for the card ids that fit each of the uint32[...] `faces`."""
    colours, ranks = _face_sets(game, faces)
    return (colours[..., :, None] * ranks[..., None, :]).reshape(*faces.shape, -1)


def reciprocal(total: Array) -> Array:
    """Return 1 / total, or 1 for an empty slot, the only one whose weights sum to less than 1."""
    return 1 / jnp.maximum(total, 1).astype(jnp.float32)
