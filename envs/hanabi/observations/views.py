"""Read a seat's features off the state, pack them into words, and unpack those to floats."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.env.bits import pack_bits, unpack_bits

from ..._shared.bits import as_set, bit, field, keep, union, word
from ..faces import HINTED_AT, POSSIBLE_AT, RANKS_AT
from ..moves import COLOUR_HINT, KIND_AT, RANK_HINT, RESULT_AT, SLOTS_AT, TARGET_AT
from ..options import Options, View
from ..state import State, places_after_mover, rotate
from . import beliefs, digest
from .flat_v0 import unpack_v0
from .layout import Feature, Layout, layout_of
from .words import Piece, join_words, word_count


def size(game: Options, view: View) -> int:
    """Return the number of entries in an observation."""
    if view.base == "digest":
        return digest.size(game, view)
    return layout_of(game, view).size + view.odds * beliefs.odds_size(game)


def observe_packed(game: Options, state: State, seat: ArrayLike, view: View) -> Array:
    """Return the bits of one seat's view as uint32[words]. Each grouped row starts a new word."""
    if view.base == "digest":
        return digest.observe_packed(game, state, seat, view)
    layout = layout_of(game, view)
    values = _features(game, state, seat, view)
    if not view.grouped:
        return _pack_flat(layout, values)
    rows = _pack_in_turn(layout.coloured, values)
    return jnp.append(rows, _pack_in_turn(layout.plain, values))


def unpack(game: Options, packed: Array, view: View) -> Array:
    """Unpack uint32[..., words] into f32[..., size] observations."""
    # Without the barrier, XLA packs a word again for each of its bits.
    packed = jax.lax.optimization_barrier(packed)
    if view.base == "digest":
        return digest.unpack(game, packed, view)
    layout, plain = layout_of(game, view), view.base != "v0"
    if not view.grouped:
        return unpack_bits(packed, layout.size) if plain else unpack_v0(game, layout, packed)
    batch, split = packed.shape[:-1], game.colors * word_count(layout.row_size)
    rows = unpack_bits(packed[..., :split].reshape(*batch, game.colors, -1), layout.row_size)
    added = [beliefs.odds(game, layout, rows)] if view.odds else []
    if not plain:
        rows = beliefs.grouped_v0(game, layout, rows)
    rest = unpack_bits(packed[..., split:], layout.rest_size)
    return jnp.concatenate([rows.reshape(*batch, -1), rest, *added], axis=-1)


def released_after(game: Options, bits: Array, released: Array) -> Array:
    """Note in uint32[players] the slot that the last move in the engine's f32 bits gave up."""
    span = layout_of(game, View("canonical")).span
    return jnp.where(bits[span("last_actor")] > 0, as_set(bits[span("last_slot")] > 0), released)


def from_engine(
    game: Options, bits: Array, view: View, released: Array | None = None, on_turn: ArrayLike = True
) -> Array:
    """Turn the reference engine's f32 bits into `view`. The second move repeats the last one.

    The bits show only one move, so `+slots` needs what `released_after` has noted of the others,
    and at the start whether the seat is `on_turn`.
    """
    if view.base == "digest":
        released = jnp.zeros(game.players, jnp.uint32) if released is None else released
        state = state_from_engine(game, bits, released, jnp.where(on_turn, 0, 1))
        return unpack(game, digest.observe_packed(game, state, 0, view), view)
    layout = layout_of(game, view)
    last_move = slice(layout.span("last_actor").start, layout.span("last_result").stop)
    if view.sad:
        bits = jnp.append(bits, bits[last_move])
    if view.hide_action:
        bits = bits.at[last_move].set(0)
    rows = bits[layout.grouping[: game.colors * layout.row_size]].reshape(game.colors, -1)
    if view.base == "v0":
        bits = unpack_v0(game, layout, pack_bits(bits > 0))
    bits = bits[layout.grouping] if view.grouped else bits
    return jnp.append(bits, beliefs.odds(game, layout, rows)) if view.odds else bits


