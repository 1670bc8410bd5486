"""Unpacking stored observations, and running the network on them."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.env.bits import unpack_bits
from jaxmarl_coop.networks import Outputs, unroll
from jaxmarl_coop.precision import products_in

from .spec import LearnerSpec
from .transitions import Observation


def forward(
    spec: LearnerSpec[Any],
    params: Any,
    memory: Array,
    observation: Observation,
    noise: Array | None = None,
    all_seats: bool = False,
) -> tuple[Array, Outputs]:
    """Run the network over [T, N, S, ...] observations, and return its last memory and outputs.

    Acting and learning both come here, so they cannot differ. `memory` is f32[N, seats, size], and
    `noise` is a key for any noisy weights. Where each seat has its own network, `all_seats` says
    that `params` are those of all seats, and not of one learner.
    """
    obs, first = network_inputs(spec, observation), observation.first[..., 0]
    run = products_in(spec.config.precision)(functools.partial(unroll, spec.network))
    if not (spec.config.independent and (all_seats or spec.joint)):
        mover = observation.seat[..., 0] if spec.one_seat else None
        if spec.mover_only and observation.acting is not None:
            mover = jnp.where(observation.acting, observation.seat, -1)[..., 0]
        return run(params, memory, obs, first, mover, noise)
    keys = None if noise is None else jax.random.split(noise, spec.env.num_agents)
    alone = jax.vmap(run, (0, 1, 2, None, None, 0), (1, 2))
    memory, outputs = alone(params, memory[:, :, None], obs[:, :, :, None], first, None, keys)
    return memory[:, :, 0], jax.tree.map(lambda x: x[:, :, :, 0], outputs)


def network_inputs(spec: LearnerSpec[Any], observation: Observation) -> Array:
    """Return f32[..., S, inputs]: the observations in their seats' units, and any seat numbers."""
    return spec.calibration.inputs(flat_observations(spec, observation), observation.seat)


@jax.named_scope("observing")
def flat_observations(spec: LearnerSpec[Any], observation: Observation) -> Array:
    """Return f32[..., S, features]: the observations as the game gives them, flattened."""
    obs = spec.env.unpack(observation.obs, spec.view)
    return obs.reshape(*observation.seat.shape, -1).astype(jnp.float32)


def legal_actions(spec: LearnerSpec[Any], observation: Observation) -> Array:
    """Return the mask bool[..., S, actions], which is empty where actions are continuous."""
    if observation.legal is None:
        return jnp.ones((*observation.seat.shape, 0), bool)
    return unpack_bits(observation.legal, spec.network.actions, bool)
