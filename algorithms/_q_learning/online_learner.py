"""Q(λ) on fresh play, with no replay and no target network: PQN (arXiv:2407.04811)."""

import functools
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_coop.learner import Hyper, Metrics
from jaxmarl_coop.losses import masked_mean, q_of
from jaxmarl_coop.returns import lambda_returns

from ..core.gradient import Model, gradient_step, params_of
from ..core.inputs import forward, legal_actions
from ..core.learner import CoreLearner, unshared
from ..core.loss_terms import added_losses
from ..core.minibatches import run_epochs
from ..core.schedule import Schedule
from ..core.spec import Stored
from ..core.transitions import Actors, Trajectory, Transition, reward_and_discount, without_last
from .collector import Collector, attached_targets
from .loss import td_metrics
from .q_function import QFunction, QNetworks

Samples = tuple[Transition, Array]  # [T, N, S, ...] moves, and their f32[T, N] targets


class OnlineState(NamedTuple):
    """This is the state of a Q-learner without replay. It begins like `CoreState`."""

    key: Array
    hyper: dict[str, Array]
    updates: Array
    model: Model
    actors: Actors
    mixer: Model | None
    collector: Any


class OnlineLearner(CoreLearner[OnlineState]):
    """One update plays, fixes the targets by the values seen in play, and fits them."""

    def __init__(self, q: QFunction, collector: Collector) -> None:
        super().__init__(q.spec)
        self.q, self.collector = q, collector

    def init(self, key: Array, hyper: Hyper | None = None) -> OnlineState:
        start, key = self.start(key, hyper)
        mixer = self.second_model(key, start.hyper, functools.partial(self.q.mixer.init, self.spec))
        return unshared(OnlineState(*start, mixer, self.collector.init()))

    def resumed(self, stored: Stored) -> Self:
        self.collector.check_resumed(stored)
        return super().resumed(stored)

    def play(self, state: OnlineState, key: Array) -> tuple[OnlineState, Trajectory]:
        actors, own, trajectory = self.collector.collect(
            self.schedule(state), state.model.params, None, state.actors, state.collector, key
        )
        return state._replace(actors=actors, collector=own), trajectory

    def learn(
        self, state: OnlineState, trajectory: Trajectory, key: Array
    ) -> tuple[OnlineState, Metrics]:
        train = self.spec.each_learner(functools.partial(self._train, self.schedule(state)))
        models = QNetworks(state.model, state.mixer)
        (model, mixer), metrics = train(models, trajectory, self.spec.learner_keys(key))
        return state._replace(model=model, mixer=mixer), metrics | self.collector.metrics(
            trajectory
        )

    def _train(
        self, schedule: Schedule, models: QNetworks, trajectory: Trajectory, key: Array
    ) -> tuple[QNetworks, Metrics]:
        played = without_last(trajectory.steps)
        if attached := attached_targets(played):
            target, usable = attached
            played = played._replace(
                observation=played.observation._replace(valid=usable[..., None])
            )
        else:
            _, next_value = self.q.as_played(schedule, params_of(models), trajectory)
            reward, discount = reward_and_discount(played, schedule)
            next_valid, lam = (
                trajectory.steps.observation.valid[1:, :, 0],
                schedule.hyper["q_lambda"],
            )
            target = lambda_returns(reward, discount, next_value, next_valid, lam)

        def step(models: QNetworks, samples: Samples, memory: Array) -> tuple[QNetworks, Metrics]:
            loss = functools.partial(fit_loss, self.q, schedule, samples, memory)
            models, metrics, aux = gradient_step(self.spec, schedule, models, loss)
            return models, metrics | aux

        return run_epochs(self.spec, step, models, (played, target), trajectory.memory[0], key)


def fit_loss(
    q: QFunction, schedule: Schedule, samples: Samples, memory: Array, params: QNetworks
) -> tuple[Array, Metrics]:
    """Return the mean Huber loss of the valid moves against their targets, and the metrics."""
    spec, (steps, target) = q.spec, samples
    seen, valid = steps.observation, steps.observation.valid[..., 0]
    _, outputs = forward(spec, params.network, memory, seen)
    chosen = q_of(q.values(outputs, legal_actions(spec, seen)), steps.action)
    chosen = q.mix(params, chosen, outputs, seen)
    error = jnp.where(valid, target - chosen, 0.0)
    added, metrics = added_losses(spec, schedule, outputs, steps)
    each = optax.huber_loss(error, delta=schedule.hyper["huber_delta"]) + added
    loss = spec.axis.weights(valid)[0] * masked_mean(each, valid)
    return loss, metrics | td_metrics(error, chosen, valid)
