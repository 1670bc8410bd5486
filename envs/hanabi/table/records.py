"""A game to and from files: our JSON lines, and both versions of Hanab Live's JSON."""

import itertools
import json
from pathlib import Path
from typing import Any

from jaxmarl_coop.errors import UserError

from ..game import Hanabi
from ..record_files import MAX_GAMES, placed_games
from ..record_formats import BadMove, follow, player_names
from ..referee import Referee
from .match import Record
from .story import parts

_LONGEST_NAME = 40
_RULES = ("colors", "ranks", "hand_size", "max_information_tokens", "max_life_tokens")
_LIVE_TYPES = {"play": 0, "discard": 1, "colour": 2, "rank": 3}
_ENDED_BY_A_PLAYER = 4


def read_record(path: Path, number: int = 1, env: Hanabi | None = None) -> Record:
    """The file's game of this `number`, from 1. Without `env`, the file gives the rules."""
    found = list(itertools.islice(placed_games([path]), min(number, MAX_GAMES)))
    if len(found) < number:
        raise UserError(f"{path} holds {len(found)} games, so there is no game {number}.")
    place, value = found[-1]
    try:
        if isinstance(value, UserError):
            raise value
        names = [" ".join(name.split())[:_LONGEST_NAME] for name in player_names(value)]
        env = env or _game_of(value, len(names) if 2 <= len(names) <= 5 else 2)
        referee = follow(env, value)
    except UserError as error:
        raise UserError(f"{place}{',' if isinstance(error, BadMove) else ':'} {error}.") from None
    names = [name or f"Player {i + 1}" for i, name in enumerate(names or [""] * env.players)]
    return Record(env, names, list(referee.deck), referee.moves)


def _game_of(value: dict[str, Any], players: int) -> Hanabi:
    rules = value.get("rules") or {}
    if not isinstance(rules, dict) or rules.keys() - _RULES:
        raise UserError(f"its 'rules' may give only {', '.join(_RULES)}")
    return Hanabi(players=players, **rules)


def exports(record: Record) -> dict[str, bytes]:
    """The game in each format that can hold it, by the end of its file's name."""
    env, referee, live = record.env, Referee(record.env, record.deck), []
    for move in record.moves:
        action = parts(env, move, referee.mover)
        if "slot" in action:  # Hanab Live names a card by its place in the deck.
            action["order"] = referee.hands[referee.mover][action["slot"]]
        else:
            action["value"] += action["kind"] == "rank"
        live.append(action)
        referee.move(move)
    ours = {"players": record.names, "deck": record.deck, "moves": record.moves}
    usual = Hanabi(players=env.players)
    rules = {
        name: getattr(env, name) for name in _RULES if getattr(env, name) != getattr(usual, name)
    }
    games = {".jsonl": ours | {"score": referee.score} | ({"rules": rules} if rules else {})}
    if not rules:
        deck = [{"suitIndex": card // 5, "rank": card % 5 + 1} for card in record.deck]
        stopped = None if referee.over else referee.mover
        games["-live3.json"] = _version_3(record.names, deck, live, stopped)
        games["-live4.json"] = _version_4(record.names, deck, live, stopped)
    return {end: (json.dumps(game) + "\n").encode() for end, game in games.items()}


def _version_3(names: list[str], deck: Any, moves: list[Any], stopped: int | None) -> Any:
    actions = [
        {"type": _LIVE_TYPES[move["kind"]]}
        | ({"target": move["order"]} if "order" in move else {"target": move["seat"]})
        | ({"value": move["value"]} if "value" in move else {})
        for move in moves
    ]
    if stopped is not None:
        actions.append({"type": 4, "target": stopped, "value": _ENDED_BY_A_PLAYER})
    options = {"variant": "No Variant"}
    return {"players": names, "deck": deck, "actions": actions, "options": options}


def _version_4(names: list[str], deck: Any, moves: list[Any], stopped: int | None) -> Any:
    def action(move: Any) -> Any:
        if "order" in move:
            return {"type": move["kind"], "order": move["order"]}
        clue = {"type": move["kind"].replace("colour", "color"), "value": move["value"]}
        return {"type": "clue", "target": move["seat"], "clue": clue}

    actions = list(map(action, moves)) + [{"type": "gameOver"}] * (stopped is not None)
    options = {"variantName": "No Variant"}
    return {"playerNames": names, "deck": deck, "actions": actions, "options": options}
