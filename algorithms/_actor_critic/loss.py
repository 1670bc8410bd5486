"""The loss of PPO, A2C and IMPALA, for one learner's [T, N, 1, ...] steps."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import losses
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import masked_mean
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.precision import products_in

from ..core.inputs import forward
from ..core.loss_terms import added_losses
from ..core.schedule import Schedule
from ..core.spec import LearnerSpec
from ..core.transitions import Observation, Trajectory, acted
from .config import ActorCriticConfig
from .critics import Critic
from .estimators import Estimator, Samples
from .policy import distribution
from .value_norm import ValueNorm


class ActorCritic(NamedTuple):
    """This pair holds the models, or the parameters, of the actor and of a separate critic."""

    actor: Any
    critic: Any = None


class Objective(NamedTuple):
    """These traced values define the loss at one gradient step."""

    schedule: Schedule
    kl_weight: Any = 0.0
    value_norm: ValueNorm | None = None
    noise_key: Any = None  # where values are noisy


@dataclasses.dataclass(frozen=True)
class PolicyGradient:
    """This loss adds up the policy's surrogate, the critic's error, the entropy and a KL term."""

    spec: LearnerSpec[ActorCriticConfig]
    critic: Critic
    estimator: Estimator

    def prepare(
        self, objective: Objective, critic_params: Any, trajectory: Trajectory, joint: Any = None
    ) -> Samples:
        """Compute all that stays fixed while a rollout is learned from."""
        steps, outputs = trajectory.steps, trajectory.outputs
        value = self._values(objective, critic_params, outputs, steps.observation, joint)
        samples = Samples(steps, outputs.advantage, value, joint)
        return self.estimator.prepare(objective.schedule, samples)

    def __call__(
        self, objective: Objective, samples: Samples, memory: Array, params: ActorCritic
    ) -> tuple[Array, Metrics]:
        """The policy learns from the steps on which a seat acted, and the value from all steps."""
        spec, schedule, seen = self.spec, objective.schedule, samples.steps.observation
        hyper, own = schedule.hyper, jax.tree.map(lambda x: x[:, :, 0], seen)
        _, outputs = forward(spec, params.actor, memory, seen)
        value = self._values(objective, params.critic, outputs, seen, samples.joint)
        new, old = (distribution(spec, own, x[:, :, 0]) for x in (outputs.advantage, samples.acted))
        valid, counted = seen.valid[..., 0], acted(seen)[..., 0]
        action = samples.steps.action[:, :, 0]
        log_prob = jnp.where(counted, new.log_prob(action), 0.0)
        ratio = jnp.exp(log_prob - jnp.where(counted, old.log_prob(action), 0.0))
        target, advantage = self.estimator.estimate(schedule, samples, value, ratio)
        if spec.config.surrogate == "clipped":
            policy_loss = losses.clipped_surrogate(ratio, advantage, hyper["clip"])
        else:
            policy_loss = -log_prob * advantage
        value_loss = self._value_loss(objective, value, samples.value, target)
        added, terms = added_losses(spec, schedule, outputs, samples.steps)

        of_counted, of_valid = spec.axis.weights(counted, valid)
        metrics = {
            "policy_loss": of_counted * masked_mean(policy_loss, counted),
            "value_loss": of_valid * masked_mean(value_loss, valid),
            "entropy": of_counted * masked_mean(new.entropy(), counted),
            "kl": of_counted * masked_mean(old.kl_divergence(new), counted),
            "explained_variance": _explained_variance(value, target, valid),
        }
        total = (
            metrics["policy_loss"]
            + objective.kl_weight * metrics["kl"]
            + hyper["value_weight"] * metrics["value_loss"]
            - schedule.annealed("entropy") * metrics["entropy"]
            + of_valid * masked_mean(added, valid)
        )
        if spec.config.reduction == "sum":
            total *= spec.axis.mean(jnp.sum(valid, dtype=jnp.float32)) * spec.axis.size
        return total, metrics | {name: of_valid * mean for name, mean in terms.items()}

    def _values(
        self, objective: Objective, params: Any, outputs: Outputs, seen: Observation, joint: Any
    ) -> Array:
        """Return the critic's f32[T, N] values in the units of the rewards."""
        config, norm = self.spec.config, objective.value_norm
        with products_in(config.precision):
            value = self.critic.values(self.spec, params, outputs, seen, joint)
        if config.value_noise:
            value += config.value_noise * jax.random.normal(objective.noise_key, value.shape)
        return value if norm is None else norm.mean + norm.deviation * value

    def _value_loss(self, objective: Objective, value: Array, old: Array, target: Array) -> Array:
        unit = 1 if objective.value_norm is None else objective.value_norm.deviation
        clip, cap = objective.schedule.hyper["value_clip"], self.spec.config.value_cap
        loss = losses.clipped_value_loss(value / unit, old / unit, target / unit, clip)
        return jnp.minimum(loss, cap) if cap else loss


def _explained_variance(value: Array, target: Array, valid: Array) -> Array:
    spread = masked_mean(jnp.square(target - masked_mean(target, valid)), valid)
    unexplained = masked_mean(jnp.square(target - value), valid) / jnp.maximum(spread, 1e-8)
    return jnp.maximum(1 - unexplained, -1)
