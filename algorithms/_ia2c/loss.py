"""The two losses of IA2C, for one learner's [T, N, 1, ...] steps. The last only gives a value."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import masked_mean, q_of

from ..core.steps import Step, chose, legal_actions, moves, rewards, think
from .setup import Ia2cSetup

Objective = Mapping[str, ArrayLike]  # The traced settings, and "penalty_share".


def critic_loss(setup: Ia2cSetup, steps: Step, objective: Objective, params: Any) -> Array:
    """The mean of (r + gamma·Q(o', a', others') - Q(o, a, others))²."""
    q, target = _values(setup, steps, objective, params)
    if setup.config.fit_at == "true":
        q = setup.values(params, steps.sight, steps.guess.true[:, :, 0])[:-1]
    target = target if setup.config.residual else jax.lax.stop_gradient(target)
    error = target - q_of(q, steps.action[:-1, :, 0])
    valid = steps.sight.valid[:-1, :, 0]
    return masked_mean(jnp.square(jnp.where(valid, error, 0.0)), valid)


def actor_loss(
    setup: Ia2cSetup, steps: Step, memory: Array, objective: Objective, critic: Any, params: Any
) -> tuple[Array, Metrics]:
    """The mean of -A·log π(a) - β·entropy, with A from the parameters `critic`."""
    played, kind = moves(steps), setup.config.baseline
    action, counted = played.action[..., 0], chose(played.sight)
    outputs = jax.tree.map(lambda x: x[:, :, 0], think(setup, params, memory, played.sight)[1])
    legal = legal_actions(setup, played.sight)[:, :, 0]
    log_policy = jax.nn.log_softmax(jnp.where(legal, outputs.advantage, -1e9))
    policy = jnp.exp(log_policy)
    q, target = _values(setup, steps, objective, critic)
    baselines = {"mean": jnp.sum(policy * q, -1), "taken": q_of(q, action), "state": outputs.value}
    advantage = jnp.where(counted, target - baselines[kind], 0.0)
    entropy = masked_mean(-jnp.sum(policy * log_policy, axis=-1), counted)
    gain = masked_mean(jax.lax.stop_gradient(advantage) * q_of(log_policy, action), counted)
    loss = -gain - objective["entropy"] * entropy
    if kind == "state":
        loss += masked_mean(jnp.square(advantage), counted) / 2
    return loss, {"entropy": entropy}


def _values(
    setup: Ia2cSetup, steps: Step, objective: Objective, params: Any
) -> tuple[Array, Array]:
    """Q of each own action beside the predicted others, f32[T - 1, N, actions], and the targets."""
    q = setup.values(params, steps.sight, steps.guess.predicted[:, :, 0])
    reward, discount = rewards(moves(steps), objective["gamma"], objective["penalty_share"])
    return q[:-1], reward + discount * q_of(q, steps.action[..., 0])[1:]
