"""Recorded games in place of play: each new game is a record drawn at random."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.env.records import Records, recorded_actions, recorded_step

from .partners import step_result
from .spec import LearnerSpec, Partners
from .transitions import Actors, StepResult


class Cursor(NamedTuple):
    """A cursor points at one step of one recorded game."""

    game: Array  # int32[]
    step: Array  # int32[]


class Recordings(Partners):
    """The learner's actions are ignored. A record that stops early counts as truncated."""

    def __init__(self, records: Records) -> None:
        self.records = records

    def init(self, spec: LearnerSpec[Any]) -> Records:
        return jax.tree.map(jnp.asarray, self.records)

    def start(self, spec: LearnerSpec[Any], partners: Records, key: Array) -> tuple[Any, Cursor]:
        game = jax.random.randint(key, (), 0, partners.games)
        deal = {name: values[game] for name, values in partners.deal.items()}
        return spec.env.reset_with(deal), Cursor(game, jnp.int32(0))

    def actions(self, spec: LearnerSpec[Any], actors: Actors) -> Array:
        """Return int32[games, seats], the recorded actions that come next."""
        return jax.vmap(lambda at: recorded_actions(spec.env, actors.partners, at))(actors.seating)

    def move(
        self, spec: LearnerSpec[Any], keys: Array, actors: Actors, actions: Array, greedy: Array
    ) -> tuple[Actors, StepResult]:
        records = actors.partners

        def step(game: Any, at: Cursor) -> tuple[Cursor, StepResult]:
            result = step_result(spec, game, *recorded_step(spec.env, records, at, game))
            last = at.step + 1 >= records.length[at.game]
            truncated = result.truncated | (last & ~result.terminated)
            return at._replace(step=at.step + ~last), result._replace(truncated=truncated)

        seating, result = jax.vmap(step)(actors.game, actors.seating)
        return actors._replace(seating=seating), result
