"""Q-learning from prioritised replay, with a target network: DQN, Ape-X, Rainbow and R2D2."""

import functools
from typing import Any, cast

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_coop import replay
from jaxmarl_coop.env import Env, select
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.learner import Hyper, Metrics
from jaxmarl_coop.losses import sequence_priority
from jaxmarl_coop.parallel import DeviceAxis
from jaxmarl_coop.replay import Replay
from jaxmarl_coop.returns import n_step_returns

from ..core import lockstep
from ..core.company import SELF_PLAY, Company
from ..core.learner import Model, Models, State
from ..core.steps import Step, Window, by_learner, moves, rewards, unmoved
from . import sequences
from .config import ReplayConfig
from .learner import ValueLearner, td_metrics
from .loss import Objective, sequence_losses, weighted_loss
from .sequences import Sequences
from .setup import ReplaySetup
from .values import acting_values

_METRICS = ("loss", "grad_norm", "td_error", "q", "aux_loss")


class ReplayLearner(ValueLearner):
    """One update plays, stores, and then learns from `gradient_steps` batches."""

    config: ReplayConfig
    setup: ReplaySetup
    has_target = True

    def __init__(
        self,
        env: Env[Any],
        config: ReplayConfig,
        axis_name: str | None = None,
        company: Company = SELF_PLAY,
    ) -> None:
        super().__init__(ReplaySetup(env, config, DeviceAxis(axis_name), company))

    @property
    def steady_hyper(self) -> Hyper:
        return {"warmup": 0}

    def _stale(self, models: Models) -> Any:
        return (models.params, models.target_params) if self.config.acting_period > 1 else None

    def _complete(self, state: State) -> State:
        setup, config = self.setup, self.config

        def empty(steps: Step, memory: Array) -> tuple[Step | None, Replay]:
            window, history = Window(steps, cast(Any, None), memory), None
            if config.sequences == "episodes":
                history = sequences.no_history(setup, window)
                batch = sequences.windows(window._replace(steps=history))._replace(memory=None)
            else:
                batch = self._cut(state, window)
            self._check_capacity(0 if history else len(batch.steps.action))
            return history, replay.init(jax.tree.map(lambda x: x[0], batch), setup.capacity)

        shown, length = unmoved(setup, state.actors.sight), config.rollout_length + 1
        steps = jax.tree.map(lambda x: jnp.zeros((length, *x.shape), x.dtype), shown)
        blank = by_learner(setup, (steps, state.actors.memory[None]))
        history, buffer = setup.each_learner(empty)(*blank)
        return state._replace(history=history, replay=buffer)

    def _check_capacity(self, added_at_once: int) -> None:
        setup = self.setup
        needed = max(added_at_once, setup.batch_size)
        if setup.capacity < needed:
            least = needed * setup.size_divisor
            raise UserError(
                f"capacity={self.config.capacity} cannot hold what one update stores. "
                f"It must be at least {least}."
            )

    def _objective(self, state: State) -> Objective:
        hyper, share = state.hyper, self._penalty_share(state)
        return Objective(hyper["gamma"], share, hyper["priority_mix"], hyper["huber_delta"])

    def _learn(self, state: State, window: Window, key: Array) -> tuple[State, Metrics]:
        """All gradient steps of an update, once every device has stored its part of `warmup`."""
        setup = self.setup
        store = setup.each_learner(functools.partial(self._store, state))
        buffer = cast(Replay, state.replay)
        history, buffer = store(self._acting(state), window, state.history, buffer)

        def learn() -> tuple[tuple[Models, Array], Metrics]:
            train = setup.each_learner(functools.partial(self._train, state))
            carry, metrics = train(state.models, buffer, setup.learner_keys(key))
            return carry, jax.tree.map(jnp.mean, metrics)

        def wait() -> tuple[tuple[Models, Array], Metrics]:
            return (state.models, buffer.priority), dict.fromkeys(_METRICS, jnp.zeros(()))

        seats = self.env.num_agents if setup.separate else setup.joint_seats
        needed = state.hyper["warmup"] // (setup.axis.size * seats)
        ready = setup.axis.min(jnp.min(buffer.size)) >= jnp.clip(needed, 1, setup.capacity)
        # The stored items stay out of the results, so that no branch can copy them.
        (models, priority), metrics = lockstep.cond(ready, learn, wait)
        due = (state.updates + 1) % self.config.acting_period == 0
        return state.with_models(models)._replace(
            stale=select(due, self._stale(models), state.stale),
            history=history,
            replay=buffer._replace(priority=priority),
        ), metrics

    def _cut(self, state: State, window: Window) -> Sequences:
        if self.config.sequences == "rows":
            return sequences.rows(window, self.config.n_step, state.hyper["gamma"])
        return sequences.windows(window)

    def _store(
        self, state: State, acting: Any, window: Window, history: Step | None, buffer: Replay
    ) -> tuple[Step | None, Replay]:
        """One learner's new experience, with the priorities that its games can give it."""
        setup, source, objective = self.setup, self.config.initial_priority, self._objective(state)

        def add(buffer: Replay, batch: Sequences, keep: Array | None) -> Replay:
            if source == "td":
                priority = sequence_losses(setup, acting[0], acting[1], batch, objective).priority
            elif source == "acting":
                priority = self._acting_priority(acting[0][1], window, objective)
            else:
                priority = jnp.full(len(batch.steps.action), replay.largest_priority(buffer))
            return replay.add(buffer, batch, priority, keep)

        if history is not None:
            return sequences.store_episodes(setup, history, moves(window.steps), buffer, add)
        batch = self._cut(state, window)
        real = None if batch.span is None else batch.steps.sight.valid[:, 0, 0]
        return None, add(buffer, batch, real)

    def _acting_priority(self, mixer_params: Any, window: Window, objective: Objective) -> Array:
        """From the values that chose the moves, so that no network runs again (Ape-X)."""
        chosen, next_value = acting_values(self.setup, mixer_params, window)
        reward, discount = rewards(moves(window.steps), objective.gamma, objective.penalty_share)
        valid = window.steps.sight.valid[..., 0]
        error = n_step_returns(reward, discount, next_value, valid[1:], self.config.n_step) - chosen
        if self.config.sequences == "rows":
            return jnp.abs(error).ravel()
        return sequence_priority(error, valid[:-1], objective.priority_mix)

    def _train(
        self, state: State, models: Models, buffer: Replay, key: Array
    ) -> tuple[tuple[Models, Array], Metrics]:
        """One learner's gradient steps, each of which renews the priorities of its batch."""
        setup, config, hyper = self.setup, self.config, state.hyper
        exponents = hyper["priority_exponent"], hyper["importance_exponent"]
        move_target = functools.partial(self._move_target, state)

        def step(carry: tuple[Models, Array], key: Array) -> tuple[tuple[Models, Array], Metrics]:
            (model, mixer), priority = carry
            models = Models(move_target(model), mixer and move_target(mixer))
            now, noise = buffer._replace(priority=priority), None
            if config.noisy:
                key, noise = jax.random.split(key)
            drawn = replay.sample(now, key, setup.batch_size, *exponents)
            largest = jnp.max(drawn.weight)
            if config.importance_scale == "buffer":
                largest = replay.largest_weight(now, *exponents)
            loss = functools.partial(
                weighted_loss,
                setup=setup,
                target_params=models.target_params,
                batch=drawn.items,
                weight=drawn.weight / setup.axis.max(largest),
                objective=self._objective(state),
                noise=noise,
            )
            models, metrics, result = self._descend(state, models, loss)
            metrics |= td_metrics(result.td_error, result.chosen_q, result.aux_loss, result.valid)
            renewed = replay.reprioritize(now, drawn.slots, result.priority)
            return (models, renewed.priority), metrics

        keys = jax.random.split(key, config.gradient_steps)
        return jax.lax.scan(step, (models, buffer.priority), keys)

    @jax.named_scope("optimiser")
    def _move_target(self, state: State, model: Model) -> Model:
        due = jnp.max(model.gradient_steps) % self.config.target_period == 0
        rate = jnp.where(due, state.hyper["target_rate"], 0.0)
        moved = optax.incremental_update(model.params, model.target_params, rate)
        return model._replace(target_params=moved)
