"""One decision: guess what is hidden, try the blueprint's best moves, and choose among them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ..precision import in_32_bits
from .beliefs import Belief, Particles, no_particles
from .blueprint import Blueprint
from .config import SearchConfig
from .particles import particle_belief
from .record import Record
from .rollouts import Comparison, compare, imagine, plan


class Decision(NamedTuple):
    """A Decision holds the move that a search chose, and its grounds."""

    action: Array  # int32[]
    comparison: Comparison  # of each action with the blueprint's choice
    particles: Particles  # to give to the seat's next search


@in_32_bits
def search(
    blueprint: Blueprint,
    record: Record,
    key: Array,
    particles: Particles | None = None,
    config: SearchConfig = SearchConfig(),  # noqa: B008  It is frozen.
    belief: Belief = particle_belief,
) -> Decision:
    """Choose a move for the seat of `record`, which must be on turn.

    It is pure, so it can be jitted and vmapped over games. Its parts are compiled already.

    Args:
        blueprint: the result of `make_blueprint`.
        record: what the seat has seen.
        key: a fresh random key.
        particles: those of the seat's last `Decision` in this game. Without them it guesses
            afresh, which late in a game needs many more particles or sweeps.
        config: the settings.
        belief: `particle_belief`, `exact_belief`, or the result of `learned_belief`.
    """
    belief_key, rollout_key = jax.random.split(key)
    if particles is None:
        particles = no_particles(blueprint, record, config)
    particles = belief(blueprint, record, config, particles, belief_key)
    handicaps, *budget = plan(blueprint, record, config, particles.usable)
    worlds = imagine(blueprint, record, particles)
    comparison = compare(blueprint, worlds, record.choice, handicaps, *budget, rollout_key)
    return Decision(_choose(record, config, comparison, handicaps), comparison, particles)


@jax.jit
def _choose(record: Record, config: SearchConfig, found: Comparison, handicaps: Array) -> Array:
    merits = found.merits(config, handicaps)
    return jnp.where(jnp.max(merits) > 0, jnp.argmax(merits), record.choice).astype(jnp.int32)
