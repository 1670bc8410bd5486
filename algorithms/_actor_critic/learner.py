"""One update of an actor-critic learner: play by sampling, then passes over what was played."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.env import Env
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import kl_weight_factor
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.networks.distributions import action_distribution
from jaxmarl_coop.parallel import DeviceAxis

from ..core.actors import Actors
from ..core.learner import CoreLearner, Models, State
from ..core.passes import passes
from ..core.steps import Sight, Window, by_game, legal_actions
from .config import ActorCriticConfig
from .loss import Objective, Samples, loss, prepare, returns
from .setup import ActorCriticSetup
from .table_critic import Table
from .value_units import ValueUnits

_KL_SCALES = (1e-12, 1e6)  # Neither 0 nor infinite, so that the weight can always come back.


class Own(NamedTuple):
    """What a learner's passes change."""

    models: Models
    kl_scale: Array
    value_units: ValueUnits | None


class ActorCriticLearner(CoreLearner):
    """PPO, A2C or IMPALA, by its configuration."""

    config: ActorCriticConfig
    setup: ActorCriticSetup
    _loss = staticmethod(loss)

    def __init__(
        self, env: Env[Any], config: ActorCriticConfig, axis_name: str | None = None
    ) -> None:
        super().__init__(ActorCriticSetup(env, config, DeviceAxis(axis_name)))

    @property
    def _plays_greedily(self) -> bool:
        return self.config.greedy

    def _init_critic(self, key: Array) -> Any:
        return self.setup.init_critic(key)

    def _complete(self, state: State) -> State:
        ones = jnp.ones(state.model.gradient_steps.shape)
        units = ValueUnits(0 * ones, ones) if self.config.standardize_values else None
        return state._replace(kl_scale=ones, value_units=units)

    def _stale(self, models: Models) -> Any:
        """The parameters at the start of the last `lag` updates, the oldest first."""
        if not self.config.lag:
            return None
        return jax.tree.map(lambda x: jnp.stack([x] * self.config.lag), models.model.params)

    def _acting_params(self, state: State) -> Any:
        return jax.tree.map(lambda x: x[0], state.stale) if self.config.lag else state.model.params

    def _choose(
        self, state: State, keys: Array, playing: Actors, outputs: Outputs
    ) -> tuple[Array, Array]:
        action = self._sample(keys[0], playing.sight, outputs)
        return action, action

    def _sample(self, key: Array, sight: Sight, outputs: Outputs) -> Array:
        legal = legal_actions(self.setup, sight)
        policy = action_distribution(self.env.action_spec, outputs.advantage, legal)
        return jnp.asarray(policy.sample(seed=key))

    def _learn(self, state: State, window: Window, key: Array) -> tuple[State, Metrics]:
        table = None
        if self.setup.reads_tables:
            key, table_key = jax.random.split(key)
            table = self._table(window, table_key)
        train = self.setup.each_learner(functools.partial(self._train, state, table))
        own = Own(state.models, cast(Array, state.kl_scale), state.value_units)
        (models, kl_scale, units), metrics = train(own, window, self.setup.learner_keys(key))
        stale = state.stale and jax.tree.map(
            lambda past, x: jnp.concatenate([past[1:], x[None]]), state.stale, state.model.params
        )
        learned = state._replace(stale=stale, kl_scale=kl_scale, value_units=units)
        return learned.with_models(models), metrics

    def _objective(self, state: State, kl_scale: Array) -> Objective:
        hyper = state.hyper
        return hyper | {
            "entropy": self._entropy_weight(state),
            "kl_weight": hyper["kl_weight"] * kl_scale,
            "penalty_share": self._penalty_share(state),
        }

    def _table(self, window: Window, key: Array) -> Table:
        """All seats of each game, from a window laid out `by_learner`."""
        steps, outputs = by_game(self.setup, (window.steps, window.outputs))
        # The last step was never played, so the actions that its value depends on are drawn here.
        last = self._sample(key, *jax.tree.map(lambda x: x[-1], (steps.sight, outputs)))
        return self.setup.table(steps.sight, steps.action.at[-1].set(last))

    def _train(
        self,
        state: State,
        table: Table | None,
        own: Own,
        window: Window,
        key: Array,
        **more: Any,
    ) -> tuple[Own, Metrics]:
        """One learner's passes. The KL of the last one adapts the penalty."""
        setup, config, units = self.setup, self.config, own.value_units
        objective = {**self._objective(state, own.kl_scale), "value_units": units, **more}
        if config.value_noise:
            key, objective["noise_key"], noise_key = jax.random.split(key, 3)
        samples = prepare(setup, own.models.params[1], window, objective, table)
        if units is not None:
            target, valid = samples.target, window.steps.sight.valid[:-1, :, 0]
            target = returns(window.steps, samples.value, objective) if target is None else target
            objective["value_units"] = units = units.after(target, valid, state.updates, setup.axis)

        # The seats of a game stay together in a minibatch, so that their table is read once.
        seats = self.env.num_agents if table is not None and not setup.separate else 1

        def step(models: Models, samples: Samples, memory: Array) -> tuple[Models, Metrics]:
            now = dict(objective)
            if config.value_noise:
                now["noise_key"] = jax.random.fold_in(noise_key, models.model.gradient_steps)
            samples, memory = _regroup(
                samples, memory, lambda x: x.reshape(len(x), x.shape[1] * seats, *x.shape[3:])
            )
            of_params = functools.partial(self._loss, setup, samples, memory, now)
            models, metrics, beside = self._descend(state, models, of_params)
            return models, metrics | beside

        grouped = _regroup(
            samples,
            window.memory[0],
            lambda x: x.reshape(len(x), x.shape[1] // seats, seats, *x.shape[2:]),
        )
        models, metrics = passes(
            setup, step, own.models, *grouped, key, samples.target is None, seats
        )
        factor = kl_weight_factor(setup.axis.mean(metrics["kl"][-1].mean()), objective["kl_target"])
        metrics["kl_weight"] = jnp.asarray(objective["kl_weight"])
        return Own(models, jnp.clip(own.kl_scale * factor, *_KL_SCALES), units), metrics


def _regroup(
    samples: Samples, memory: Array, reshape: Callable[[Array], Array]
) -> tuple[Samples, Array]:
    """`reshape` the [T, N, ...] arrays of each seat. The table has no such axis."""
    seatwise = jax.tree.map(reshape, samples._replace(table=None))
    return seatwise._replace(table=samples.table), reshape(memory[None])[0]
