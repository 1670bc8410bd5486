"""A person's games beside one policy, each saved after every move."""

import threading
from collections.abc import Callable
from typing import Any

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.policy import Policy

from ..game import Hanabi
from .match import Match, deal
from .records import exports
from .story import story
from .units import Unit


class Sitting:
    """Between calls, it is the person's turn or the game is over.

    A file that cannot be written does not stop play: `story` reports it, and every later move tries
    it again.

    Args:
        env: the game.
        policy: plays every other seat.
        seat: the person's.
        names: of all seats.
        seed: decides the decks; None for decks that nobody can know.
        save: takes the name and the content of each exported file.
        unit: of the policy's values.

    Attributes:
        lock: for a thread to hold while it uses the sitting. `close` waits for it.
    """

    def __init__(
        self,
        env: Hanabi,
        policy: Policy,
        seat: int,
        names: list[str],
        seed: int | None,
        save: Callable[[str, bytes], None],
        unit: Unit | None = None,
    ) -> None:
        self.env, self.policy, self.seat, self.names = env, policy, seat, names
        self.games, self._seed, self._save, self._unit = 0, seed, save, unit or Unit()
        self.lock, self._unsaved = threading.Lock(), dict[str, bytes]()
        self._failure: OSError | None = None
        # One move of a game that is thrown away, so that all is compiled before the first.
        trial = Match(deal(env, names, 0), [policy])
        trial.move(trial.turns[0].legal[0])
        self._deal()

    def story(self) -> dict[str, Any]:
        """What the person may see now. The exports show the deck, so they wait for the end."""
        files = exports(self.match.record) if self.match.over else {}
        return story(self.match, self.seat, [self._unit]) | {
            "game": self.games,
            "exports": {end: content.decode() for end, content in files.items()},
            "unsaved": self._failure and f"A game could not be saved ({self._failure}).",
        }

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
        """End the game and save it, even in the middle of a round. Raise if a file is unsaved."""
        with self.lock:
            self.match.given_up = True
            self._store()
        if self._failure:
            raise self._failure

    def _deal(self) -> None:
        self.games += 1
        seed = None if self._seed is None else [self._seed, self.games]
        self.match = Match(deal(self.env, self.names, seed), [self.policy], self.games)
        self._go_on()

    def _go_on(self) -> None:
        self.match.play_on(until=self.seat)
        self._store()

    def _store(self) -> None:
        if len(self.match.referee.moves) > self.seat:  # The person has moved.
            files = exports(self.match.record).items()
            self._unsaved |= {f"game-{self.games}{end}": content for end, content in files}
        try:
            for name, content in self._unsaved.items():
                self._save(name, content)
        except OSError as error:
            self._failure = error
        else:
            self._unsaved, self._failure = {}, None
