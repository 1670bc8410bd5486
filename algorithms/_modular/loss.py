"""PPO's loss with one partner, plus the pull of the task policy towards all partners' mean."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import masked_mean
from jaxmarl_coop.networks.modular import Parts, modules_of

from .._actor_critic import loss as ppo
from .._actor_critic.value_units import pooled_mean
from ..core.steps import chose, legal_actions, observations
from .setup import ModularSetup


def marginal_gap(parts: Parts, legal: Array) -> Array:
    """f32[...]: the L1 distance, from 0 to 2, between the task policy and the partners' mean."""
    task, each = (jax.nn.softmax(jnp.where(legal, x, -1e9)) for x in parts[:2])
    return jnp.sum(jnp.abs(task - each.mean(axis=0)), axis=-1)


def loss(
    setup: ModularSetup,
    samples: ppo.Samples,
    memory: Array,
    objective: ppo.Objective,
    params: tuple[Any, Any],
) -> tuple[Array, Metrics]:
    """On the steps with `objective["partner"]`. An `objective["shift"]` is added to its modules."""
    config, sight, modules = setup.config, samples.steps.sight, dict(params[0]["params"])
    if config.freeze != "none":
        modules[config.freeze] = jax.lax.stop_gradient(modules[config.freeze])
    own = modules_of({"params": modules}, objective["partner"])
    if objective.get("shift") is not None:
        own = jax.tree.map(jnp.add, own, objective["shift"])
    if config.standardize:
        samples = samples._replace(advantage=_standardized(setup, samples.advantage, chose(sight)))
    total, metrics = ppo.loss(setup, samples, memory, objective, (own, None))
    if config.variant != "modular":
        return total, metrics
    seen = observations(setup, sight)[:, :, 0] * setup.network.input_scale
    parts: Any = setup.network.apply({"params": modules}, seen, method="parts")
    gap = masked_mean(marginal_gap(parts, legal_actions(setup, sight)[:, :, 0]), chose(sight))
    return total + objective["regularizer"] * gap, metrics | {"marginal_gap": gap}


def _standardized(setup: ModularSetup, advantage: Any, counted: Array) -> Array:
    """Over the minibatch, by the deviation with n - 1."""
    centred = advantage - pooled_mean(advantage, counted, setup.axis)
    count = jnp.maximum(setup.axis.mean(jnp.sum(counted, dtype=float)) * setup.axis.size, 2)
    variance = pooled_mean(jnp.square(centred), counted, setup.axis) * count / (count - 1)
    return centred / (jnp.sqrt(variance) + 1e-8)
