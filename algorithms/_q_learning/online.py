"""Q(λ) on fresh play, with no replay and no target network: PQN (arXiv:2407.04811)."""

import functools
from typing import Any

import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.env import Env
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import q_of
from jaxmarl_coop.parallel import DeviceAxis
from jaxmarl_coop.returns import lambda_returns

from ..core.learner import Models, State
from ..core.passes import passes
from ..core.steps import Step, Window, aux_loss, legal_actions, moves, rewards, think
from .config import ValueConfig
from .learner import ValueLearner, td_metrics
from .setup import ValueSetup
from .values import acting_values, imagined_targets, mix, q_values

Samples = tuple[Step, Array]  # [T, N, S, ...] moves, and their f32[T, N] targets


class OnlineLearner(ValueLearner):
    """One update plays, fixes the targets by the values seen in play, and fits them."""

    def __init__(self, env: Env[Any], config: ValueConfig, axis_name: str | None = None) -> None:
        super().__init__(ValueSetup(env, config, DeviceAxis(axis_name)))

    def _learn(self, state: State, window: Window, key: Array) -> tuple[State, Metrics]:
        train = self.setup.each_learner(functools.partial(self._train, state))
        models, metrics = train(state.models, window, self.setup.learner_keys(key))
        return state.with_models(models), metrics

    def _train(
        self, state: State, models: Models, window: Window, key: Array
    ) -> tuple[Models, Metrics]:
        setup, hyper, played = self.setup, state.hyper, moves(window.steps)
        if imagined := imagined_targets(played):
            target, usable = imagined
            played = played._replace(sight=played.sight._replace(valid=usable[..., None]))
        else:
            _, next_value = acting_values(setup, models.params[1], window)
            reward, discount = rewards(played, hyper["gamma"], self._penalty_share(state))
            next_valid = window.steps.sight.valid[1:, :, 0]
            target = lambda_returns(reward, discount, next_value, next_valid, hyper["q_lambda"])

        def step(models: Models, samples: Samples, memory: Array) -> tuple[Models, Metrics]:
            loss = functools.partial(fit_loss, setup, samples, memory, hyper["huber_delta"])
            models, metrics, beside = self._descend(state, models, loss)
            return models, metrics | beside

        return passes(setup, step, models, (played, target), window.memory[0], key)


def fit_loss(
    setup: ValueSetup,
    samples: Samples,
    memory: Array,
    huber_delta: ArrayLike,
    params: tuple[Any, Any],
) -> tuple[Array, Metrics]:
    """The mean Huber loss of the valid moves against their targets."""
    steps, target = samples
    sight, valid = steps.sight, steps.sight.valid[..., 0]
    _, outputs = think(setup, params[0], memory, sight)
    q = q_values(setup, outputs, legal_actions(setup, sight))
    chosen = mix(setup, params[1], q_of(q, steps.action), sight)
    error = jnp.where(valid, target - chosen, 0.0)
    aux = aux_loss(outputs, sight)
    total = jnp.sum(optax.huber_loss(error, delta=huber_delta) + setup.config.aux_weight * aux)
    mean = setup.axis.weights(valid)[0] * total / jnp.maximum(jnp.sum(valid), 1)
    return mean, td_metrics(error, chosen, aux, valid)
