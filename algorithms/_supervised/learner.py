"""One update of a supervised learner: follow games that others play, then fit what was seen."""

import abc
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop.evaluation import games_at_once
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.records import Records

from .._core.actors import Actors
from .._core.learner import CoreLearner, Models, State
from .._core.passes import passes
from .._core.setup import Setup
from .._core.steps import Step, Window, moves

_FAULTS_SHOWN, _FAULTS_KEPT = 10, 1000


class Dataset(NamedTuple):
    """Recorded games, split."""

    training: Records
    held_out: Records
    skipped: Sequence[str] = ()  # the fault of each game that was left out


class SupervisedLearner(CoreLearner):
    """Its company makes every move."""

    def __init__(self, setup: Setup, data: Dataset | None) -> None:
        super().__init__(setup)
        self.data = data
        if data is not None:
            counts = (
                f"{data.training.games:,} games to train on, {data.held_out.games:,} held out, "
                f"{len(data.skipped):,} skipped."
            )
            self.notes = (*(f"Skipped {fault}" for fault in data.skipped[:_FAULTS_SHOWN]), counts)

    @abc.abstractmethod
    def _loss(self, steps: Step, memory: Array, params: tuple[Any, Any]) -> tuple[Array, Metrics]:
        """Of one learner's [T, N, 1, ...] steps."""

    def facts(self) -> dict[str, Any]:
        if self.data is None:
            return {}
        training, held_out, skipped = self.data
        counts = {"training": training.games, "held_out": held_out.games, "skipped": len(skipped)}
        return {"records": counts | {"faults": list(skipped[:_FAULTS_KEPT])}}

    def _choose(
        self, state: State, keys: Array, playing: Actors, outputs: Outputs
    ) -> tuple[Array, Array]:
        return (jnp.zeros_like(playing.sight.seat),) * 2

    def _learn(self, state: State, window: Window, key: Array) -> tuple[State, Metrics]:
        def step(models: Models, steps: Step, memory: Array) -> tuple[Models, Metrics]:
            loss = functools.partial(self._loss, steps, memory)
            models, metrics, beside = self._descend(state, models, loss)
            return models, metrics | beside

        def train(models: Models, window: Window, key: Array) -> tuple[Models, Metrics]:
            return passes(self.setup, step, models, moves(window.steps), window.memory[0], key)

        train = self.setup.each_learner(train)
        models, metrics = train(state.models, window, self.setup.learner_keys(key))
        return state.with_models(models), metrics


def in_batches(
    measure: Callable[[Any], dict[str, Array]], games: int
) -> Iterator[dict[str, np.ndarray]]:
    """What `measure` makes of games 0 to `games` - 1, given their numbers in equal batches."""
    size = games_at_once()
    for first in range(0, games, size):
        results = measure(np.minimum(first + np.arange(size), games - 1))
        yield jax.tree.map(lambda x, first=first: np.asarray(x)[: games - first], results)
