"""Reading and writing one game as our JSON lines, or as either version of Hanab Live's JSON."""

import itertools
import json
from pathlib import Path
from typing import Any

from jaxmarl_coop.errors import UserError

from ..game import Hanabi
from ..records import hanab_live
from ..records.files import MAX_GAMES, fault_at, placed_games
from ..records.formats import RULES, as_record, follow, player_names, stated_rules
from ..records.referee import Referee
from .match import Record

_LONGEST_NAME = 40


def read_record(path: Path, number: int = 1, env: Hanabi | None = None) -> Record:
    """Return the file's game `number`, counted from 1. Without `env`, the file gives the rules."""
    found = list(itertools.islice(placed_games([path]), min(number, MAX_GAMES)))
    if len(found) < number:
        raise UserError(f"{path} holds {len(found)} games, so there is no game {number}.")
    place, value = found[-1]
    try:
        record = as_record(value)
        names = [" ".join(name.split())[:_LONGEST_NAME] for name in player_names(record)]
        players = len(names) if 2 <= len(names) <= 5 else 2
        rules: dict[str, Any] = stated_rules(record)
        env = env or Hanabi(players=players, **rules)
        referee = follow(env, record)
    except UserError as error:
        raise UserError(fault_at(place, error)) from None
    names = [name or f"Player {i + 1}" for i, name in enumerate(names or [""] * env.players)]
    return Record(env, names, list(referee.deck), referee.moves)


def exports(record: Record) -> dict[str, bytes]:
    """Return the game in each format that can hold it, keyed by the end of the file's name."""
    env, referee = record.env, Referee(record.env, record.deck)
    for move in record.moves:
        referee.move(move)
    ours = {"players": record.names, "deck": record.deck, "moves": record.moves}
    usual = Hanabi(players=env.players)
    rules = {name: x for name in RULES if (x := getattr(env, name)) != getattr(usual, name)}
    games = {".jsonl": ours | {"score": referee.score} | ({"rules": rules} if rules else {})}
    if not rules:
        versions = hanab_live.written(record.names, referee)
        games |= {f"-live{version}.json": game for version, game in versions.items()}
    return {end: (json.dumps(game) + "\n").encode() for end, game in games.items()}
