"""Recorded games in place of play: each new game is a record drawn at random."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.env.records import Records, recorded_actions, recorded_step

from .actors import Actors
from .company import Company, Result, result_of
from .setup import Setup


class Cursor(NamedTuple):
    """A place in the records."""

    game: Array  # int32[]
    step: Array  # int32[]


class Recordings(Company):
    """The learner's actions are ignored. A record that stops early counts as truncated."""

    def __init__(self, records: Records) -> None:
        self.records = records

    def init(self, setup: Setup) -> Records:
        return jax.tree.map(jnp.asarray, self.records)

    def start(self, setup: Setup, others: Records, key: Array) -> tuple[Any, Cursor]:
        game = jax.random.randint(key, (), 0, others.games)
        deal = {name: values[game] for name, values in others.deal.items()}
        return setup.env.reset_with(deal), Cursor(game, jnp.int32(0))

    def actions(self, setup: Setup, actors: Actors) -> Array:
        """int32[games, seats]: the recorded actions that come next."""
        return jax.vmap(lambda at: recorded_actions(setup.env, actors.others, at))(actors.seating)

    def move(
        self, setup: Setup, keys: Array, actors: Actors, actions: Array, shown: Array
    ) -> tuple[Actors, Result]:
        records = actors.others

        def step(game: Any, at: Cursor) -> tuple[Cursor, Result]:
            result = result_of(setup, game, *recorded_step(setup.env, records, at, game))
            last = at.step + 1 >= records.length[at.game]
            truncated = result.truncated | (last & ~result.terminated)
            return at._replace(step=at.step + ~last), result._replace(truncated=truncated)

        seating, result = jax.vmap(step)(actors.game, actors.seating)
        return actors._replace(seating=seating), result
