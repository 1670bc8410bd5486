"""Compute the `digest` view: what a player can deduce from the cards, with no colour named.

A network on the canonical bits spends most of its training on learning to count cards. Here the
counting is done, from nothing but the seat's own observation. There is one row for each hint, which
says what that hint would touch, and then the cards slot by slot, the last move and the board.

A *set* has one bit for each card id.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.env.bits import unpack_bits

from ..._shared.bits import as_set, bit, count, field, keep, union, word
from .. import rules
from ..faces import COLOURS, FACE, HINTED_AT, POSSIBLE_AT, RANKS, RANKS_AT
from ..moves import COLOUR_HINT, KIND_AT, RANK_HINT, RESULT_AT, SLOTS_AT, TARGET_AT
from ..options import Options, View
from ..state import State, places_after_mover, rotate
from .beliefs import public_counts
from .words import join_words, word_count

_LAST_CARDS = 8  # Below this, the size of the deck is told card by card.
_BYTES = np.arange(0, 32, 8, dtype=np.uint32)


class _Sets(NamedTuple):
    """These sets sort the card ids by what the stacks and the discards make of them."""

    playable: Array
    next: Array  # playable after one more card
    dead: Array  # played, or above a rank that is used up
    critical: Array  # the last copy of a card that is still needed


def hint_rows(game: Options) -> tuple[int, int]:
    """Return the number of rows, one for each hint in the order of actions, and a row's size."""
    return game.no_op - game.first_colour_hint, 5 * game.slots + game.ranks + game.players - 1


def size(game: Options, view: View) -> int:
    """Return the number of entries in an observation."""
    share_words = (game.players + 1) * game.slots + 2
    return sum(items * width for items, width in _parts(game, view)) + 4 * share_words


def observe_packed(game: Options, state: State, seat: ArrayLike, view: View) -> Array:
    """Return one seat's view as uint32[words]: the parts in turn, then fractions as bytes."""
    places = places_after_mover(state, seat)
    hands, left = rotate(state.hands, places), public_counts(game, state)
    sets = _sets(game, state, left)
    # Without the barrier, XLA recomputes each of these for every feature that reads it.
    hands, left, sets = jax.lax.optimization_barrier((hands, left, sets))
    cards, possible = _ids(game, hands[1:]), _ids(game, hands >> POSSIBLE_AT)
    moves = [word(0) if view.hide_action else state.last_move] + [state.second_move] * view.sad
    parts = [
        _hints(game, cards, possible[1:], sets),
        _knowledge(game, hands.ravel(), sets),
        _cards(game, hands[1:].ravel(), cards.ravel(), sets),
        _moves(game, jnp.stack(moves), game.players - 1 - places, sets, left),
        _board(game, state, hands),
        *[_shifts(game, state, places)] * view.slots,
    ]
    words = [_join(pieces).ravel() for pieces in parts]
    return jnp.concatenate([*words, _shares(game, state, cards.ravel(), possible, left, sets)])


def unpack(game: Options, packed: Array, view: View) -> Array:
    """Unpack uint32[..., words] into f32[..., size] observations."""
    parts, flat = _parts(game, view), packed.reshape(-1, packed.shape[-1])
    ends = np.cumsum([items * word_count(width) for items, width in parts])
    *words, shares = jnp.split(flat, ends, axis=-1)
    rows, *rest = (
        unpack_bits(own.reshape(len(flat), items, -1), width).reshape(len(flat), -1)
        for (items, width), own in zip(parts, words, strict=True)
    )
    shares = field(shares[..., None], _BYTES, 8).reshape(len(flat), -1).astype(jnp.int32) / 255
    # Joined in two steps, so that a network's own split of rows from rest costs no copy.
    rest = jax.lax.optimization_barrier(jnp.concatenate([*rest, shares], axis=-1))
    return jnp.concatenate([rows, rest], axis=-1).reshape(*packed.shape[:-1], -1)


def shifts_start(game: Options, view: View) -> int:
    """Return the index of the first entry that `+slots` adds."""
    return sum(items * width for items, width in _parts(game, view)[:-1])


def own_cards(game: Options, state: State, seat: ArrayLike) -> Array:
    """Return bool[slots · (ranks + 5)]: the fields of a visible card, for each own card."""
    hands = rotate(state.hands, places_after_mover(state, seat)).ravel()
    fields = _cards(game, hands, _ids(game, hands), _sets(game, state, public_counts(game, state)))
    return unpack_bits(_join(fields)[: game.slots], game.ranks + 5, bool).ravel()


