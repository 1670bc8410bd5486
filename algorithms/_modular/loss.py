"""PPO's loss with one partner, plus the pull of the task policy towards all partners' mean."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import legal_logits, masked_mean
from jaxmarl_coop.networks.modular import Parts, modules_of

from .._actor_critic.estimators import Samples
from .._actor_critic.loss import ActorCritic, Objective, PolicyGradient
from .._actor_critic.value_norm import standardized
from ..core.gradient import gradient_step
from ..core.inputs import legal_actions, network_inputs
from ..core.spec import LearnerSpec
from ..core.transitions import acted
from .config import ModularConfig


@dataclasses.dataclass(frozen=True)
class PartnerLoss:
    """This is the loss on the steps that were played with one partner."""

    spec: LearnerSpec[ModularConfig]
    ppo: PolicyGradient
    partner: Any  # int32[], its number
    shift: Any = None  # added to its modules, as MAML's inner step

    def __call__(
        self, objective: Objective, samples: Samples, memory: Array, params: ActorCritic
    ) -> tuple[Array, Metrics]:
        spec, config, seen = self.spec, self.spec.config, samples.steps.observation
        modules, counted = dict(params.actor["params"]), acted(seen)[..., 0]
        if config.freeze != "none":
            modules[config.freeze] = jax.lax.stop_gradient(modules[config.freeze])
        own = modules_of({"params": modules}, self.partner)
        if self.shift is not None:
            own = jax.tree.map(jnp.add, own, self.shift)
        if config.standardize:  # The original program does this for each minibatch.
            advantage = standardized(samples.advantage, counted, spec.axis, ddof=1, least=1e-8)
            samples = samples._replace(advantage=advantage)
        total, metrics = self.ppo(objective, samples, memory, ActorCritic(own))
        if config.variant != "modular":
            return total, metrics
        inputs = network_inputs(spec, seen)[:, :, 0] * spec.network.input_scale
        parts: Any = spec.network.apply({"params": modules}, inputs, method="parts")
        gap = masked_mean(marginal_gap(parts, legal_actions(spec, seen)[:, :, 0]), counted)
        return total + objective.schedule.hyper["regularizer"] * gap, metrics | {
            "marginal_gap": gap
        }

    def step(
        self, objective: Objective, models: ActorCritic, samples: Samples, memory: Array
    ) -> tuple[ActorCritic, Metrics]:
        """Take one gradient step, which leaves any frozen modules as they are."""
        of_params = functools.partial(self, objective, samples, memory)
        (actor, _), metrics, aux = gradient_step(self.spec, objective.schedule, models, of_params)
        if (frozen := self.spec.config.freeze) != "none":  # Weight decay needs no gradient.
            modules = actor.params["params"] | {frozen: models.actor.params["params"][frozen]}
            actor = actor._replace(params={"params": modules})
        return ActorCritic(actor), metrics | aux


def marginal_gap(parts: Parts, legal: Array) -> Array:
    """Return the L1 distance, from 0 to 2, between the task policy and the partners' mean."""
    task, each = (jax.nn.softmax(legal_logits(x, legal)) for x in parts[:2])
    return jnp.sum(jnp.abs(task - each.mean(axis=0)), axis=-1)
