"""The coach, which works out what each move of a finished game cost."""

import dataclasses
import functools
import threading
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from jaxmarl_coop import search
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.policy import Policy
from jaxmarl_coop.search.beliefs import no_particles
from jaxmarl_coop.search.costs import Cost, cost_of

from ..game import Hanabi
from .match import Match
from .snapshot import parts

# Unlike a player, a coach has no reason to favour the policy's own move.
_CONFIG = search.SearchConfig(reach=1e9, anchor=0, threshold=0.02)


@dataclasses.dataclass
class Review:
    """A Review holds the costs of one game's moves, as far as they have been worked out."""

    match: Match
    people: Collection[int]  # the seats that need not have played the coach's policy
    costs: dict[int, Cost] = dataclasses.field(default_factory=dict)  # by the move's number
    refusal: str | None = None  # why there will be no more of them
    dropped: threading.Event = dataclasses.field(default_factory=threading.Event)

    def snapshot(self) -> dict[str, Any]:
        """Return the review as plain data for the page. Another thread may be adding to it."""
        env, moves, costs = self.match.env, self.match.referee.moves, dict(self.costs)
        known = {
            number: {
                "points": round(cost.points, 3),
                "error": round(cost.error, 3),
                "better": parts(env, cost.better, number % env.players),
            }
            for number, cost in costs.items()
        }
        return {
            "costs": [known.get(number) for number in range(len(moves))],
            "people": sorted(self.people),
            "refusal": self.refusal,
            "working": len(costs) < len(moves) and not self.refusal,
        }


class Coach:
    """A Coach values moves by search, with `policy` playing on in every seat."""

    def __init__(self, env: Hanabi, policy: Policy) -> None:
        self._env, self._policy = env, policy
        self._thread = ThreadPoolExecutor(1, "coach")

    def start(self, review: Review) -> None:
        """Work on `review` in the background, until it is complete or `dropped`."""
        self._thread.submit(self._finish, review)

    def work(self, review: Review) -> Iterator[int]:
        """Fill in `review`, the people's moves first, and yield the number done after each."""
        seats = sorted(range(self._env.players), key=lambda seat: seat not in review.people)
        try:
            for seat in seats:
                for number, cost in self._costs(review, seat):
                    review.costs[number] = cost
                    yield len(review.costs)
        except UserError as error:
            review.refusal = str(error)

    @functools.cached_property
    def _blueprint(self) -> search.Blueprint:
        policy: Any = self._policy
        greedy = dataclasses.replace(policy, greedy=True) if self._samples else policy
        return search.make_blueprint(self._env, greedy)

    @property
    def _samples(self) -> bool:
        return not getattr(self._policy, "greedy", True)

    def _finish(self, review: Review) -> None:
        try:
            for _ in self.work(review):
                pass
        except Exception as error:  # The page would otherwise wait for ever.
            review.refusal = f"it has failed ({error!r})."

    def _costs(self, review: Review, seat: int) -> Iterator[tuple[int, Cost]]:
        turns, moves = review.match.turns, review.match.referee.moves
        if review.dropped.is_set() or len(moves) <= seat:
            return
        blueprint, key = self._blueprint, jax.random.key(seat)
        # Nobody is taken to play the policy, unless it really did choose that seat's moves.
        doubt = np.isin(np.arange(self._env.players), list(review.people)) | self._samples
        record = search.start_record(blueprint, turns[0].state, seat, doubt)
        particles = no_particles(blueprint, record, _CONFIG)
        for number, move in enumerate(moves):
            if review.dropped.is_set():
                return
            if number % self._env.players == seat:
                own_key = jax.random.fold_in(key, number)
                cost, particles = cost_of(blueprint, record, move, own_key, particles, _CONFIG)
                yield number, cost
            record = search.extend_record(
                blueprint, record, np.int32(move), turns[number + 1].state
            )
