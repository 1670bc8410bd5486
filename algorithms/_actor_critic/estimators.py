"""Estimators of value targets and advantages, for one learner's [T + 1, N, 1, ...] steps."""

import abc
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.returns import lambda_returns, vtrace

from ..core.schedule import Schedule
from ..core.spec import LearnerSpec
from ..core.transitions import Transition, acted, reward_and_discount, without_last
from .joint_values import JointStep
from .value_norm import standardized


class Samples(NamedTuple):
    """These are the steps that an epoch goes through, with all that stays fixed meanwhile."""

    steps: Transition  # [T, N, 1, ...]
    acted: Array  # f32[T, N, 1, outputs], the parameters of the distribution that acted
    value: Array  # f32[T, N], before learning
    joint: JointStep | None = None  # [T, games, ...], for a `JointCritic`
    target: Any = None  # f32[T, N], unless the estimator makes it at each gradient step
    advantage: Any = None  # f32[T, N], likewise


class Estimator(abc.ABC):
    """An estimator makes targets and advantages. `standardize` gives those mean 0, deviation 1."""

    def __init__(self, spec: LearnerSpec[Any], standardize: bool) -> None:
        self.spec, self.standardize = spec, standardize

    def prepare(self, schedule: Schedule, samples: Samples) -> Samples:
        """Do what is needed only once for a rollout of T + 1 steps."""
        return samples

    @abc.abstractmethod
    def estimate(
        self, schedule: Schedule, samples: Samples, value: Array, ratio: Array
    ) -> tuple[Array, Array]:
        """Return a minibatch's targets and advantages, given its new values and policy ratios."""

    def _scaled(self, advantage: Array, steps: Transition) -> Array:
        counted = acted(steps.observation)[..., 0]
        return standardized(advantage, counted, self.spec.axis) if self.standardize else advantage


class Gae(Estimator):
    """Generalised advantages (arXiv:1506.02438) are fixed by the values seen in play."""

    def prepare(self, schedule: Schedule, samples: Samples) -> Samples:
        played, target = without_last(samples), returns(schedule, samples)
        advantage = self._scaled(target - played.value, played.steps)
        return played._replace(target=target, advantage=advantage)

    def estimate(
        self, schedule: Schedule, samples: Samples, value: Array, ratio: Array
    ) -> tuple[Array, Array]:
        return samples.target, samples.advantage


class Vtrace(Estimator):
    """V-trace (arXiv:1802.01561) corrects for the policy's drift, so it needs whole sequences."""

    def estimate(
        self, schedule: Schedule, samples: Samples, value: Array, ratio: Array
    ) -> tuple[Array, Array]:
        reward, discount = reward_and_discount(without_last(samples.steps), schedule)
        next_valid = samples.steps.observation.valid[1:, :, 0]
        weighted = self.spec.config.surrogate == "plain"  # The clipped one brings its own ratio.
        results = vtrace(reward, discount, value[:-1], value[1:], next_valid, ratio[:-1], weighted)
        target, advantage = (jnp.pad(x, ((0, 1), (0, 0))) for x in results)
        return target, self._scaled(advantage, samples.steps)


ESTIMATORS: dict[str, type[Estimator]] = {"gae": Gae, "vtrace": Vtrace}


def returns(schedule: Schedule, samples: Samples) -> Array:
    """Return the f32[T, N] lambda-returns of T + 1 steps and their values."""
    reward, discount = reward_and_discount(without_last(samples.steps), schedule)
    next_valid, lam = samples.steps.observation.valid[1:, :, 0], schedule.hyper["gae_lambda"]
    return lambda_returns(reward, discount, samples.value[1:], next_valid, lam)
