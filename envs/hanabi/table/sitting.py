"""A person's games beside one policy, each saved as it ends."""

from collections.abc import Callable
from typing import Any

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.policy import Policy

from ..game import Hanabi
from .match import Match, deal
from .records import exports
from .story import story


class Sitting:
    """Between calls, it is the person's turn or the game is over.

    Args:
        env: the game.
        policy: plays every other seat.
        seat: the person's.
        names: of all seats.
        seed: decides the decks; None for decks that nobody can know.
        save: takes the name and the content of each exported file.
    """

    def __init__(
        self,
        env: Hanabi,
        policy: Policy,
        seat: int,
        names: list[str],
        seed: int | None,
        save: Callable[[str, bytes], None],
    ) -> None:
        self.env, self.policy, self.seat, self.names = env, policy, seat, names
        self.games, self._seed, self._save = 0, seed, save
        # One move of a game that is thrown away, so that all is compiled before the first.
        trial = Match(deal(env, names, 0), [policy])
        trial.move(trial.turns[0].legal[0])
        self._deal()

    def story(self) -> dict[str, Any]:
        """What the person may see now."""
        formats = list(exports(self.match.record)) if self.match.over else []
        return story(self.match, self.seat) | {"game": self.games, "exports": formats}

    def move(self, action: int) -> None:
        """The person's move, and the others' up to the person's next."""
        self.match.move(action)
        self._go_on()

    def give_up(self) -> None:
        """End the game here, which shows all cards."""
        if self.match.over:
            raise UserError("the game is already over")
        self.match.given_up = True
        self._go_on()

    def again(self) -> None:
        """Deal the next game."""
        if not self.match.over:
            raise UserError("this game is still under way; give it up first")
        self._deal()

    def close(self) -> None:
        """Save a game that is under way."""
        if not self.match.over:
            self.give_up()

    def _deal(self) -> None:
        self.games += 1
        seed = None if self._seed is None else [self._seed, self.games]
        self.match = Match(deal(self.env, self.names, seed), [self.policy], self.games)
        self._go_on()

    def _go_on(self) -> None:
        self.match.play_on(until=self.seat)
        if self.match.over and len(self.match.referee.moves) > self.seat:
            for end, content in exports(self.match.record).items():
                self._save(f"game-{self.games}{end}", content)
