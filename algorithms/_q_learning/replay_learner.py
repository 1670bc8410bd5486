"""Q-learning from prioritised replay, with a target network: DQN, Ape-X, Rainbow and R2D2."""

import functools
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_coop import replay
from jaxmarl_coop.env import select
from jaxmarl_coop.learner import Hyper, Metrics
from jaxmarl_coop.replay import Replay
from jaxmarl_coop.returns import n_step_returns

from ..core import lockstep
from ..core.gradient import Model, gradient_step, params_of
from ..core.learner import CoreLearner, unshared
from ..core.schedule import Schedule
from ..core.spec import Stored
from ..core.transitions import Actors, Trajectory, reward_and_discount, without_last
from .collector import Collector
from .config import ReplayConfig
from .loss import Losses, sequence_losses
from .q_function import QFunction, QNetworks
from .storage import Sequences, Storage


class Copies(NamedTuple):
    """These are the parameters of the online networks and of the target networks."""

    online: QNetworks
    target: QNetworks


class ReplayState(NamedTuple):
    """This is the state of a Q-learner with replay. It begins like `CoreState`."""

    key: Array
    hyper: dict[str, Array]
    updates: Array
    model: Model
    actors: Actors
    mixer: Model | None
    target: QNetworks
    stale: Copies | None  # the older parameters that act, where `acting_period` is above 1
    collector: Any
    history: Any  # of the storage
    replay: Replay


class TrainCarry(NamedTuple):
    """This is what one learner's gradient steps change."""

    models: QNetworks
    target: QNetworks
    priority: Array


