"""One recorded game, in our own form or in either of Hanab Live's, played through a referee."""

import contextlib
import reprlib
from collections.abc import Callable
from typing import Any

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.json_file import plain_key

from .options import Options
from .referee import Referee

_KINDS = ("play", "discard", "color", "rank", "gameover")  # by their numbers in version 3
_OTHER_RULES = (
    "allOrNothing",
    "deckPlays",
    "detrimentalCharacters",
    "emptyClues",
    "oneExtraCard",
    "oneLessCard",
    "startingPlayer",
)


class BadMove(UserError):
    """A fault in one move, whose number from 1 begins the message."""


class _Fields:
    """A JSON object whose keys may be in any case."""

    def __init__(self, value: Any, what: str) -> None:
        if not isinstance(value, dict):
            raise UserError(f"{what} must be a JSON object, not {reprlib.repr(value)}")
        self._what, self._values = what, {plain_key(key): item for key, item in value.items()}

    def get(self, *names: str) -> Any:
        """The value under the first of `names` that has one, or None."""
        found = (self._values.get(name.lower()) for name in names)
        return next((value for value in found if value is not None), None)

    def need(self, *names: str) -> Any:
        if (value := self.get(*names)) is None:
            raise UserError(f"{self._what} has no {' or '.join(map(repr, names))}")
        return value

    def items(self, *names: str) -> list[Any]:
        if not isinstance(value := self.need(*names), list):
            raise UserError(f"{names[0]!r} must be a list, not {reprlib.repr(value)}")
        return value

    def number(self, name: str, low: int, high: int) -> int:
        if not low <= (value := _whole(self.need(name), repr(name))) <= high:
            raise UserError(f"{name!r} must be from {low} to {high}, not {value}")
        return value


def follow(game: Options, value: Any) -> Referee:
    """The referee after the last move of the game in the JSON `value`, or a `UserError`."""
    record = _Fields(value, "it")
    live = record.get("actions") is not None and record.get("moves") is None
    referee = (_follow_live if live else _follow_ours)(game, record)
    if not referee.moves:
        raise UserError("it has no moves")
    return referee


def player_names(value: Any) -> list[str]:
    """Of the game in the JSON `value`: blank if it gives only their number, or none at all."""
    players = _Fields(value, "it").get("players", "playerNames")
    if players is None or isinstance(players, list):
        return [str(name) for name in players or ()]
    return [""] * min(_whole(players, "'players'"), 6)


def _follow_ours(game: Options, record: _Fields) -> Referee:
    if (players := record.get("players")) is not None:
        count = len(players) if isinstance(players, list) else _whole(players, "'players'")
        _check_players(game, count)
    referee = Referee(game, [_whole(card, "a card") for card in record.items("deck")])
    _each_move(record.items("moves"), lambda move: referee.move(_whole(move, "a move")))
    if (score := record.get("score")) is not None and _whole(score, "'score'") != referee.score:
        raise UserError(f"it gives the score {score}, but its moves earn {referee.score}")
    return referee


def _follow_live(game: Options, record: _Fields) -> Referee:
    _check_base_game(record)
    _check_players(game, len(record.items("players", "playerNames")))
    if record.get("deck") is None and record.get("seed") is not None:
        raise UserError("it has a 'seed' but no 'deck', and the site's shuffle is not replayed")
    cards = [_Fields(card, "a card") for card in record.items("deck")]
    deck = [
        card.number("suitIndex", 0, game.colors - 1) * game.ranks
        + (card.number("rank", 1, game.ranks) - 1)
        for card in cards
    ]
    referee, stopped = Referee(game, deck), []

    def make(value: Any) -> None:
        action = _Fields(value, "it")
        kind, detail = _kind(action)
        if kind == "gameover":
            stopped.append(value)
        elif stopped:
            raise UserError("the game was already ended")
        else:
            referee.check_running()
            referee.move(_live_move(referee, kind, action, detail))

    _each_move(record.items("actions"), make)
    return referee


def _check_base_game(record: _Fields) -> None:
    options = _Fields(record.get("options") or {}, "'options'")
    variant = options.get("variant", "variantName")
    if variant is not None and plain_key(str(variant)) != "novariant":
        raise UserError(f"its variant is {reprlib.repr(variant)}; only 'No Variant' replays")
    if record.get("characters"):
        raise UserError("it has 'characters', which change the rules")
    for name in _OTHER_RULES:
        if str(options.get(name)).lower() not in ("none", "false", "0"):
            raise UserError(f"it has the option {name!r}, which changes the rules")


def _check_players(game: Options, count: int) -> None:
    if not 2 <= count <= 5:
        raise UserError(f"it has {count} players, and the rules are for 2 to 5")
    if count != game.players:
        raise UserError(f"it has {count} players, not {game.players}; it needs env.players={count}")


def _kind(action: _Fields) -> tuple[str, _Fields]:
    """One of `_KINDS`, and the object that holds a hint's value."""
    given = action.need("type")
    if not isinstance(given, str) or given.strip().isdigit():
        return _KINDS[action.number("type", 0, len(_KINDS) - 1)], action
    if plain_key(given) in ("play", "discard", "gameover"):
        return plain_key(given), action
    if plain_key(given) != "clue":
        raise UserError(f"its type {reprlib.repr(given)} is not play, discard, clue or gameOver")
    clue = _Fields(action.need("clue"), "its clue")
    kind = plain_key(str(given := clue.need("type"))).replace("colour", "color")
    if kind not in ("color", "rank"):
        raise UserError(f"its clue's type {reprlib.repr(given)} is neither color nor rank")
    return kind, clue


def _live_move(referee: Referee, kind: str, action: _Fields, detail: _Fields) -> int:
    """Our id of the move. Hanab Live names a card by its place in the deck, not by its slot."""
    game, hand = referee.game, referee.hands[referee.mover]
    if kind in ("play", "discard"):
        card = _whole(action.need("order", "target"), "its card")
        if card not in hand:
            raise UserError(f"card {card} of the deck is not in the hand of seat {referee.mover}")
        return hand.index(card) + game.slots * (kind == "play")
    places = (action.number("target", 0, game.players - 1) - referee.mover) % game.players
    if not places:
        raise UserError(f"seat {referee.mover} hints to itself")
    if kind == "color":
        return game.hint_action(False, places - 1, detail.number("value", 0, game.colors - 1))
    return game.hint_action(True, places - 1, detail.number("value", 1, game.ranks) - 1)


def _each_move(moves: list[Any], make: Callable[[Any], None]) -> None:
    for number, move in enumerate(moves, 1):
        try:
            make(move)
        except UserError as error:
            raise BadMove(f"move {number}: {error}") from None


def _whole(value: Any, what: str) -> int:
    """Other programs write 12 as 12.0, or as text."""
    if type(value) is int:
        return value
    with contextlib.suppress(TypeError, ValueError):
        if not isinstance(value, bool) and float(value).is_integer():
            return int(float(value))
    raise UserError(f"{what} must be a whole number, not {reprlib.repr(value)}")
