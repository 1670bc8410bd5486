"""State the rules of Hanabi in shifts, masks and selects. All chance comes in as arguments."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from .._shared.bits import bit, count, field, keep, union, word
from . import deck
from .faces import COLOURS, FACE, HINTED_AT, POSSIBLE_AT, RANKS, RANKS_AT, colour_of, rank_of
from .moves import COLOUR_HINT, DISCARD, GAINED_TOKEN, PLAY, RANK_HINT, SCORED, SLOTS_AT, TARGET_AT
from .options import Options
from .state import State, rotate


def deal(game: Options, positions: Array, first_seat: Array | None) -> State:
    """Return a new game that deals the cards at int32[P * H] deck positions, seat 0's first."""
    cards, remaining = deck.take(game, positions)
    hands = _unhinted(game, cards).reshape(game.players, game.slots)
    return State(
        hands=hands if first_seat is None else rotate(hands, first_seat),
        deck=remaining,
        pile=jnp.zeros(game.colors, jnp.uint32),
        stacks=word(0),
        cards_left=jnp.int32(game.undealt),
        tokens=jnp.int32(game.max_information_tokens),
        lives=jnp.int32(game.max_life_tokens),
        turns_left=jnp.int32(game.players),
        moves_made=jnp.int32(0),
        mover=jnp.int32(0) if first_seat is None else first_seat,
        last_move=word(0),
        second_move=word(0),
        released=jnp.zeros(game.players, jnp.uint32),
    )


def legal_actions(game: Options, state: State, on_turn: Array) -> Array:
    """Return a seat's bool[actions] mask. The mover's hand is full, so any slot can be played."""
    can_discard = state.tokens < game.max_information_tokens
    shown = keep(state.tokens > 0, union(state.hands[1:]))[:, None]
    moves = [
        jnp.full(game.slots, can_discard),
        jnp.full(game.slots, True),
        (shown & bit(np.arange(game.colors)) != 0).ravel(),
        (shown & bit(np.arange(game.ranks) + RANKS_AT) != 0).ravel(),
    ]
    return jnp.append(jnp.concatenate(moves) & on_turn, ~on_turn)


def resolve(game: Options, state: State, action: Array) -> tuple[Array, Array]:
    """Return the uint32[] move that the mover's int32[] action makes, and whether it is legal.

    An illegal action discards the oldest card: that is always possible, costs no life, and
    brings the end nearer.
    """
    # Each kind of move is a union over slots. XLA computes a reduction once, whereas it would copy
    # a chain of scalar operations into everything that reads the move.
    hint = _resolve_hint(game, state, action)
    spent_token = state.tokens < game.max_information_tokens
    discards = (action >= 0) & (action < game.slots) & spent_token
    plays = (action >= game.slots) & (action < game.first_colour_hint)

    slots, cards = np.arange(game.slots), state.hands[0] & FACE
    scores = plays & (bit(card_id(game, cards)) & playable(game, state.stacks) != 0)
    completes = scores & (rank_of(cards) == game.ranks - 1)
    moves = cards | bit(slots + SLOTS_AT) | jnp.where(plays, word(PLAY), word(DISCARD))
    moves |= keep(scores, SCORED) | keep(completes & spent_token, GAINED_TOKEN)
    release = union(keep(slots == jnp.where(plays, action - game.slots, action * discards), moves))
    return jnp.where(hint != 0, hint, release), discards | plays | (hint != 0)


def apply(game: Options, state: State, move: Array, next_card: Array) -> State:
    """Return the state after `move`. `next_card` is the face to draw, if a card is drawn."""
    plays, discards, scores = move & PLAY != 0, move & DISCARD != 0, move & SCORED != 0
    hints = ~(plays | discards)
    draws = ~hints & (state.cards_left > 0)
    refilled = _refill(state.hands[0], move, keep(draws, _unhinted(game, next_card)))
    # The turn passes, so the mover's hand goes to the back.
    hands = jnp.vstack([_tell(state.hands[1:], move), jnp.where(hints, state.hands[0], refilled)])
    tokens = state.tokens + (discards | (move & GAINED_TOKEN != 0)) - hints
    return State(
        hands=hands,
        deck=deck.remove(game, state.deck, keep(draws, next_card)),
        pile=deck.add(game, state.pile, keep(~hints & ~scores, move)),
        stacks=state.stacks | keep(scores, bit(card_id(game, move))),
        cards_left=state.cards_left - draws,
        tokens=jnp.minimum(tokens, game.max_information_tokens),
        lives=state.lives - (plays & ~scores),
        turns_left=state.turns_left - (state.cards_left == 0),
        moves_made=state.moves_made + 1,
        mover=(state.mover + 1) * (state.mover < game.players - 1),
        last_move=move,
        second_move=move,
        released=jnp.append(state.released[1:], keep(~hints, field(move, SLOTS_AT, 8))),
    )


