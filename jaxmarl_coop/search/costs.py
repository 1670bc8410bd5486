"""What a move that has been made cost in expected points, given only what its player knew."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..precision import in_32_bits
from .beliefs import Particles
from .blueprint import Blueprint
from .config import SearchConfig
from .particles import particle_belief
from .record import Record
from .rollouts import compare, imagine, plan


class Cost(NamedTuple):
    """A Cost compares a move with the best that a search found, if the blueprint plays on."""

    points: float  # at least 0
    error: float  # its standard error
    better: int  # the action that it is compared with; the move itself if none was better


@in_32_bits
def cost_of(
    blueprint: Blueprint,
    record: Record,
    action: int,
    key: Array,
    particles: Particles,
    config: SearchConfig,
) -> tuple[Cost, Particles]:
    """Return the cost of the `action` made at the end of `record`, and the seat's new particles.

    The best of several noisy estimates is too high. So one race finds the best move, and fresh
    rollouts to the end of the game then measure what it gains. This runs on the host.
    """
    belief_key, race_key, fresh_key = jax.random.split(key, 3)
    particles = particle_belief(blueprint, record, config, particles, belief_key)
    worlds, made = imagine(blueprint, record, particles), jnp.int32(action)
    handicaps, rounds, horizon = plan(blueprint, record, config, particles.usable)
    race = jax.device_get(compare(blueprint, worlds, made, handicaps, rounds, horizon, race_key))
    merits = race.merits(config, jax.device_get(handicaps))
    if merits[best := int(merits.argmax())] <= 0:
        return Cost(0.0, 0.0, action), particles
    alone = jnp.asarray(np.where(np.arange(len(merits)) == best, 0, np.inf), jnp.float32)
    budget = jnp.full(2, rounds[1]), jnp.int32(blueprint.env.max_steps)
    gains, errors, _ = jax.device_get(compare(blueprint, worlds, made, alone, *budget, fresh_key))
    return Cost(max(float(gains[best]), 0.0), float(errors[best]), best), particles
