"""A match as plain data, for the page and the terminal. This is where cards are kept hidden."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..faces import COLOURS, HINTED_AT, POSSIBLE_AT, RANKS, RANKS_AT
from ..moves import SCORED, SLOTS_AT
from ..options import Options
from ..text import stack_heights
from .match import Match, Turn
from .units import Unit

# Hanab Live's, so that a game looks the same there.
COLOUR_WORDS = ("red", "yellow", "green", "blue", "purple")


def story(match: Match, person: int | None = None, units: Sequence[Unit] = ()) -> dict[str, Any]:
    """Every position so far. Until the end, it holds only what the seat `person` may know.

    The policies' values are left out until then too, since a partner's would give the hand away.
    `units` has one entry for each of the match's policies.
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
            unit = units[position["mover"] % len(units)] if units else Unit()
            position |= {"advice": _advice(env, turn, unit), "choice": turn.choice}
            position["unit"] = None if turn.values is None else unit.name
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
    """A move's id taken apart: its `kind` and `slot`; or its `kind`, `seat` and `value`."""
    if move < env.first_colour_hint:
        plays, slot = divmod(move, env.slots)
        return {"move": move, "kind": "play" if plays else "discard", "slot": slot}
    of_rank, places, value = env.hint_parts(move)
    seat = (mover + 1 + places) % env.players
    return {"move": move, "kind": "rank" if of_rank else "colour", "seat": seat, "value": value}


def _ending(match: Match) -> str:
    """Why the game ends where it stands, and its score."""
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
    return {
        "card": _card(slot) if shown else None,
        "colours": colours,
        "ranks": ranks,
        "told": told,
    }


def _members(face: int) -> tuple[list[int], list[int]]:
    colours, ranks = ([i for i in range(5) if face >> (at + i) & 1] for at in (0, RANKS_AT))
    return colours, ranks


def _card(face: int) -> list[int]:
    return [own[0] for own in _members(face)]


def _narrate(match: Match, number: int) -> tuple[dict[str, Any], list[list[int]]]:
    """A move in words, with the slots that it concerned; and the card that it discarded, if any."""
    mover, word = number % match.env.players, int(match.turns[number + 1].state.last_move)
    move = parts(match.env, match.referee.moves[number], mover)
    slots = [slot for slot in range(match.env.slots) if word >> (SLOTS_AT + slot) & 1]
    places = f"card{'s' * (len(slots) > 1)} {', '.join(str(slot + 1) for slot in slots)}"
    if "seat" in move:
        name = match.names[move["seat"]]
        text = f"hinted {_named(move)} to {'you' if name == 'You' else name}: {places}"
        return {"by": mover, "text": text, "to": move["seat"], "slots": slots}, []
    colour, rank = card = _card(word)
    verb = "discarded" if move["kind"] == "discard" else "played" if word & SCORED else "misplayed"
    text = f"{verb} {COLOUR_WORDS[colour]} {rank + 1} ({places})"
    text += " and lost a life" * (verb == "misplayed")
    return {"by": mover, "text": text, "verb": verb}, [] if word & SCORED else [card]


def _advice(env: Options, turn: Turn, unit: Unit) -> list[dict[str, Any]]:
    """The legal moves, best first, each with its value in `unit`."""
    moves = [parts(env, move, int(turn.state.mover)) for move in turn.legal]
    if turn.values is None:
        return sorted(moves, key=lambda move: move["move"] != turn.choice)
    values = unit.convert(turn.values[turn.legal]).tolist()
    pairs = zip(values, moves, strict=True)
    ranked = sorted(pairs, key=lambda pair: (-pair[0], pair[1]["move"] != turn.choice))
    return [move | {"worth": round(value, 4)} for value, move in ranked]


def _named(hint: dict[str, Any]) -> str:
    return COLOUR_WORDS[hint["value"]] if hint["kind"] == "colour" else str(hint["value"] + 1)
