"""The games that one person plays beside one policy, each saved after every move."""

import dataclasses
import threading
from collections.abc import Callable
from typing import Any

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.policy import Policy

from ..game import Hanabi
from .coach import Coach, Review
from .match import Match, deal
from .records import exports
from .snapshot import snapshot
from .value_scale import ValueScale


@dataclasses.dataclass
class Series:
    """A Series deals one game after another. Between calls, the person is on turn or it is over.

    A file that cannot be written does not stop play: `snapshot` reports the failure, and every
    later move tries again. A thread holds `lock` while it uses the series; `close` waits for it.
    """

    env: Hanabi
    policy: Policy  # plays every seat but the person's
    seat: int  # the person's
    names: list[str]  # of all seats
    seed: int | None  # None for decks that nobody can know
    save: Callable[[str, bytes], None]  # takes the name and the content of each exported file
    scale: ValueScale = dataclasses.field(default_factory=ValueScale)  # of the policy's values
    coach: Coach | None = None  # reviews each game once it is over
    games: int = 0  # dealt so far

    def __post_init__(self) -> None:
        self.lock, self._unsaved = threading.Lock(), dict[str, bytes]()
        self._review: Review | None = None
        self._failure: OSError | None = None
        # Compile everything on a game that is thrown away, so that the first move is quick.
        trial = Match(deal(self.env, self.names, 0), [self.policy])
        trial.move(trial.turns[0].legal[0])
        self._rehearsal = Review(trial, [])
        if self.coach:  # It compiles while the person plays.
            self.coach.start(self._rehearsal)
        self._deal()

    def snapshot(self) -> dict[str, Any]:
        """Return what the person may see now. Exports show the deck, so they wait for the end."""
        files = exports(self.match.record) if self.match.over else {}
        return snapshot(self.match, self.seat, [self.scale]) | {
            "game": self.games,
            "exports": {end: content.decode() for end, content in files.items()},
            "coach": self.coaching()["coach"],
            "unsaved": self._failure and f"A game could not be saved ({self._failure}).",
        }

    def coaching(self) -> dict[str, Any]:
        """Return the game's number, and what the coach has found. It begins only at the end."""
        return {"game": self.games, "coach": self._review and self._review.snapshot()}

    def move(self, action: int) -> None:
        """Make the person's move, and the partners' moves up to the person's next turn."""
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
            self._rehearsal.dropped.set()
            self._drop_review()
            self._store()
        if self._failure:
            raise self._failure

    def _deal(self) -> None:
        self._drop_review()
        self.games += 1
        seed = None if self.seed is None else [self.seed, self.games]
        self.match = Match(deal(self.env, self.names, seed), [self.policy], self.games)
        self._go_on()

    def _go_on(self) -> None:
        self.match.play_on(until=self.seat)
        self._store()
        if self.coach and self.match.over:
            self._review = Review(self.match, [self.seat])
            self.coach.start(self._review)

    def _drop_review(self) -> None:
        if self._review:
            self._review.dropped.set()
        self._review = None

    def _store(self) -> None:
        if len(self.match.referee.moves) > self.seat:  # The person has moved.
            files = exports(self.match.record).items()
            self._unsaved |= {f"game-{self.games}{end}": content for end, content in files}
        try:
            for name, content in self._unsaved.items():
                self.save(name, content)
        except OSError as error:
            self._failure = error
        else:
            self._unsaved, self._failure = {}, None
