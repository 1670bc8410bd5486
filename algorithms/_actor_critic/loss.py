"""The loss of PPO, A2C and IMPALA, for one learner's [T, N, 1, ...] steps."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import losses
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import masked_mean
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.networks.distributions import action_distribution
from jaxmarl_coop.precision import products_in
from jaxmarl_coop.returns import lambda_returns, vtrace

from ..core.steps import Sight, Step, Window, aux_loss, chose, legal_actions, moves, rewards, think
from .setup import ActorCriticSetup
from .table_critic import Table
from .value_units import pooled_mean

# The traced settings, with "entropy" and "kl_weight" as they now stand, and "penalty_share";
# where those are on, also "value_units" and a "noise_key".
Objective = Mapping[str, Any]


class Samples(NamedTuple):
    """With V-trace there is one more step, for its value, and the targets are left to the loss."""

    steps: Step  # [T, N, 1, ...]
    acted: Array  # f32[T, N, 1, outputs], the parameters of the distribution that acted
    value: Array  # f32[T, N], before learning
    target: Array | None  # f32[T, N]
    advantage: Array | None  # f32[T, N]
    table: Table | None = None  # [T, games, ...], for a critic that reads whole tables


def prepare(
    setup: ActorCriticSetup,
    critic_params: Any,
    window: Window,
    objective: Objective,
    table: Table | None = None,
) -> Samples:
    """All that stays fixed while a rollout is learned from."""
    steps, acted = window.steps, window.outputs.advantage
    value = _values(setup, critic_params, window.outputs, steps.sight, table, objective)
    if setup.config.estimator == "vtrace":
        return Samples(steps, acted, value, None, None, table)
    played, target = moves(steps), returns(steps, value, objective)
    advantage = _standardized(setup, target - value[:-1], chose(played.sight))
    return Samples(played, acted[:-1], value[:-1], target, advantage, moves(table))


def returns(steps: Step, value: Array, objective: Objective) -> Array:
    """f32[T, N]: the lambda-returns of a window's T + 1 steps and values."""
    reward, discount = rewards(moves(steps), objective["gamma"], objective["penalty_share"])
    next_valid = steps.sight.valid[1:, :, 0]
    return lambda_returns(reward, discount, value[1:], next_valid, objective["gae_lambda"])


def loss(
    setup: ActorCriticSetup,
    samples: Samples,
    memory: Array,
    objective: Objective,
    params: tuple[Any, Any],
) -> tuple[Array, Metrics]:
    """The policy learns from the steps on which a seat chose, and the value from all of them."""
    config, sight = setup.config, samples.steps.sight
    _, outputs = think(setup, params[0], memory, sight)
    value = _values(setup, params[1], outputs, sight, samples.table, objective)
    legal = legal_actions(setup, sight)[:, :, 0]
    new, old = (
        action_distribution(setup.env.action_spec, x[:, :, 0], legal)
        for x in (outputs.advantage, samples.acted)
    )
    valid, counted, action = sight.valid[..., 0], chose(sight), samples.steps.action[:, :, 0]
    log_prob = jnp.where(counted, new.log_prob(action), 0.0)
    ratio = jnp.exp(log_prob - jnp.where(counted, old.log_prob(action), 0.0))
    target, advantage = samples.target, samples.advantage
    if target is None or advantage is None:
        target, advantage = _vtrace(setup, samples.steps, value, ratio, objective)

    if config.surrogate == "clipped":
        policy_loss = losses.clipped_surrogate(ratio, advantage, objective["clip"])
    else:
        policy_loss = -log_prob * advantage
    unit = objective["value_units"].deviation if config.standardize_values else 1
    value_loss = losses.clipped_value_loss(
        value / unit, samples.value / unit, target / unit, objective["value_clip"]
    )
    if config.value_cap:
        value_loss = jnp.minimum(value_loss, config.value_cap)
    of_counted, of_valid = setup.axis.weights(counted, valid)
    metrics = {
        "policy_loss": of_counted * masked_mean(policy_loss, counted),
        "value_loss": of_valid * masked_mean(value_loss, valid),
        "entropy": of_counted * masked_mean(new.entropy(), counted),
        "kl": of_counted * masked_mean(old.kl_divergence(new), counted),
        "aux_loss": of_valid * masked_mean(aux_loss(outputs, sight), valid),
    }
    total = (
        metrics["policy_loss"]
        + objective["kl_weight"] * metrics["kl"]
        + objective["value_weight"] * metrics["value_loss"]
        - objective["entropy"] * metrics["entropy"]
        + config.aux_weight * metrics["aux_loss"]
    )
    if config.reduction == "sum":
        total *= setup.axis.mean(jnp.sum(valid, dtype=jnp.float32)) * setup.axis.size
    spread = masked_mean(jnp.square(target - masked_mean(target, valid)), valid)
    unexplained = masked_mean(jnp.square(target - value), valid) / jnp.maximum(spread, 1e-8)
    return total, metrics | {"explained_variance": jnp.maximum(1 - unexplained, -1)}


def _values(
    setup: ActorCriticSetup,
    critic_params: Any,
    outputs: Outputs,
    sight: Sight,
    table: Table | None,
    objective: Objective,
) -> Array:
    """f32[T, N], in the units of the rewards."""
    with products_in(setup.config.precision):
        value = setup.values(critic_params, outputs, sight, table)
    if setup.config.value_noise:
        value += setup.config.value_noise * jax.random.normal(objective["noise_key"], value.shape)
    if setup.config.standardize_values:
        return objective["value_units"].mean + objective["value_units"].deviation * value
    return value


def _vtrace(
    setup: ActorCriticSetup, steps: Step, value: Array, ratio: Array, objective: Objective
) -> tuple[Array, Array]:
    """Targets and advantages, padded with zeros for the last step, which is not valid."""
    reward, discount = rewards(moves(steps), objective["gamma"], objective["penalty_share"])
    next_valid = steps.sight.valid[1:, :, 0]
    weighted = setup.config.surrogate == "plain"  # The clipped one brings its own ratio.
    results = vtrace(reward, discount, value[:-1], value[1:], next_valid, ratio[:-1], weighted)
    target, advantage = (jnp.pad(x, ((0, 1), (0, 0))) for x in results)
    return target, _standardized(setup, advantage, chose(steps.sight))


def _standardized(setup: ActorCriticSetup, advantage: Array, counted: Array) -> Array:
    """By the statistics of all devices."""
    if not setup.standardizes_rollouts:
        return advantage
    centred = advantage - pooled_mean(advantage, counted, setup.axis)
    variance = pooled_mean(jnp.square(centred), counted, setup.axis)
    return centred / jnp.maximum(jnp.sqrt(variance), 1e-4)
