"""What every belief gives a search, and two beliefs: the exact table, and a trained model."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..env.unseen import Unseen, fits, grounded_weights, one_hot
from ..errors import UserError
from ..evaluation import misfit
from ..precision import in_32_bits
from .blueprint import Blueprint, at, repeated
from .config import SearchConfig
from .record import Record, unseen_at
from .replay import Mark, Trail, new_trails, replay

MAX_ROWS = 20_000  # of an exact table
_DRAWS = 4  # for each particle, from a trained model


class Particles(NamedTuple):
    """Particles are N equally likely guesses at a seat's hidden items, at one time in its record.

    They are a function of the record and of keys, kept only so that the next turn need not start
    from nothing.
    """

    time: Array  # int32[]
    items: Array  # int32[N, slots]
    now: Mark  # [N, ...], each guess's replay of the whole record
    settled_time: Array  # int32[], before which the seat has been shown all that it held
    settled: Mark  # the replay up to then, which is the same under every guess
    usable: Array  # bool[], false if too few guesses fitted the rules


# A belief brings the particles of an earlier turn up to the present.
Belief = Callable[[Blueprint, Record, SearchConfig, Particles, Array], Particles]


@jax.jit
def no_particles(blueprint: Blueprint, record: Record, config: SearchConfig) -> Particles:
    """Return the particles of a seat that has guessed nothing yet, so that all slots are empty."""
    zero, start, count = jnp.int32(0), _start(blueprint), config.particles
    items = jnp.full((count, record.fates.shape[1]), -1, jnp.int32)
    return Particles(zero, items, repeated(start, count), zero, start, jnp.bool_(False))


@jax.jit
def as_particles(record: Record, trails: Trail, usable: Array) -> Particles:
    """Return the particles of trails that have been replayed to the present."""
    oldest = jnp.argmin(record.since)
    now, settled = at(trails.marks, np.s_[:, -1]), at(trails.marks, (0, oldest))
    return Particles(record.time, trails.items, now, record.since[oldest], settled, usable)


def resample(key: Array, weights: Array, count: int) -> Array:
    """Return int32[count] indices in proportion to `weights`, by systematic resampling."""
    running = jnp.cumsum(weights.astype(jnp.float32))
    points = (jnp.arange(count) + jax.random.uniform(key)) / count * running[-1]
    # Rounding must not carry the last point past the last row that has any weight.
    return jnp.minimum(jnp.searchsorted(running, points, side="right"), jnp.argmax(running))


@in_32_bits
def exact_table(blueprint: Blueprint, record: Record, config: SearchConfig) -> tuple[Array, Array]:
    """Return every int32[rows, slots] guess at the seat's items, and its f32[rows] probability.

    With `softness=0` and `floor=0` this is the exact posterior beside partners who play the
    blueprint. A game with more than 20,000 rows is refused.
    """
    items, prior = _all_guesses(blueprint, record)
    trails = new_trails(items, _start(blueprint))
    trails = replay(blueprint, record, config, trails, jnp.int32(0), 0, jax.random.key(0))
    return items, jax.nn.softmax(jnp.log(prior) + trails.marks.log_likelihood[:, -1])


@in_32_bits
def exact_belief(
    blueprint: Blueprint, record: Record, config: SearchConfig, earlier: Particles, key: Array
) -> Particles:
    """Draw particles from `exact_table`. It suits small games only."""
    items, chances = exact_table(blueprint, record, config)
    items = items[resample(key, chances, config.particles)]
    return _with_memories(blueprint, record, config, earlier, items, jnp.bool_(True))


def learned_belief(model: Any) -> Belief:
    """Return the belief that draws particles from a trained `BeliefModel`.

    Draws that break the rules are dropped. With too few left, the search plays the blueprint.
    """

    def belief(
        blueprint: Blueprint, record: Record, config: SearchConfig, earlier: Particles, key: Array
    ) -> Particles:
        if why := misfit(blueprint.env, model):
            raise UserError(f"a belief made for {model.env} cannot serve {blueprint.env}: {why}.")
        items, usable = _draw_learned(model, blueprint, record, config, key)
        return _with_memories(blueprint, record, config, earlier, items, usable)

    return belief


def _start(blueprint: Blueprint) -> Mark:
    return Mark(blueprint.init_memories(blueprint.env.num_agents - 1), jnp.float32(0))


def _with_memories(
    blueprint: Blueprint,
    record: Record,
    config: SearchConfig,
    earlier: Particles,
    items: Array,
    usable: Array,
) -> Particles:
    trails, unused_key = new_trails(items, earlier.settled), jax.random.key(0)
    trails = replay(blueprint, record, config, trails, earlier.settled_time, 0, unused_key)
    return as_particles(record, trails, usable)


@jax.jit
def _all_guesses(blueprint: Blueprint, record: Record) -> tuple[Array, Array]:
    """Return every row of the table, and its weight before any move is counted."""
    unseen = unseen_at(blueprint, record, record.time)
    slots, classes = unseen.allowed.shape
    if classes**slots > MAX_ROWS:
        raise UserError(
            f"the exact belief of this game has {classes**slots:,} rows, and at most {MAX_ROWS:,} "
            "are allowed. Use particles."
        )
    rows = np.array(list(itertools.product(range(classes), repeat=slots)), np.int32)
    items = jnp.where(unseen.items >= 0, rows, -1)
    return items, jax.vmap(_grounded_weight, (None, 0))(unseen, items)


def _grounded_weight(unseen: Unseen, items: Array) -> Array:
    held = one_hot(unseen, items)
    earlier = jnp.cumsum(held, axis=0) - held
    copies = [grounded_weights(unseen, slot, earlier[slot]) @ x for slot, x in enumerate(held)]
    return jnp.prod(jnp.where(items >= 0, jnp.stack(copies), 1.0))


@jax.jit
def _draw_learned(
    model: Any, blueprint: Blueprint, record: Record, config: SearchConfig, key: Array
) -> tuple[Array, Array]:
    draw_key, pick_key = jax.random.split(key)
    states = jax.tree.map(lambda x: x[:, None], record.states)
    first = jnp.zeros((len(record.actions), 1), bool)
    contexts = model.read(model.init_memory(1), states, first)[2]
    context = contexts[record.time, 0, 0 if model.own_turns_only else record.seat]
    given = repeated(
        (context, unseen_at(blueprint, record, record.time)), _DRAWS * config.particles
    )
    items = model.draw(draw_key, *given)
    fitting = fits(given[1], items)
    return items[
        resample(pick_key, fitting, config.particles)
    ], 2 * fitting.sum() >= config.particles