class ReplayLearner(CoreLearner[ReplayState]):
    """One update plays, stores, and then learns from `gradient_steps` batches."""

    config: ReplayConfig

    def __init__(self, q: QFunction, collector: Collector, storage: Storage) -> None:
        super().__init__(q.spec)
        self.q, self.collector, self.storage = q, collector, storage

    @property
    def steady_hyper(self) -> Hyper:
        return {"warmup": 0}

    def init(self, key: Array, hyper: Hyper | None = None) -> ReplayState:
        spec, (start, key) = self.spec, self.start(key, hyper)
        mixer = self.second_model(key, start.hyper, functools.partial(self.q.mixer.init, spec))
        target = params_of(QNetworks(start.model, mixer))
        stale = Copies(target, target) if self.config.acting_period > 1 else None
        empty = spec.each_learner(functools.partial(self.storage.init, Schedule(start.hyper)))
        stored = empty(self.collector.blank(start.actors))
        return unshared(ReplayState(*start, mixer, target, stale, self.collector.init(), *stored))

    def with_params(self, state: ReplayState, params: Any) -> ReplayState:
        target = state.target._replace(network=params)
        target, stale = unshared((target, state.stale and Copies(target, target)))
        return super().with_params(state, params)._replace(target=target, stale=stale)

    def resumed(self, stored: Stored) -> Self:
        self.collector.check_resumed(stored)
        return super().resumed(stored)

    def play(self, state: ReplayState, key: Array) -> tuple[ReplayState, Trajectory]:
        online, target = _acting(state)
        actors, own, trajectory = self.collector.collect(
            self.schedule(state), online.network, target.network, state.actors, state.collector, key
        )
        return state._replace(actors=actors, collector=own), trajectory

    def learn(
        self, state: ReplayState, trajectory: Trajectory, key: Array
    ) -> tuple[ReplayState, Metrics]:
        """Store the rollout, and take gradient steps once every device has its part of `warmup`."""
        spec, schedule = self.spec, self.schedule(state)
        store = spec.each_learner(functools.partial(self._store, schedule))
        history, buffer = store(_acting(state), trajectory, state.history, state.replay)
        carry = TrainCarry(QNetworks(state.model, state.mixer), state.target, buffer.priority)

        def train() -> tuple[TrainCarry, Metrics]:
            steps = spec.each_learner(functools.partial(self._train, schedule))
            trained, metrics = steps(carry, buffer, spec.learner_keys(key))
            return trained, jax.tree.map(jnp.mean, metrics)

        names = ["loss", "grad_norm", "td_error", "q", *(term.name for term in spec.loss_terms)]
        waiting = carry, dict.fromkeys(names, jnp.zeros(()))
        seats = self.env.num_agents if spec.separate else spec.joint_seats
        needed = jnp.clip(
            state.hyper["warmup"] // (spec.axis.size * seats), 1, self.storage.capacity
        )
        ready = spec.axis.min(jnp.min(buffer.size)) >= needed
        # The stored items stay out of the results, so that no branch can copy them.
        (models, target, priority), metrics = lockstep.cond(ready, train, lambda: waiting)
        due = (state.updates + 1) % self.config.acting_period == 0
        return state._replace(
            model=models.network,
            mixer=models.mixer,
            target=target,
            stale=state.stale and select(due, Copies(params_of(models), target), state.stale),
            history=history,
            replay=buffer._replace(priority=priority),
        ), metrics | self.collector.metrics(trajectory)

    def _store(
        self,
        schedule: Schedule,
        acting: Copies,
        trajectory: Trajectory,
        history: Any,
        buffer: Replay,
    ) -> tuple[Any, Replay]:
        """Store one learner's new experience, with the priorities that its actors can give it."""

        def add(buffer: Replay, batch: Sequences, keep: Array | None) -> Replay:
            if self.config.initial_priority == "td":
                priority = sequence_losses(self.q, schedule, *acting, batch).priority
            elif self.config.initial_priority == "acting":
                priority = self._acting_priority(schedule, acting.online, trajectory)
            else:
                priority = jnp.full(len(batch.steps.action), replay.largest_priority(buffer))
            return replay.add(buffer, batch, priority, keep)

        return self.storage.store(schedule, trajectory, history, buffer, add)

    def _acting_priority(
        self, schedule: Schedule, params: QNetworks, trajectory: Trajectory
    ) -> Array:
        """Take priorities from the values that chose the moves, so that no network runs again."""
        chosen, next_value = self.q.as_played(schedule, params, trajectory)
        reward, discount = reward_and_discount(without_last(trajectory.steps), schedule)
        valid = trajectory.steps.observation.valid[..., 0]
        error = n_step_returns(reward, discount, next_value, valid[1:], self.config.n_step) - chosen
        return self.storage.priority(schedule, error, valid[:-1])

    def _train(
        self, schedule: Schedule, carry: TrainCarry, buffer: Replay, key: Array
    ) -> tuple[TrainCarry, Metrics]:
        """Take one learner's gradient steps, each of which renews the priorities of its batch."""
        spec, config, hyper = self.spec, self.config, schedule.hyper
        exponents = hyper["priority_exponent"], hyper["importance_exponent"]

        def step(carry: TrainCarry, key: Array) -> tuple[TrainCarry, Metrics]:
            target = self._move_target(schedule, carry)
            now, noise = buffer._replace(priority=carry.priority), None
            if config.noisy:
                key, noise = jax.random.split(key)
            drawn = replay.sample(now, key, self.storage.batch_size, *exponents)
            largest = jnp.max(drawn.weight)
            if config.importance_scale == "buffer":
                largest = replay.largest_weight(now, *exponents)
            weight = drawn.weight / spec.axis.max(largest)
            loss = functools.partial(
                weighted_loss, self.q, schedule, target, drawn.items, weight, noise
            )
            models, metrics, losses = gradient_step(spec, schedule, carry.models, loss)
            renewed = replay.reprioritize(now, drawn.slots, losses.priority)
            return TrainCarry(models, target, renewed.priority), metrics | losses.metrics

        return jax.lax.scan(step, carry, jax.random.split(key, config.gradient_steps))

    @jax.named_scope("optimiser")
    def _move_target(self, schedule: Schedule, carry: TrainCarry) -> QNetworks:
        due = jnp.max(carry.models.network.gradient_steps) % self.config.target_period == 0
        rate = jnp.where(due, schedule.hyper["target_rate"], 0.0)
        return optax.incremental_update(params_of(carry.models), carry.target, rate)


def weighted_loss(
    q: QFunction,
    schedule: Schedule,
    target_params: QNetworks,
    batch: Sequences,
    weight: Array,
    noise: Array | None,
    params: QNetworks,
) -> tuple[Array, Losses]:
    """Return the batch's mean loss under f32[N] importance weights, and the losses behind it."""
    losses = sequence_losses(q, schedule, params, target_params, batch, noise)
    return jnp.mean(weight * losses.loss), losses


def _acting(state: ReplayState) -> Copies:
    return state.stale or Copies(params_of(QNetworks(state.model, state.mixer)), state.target)