def _parts(game: Options, view: View) -> list[tuple[int, int]]:
    """Return each part's number of items, and the bits in an item. Each item starts a new word."""
    held = game.players * game.slots
    return [
        hint_rows(game),
        (held, 2 * game.ranks + 2),
        (held - game.slots, game.ranks + 5),
        (1 + view.sad, 8 + 2 * (game.players + game.slots + game.ranks)),
        (1, sum(_gauges(game)) + game.players),
        *[(1, held + 1)] * view.slots,
    ]


def _gauges(game: Options) -> tuple[int, int, int]:
    """Return the largest counts of tokens, lives and cards left that the view tells apart."""
    return min(game.max_information_tokens, 32), min(game.max_life_tokens, 32), _LAST_CARDS


def _ids(game: Options, faces: Array) -> Array:
    """Return the set of the cards that fit each of the uint32[...] `faces`."""
    colours = np.arange(game.colors, dtype=np.uint32)
    lowest = sum((faces >> colour & 1) << (colour * game.ranks) for colour in colours)
    return lowest * field(faces, RANKS_AT, game.ranks)


def _sets(game: Options, state: State, left: Array) -> _Sets:
    everything, lowest = 2**game.max_score - 1, _of_rank(game, 0)
    playable = rules.playable(game, state.stacks) & everything
    blocked = as_set(left == 0) & ~state.stacks
    for _ in range(game.ranks - 1):
        blocked |= (blocked << 1) & (everything - lowest)
    dead = state.stacks | blocked
    later = (playable << 1) & (everything - lowest)
    return _Sets(playable, later & ~dead, dead, as_set(left == 1) & ~dead)


def _of_rank(game: Options, rank: int) -> int:
    return sum(1 << (colour * game.ranks + rank) for colour in range(game.colors))


def _needed_rank(game: Options, colours: Array, sets: _Sets) -> Array:
    """Return the bit of the rank that a colour needs next, or zero if `colours` has several."""
    start = word(count(colours - 1) * game.ranks)
    return keep(count(colours) == 1, field(sets.playable, start, game.ranks))


Fields = Sequence[tuple[ArrayLike, int]]  # each one's bits, and their number


def _join(fields: Fields) -> Array:
    """Pack the fields of each item side by side into uint32[..., words]."""
    values = jnp.broadcast_arrays(*(word(bits) for bits, _ in fields))
    widths = [width for _, width in fields]
    starts = (np.cumsum(widths) - widths).tolist()
    pieces = [piece for piece in zip(values, starts, widths, strict=True) if piece[2]]
    return join_words(pieces, sum(widths))


def _hints(game: Options, cards: Array, possible: Array, sets: _Sets) -> Fields:
    """Return the fields of each hint's row.

    Five fields mark slots: those touched; of these the playable, the critical and the newly
    informed; and those then known to be playable. The others give the hint's rank, or the one that
    its colour needs, whether it names a colour, and which seat it goes to.
    """
    others = game.players - 1
    colours, ranks = np.arange(game.colors), np.arange(game.ranks)
    target = np.concatenate([np.repeat(np.arange(others), len(x)) for x in (colours, ranks)])

    def by_hint(of_colours: np.ndarray, of_ranks: np.ndarray) -> np.ndarray:
        return np.concatenate([np.tile(of_colours, others), np.tile(of_ranks, others)])

    def of_target(values: Array) -> Array:
        return jnp.concatenate([jnp.repeat(values, len(x), axis=0) for x in (colours, ranks)])

    face = word(by_hint(1 << colours, 1 << (ranks + RANKS_AT)))
    suits = (2**game.ranks - 1) << (colours * game.ranks)
    named = word(by_hint(suits, _of_rank(game, 0) << ranks))[:, None]
    cards, possible = of_target(cards), of_target(possible)
    touched = cards & named
    after = possible & jnp.where(touched != 0, named, ~named)
    marks = [
        touched != 0,
        touched & sets.playable != 0,
        touched & sets.critical != 0,
        (touched != 0) & (after != possible),
        (after != 0) & (after & ~sets.playable == 0),
    ]
    rank = (face >> RANKS_AT) | _needed_rank(game, face & COLOURS, sets)
    slots = [(as_set(mark), game.slots) for mark in marks]
    return [*slots, (rank, game.ranks), (face & COLOURS != 0, 1), ((1 << target) >> 1, others - 1)]


