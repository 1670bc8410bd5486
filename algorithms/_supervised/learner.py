"""One update of a supervised learner: follow games that others play, then fit what was seen."""

import abc
import functools
from collections.abc import Callable, Iterator
from typing import Any, Self

import jax
import numpy as np
from jax import Array

from jaxmarl_coop.evaluation import games_at_once
from jaxmarl_coop.learner import Hyper, Metrics

from ..core.gradient import Model, gradient_step
from ..core.learner import CoreLearner, CoreState, unshared
from ..core.minibatches import run_epochs
from ..core.schedule import Schedule
from ..core.spec import LearnerSpec, Stored
from ..core.transitions import Trajectory, Transition, without_last
from .dataset import Dataset


class SupervisedLearner(CoreLearner[CoreState]):
    """This learner chooses no move: all come from records, or from a policy that it watches.

    A subclass is built from a game, a configuration, the device axis's name and a `Dataset`.
    """

    def __init__(self, spec: LearnerSpec[Any], data: Dataset | None, greedy: bool = True) -> None:
        super().__init__(spec, greedy)
        self.data, self.notes = data, data.notes() if data else ()

    @abc.abstractmethod
    def loss(
        self, schedule: Schedule, steps: Transition, memory: Array, params: Any
    ) -> tuple[Array, Metrics]:
        """Return the loss of one learner's [T, N, 1, ...] steps, and its metrics."""

    def init(self, key: Array, hyper: Hyper | None = None) -> CoreState:
        return unshared(self.start(key, hyper)[0])

    def learn(
        self, state: CoreState, trajectory: Trajectory, key: Array
    ) -> tuple[CoreState, Metrics]:
        spec, schedule = self.spec, self.schedule(state)

        def step(model: Model, steps: Transition, memory: Array) -> tuple[Model, Metrics]:
            loss = functools.partial(self.loss, schedule, steps, memory)
            model, metrics, aux = gradient_step(spec, schedule, model, loss)
            return model, metrics | aux

        def train(model: Model, played: Trajectory, key: Array) -> tuple[Model, Metrics]:
            return run_epochs(spec, step, model, without_last(played.steps), played.memory[0], key)

        model, metrics = spec.each_learner(train)(state.model, trajectory, spec.learner_keys(key))
        return state._replace(model=model), metrics

    def facts(self) -> dict[str, Any]:
        return {} if self.data is None else {"records": self.data.facts()}

    def resumed(self, stored: Stored) -> Self:
        data = self.data and self.data.trained_on(stored("actors/partners"))
        if data is self.data:
            return super().resumed(stored)
        build: Callable[..., Self] = type(self)
        return build(self.env, self.config, self.spec.axis.name, data)


def in_batches(
    measure: Callable[[Any], dict[str, Array]], games: int
) -> Iterator[dict[str, np.ndarray]]:
    """Yield what `measure` makes of games 0 to `games` - 1, given in batches of one size."""
    size = games_at_once()
    for first in range(0, games, size):
        results = measure(np.minimum(first + np.arange(size), games - 1))
        yield jax.tree.map(lambda x, first=first: np.asarray(x)[: games - first], results)
