"""One update of an actor-critic learner: play by sampling, then epochs over what was played."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.learner import Hyper, Metrics

from ..core.gradient import Model
from ..core.learner import CoreLearner, unshared
from ..core.rollout import collect
from ..core.transitions import Actors, Trajectory
from .config import ActorCriticConfig
from .epochs import TrainCarry, train
from .loss import ActorCritic, PolicyGradient
from .policy import with_means_in_range
from .value_norm import ValueNorm


class ActorCriticState(NamedTuple):
    """This is the state of an actor-critic learner. It begins like `CoreState`."""

    key: Array
    hyper: dict[str, Array]
    updates: Array
    model: Model
    actors: Actors
    critic: Model | None
    kl_scale: Array
    value_norm: ValueNorm | None
    stale: Any = None  # the parameters at the start of the last `lag` updates, the oldest first


class ActorCriticLearner(CoreLearner[ActorCriticState]):
    """This learner is PPO, A2C or IMPALA, by the parts of its loss and by its settings."""

    config: ActorCriticConfig

    def __init__(self, loss: PolicyGradient) -> None:
        super().__init__(loss.spec, greedy=loss.spec.config.greedy)
        self.loss = loss

    def init(self, key: Array, hyper: Hyper | None = None) -> ActorCriticState:
        spec, (start, key) = self.spec, self.start(key, hyper)
        critic = self.second_model(key, start.hyper, functools.partial(self.loss.critic.init, spec))
        ones = jnp.ones(start.model.gradient_steps.shape)
        norm = ValueNorm(0 * ones, ones) if self.config.standardize_values else None
        state = ActorCriticState(*start, critic, ones, norm)
        return unshared(self.with_params(state, with_means_in_range(spec, start.model.params)))

    def with_params(self, state: ActorCriticState, params: Any) -> ActorCriticState:
        lag = self.config.lag
        stale = jax.tree.map(lambda x: jnp.stack([x] * lag), params) if lag else None
        return super().with_params(state, params)._replace(stale=stale)

    def play(self, state: ActorCriticState, key: Array) -> tuple[ActorCriticState, Trajectory]:
        params = jax.tree.map(lambda x: x[0], state.stale) or state.model.params
        actors, trajectory, _ = collect(self.spec, self.schedule(state), params, state.actors, key)
        return state._replace(actors=actors), trajectory

    def learn(
        self, state: ActorCriticState, trajectory: Trajectory, key: Array
    ) -> tuple[ActorCriticState, Metrics]:
        spec, joint = self.spec, None
        if self.loss.critic.every_seat:
            key, joint_key = jax.random.split(key)
            joint = self.loss.critic.joint_steps(spec, trajectory, joint_key)
        epochs = spec.each_learner(functools.partial(train, self.loss, self.schedule(state), joint))
        carry = TrainCarry(ActorCritic(state.model, state.critic), state.kl_scale, state.value_norm)
        ((model, critic), scale, norm), metrics = epochs(carry, trajectory, spec.learner_keys(key))
        stale = state.stale and jax.tree.map(
            lambda past, x: jnp.concatenate([past[1:], x[None]]), state.stale, state.model.params
        )
        learned = state._replace(model=model, critic=critic, kl_scale=scale, value_norm=norm)
        return learned._replace(stale=stale), metrics