def _knowledge(game: Options, slots: Array, sets: _Sets) -> Fields:
    """Return each slot's possible ranks, the rank its colour needs, and what hints have named."""
    possible, hinted = slots >> POSSIBLE_AT, slots >> HINTED_AT
    return [
        (field(possible, RANKS_AT, game.ranks), game.ranks),
        (_needed_rank(game, possible & COLOURS, sets), game.ranks),
        (hinted & COLOURS != 0, 1),
        (hinted & RANKS != 0, 1),
    ]


def _cards(game: Options, slots: Array, cards: Array, sets: _Sets) -> Fields:
    """Return each visible card's rank, the sets that it is in, and whether a copy is visible."""
    twin = jnp.sum(cards[:, None] & cards != 0, axis=-1) > 1
    kinds = [(cards & kind != 0, 1) for kind in sets]
    return [(field(slots, RANKS_AT, game.ranks), game.ranks), *kinds, (twin, 1)]


def _moves(game: Options, moves: Array, actor: Array, sets: _Sets, left: Array) -> Fields:
    """Return the fields of the last move as in the canonical view, but with no colour named.

    The rank that a colour needs stands for it. A card that left a hand also shows whether it is now
    critical, and whether it was the last copy.
    """
    hint = keep(moves & (COLOUR_HINT | RANK_HINT) != 0, moves)
    release = moves ^ hint
    target, card = (word(actor) + field(hint, TARGET_AT, 3)) % game.players, release & FACE
    return [
        (keep(moves != 0, bit(actor)), game.players),
        (keep(hint != 0, bit(target)), game.players),
        (field(moves, KIND_AT, 4), 4),
        (field(hint, SLOTS_AT, game.slots), game.slots),
        (field(release, SLOTS_AT, game.slots), game.slots),
        (field(moves, RANKS_AT, game.ranks), game.ranks),
        (_needed_rank(game, moves & COLOURS, sets), game.ranks),
        (field(moves, RESULT_AT, 2), 2),
        (_ids(game, card) & sets.critical != 0, 1),
        (_ids(game, card) & as_set(left == 0) != 0, 1),
    ]


def _board(game: Options, state: State, hands: Array) -> Fields:
    """Return thermometer codes of the tokens, lives and cards left, and which hands are short."""
    counts = state.tokens, state.lives, state.cards_left
    gauges = [(bit(jnp.minimum(x, n)) - 1, n) for x, n in zip(counts, _gauges(game), strict=True)]
    return [*gauges, (as_set(hands[:, -1] == 0), game.players)]


def _shifts(game: Options, state: State, places: Array) -> Fields:
    """Return the slots whose cards have changed since the seat's last turn, and if it is on turn.

    Each player has moved once since then. Off turn the fields are zero.
    """
    released = keep(places == 0, state.released)
    moved = keep(released != 0, (2**game.slots - 1) & ~(released - 1))
    return [*((hand, game.slots) for hand in moved), (places == 0, 1)]


def _shares(
    game: Options, state: State, cards: Array, possible: Array, left: Array, sets: _Sets
) -> Array:
    """Return the view's fractions as uint32[words] of four bytes.

    First comes each slot's chance of being in each set, by hints and public counts. The observer's
    own slots then come again, counting the cards that it sees, with the chance of a visible copy in
    place of `next`. Last comes the progress of the game.
    """

    def chances(possible: Array, copies: Array, kinds: Sequence[Array]) -> Array:
        ones, twos = (as_set(copies >> digit & 1) for digit in range(2))

        def weigh(ids: Array) -> Array:
            return (count(ids & ones) + 2 * count(ids & twos)).astype(jnp.float32)

        by_kind = weigh(possible[:, None] & jnp.stack(kinds))
        return by_kind / jnp.maximum(weigh(possible), 1)[:, None]

    ids = np.arange(game.max_score, dtype=np.uint32)
    unseen = left - jnp.sum(field(cards[:, None], ids, 1), axis=0, dtype=jnp.int32)
    ranks = np.array([_of_rank(game, min(rank, game.ranks - 1)) for rank in range(5)], np.uint32)
    sums = jnp.stack([state.stacks, sets.dead & ~state.stacks])
    progress = [
        count(state.stacks & ranks) / game.colors,
        jnp.minimum(count(sums) / np.array([game.max_score, game.ranks], np.float32), 1),
        state.cards_left[None] / max(game.undealt, 1),
    ]
    shares = [
        chances(possible.ravel(), left, sets),
        chances(possible[0], unseen, sets._replace(next=union(cards))),
        jnp.concatenate(progress).reshape(2, 4),
    ]
    return union(word(jnp.concatenate(shares) * 255 + 0.5) << _BYTES)