def state_from_engine(game: Options, seen: Array, released: Array, opener: ArrayLike) -> State:
    """Return a state that shows seat 0 what it has `seen`: the engine's canonical f32 bits.

    Seat 0's own cards are unknown, so they stand there as every card at once. `released`
    is in the order of the seats. Before any move, `opener` is the seat that begins.
    """
    places = layout_of(game, View("canonical")).flat
    features = {name: word(seen[at]) for name, at in places.items()}  # [items, colours, width]

    def number(name: str) -> Array:
        return jnp.sum(features[name], dtype=jnp.int32) if name in features else jnp.int32(0)

    def bits(name: str) -> Array:
        return as_set(features[name][:, 0])

    def colours(name: str) -> Array:
        return as_set(features[name].max(axis=-1))

    def faces(name: str) -> Array:
        return colours(name) | as_set(features[name].max(axis=1)) << RANKS_AT

    def place(name: str) -> Array:
        return jnp.argmax(features[name]).astype(jnp.int32)

    possible = faces("possible")
    cards = jnp.concatenate([possible[: game.slots], faces("cards")])
    hinted = colours("hinted_colour") | bits("hinted_rank") << RANKS_AT
    hands = (cards | possible << POSSIBLE_AT | hinted << HINTED_AT).reshape(game.players, -1)
    move = colours("last_colour") | bits("last_rank") << RANKS_AT | faces("last_card")
    move |= bits("last_kind") << KIND_AT | bits("last_result") << RESULT_AT
    move |= (bits("last_touched") | bits("last_slot")) << SLOTS_AT
    ahead = (place("last_target") - place("last_actor")) % game.players
    move = (move | keep(number("last_target"), ahead << TARGET_AT))[0]
    mover = jnp.where(move != 0, (place("last_actor") + 1) % game.players, opener)
    heights = as_set(features["stacks"][0])
    played = keep(heights != 0, 2 * heights - 1) << word(np.arange(game.colors) * game.ranks)
    pile, zero = as_set(features["pile"][0]), jnp.int32(0)
    counts = number("deck"), number("tokens"), number("lives"), zero, zero
    moves = move, move, rotate(released, mover)
    return State(rotate(hands, mover), pile, pile, union(played), *counts, mover, *moves)


def _features(game: Options, state: State, seat: ArrayLike, view: View) -> dict[str, Array]:
    """Return every feature as uint32[items], or as uint32[colors, items] if it is coloured."""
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
    """Return the features of a move by the seat that is `actor` places after the observer."""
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
    """Return uint32[colors, n], the ranks of uint32[n] faces under each colour that they have."""
    return field(faces, _colours(game), 1) * field(faces, RANKS_AT, game.ranks)


def _thermometer(value: Array, width: int) -> Array:
    """Return uint32[words] with `value` ones, then zeros. XLA shifts a bit out of range to zero."""
    return bit(jnp.maximum(value - np.arange(0, width, 32), 0)) - 1


def _pack_flat(layout: Layout, values: dict[str, Array]) -> Array:
    pieces = []
    for feature in layout.features:
        value, indices = values[feature.name], layout.flat[feature.name]
        width = feature.width
        if feature.coloured and layout.colors * width <= 32:  # Fewer pieces, a smaller program.
            shifts = np.arange(layout.colors, dtype=np.uint32)[:, None] * width
            value, indices, width = union(value << shifts, 0), indices[:, :1], len(shifts) * width
        pieces += _pieces(value.T.ravel(), indices[..., 0].ravel().tolist(), width)
    return join_words(pieces, layout.size)


def _pack_in_turn(features: Sequence[Feature], values: dict[str, Array]) -> Array:
    pieces: list[Piece] = []
    size = 0
    for name, items, width, _ in features:
        pieces += _pieces(values[name], range(size, size + items * width, width), width)
        size += items * width
    return join_words(pieces, size)


def _pieces(items: Array, starts: Sequence[int], width: int) -> list[Piece]:
    """Split the last axis of `items` into pieces. An item wider than a word becomes several."""
    spans = [(start + at, min(width - at, 32)) for start in starts for at in range(0, width, 32)]
    parts = jnp.unstack(items, axis=-1)
    return [(part, *span) for part, span in zip(parts, spans, strict=True)]