def playable(game: Options, stacks: Array) -> Array:
    """Return a uint32[] word with a bit set for each card id that would grow a stack."""
    lowest_ranks = sum(1 << (colour * game.ranks) for colour in range(game.colors))
    return ((stacks << 1) | lowest_ranks) & ~stacks


def points(state: State) -> Array:
    """Return the int32[] number of cards on the stacks."""
    return count(state.stacks)


def score(game: Options, state: State) -> Array:
    """Return the int32[] score: the points, or what `bomb` leaves of them after the last life."""
    played = points(state)
    left = 0 if game.bomb == 0 else played if game.bomb == 1 else jnp.maximum(played - 1, 0)
    return jnp.where(state.lives > 0, played, left)


def out_of_moves(game: Options, state: State) -> Array:
    """Return bool[], true if `max_len` has ended the game."""
    return jnp.bool_(False) if game.move_limit is None else state.moves_made >= game.move_limit


def is_over(game: Options, state: State) -> Array:
    """Return bool[], true if the rules or `max_len` have ended the game."""
    by_rules = (state.lives == 0) | (points(state) == game.max_score) | (state.turns_left == 0)
    return by_rules | out_of_moves(game, state)


def _resolve_hint(game: Options, state: State, action: Array) -> Array:
    """Return the move that `action` makes if it is a legal hint, and else zero."""
    names_rank = action >= game.first_rank_hint
    by_colour = jnp.divmod(word(action - game.first_colour_hint), game.colors)
    by_rank = jnp.divmod(word(action - game.first_rank_hint), game.ranks)
    target = jnp.where(names_rank, by_rank[0], by_colour[0]) + 1
    named = bit(jnp.where(names_rank, by_rank[1] + RANKS_AT, by_colour[1]))

    can_hint = (action >= game.first_colour_hint) & (action < game.no_op) & (state.tokens > 0)
    is_target = can_hint & (np.arange(1, game.players)[:, None] == target)
    kind = jnp.where(names_rank, word(RANK_HINT), word(COLOUR_HINT))
    moves = named | kind | (target << TARGET_AT) | bit(np.arange(game.slots) + SLOTS_AT)
    return union(keep(is_target & (state.hands[1:] & named != 0), moves).ravel())


def _tell(others: Array, move: Array) -> Array:
    """Return the other seats' hands with what they learn from `move`, if it is a hint."""
    is_target = np.arange(1, len(others) + 1)[:, None] == field(move, TARGET_AT, 3)
    named = move & FACE
    rivals = jnp.where(named & COLOURS != 0, word(COLOURS), word(RANKS)) ^ named
    ruled_out = jnp.where(others & named != 0, rivals, named)
    told = (others & ~(ruled_out << POSSIBLE_AT)) | ((others & named) << HINTED_AT)
    return jnp.where(is_target, told, others)


def _refill(hand: Array, move: Array, new_slot: Array) -> Array:
    """Return `hand` with the gap that `move` left closed from the right, and `new_slot` last."""
    shifts = bit(np.arange(len(hand))) >= field(move, SLOTS_AT, 8)
    return jnp.where(shifts, jnp.append(hand[1:], new_slot), hand)


def _unhinted(game: Options, cards: Array) -> Array:
    anything = ((1 << game.colors) - 1) | (((1 << game.ranks) - 1) << RANKS_AT)
    return cards | (anything << POSSIBLE_AT)


def card_id(game: Options, card: Array) -> Array:
    """Return the int32 id, `colour * ranks + rank`, of the card in a face, a slot or a move."""
    return colour_of(card) * game.ranks + rank_of(card)
