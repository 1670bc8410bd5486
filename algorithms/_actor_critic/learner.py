"""One update of an actor-critic learner: play by sampling, then passes over what was played."""

import functools
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.distributions import action_distribution
from jaxmarl_coop.env import Env
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import kl_weight_factor
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.parallel import DeviceAxis

from .._core.actors import Actors
from .._core.learner import CoreLearner, Models, State
from .._core.passes import passes
from .._core.steps import Window, legal_actions
from .config import ActorCriticConfig
from .loss import Objective, Samples, loss, prepare
from .setup import ActorCriticSetup

_KL_SCALES = (1e-12, 1e6)  # Neither 0 nor infinite, so that the weight can always come back.


class ActorCriticLearner(CoreLearner):
    """PPO, A2C or IMPALA, by its configuration."""

    config: ActorCriticConfig
    setup: ActorCriticSetup

    def __init__(
        self, env: Env[Any], config: ActorCriticConfig, axis_name: str | None = None
    ) -> None:
        super().__init__(ActorCriticSetup(env, config, DeviceAxis(axis_name)))

    @property
    def _plays_greedily(self) -> bool:
        return self.config.greedy

    def _init_critic(self, key: Array) -> Any:
        return None if self.setup.critic is None else self.setup.critic.init_params(key)

    def _complete(self, state: State) -> State:
        return state._replace(kl_scale=jnp.ones(state.model.gradient_steps.shape))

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
        legal = legal_actions(self.setup, playing.sight)
        policy = action_distribution(self.env.action_spec, outputs.advantage, legal)
        action = jnp.asarray(policy.sample(seed=keys[0]))
        return action, action

    def _learn(self, state: State, window: Window, key: Array) -> tuple[State, Metrics]:
        train = self.setup.each_learner(functools.partial(self._train, state))
        keys = self.setup.learner_keys(key)
        models, kl_scale, metrics = train(state.models, cast(Array, state.kl_scale), window, keys)
        stale = state.stale and jax.tree.map(
            lambda past, x: jnp.concatenate([past[1:], x[None]]), state.stale, state.model.params
        )
        return state.with_models(models)._replace(stale=stale, kl_scale=kl_scale), metrics

    def _objective(self, state: State, kl_scale: Array) -> Objective:
        hyper = state.hyper
        return hyper | {
            "entropy": self._entropy_weight(state),
            "kl_weight": hyper["kl_weight"] * kl_scale,
            "penalty_share": self._penalty_share(state),
        }

    def _train(
        self, state: State, models: Models, kl_scale: Array, window: Window, key: Array
    ) -> tuple[Models, Array, Metrics]:
        """One learner's passes. The KL of the last one adapts the penalty."""
        setup, objective = self.setup, self._objective(state, kl_scale)

        def step(models: Models, samples: Samples, memory: Array) -> tuple[Models, Metrics]:
            of_params = functools.partial(loss, setup, samples, memory, objective)
            models, metrics, beside = self._descend(state, models, of_params)
            return models, metrics | beside

        samples = prepare(setup, models.params[1], window, objective)
        ordered = samples.target is None
        models, metrics = passes(setup, step, models, samples, window.memory[0], key, ordered)
        factor = kl_weight_factor(setup.axis.mean(metrics["kl"][-1].mean()), objective["kl_target"])
        metrics["kl_weight"] = jnp.asarray(objective["kl_weight"])
        return models, jnp.clip(kl_scale * factor, *_KL_SCALES), metrics
