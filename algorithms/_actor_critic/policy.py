"""The actor: a network whose `advantage` head gives the parameters of a policy to sample from."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from distrax import Distribution
from jax import Array

from jaxmarl_coop.capabilities import Calibrated, require
from jaxmarl_coop.env import Box, Env
from jaxmarl_coop.env.calibration import Calibration
from jaxmarl_coop.exploration import FIRST_STD
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.networks.distributions import action_distribution, output_size
from jaxmarl_coop.policy import Policy

from ..core.inputs import legal_actions
from ..core.pool import Pool, named_pool
from ..core.schedule import Schedule
from ..core.spec import Exploration, LearnerSpec
from ..core.transitions import Actors, Observation
from .config import ActorCriticConfig
from .partners_config import TeamConfig


class SamplePolicy(Exploration):
    """Each seat explores by sampling from its policy."""

    def choose(
        self,
        spec: LearnerSpec[Any],
        schedule: Schedule,
        keys: Array,
        actors: Actors,
        outputs: Outputs,
    ) -> tuple[Array, Array]:
        action = sample(spec, keys[0], actors.observation, outputs)
        return action, action


def sample(spec: LearnerSpec[Any], key: Array, seen: Observation, outputs: Outputs) -> Array:
    """Draw an action for each observation from the policy that `outputs` describe."""
    return jnp.asarray(distribution(spec, seen, outputs.advantage).sample(seed=key))


def distribution(spec: LearnerSpec[Any], seen: Observation, outputs: Array) -> Distribution:
    """Return the policy that f32[..., outputs] describe at the observations `seen`.

    An entry of the action that the calibration fixes keeps a constant distribution. Its draws
    change nothing in the game, so their gradient would be pure noise.
    """
    if spec.calibration.action_reach and isinstance(spec.env.action_spec, Box):
        free = spec.calibration.free_actions(seen.seat)
        outputs = jnp.concatenate([jnp.where(free, x, 0.0) for x in jnp.split(outputs, 2, -1)], -1)
    return action_distribution(spec.env.action_spec, outputs, legal_actions(spec, seen))


def policy_heads(env: Env[Any], config: ActorCriticConfig) -> dict[str, Any]:
    """Return the fields that the actor asks of its network."""
    wider = math.log(config.first_std / FIRST_STD) * isinstance(env.action_spec, Box)
    style = {"activation": config.activation, "first_weights": config.first_weights}
    return {"actions": output_size(env.action_spec), "first_log_std": wider, **style}


def seat_calibration(env: Env[Any], config: ActorCriticConfig) -> Calibration:
    """Return the seats' units and numbers, as the keys `calibrate` and `seat_ids` ask for them."""
    own = require(env, Calibrated, "calibrate").calibration() if config.calibrate else Calibration()
    return dataclasses.replace(own, seats=config.seat_ids * env.num_agents)


def choose_partners(
    env: Env[Any], config: TeamConfig, given: Sequence[Policy] | None
) -> Pool | None:
    """Return the pool of the partners that are `given` or named, or None for self-play."""
    if given is None and not config.partners:
        return None
    config.check_one_seat()
    return named_pool(env, config, given)


def with_means_in_range(spec: LearnerSpec[ActorCriticConfig], params: Any) -> Any:
    """Start a continuous action's mean at the bound of a half-open range that leaves 0 out.

    Every draw would otherwise be clipped to that bound, and nothing could be learned.
    """
    if not isinstance(box := spec.env.action_spec, Box) or spec.config.calibrate:
        return params
    (low, high), layers = box.bounds, params["params"]
    start = np.where(np.isfinite(high - low), 0, np.clip(0, low, high)).astype(np.float32)
    heads = [name for name in layers if name.startswith("advantage")]
    if not (start.any() and heads):
        return params
    last = layers[max(heads)]
    moved = last | {"bias": last["bias"].at[..., : start.size].add(start.ravel())}
    return {"params": layers | {max(heads): moved}}
