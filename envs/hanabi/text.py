"""Show a game as text. Colours are letters, and ranks count from 1 as printed on the cards."""

import jax
import numpy as np

from . import rules
from .faces import POSSIBLE_AT, RANKS_AT
from .moves import COLOUR_HINT, DISCARD, PLAY, RANK_HINT, SCORED, TARGET_AT
from .options import Options
from .state import State

COLOUR_NAMES = "RYGWB"
_RANK_NAMES = "12345"


def render(game: Options, state: State) -> str:
    """Return the board as text, then each hand with what its holder knows of every card."""
    state = jax.device_get(state)
    mover, over = int(state.mover), bool(rules.is_over(game, state))
    suits = COLOUR_NAMES[: game.colors]
    heights = stack_heights(game, state)
    copies = "".join(name * n for name, n in zip(_RANK_NAMES, game.copies, strict=False))
    pile = [c + r for c, suit in zip(suits, state.pile, strict=True) for r in _named(suit, copies)]
    lines = [
        f"score {rules.score(game, state)}  lives {state.lives}  tokens {state.tokens}  "
        f"deck {state.cards_left}" + ("  game over" if over else ""),
        "stacks " + " ".join(f"{c}{height}" for c, height in zip(suits, heights, strict=True)),
        "pile " + (" ".join(pile) or "empty"),
    ]
    for seat, hand in enumerate(np.roll(state.hands, mover, 0).tolist()):
        cards = "  ".join(f"{_face(slot)} ({_face(slot >> POSSIBLE_AT)})" for slot in hand if slot)
        lines.append(f"{'>' if seat == mover and not over else ' '} seat {seat}: {cards}".rstrip())
    if state.last_move:
        lines.append(_describe(game, int(state.last_move), (mover - 1) % game.players))
    return "\n".join(lines)


def stack_heights(game: Options, state: State) -> list[int]:
    """Return how many cards of each colour have been played."""
    played = (int(state.stacks) >> (colour * game.ranks) for colour in range(game.colors))
    return [(stack % (1 << game.ranks)).bit_count() for stack in played]


def action_names(game: Options) -> list[str]:
    """Return a name for each action. A hint that passes over a seat says how far it goes."""
    names = [f"{verb} {slot + 1}" for verb in ("discard", "play") for slot in range(game.slots)]
    for named in (COLOUR_NAMES[: game.colors], _RANK_NAMES[: game.ranks]):
        for places in range(1, game.players):
            names += [f"hint {name}" + f" +{places}" * (places > 1) for name in named]
    return [*names, "wait"]


def _describe(game: Options, move: int, actor: int) -> str:
    if move & (COLOUR_HINT | RANK_HINT):
        target = (actor + (move >> TARGET_AT & 0b111)) % game.players
        return f"seat {actor} hinted {_face(move)} to seat {target}"
    verbs = {DISCARD: "discarded", PLAY: "misplayed", PLAY | SCORED: "played"}
    return f"seat {actor} {verbs[move & (DISCARD | PLAY | SCORED)]} {_face(move)}"


def _face(face: int) -> str:
    return _named(face, COLOUR_NAMES) + _named(face >> RANKS_AT, _RANK_NAMES)


def _named(bits: int, names: str) -> str:
    return "".join(name for index, name in enumerate(names) if int(bits) >> index & 1)
