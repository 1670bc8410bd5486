"""One learner's epochs of minibatch steps over a rollout."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import kl_weight_factor

from ..core.gradient import gradient_step, params_of
from ..core.minibatches import run_epochs
from ..core.schedule import Schedule
from ..core.transitions import Trajectory
from .estimators import Samples, returns
from .joint_values import JointStep
from .loss import ActorCritic, Objective, PolicyGradient
from .value_norm import ValueNorm

_KL_SCALES = (1e-12, 1e6)  # Neither 0 nor infinite, so that the weight can always come back.


class TrainCarry(NamedTuple):
    """This is what one learner's epochs change."""

    models: ActorCritic
    kl_scale: Array  # f32[], what the adaptive penalty has been multiplied by
    value_norm: ValueNorm | None = None


def train(
    loss: PolicyGradient,
    schedule: Schedule,
    joint: JointStep | None,
    carry: TrainCarry,
    trajectory: Trajectory,
    key: Array,
    step: Callable[[Objective, ActorCritic, Samples, Array], Any] | None = None,
) -> tuple[TrainCarry, Metrics]:
    """Run the epochs, and adapt the KL penalty by the last one.

    `step` takes one gradient step, and by default is `policy_gradient_step` on `loss`.
    """
    spec, norm, noise_key = loss.spec, carry.value_norm, None
    take_step = step or functools.partial(policy_gradient_step, loss)
    objective = Objective(schedule, schedule.hyper["kl_weight"] * carry.kl_scale, norm)
    if spec.config.value_noise:
        key, first_key, noise_key = jax.random.split(key, 3)
        objective = objective._replace(noise_key=first_key)
    samples = loss.prepare(objective, params_of(carry.models.critic), trajectory, joint)
    whole_sequences = samples.target is None
    if norm is not None:
        target = returns(schedule, samples) if whole_sequences else samples.target
        valid = trajectory.steps.observation.valid[:-1, :, 0]
        norm = norm.after(target, valid, schedule.updates, spec.axis)

    # The seats of a game stay together in a minibatch, so that their joint step is read once.
    seats = spec.env.num_agents if joint is not None and not spec.separate else 1

    def minibatch(models: ActorCritic, samples: Samples, memory: Array) -> tuple[Any, Metrics]:
        now = objective._replace(value_norm=norm)
        if noise_key is not None:
            now = now._replace(noise_key=jax.random.fold_in(noise_key, models.actor.gradient_steps))
        return take_step(
            now, models, *_regroup(samples, memory, lambda x: jax.lax.collapse(x, 1, 3))
        )

    grouped = _regroup(
        samples,
        trajectory.memory[0],
        lambda x: x.reshape(len(x), x.shape[1] // seats, seats, *x.shape[2:]),
    )
    models, metrics = run_epochs(
        spec, minibatch, carry.models, *grouped, key, whole_sequences, seats
    )
    kl = spec.axis.mean(metrics["kl"][-1].mean())
    scale = jnp.clip(
        carry.kl_scale * kl_weight_factor(kl, schedule.hyper["kl_target"]), *_KL_SCALES
    )
    return TrainCarry(models, scale, norm), metrics | {"kl_weight": objective.kl_weight}


def policy_gradient_step(
    loss: PolicyGradient, objective: Objective, models: ActorCritic, samples: Samples, memory: Array
) -> tuple[ActorCritic, Metrics]:
    """Take one gradient step on a minibatch."""
    of_params = functools.partial(loss, objective, samples, memory)
    models, metrics, aux = gradient_step(loss.spec, objective.schedule, models, of_params)
    return models, metrics | aux


def _regroup(
    samples: Samples, memory: Array, reshape: Callable[[Array], Array]
) -> tuple[Samples, Array]:
    """Reshape the [T, N, ...] arrays of each seat. A joint step has no such axis."""
    seatwise = jax.tree.map(reshape, samples._replace(joint=None))
    return seatwise._replace(joint=samples.joint), reshape(memory[None])[0]
