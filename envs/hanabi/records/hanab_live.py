"""Read Hanab Live's JSON in each of its spellings, and write its versions 3 and 4.

The site names a card by its place in the deck, not by its slot, and counts ranks from 1.
"""

import re
import reprlib
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any

from jaxmarl_coop.errors import UserError

from ..options import Options
from .fields import Fields, each_move, plain_key, whole
from .referee import Referee

# The kinds of action by their numbers in version 3, where 5 is an ending by vote.
_KINDS = ("play", "discard", "color", "rank", "gameover", "gameover")
_KIND_NAMES = ("play", "discard", "colorclue", "rankclue", "gameover")
_OTHER_RULES = {
    "allOrNothing": "changes how the game ends",
    "detrimentalCharacters": "gives each player rules of their own",
    "oneExtraCard": "changes the size of a hand",
    "oneLessCard": "changes the size of a hand",
}
_ENDED_BY_A_PLAYER = 4
_LONGEST_NAME = 15  # In bytes, for the importer of version 4.


def check_base_game(record: Fields) -> None:
    """Refuse a variant, or an option that changes the rules whatever the players do."""
    options = _options(record)
    for name in ("variant", "variantName", "variantId"):
        variant = options.get(name)
        if options.is_set(name) and plain_key(str(variant)) != "novariant":
            raise UserError(
                f"its variant is {reprlib.repr(variant)}; only 'No Variant', number 0, replays"
            )
    if record.get("characters"):
        raise UserError("it has 'characters', which change the rules")
    for name, effect in _OTHER_RULES.items():
        if options.is_set(name):
            raise UserError(f"it has the option {name!r}, which {effect}")


def first_player(record: Fields, players: int) -> int:
    """Return the player who begins, and so takes our seat 0. In old games it may not be 0."""
    options = _options(record)
    given = options.is_set("startingPlayer")
    return options.number("startingPlayer", high=players - 1) if given else 0


def follow(game: Options, record: Fields) -> Referee:
    """Return the referee after the last action of `record`, which has as many players as `game`."""
    if game.slots != (size := Options(players=game.players).slots):
        raise UserError(f"its hands hold {size} cards; it needs env.hand_size={size}")
    if record.get("deck") is None and record.get("seed") is not None:
        raise UserError("it has a 'seed' but no 'deck', and the site's shuffle is not replayed")
    reader = _Reader(game, record)
    each_move(record.items("actions"), reader.act)
    return reader.referee


class _Reader:
    """A reader turns the site's actions into our moves, with the seats rotated so that 0 begins."""

    def __init__(self, game: Options, record: Fields) -> None:
        deck = [_card(game, Fields(card, "a card")) for card in record.items("deck")]
        self._first, self._options = first_player(record, game.players), _options(record)
        self._dealt, self._ended = game.players * game.slots, False
        passed = self._first * game.slots  # The site deals from its player 0, whoever begins.
        deck[: self._dealt] = deck[passed : self._dealt] + deck[:passed]
        self.referee = Referee(game, deck)

    def act(self, value: Any) -> None:
        action = Fields(value, "it")
        kind, detail = _kind(action)
        if kind == "gameover":
            self._ended = True
        elif self._ended:
            raise UserError("the game was already ended")
        else:
            self.referee.check_running()
            releases = kind in ("play", "discard")
            move = self._release(kind, action) if releases else self._hint(kind, action, detail)
            self.referee.move(move)

    @property
    def _mover(self) -> int:
        """Return the player on turn, as the site numbers them."""
        return (self.referee.mover + self._first) % self.referee.game.players

    def _release(self, kind: str, action: Fields) -> int:
        game, hand = self.referee.game, self.referee.hands[self.referee.mover]
        card = whole(action.need("order", "target"), "its card")
        place = (card - self._first * game.slots) % self._dealt if 0 <= card < self._dealt else card
        if place in hand:
            return hand.index(place) + game.slots * (kind == "play")
        if kind == "play" and card == game.deck_size - 1 and self._options.is_set("deckPlays"):
            raise UserError("it plays the deck's last card, which only 'deckPlays' allows")
        raise UserError(f"card {card} of the deck is not in the hand of seat {self._mover}")

    def _hint(self, kind: str, action: Fields, detail: Fields) -> int:
        game = self.referee.game
        receiver = action.number("receiverIndex", "target", high=game.players - 1)
        if not (places := (receiver - self._mover) % game.players):
            raise UserError(f"seat {self._mover} hints to itself")
        if kind == "color":
            named = detail.number("color", "colorIndex", "value", high=game.colors - 1)
        else:
            named = detail.number("rank", "value", low=1, high=game.ranks) - 1
        return game.hint_action(kind == "rank", places - 1, named)


