"""Play one recorded game through a referee, whether it is in our format or in Hanab Live's."""

from typing import Any

from jaxmarl_coop.errors import UserError

from ..options import Options
from . import hanab_live
from .fields import Fields, each_move, plain_key, whole
from .referee import Referee

# The options that our form gives under `rules`, where they are not the standard ones.
RULES = ("colors", "ranks", "hand_size", "max_information_tokens", "max_life_tokens")


def as_record(value: Any) -> Fields:
    """Return the fields of a value from `json_games`, or raise the error that it stands for."""
    if isinstance(value, UserError):
        raise value
    return Fields(value, "it")


def follow(game: Options, record: Fields) -> Referee:
    """Return the referee after the last move of a game, if it is valid."""
    if _is_live(record):
        hanab_live.check_base_game(record)
        _check_players(game, len(record.items("players", "playerNames")))
        referee = hanab_live.follow(game, record)
    else:
        referee = _follow_ours(game, record)
    if not referee.moves:
        raise UserError("it has no moves")
    return referee


def player_names(record: Fields) -> list[str]:
    """Return the names of a game's players, from the one who begins.

    They are blank if it gives only their number, and the list is empty if it does not give that.
    """
    players = record.get("players", "playerNames") or []
    if not isinstance(players, list):
        return [""] * min(whole(players, "'players'"), 6)
    first = hanab_live.first_player(record, len(players)) if players and _is_live(record) else 0
    return [str(name) for name in players[first:] + players[:first]]


def stated_rules(record: Fields) -> dict[str, int]:
    """Return the options that a game gives under `rules`."""
    rules = Fields(record.get("rules") or {}, "'rules'")
    given = {name: x for name in RULES if (x := rules.get(plain_key(name))) is not None}
    if len(given) < len(rules):
        raise UserError(f"its 'rules' may give only {', '.join(RULES)}")
    return {name: whole(size, repr(name)) for name, size in given.items()}


def _is_live(record: Fields) -> bool:
    return record.get("actions") is not None and record.get("moves") is None


def _follow_ours(game: Options, record: Fields) -> Referee:
    if (players := record.get("players")) is not None:
        count = len(players) if isinstance(players, list) else whole(players, "'players'")
        _check_players(game, count)
    rules = stated_rules(record).items()
    if other := [f"env.{name}={size}" for name, size in rules if size != getattr(game, name)]:
        raise UserError(f"it was played under other rules; it needs {' '.join(other)}")
    referee = Referee(game, [whole(card, "a card") for card in record.items("deck")])
    each_move(record.items("moves"), lambda move: referee.move(whole(move, "a move")))
    if (score := record.get("score")) is not None and whole(score, "'score'") != referee.score:
        raise UserError(f"it gives the score {score}, but its moves earn {referee.score}")
    return referee


def _check_players(game: Options, count: int) -> None:
    if not 2 <= count <= 5:
        raise UserError(f"it has {count} players, and the rules are for 2 to 5")
    if count != game.players:
        raise UserError(f"it has {count} players, not {game.players}; it needs env.players={count}")
