"""One update of a supervised learner: follow games that others play, then fit what was seen."""

import abc
import functools
from collections.abc import Callable, Iterator
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop.evaluation import games_at_once
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.networks import Outputs

from ..core.actors import Actors
from ..core.learner import CoreLearner, Models, State
from ..core.passes import passes
from ..core.setup import Setup
from ..core.steps import Step, Window, moves
from .dataset import Dataset


class SupervisedLearner(CoreLearner):
    """Its company makes every move.

    A subclass is built from a game, a configuration, the device axis's name and a `Dataset`.
    """

    def __init__(self, setup: Setup, data: Dataset | None) -> None:
        super().__init__(setup)
        self.data = data
        if data is not None:
            self.notes = data.notes()

    @abc.abstractmethod
    def _loss(self, steps: Step, memory: Array, params: tuple[Any, Any]) -> tuple[Array, Metrics]:
        """Of one learner's [T, N, 1, ...] steps."""

    def facts(self) -> dict[str, Any]:
        return {} if self.data is None else {"records": self.data.facts()}

    def resumed(self, stored: Callable[[str], dict[str, Any]]) -> Self:
        data = self.data and self.data.trained_on(stored("actors/others"))
        if data is self.data:
            return self
        build: Callable[..., Self] = type(self)
        return build(self.env, self.config, self.setup.axis.name, data)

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