def _options(record: Fields) -> Fields:
    return Fields(record.get("options") or {}, "'options'")


def _card(game: Options, card: Fields) -> int:
    rank = card.number("rank", low=1, high=game.ranks) - 1
    if len(card) == 1:  # The site's older exports leave out a suit of 0.
        return rank
    return card.number("suitIndex", high=game.colors - 1) * game.ranks + rank


def _kind(action: Fields) -> tuple[str, Fields]:
    """Return which of `_KINDS` an action is, and the object that holds what a hint names."""
    given = action.need("type")
    if not isinstance(given, str) or given.strip().isdigit():
        return _KINDS[action.number("type", high=len(_KINDS) - 1)], action
    if (name := _plain(given)) in _KIND_NAMES:
        return name.removesuffix("clue"), action
    if name != "clue":
        raise UserError(f"its type {reprlib.repr(given)} is not play, discard, clue or gameOver")
    clue = Fields(action.need("clue"), "its clue")
    if (kind := _plain(given := clue.need("type"))) not in ("color", "rank"):
        raise UserError(f"its clue's type {reprlib.repr(given)} is neither color nor rank")
    return kind, clue


def _plain(word: Any) -> str:
    return plain_key(str(word)).replace("colour", "color")


def written(names: Sequence[str], played: Referee) -> dict[int, dict[str, Any]]:
    """Return a game under the standard rules as the site's importers take it, by their version."""
    game = played.game
    cards = (divmod(card, game.ranks) for card in played.deck)
    deck = [{"suitIndex": suit, "rank": rank + 1} for suit, rank in cards]
    actions = list(_actions(played))
    third = {"players": list(names), "deck": deck, "actions": [old for old, _ in actions]}
    fourth = {"playerNames": _accepted(names), "deck": deck, "actions": [new for _, new in actions]}
    return {
        3: third | {"options": {"variant": "No Variant"}},
        4: fourth | {"options": {"variantId": 0}},
    }


def _actions(played: Referee) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Yield each action as versions 3 and 4 spell it."""
    game, referee = played.game, Referee(played.game, played.deck)
    for move in played.moves:
        if move < game.first_colour_hint:
            plays, slot = divmod(move, game.slots)
            kind, card = "play" if plays else "discard", referee.hands[referee.mover][slot]
            yield {"type": _KINDS.index(kind), "target": card}, {"type": kind, "order": card}
        else:
            of_rank, skipped, named = game.hint_parts(move)
            kind, value = ("rank", named + 1) if of_rank else ("color", named)
            seat = (referee.mover + 1 + skipped) % game.players
            yield (
                {"type": _KINDS.index(kind), "target": seat, "value": value},
                {"type": "clue", "receiverIndex": seat, "clue": {"type": kind, kind: value}},
            )
        referee.move(move)
    if not referee.over:
        seat = referee.mover
        yield (
            {"type": _KINDS.index("gameover"), "target": seat, "value": _ENDED_BY_A_PLAYER},
            {"type": "gameOver", "endCondition": "terminatedByPlayer", "playerIndex": seat},
        )


def _accepted(names: Sequence[str]) -> list[str]:
    """Reduce names to the short ASCII that the site accepts, and number them if any two clash."""
    plain = (unicodedata.normalize("NFKD", name).encode("ascii", "ignore") for name in names)
    short = ["-".join(re.findall(r"[\w-]+", name.decode()))[:_LONGEST_NAME] for name in plain]
    if all(short) and len(set(map(str.lower, short))) == len(short):
        return short
    return [f"{name[: _LONGEST_NAME - 2] or 'Player'}-{i}" for i, name in enumerate(short, 1)]
