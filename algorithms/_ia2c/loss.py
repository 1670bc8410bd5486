"""The two losses of IA2C, for one learner's [T + 1, N, 1, ...] steps with their `Guess`."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import legal_logits, masked_mean, q_of

from ..core.inputs import forward, legal_actions
from ..core.loss_terms import added_losses
from ..core.schedule import Schedule
from ..core.transitions import Transition, acted, reward_and_discount, without_last
from .critic import q_values
from .filters import Spec


def critic_loss(spec: Spec, schedule: Schedule, steps: Transition, params: Any) -> Array:
    """Return the mean of (r + gamma·Q(o', a', others') - Q(o, a, others))²."""
    q, target = _values(spec, schedule, steps, params)
    if spec.config.fit_at == "true":
        q = q_values(spec, params, steps.observation, steps.extras.true[:, :, 0])[:-1]
    target = target if spec.config.residual else jax.lax.stop_gradient(target)
    error = target - q_of(q, steps.action[:-1, :, 0])
    valid = steps.observation.valid[:-1, :, 0]
    return masked_mean(jnp.square(jnp.where(valid, error, 0.0)), valid)


def actor_loss(
    spec: Spec, schedule: Schedule, steps: Transition, memory: Array, critic: Any, params: Any
) -> tuple[Array, Metrics]:
    """Return the mean of -A·log π(a) - β·entropy, with A from the parameters `critic`."""
    played, kind = without_last(steps), spec.config.baseline
    seen, action = played.observation, played.action[..., 0]
    outputs, counted = forward(spec, params, memory, seen)[1], acted(seen)[..., 0]
    logits = legal_logits(outputs.advantage, legal_actions(spec, seen))[:, :, 0]
    policy = jnp.exp(log_policy := jax.nn.log_softmax(logits))
    q, target = _values(spec, schedule, steps, critic)
    mean, state = jnp.sum(policy * q, -1), outputs.value[..., 0]
    baseline = {"mean": mean, "taken": q_of(q, action), "state": state}[kind]
    advantage = jnp.where(counted, target - baseline, 0.0)
    entropy = masked_mean(-jnp.sum(policy * log_policy, axis=-1), counted)
    gain = masked_mean(jax.lax.stop_gradient(advantage) * q_of(log_policy, action), counted)
    added, metrics = added_losses(spec, schedule, outputs, played)
    loss = masked_mean(added, seen.valid[..., 0]) - gain - schedule.annealed("entropy") * entropy
    if kind == "state":
        loss += masked_mean(jnp.square(advantage), counted) / 2
    return loss, metrics | {"entropy": entropy}


def _values(spec: Spec, schedule: Schedule, steps: Transition, params: Any) -> tuple[Array, Array]:
    """Return f32[T, N, actions], Q of each own action beside the predicted others, and targets."""
    q = q_values(spec, params, steps.observation, steps.extras.predicted[:, :, 0])
    reward, discount = reward_and_discount(without_last(steps), schedule)
    return q[:-1], reward + discount * q_of(q, steps.action[..., 0])[1:]
