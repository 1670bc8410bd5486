"""One seat's record and particles through a game, for a loop on the host."""

import dataclasses
from typing import Any

import numpy as np
from jax import Array
from jax.typing import ArrayLike

from .beliefs import Belief, Particles
from .blueprint import Blueprint
from .config import SearchConfig
from .decision import search
from .particles import particle_belief
from .record import Record, extend_record, start_record

_DOUBT = 0.1  # of a partner who searches too: about the share of its moves that depart


@dataclasses.dataclass(frozen=True)
class Team:
    """A Team says which seats search, and how. The others play the blueprint."""

    blueprint: Blueprint
    seats: tuple[int, ...]
    config: SearchConfig
    belief: Belief = particle_belief

    def seat(self, seat: int, state: Any) -> "Player":
        """Return the player of `seat` in a game that begins with `state`."""
        doubt = _DOUBT * np.isin(np.arange(self.blueprint.env.num_agents), self.seats)
        return Player(self, start_record(self.blueprint, state, seat, doubt), seat in self.seats)


@dataclasses.dataclass
class Player:
    """A Player holds one seat of a `Team` in a game."""

    team: Team
    record: Record
    searches: bool
    particles: Particles | None = None

    def see(self, action: ArrayLike, state: Any) -> None:
        """Take note of anyone's move, and of the state that it has led to."""
        self.record = extend_record(self.team.blueprint, self.record, action, state)

    def choose(self, key: Array) -> int:
        """Return this seat's move. It must be on turn."""
        if not self.searches:
            return int(self.record.choice)
        team = self.team
        decision = search(
            team.blueprint, self.record, key, self.particles, team.config, team.belief
        )
        self.particles = decision.particles
        return int(decision.action)
