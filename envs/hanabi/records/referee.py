"""Follow a recorded game move by move on the host, to say where and why it breaks a rule."""

import collections
from collections.abc import Sequence

from jaxmarl_coop.errors import UserError

from ..options import Options
from ..text import COLOUR_NAMES


class Referee:
    """A referee plays one game from card ids in dealing order. A fault is a `UserError`."""

    def __init__(self, game: Options, deck: Sequence[int]) -> None:
        _check_deck(game, deck)
        self.game, self.deck, size = game, deck, game.slots
        # A hand holds its cards' places in the deck, oldest first.
        self.hands = [list(range(size * seat, size * (seat + 1))) for seat in range(game.players)]
        self.moves: list[int] = []
        self.drawn: list[int] = []  # the id drawn on each move, or 0 if none was
        self._next, self._turns_left = size * game.players, game.players
        self._tokens, self._lives = game.max_information_tokens, game.max_life_tokens
        self._stacks = [0] * game.colors
        self._deck_size, self._best = game.deck_size, game.max_score

    @property
    def mover(self) -> int:
        """Return the seat on turn. Seat 0 moves first."""
        return len(self.moves) % self.game.players

    @property
    def score(self) -> int:
        """Return the score so far under the standard rules."""
        return sum(self._stacks) if self._lives else 0

    @property
    def over(self) -> bool:
        """Return whether the rules have ended the game."""
        return not self._lives or not self._turns_left or sum(self._stacks) == self._best

    def check_running(self) -> None:
        """Refuse a move after the end."""
        if self.over:
            raise UserError("the game is already over")

    def move(self, action: int) -> None:
        """Play the action with this number, or refuse it if it is illegal."""
        game = self.game
        self.check_running()
        if not 0 <= action < game.no_op:
            raise UserError(f"{action} is no move; they run from 0 to {game.no_op - 1}")
        last_round = self._next == self._deck_size
        if action < game.first_colour_hint:
            self.drawn.append(self._release(*divmod(action, game.slots)))
        else:
            self._hint(action)
            self.drawn.append(0)
        self._turns_left -= last_round  # Only now: a refused move changes nothing.
        self.moves.append(action)

    def _release(self, plays: int, slot: int) -> int:
        game, hand = self.game, self.hands[self.mover]
        if not plays and self._tokens == game.max_information_tokens:
            raise UserError("it discards with all hint tokens in hand")
        colour, rank = divmod(self.deck[hand.pop(slot)], game.ranks)
        scores = bool(plays) and self._stacks[colour] == rank
        self._stacks[colour] += scores
        self._lives -= plays and not scores
        if not plays or (scores and rank == game.ranks - 1):
            self._tokens = min(self._tokens + 1, game.max_information_tokens)
        if self._next == self._deck_size:
            return 0
        hand.append(self._next)
        self._next += 1
        return self.deck[hand[-1]]

    def _hint(self, action: int) -> None:
        game = self.game
        if not self._tokens:
            raise UserError("it hints with no token left")
        of_rank, places, named = game.hint_parts(action)
        hand = self.hands[(self.mover + 1 + places) % game.players]
        if all(divmod(self.deck[card], game.ranks)[of_rank] != named for card in hand):
            raise UserError("its hint touches no card")
        self._tokens -= 1


def _check_deck(game: Options, deck: Sequence[int]) -> None:
    if len(deck) != game.deck_size:
        raise UserError(f"its deck has {len(deck)} cards, not {game.deck_size}")
    copies = game.copies
    for card, count in collections.Counter(deck).items():
        if not 0 <= card < game.max_score:
            raise UserError(f"its deck has the card {card}; ids run from 0 to {game.max_score - 1}")
        colour, rank = divmod(card, game.ranks)
        if count > copies[rank]:
            name = f"{COLOUR_NAMES[colour]}{rank + 1}"
            raise UserError(f"its deck has {count} of {name} (id {card}), not {copies[rank]}")
