"""A match as plain data, for the page and the terminal. This is where cards are kept hidden."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..faces import COLOURS, HINTED_AT, POSSIBLE_AT, RANKS, RANKS_AT
from ..moves import SCORED, SLOTS_AT
from ..options import Options
from ..text import stack_heights
from .match import Match, Turn
from .value_scale import ValueScale

# These are Hanab Live's names, so that a game looks the same there.
COLOUR_WORDS = ("red", "yellow", "green", "blue", "purple")


def snapshot(
    match: Match, person: int | None = None, scales: Sequence[ValueScale] = ()
) -> dict[str, Any]:
    """Return every position so far. Until the end, it holds only what the seat `person` may know.

    The policies' values are left out until then too, since a partner's would give the hand away.
    `scales` has one entry for each of the match's policies.
    """
    env, moves = match.env, match.referee.moves
    hidden, positions = None if match.over else person, []
    discards: list[list[int]] = []
    for number, turn in enumerate(match.turns):
        position = _position(env, turn, hidden)
        if number:
            position["said"], lost = _narrate(match, number - 1)
            discards = sorted(discards + lost)
        if hidden is None and turn.legal:
            scale = scales[position["mover"] % len(scales)] if scales else ValueScale()
            position |= {"advice": _advice(env, turn, scale), "choice": turn.choice}
            position["unit"] = None if turn.values is None else scale.unit
        positions.append(position | {"discards": discards})
    asked = not match.over and match.referee.mover == person
    return {
        "names": match.names,
        "person": person,
        "colours": COLOUR_WORDS[: env.colors],
        "ranks": env.ranks,
        "most": {"tokens": env.max_information_tokens, "lives": env.max_life_tokens},
        "positions": positions,
        "moves": moves,
        "legal": [parts(env, move, person or 0) for move in match.turns[-1].legal if asked],
        "over": match.over,
        "ending": _ending(match),
    }


def parts(env: Options, move: int, mover: int) -> dict[str, Any]:
    """Return a move's `kind` with its `slot`, or for a hint with its `seat` and `value`."""
    if move < env.first_colour_hint:
        plays, slot = divmod(move, env.slots)
        return {"move": move, "kind": "play" if plays else "discard", "slot": slot}
    of_rank, places, value = env.hint_parts(move)
    seat = (mover + 1 + places) % env.players
    return {"move": move, "kind": "rank" if of_rank else "colour", "seat": seat, "value": value}


def _ending(match: Match) -> str:
    """Return the sentences that say why the game has ended, and with what score."""
    state, best = match.turns[-1].state, match.env.max_score
    points = sum(stack_heights(match.env, state))
    if not state.lives:
        lost = f", which forfeits the {points} point{'s' * (points > 1)} on the table"
        why = "No life is left" + lost * (points > 0)
    elif points == best:
        why = "Every stack is complete"
    elif match.referee.over:
        why = "The deck has run out"
    else:
        why = "The game was stopped early"
    return f"{why}. Final score: {match.referee.score} of {best}."


def _position(env: Options, turn: Turn, hidden: int | None) -> dict[str, Any]:
    state, mover = turn.state, int(turn.state.mover)
    hands = [
        [_slot(slot, shown=seat != hidden) for slot in hand if slot]
        for seat, hand in enumerate(np.roll(state.hands, mover, 0).tolist())
    ]
    return {
        "mover": mover,
        "hands": hands,
        "stacks": stack_heights(env, state),
        "tokens": int(state.tokens),
        "lives": int(state.lives),
        "deck": int(state.cards_left),
        "turns_left": None if state.cards_left else int(state.turns_left),
    }


def _slot(slot: int, shown: bool) -> dict[str, Any]:
    colours, ranks = _members(slot >> POSSIBLE_AT)
    told = [bool(slot >> HINTED_AT & kind) for kind in (COLOURS, RANKS)]
    card = _card(slot) if shown else None
    return {"card": card, "colours": colours, "ranks": ranks, "told": told}


def _members(face: int) -> tuple[list[int], list[int]]:
    """Return the colours and the ranks whose bits are set."""
    colours, ranks = ([i for i in range(5) if face >> (at + i) & 1] for at in (0, RANKS_AT))
    return colours, ranks


def _card(face: int) -> list[int]:
    return [own[0] for own in _members(face)]


def _narrate(match: Match, number: int) -> tuple[dict[str, Any], list[list[int]]]:
    """Return a move in words, and a list with the card that it put on the discard pile, if any."""
    mover, word = number % match.env.players, int(match.turns[number + 1].state.last_move)
    move = parts(match.env, match.referee.moves[number], mover)
    slots = [slot for slot in range(match.env.slots) if word >> (SLOTS_AT + slot) & 1]
    places = f"card{'s' * (len(slots) > 1)} {', '.join(str(slot + 1) for slot in slots)}"
    if "seat" in move:
        name = match.names[move["seat"]]
        named = COLOUR_WORDS[move["value"]] if move["kind"] == "colour" else move["value"] + 1
        text = f"hinted {named} to {'you' if name == 'You' else name}: {places}"
        return {"by": mover, "text": text, "to": move["seat"], "slots": slots}, []
    colour, rank = card = _card(word)
    verb = "discarded" if move["kind"] == "discard" else "played" if word & SCORED else "misplayed"
    text = f"{verb} {COLOUR_WORDS[colour]} {rank + 1} ({places})"
    text += " and lost a life" * (verb == "misplayed")
    return {"by": mover, "text": text, "verb": verb}, [] if word & SCORED else [card]


def _advice(env: Options, turn: Turn, scale: ValueScale) -> list[dict[str, Any]]:
    """Return the legal moves, best first, each with its value on `scale`."""
    moves = [parts(env, move, int(turn.state.mover)) for move in turn.legal]
    if turn.values is None:
        return sorted(moves, key=lambda move: move["move"] != turn.choice)
    values = scale.convert(turn.values[turn.legal]).tolist()
    pairs = zip(values, moves, strict=True)
    ranked = sorted(pairs, key=lambda pair: (-pair[0], pair[1]["move"] != turn.choice))
    return [move | {"worth": round(value, 4)} for value, move in ranked]
