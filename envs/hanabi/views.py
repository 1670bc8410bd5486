"""What a seat sees: features read off the state, packed into words, and unpacked to floats."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.bits import unpack_bits

from . import beliefs
from .layout import Feature, Layout, layout_of
from .options import Options, View
from .state import (
    COLOUR_HINT,
    HINTED_AT,
    KIND_AT,
    POSSIBLE_AT,
    RANK_HINT,
    RANKS_AT,
    RESULT_AT,
    SLOTS_AT,
    TARGET_AT,
    State,
    bit,
    field,
    keep,
    places_after_mover,
    rotate,
    union,
    word,
)


def observe_packed(game: Options, state: State, seat: ArrayLike, view: View) -> Array:
    """uint32[words]: the bits of one seat's view. Each grouped row starts a new word."""
    layout = layout_of(game, view)
    values = _features(game, state, seat, view)
    if not view.grouped:
        return _pack_flat(layout, values)
    rows = _pack_in_turn(layout.coloured, values)
    return jnp.append(rows, _pack_in_turn(layout.plain, values))


def unpack(game: Options, packed: Array, view: View) -> Array:
    """uint32[..., words] -> f32[..., size]."""
    layout = layout_of(game, view)
    packed = jax.lax.optimization_barrier(packed)  # Or XLA packs again for every bit.
    if not view.grouped:
        bits = unpack_bits(packed, layout.size)
        return beliefs.flat_v0(game, layout, bits) if view.base == "v0" else bits
    batch, split = packed.shape[:-1], game.colors * _words(layout.row_size)
    rows = unpack_bits(packed[..., :split].reshape(*batch, game.colors, -1), layout.row_size)
    if view.base == "v0":
        rows = beliefs.grouped_v0(game, layout, rows)
    rest = unpack_bits(packed[..., split:], layout.rest_size)
    return jnp.concatenate([rows.reshape(*batch, -1), rest], axis=-1)


def _features(game: Options, state: State, seat: ArrayLike, view: View) -> dict[str, Array]:
    """Every feature as uint32[items], or as uint32[colors, items] if it is coloured."""
    places = places_after_mover(state, seat)
    hands = rotate(state.hands, places)
    slots = hands.ravel()
    possible = slots if view.base == "seer" else slots >> POSSIBLE_AT
    hinted = slots if view.base == "seer" else slots >> HINTED_AT
    played = field(state.stacks, _colours(game) * game.ranks, game.ranks)
    actor = game.players - 1 - places
    return {
        "cards": _ranks_by_colour(game, slots[game.slots :]),
        "short_hands": union(keep(hands[:, -1] == 0, bit(np.arange(game.players))))[None],
        "deck": _thermometer(state.cards_left, game.undealt),
        "stacks": played ^ (played >> 1),
        "tokens": _thermometer(state.tokens, game.max_information_tokens),
        "lives": _thermometer(state.lives, game.max_life_tokens),
        "pile": state.pile[:, None],
        **_move(game, "last", word(0) if view.hide_action else state.last_move, actor),
        "possible": _ranks_by_colour(game, possible),
        "hinted_colour": field(hinted, _colours(game), 1),
        "hinted_rank": field(hinted, RANKS_AT, game.ranks),
        **(_move(game, "second", state.second_move, actor) if view.sad else {}),
    }


def _move(game: Options, which: str, move: Array, actor: Array) -> dict[str, Array]:
    """The features of a move by the seat `actor` places after the observer."""
    move = move[None]
    hint = keep(move & (COLOUR_HINT | RANK_HINT) != 0, move)
    release = move ^ hint
    target = (word(actor) + field(hint, TARGET_AT, 3)) % game.players
    return {
        f"{which}_actor": keep(move != 0, bit(actor)),
        f"{which}_kind": field(move, KIND_AT, 4),
        f"{which}_target": keep(hint != 0, bit(target)),
        f"{which}_colour": field(hint, _colours(game), 1),
        f"{which}_rank": field(hint, RANKS_AT, game.ranks),
        f"{which}_touched": field(hint, SLOTS_AT, game.slots),
        f"{which}_slot": field(release, SLOTS_AT, game.slots),
        f"{which}_card": _ranks_by_colour(game, release),
        f"{which}_result": field(move, RESULT_AT, 2),
    }


def _colours(game: Options) -> np.ndarray:
    return np.arange(game.colors, dtype=np.uint32)[:, None]


def _ranks_by_colour(game: Options, faces: Array) -> Array:
    """uint32[colors, n]: the ranks of uint32[n] faces, under each colour that they have."""
    return field(faces, _colours(game), 1) * field(faces, RANKS_AT, game.ranks)


def _thermometer(value: Array, width: int) -> Array:
    """uint32[words]: `value` ones, then zeros. XLA shifts a bit out of its word, to zero."""
    return bit(jnp.maximum(value - np.arange(0, width, 32), 0)) - 1


def _pack_flat(layout: Layout, values: dict[str, Array]) -> Array:
    pieces, starts = [], []
    for feature in layout.features:
        value, indices = values[feature.name], layout.flat[feature.name]
        if feature.coloured and indices[0].size <= 32:
            shifts = np.arange(layout.colors, dtype=np.uint32)[:, None] * feature.width
            value, indices = union(value << shifts, 0), indices[:, :1]
        pieces.append(value.T.ravel())
        starts.append(indices[..., ::32].ravel())
    return _pack(jnp.concatenate(pieces), np.concatenate(starts), layout.size)


def _pack_in_turn(features: Sequence[Feature], values: dict[str, Array]) -> Array:
    starts, size = [], 0
    for feature in features:
        for _ in range(feature.count):
            starts += range(size, size + feature.width, 32)
            size += feature.width
    pieces = jnp.concatenate([values[feature.name] for feature in features], axis=-1)
    return _pack(pieces, np.array(starts), size)


def _pack(pieces: Array, starts: np.ndarray, size: int) -> Array:
    """uint32[..., words]: `size` bits, with each of uint32[..., n] pieces laid at its start."""
    offsets = starts - 32 * np.arange(_words(size))[:, None]
    left, right = (np.clip(sign * offsets, 0, 32).astype(np.uint32) for sign in (1, -1))
    pieces = jax.lax.optimization_barrier(pieces)
    return union((pieces[..., None, :] << left) >> right)


def _words(bits: int) -> int:
    return -(-bits // 32)
