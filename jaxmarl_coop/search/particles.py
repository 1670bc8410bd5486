"""The belief that needs no training: particles, filtered by the partners' moves and rejuvenated.

A plain filter drops each guess that a hint or a shown item contradicts, which is most of them on
most turns. Here such a guess is *repaired*: only the slots that no longer fit are redrawn. Repaired
guesses are nearly but not exactly right, so together they never weigh more than a fixed number of
sound ones, and the belief tends to the exact one as the particles or the sweeps grow.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ..env.unseen import Unseen, fits, grounded_weights, one_hot, pick
from ..precision import in_32_bits
from .beliefs import Particles, as_particles, resample
from .blueprint import Blueprint, at
from .config import SearchConfig
from .record import Record, unseen_at
from .replay import Trail, new_trails, replay

_REPAIRED = 128
_FEW, _MORE_SWEEPS = 4, 3  # With fewer guesses that explain the new moves, it sweeps more.


class _Change(NamedTuple):
    """This says what has happened to a seat's items since its particles were drawn."""

    fates: Array  # int32[slots], of the items that it held then
    stock: Array  # f32[classes], the copies then unseen, less those that have left its slots
    unseen: Unseen  # now


@in_32_bits
def particle_belief(
    blueprint: Blueprint, record: Record, config: SearchConfig, earlier: Particles, key: Array
) -> Particles:
    """Carry particles to the present, weigh them by the moves since, resample, and rejuvenate."""
    trails, weights, keys = _carry_over(blueprint, record, earlier, key)
    trails = replay(blueprint, record, config, trails, earlier.settled_time, 0, keys[0])
    trails, end, proposals = _select(record, config, earlier, trails, weights, keys[1])
    trails = replay(blueprint, record, config, trails, end, proposals, keys[2])
    return as_particles(record, trails, jnp.any(weights > 0))


@jax.jit
def _carry_over(
    blueprint: Blueprint, record: Record, earlier: Particles, key: Array
) -> tuple[Trail, Array, list[Array]]:
    """Return the guesses in their present slots, their weights by the rules, and unused keys."""
    noise_key, *keys = jax.random.split(key, 4)
    then, now = (unseen_at(blueprint, record, time) for time in (earlier.time, record.time))
    count, slots = earlier.items.shape
    fates = jnp.where(earlier.items[0] >= 0, record.fates[earlier.time], -1)
    change = _Change(fates, then.stock - jnp.sum(one_hot(then, fates - slots), axis=0), now)
    noise = jax.random.uniform(noise_key, (count, slots))
    items, weights, sound = jax.vmap(_repair, (None, 0, 0))(change, earlier.items, noise)
    weights *= jnp.where(sound, 1.0, min(_REPAIRED / count, 1.0))
    return new_trails(items, earlier.settled), weights, keys


def _repair(change: _Change, old: Array, noise: Array) -> tuple[Array, Array, Array]:
    """Return one guess at the present items, its weight, and whether it needed no repair."""
    unseen, slots = change.unseen, len(old)

    def fill(earlier: Array, slot: Any) -> tuple[Array, tuple[Array, Array, Array]]:
        held, source = unseen.items[slot] >= 0, change.fates == slot
        guess, is_new = jnp.sum(old * source), ~jnp.any(source)
        weights = grounded_weights(unseen, slot, earlier)
        stays = ~is_new & (weights[guess] > 0)
        # Copies that have turned up elsewhere make a guess less likely.
        share = weights[guess] / jnp.maximum(change.stock - earlier, 1)[guess]
        weight = jnp.select([stays, is_new & held], [share, jnp.sum(weights)], 1.0)
        item = jnp.select([stays, held], [guess, pick(noise[slot], weights)], -1)
        return earlier + one_hot(unseen, item), (item, weight, stays | is_new)

    items, weights, sound = jax.lax.scan(fill, jnp.zeros(unseen.stock.shape), jnp.arange(slots))[1]
    foretold = jnp.all((change.fates < slots) | (change.fates - slots == old))
    return items, jnp.prod(weights) * fits(unseen, items), jnp.all(sound) & foretold


@jax.jit
def _select(
    record: Record,
    config: SearchConfig,
    earlier: Particles,
    trails: Trail,
    weights: Array,
    key: Array,
) -> tuple[Trail, Array, Array]:
    """Return resampled trails, the time that they have reached, and the proposals to make."""
    # A sound guess can only lose likelihood. A repair may gain some, but earns no weight by it.
    evidence = jnp.minimum(trails.marks.log_likelihood[:, -1] - earlier.now.log_likelihood, 0)
    chances = jax.nn.softmax(jnp.log(weights) + evidence)
    chosen = at(trails, resample(key, chances, len(weights)))
    sweeps = config.sweeps * jnp.where(jnp.sum(jnp.exp(evidence)) < _FEW, _MORE_SWEEPS, 1)
    return chosen, record.time + 1, sweeps * trails.items.shape[1]
