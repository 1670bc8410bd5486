"""Replay a record under guesses at the hidden items, and improve them by Metropolis-Hastings.

A replay rebuilds the partners' memories, and finds how likely their moves were. Network calls are
nearly all of its cost, so each chain in the batch keeps a clock of its own. It replays only from
the turn on which a changed item came, and gives a proposal up as soon as it cannot be accepted.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ..env import select
from ..env.unseen import Unseen, fits, one_hot, pick
from .blueprint import Blueprint, at, repeated
from .config import SearchConfig
from .record import Record, unseen_at

_TINY = 1e-30
_STRAY_GAP = 3.0  # Moves with a larger gap are equally likely from a partner who strays.


class Mark(NamedTuple):
    """A Mark holds the result of a replay up to some time."""

    memories: Any  # [agents - 1, ...], of `Record.partners`
    log_likelihood: Array  # f32[], of the partners' moves


class Trail(NamedTuple):
    """A Trail is one guess, with a mark for the time at which each item came, and one for now."""

    items: Array  # int32[slots]
    marks: Mark  # [slots + 1, ...]


class _Chain(NamedTuple):
    kept: Trail
    tried: Trail
    time: Array  # int32[], the next state that `tried` replays
    bar: Array  # f32[], the log likelihood below which `tried` is rejected
    busy: Array  # bool[], whether `tried` is under way
    left: Array  # int32[], proposals still to make


class _Past(NamedTuple):
    """This holds what all the chains share."""

    record: Record
    unseen: Unseen
    times: Array  # int32[slots + 1], of the marks
    following: Array  # int32[T + 1], the first time from each on that a partner's network must see
    tilt: Array  # f32[slots, classes], how much a proposal favours each class


def log_likelihood(gap: Array, doubt: Array, config: SearchConfig) -> Array:
    """Return the log likelihood of a partner's move that the blueprint ranks `gap` below its own.

    It is 0 for the blueprint's own move, and never infinite, so a belief cannot come up empty.
    """
    follows = jnp.exp(-gap / jnp.maximum(config.softness, _TINY))
    strays = jnp.exp(-jnp.minimum(gap, _STRAY_GAP))
    chance = (1 - doubt) * follows + doubt * strays
    return jnp.log(jnp.clip(chance, jnp.maximum(config.floor, _TINY), 1))


def new_trails(items: Array, start: Mark) -> Trail:
    """Return trails for int32[N, slots] `items` that have been replayed as far as `start`."""
    return Trail(items, repeated(repeated(start, items.shape[1] + 1), len(items)))


@jax.jit
def replay(
    blueprint: Blueprint,
    record: Record,
    config: SearchConfig,
    trails: Trail,
    time: ArrayLike,
    proposals: ArrayLike,
    key: Array,
) -> Trail:
    """Replay [N, ...] `trails` from `time` to the present, and then offer each `proposals` changes.

    The changes leave the exact belief as it is, and bring any other closer to it.
    """
    past, count = _past(blueprint, record, trails.items), len(trails.items)
    clock = past.following[time], -jnp.inf, True, jnp.asarray(proposals, jnp.int32)

    def tick(carry: tuple[_Chain, Array]) -> tuple[_Chain, Array]:
        key, noise_key = jax.random.split(carry[1])
        noise = jax.random.uniform(noise_key, (count, 3))
        chains = jax.vmap(_propose, (None, 0, 0))(past, carry[0], noise)
        return jax.vmap(_advance, (None, None, None, 0))(blueprint, config, past, chains), key

    def working(carry: tuple[_Chain, Array]) -> Array:
        return jnp.any(carry[0].busy | (carry[0].left > 0))

    start = _Chain(trails, trails, *repeated(clock, count))
    return jax.lax.while_loop(working, tick, (start, key))[0].kept


def _past(blueprint: Blueprint, record: Record, items: Array) -> _Past:
    unseen, end = unseen_at(blueprint, record, record.time), record.time + 1
    times = jnp.arange(len(record.actions))
    needed = (jax.vmap(blueprint.env.mover)(record.states) != record.seat) | (not blueprint.rests)
    following = jnp.append(jnp.where(needed & (times < end), times, end), end)
    # Half of the proposals follow the rules alone, and half follow the present guesses.
    grounded = unseen.stock / jnp.maximum(jnp.sum(unseen.allowed * unseen.stock, -1)[:, None], 1)
    tilt = 1 + jnp.mean(one_hot(unseen, items), axis=0) / jnp.maximum(grounded, _TINY)
    following = jax.lax.cummin(following, reverse=True)
    return _Past(record, unseen, jnp.append(record.since, end), following, tilt)


def _propose(past: _Past, chain: _Chain, noise: Array) -> _Chain:
    """Start the next proposal of an idle chain: another of the unseen copies for one slot.

    If that copy lies in another slot, the two are swapped. All arrangements of the copies are
    equally likely before the moves are counted, so only the tilt enters the acceptance ratio.
    """
    items, slots = chain.kept.items, jnp.arange(len(chain.kept.items))
    slot, stock = chain.left % len(slots), past.unseen.stock
    weights, old = past.unseen.allowed[slot] * stock * past.tilt[slot], items[slot]
    # Keeping the old class is a wasted proposal, but without any such chance two equally likely
    # guesses would only take turns.
    offered = jnp.where(jnp.arange(len(stock)) == old, weights / 2, weights)
    new = pick(noise[0], offered)
    holds = items == new
    swapped = holds & (jnp.cumsum(holds) - 1 == (noise[1] * stock[new]).astype(jnp.int32))
    changed = jnp.where(slots == slot, new, jnp.where(swapped, old, items))

    forth = past.tilt[slot, new] / jnp.sum(offered)
    back = past.tilt[slot, old] / (jnp.sum(weights) - weights[new] / 2)
    bar = chain.kept.marks.log_likelihood[-1] + jnp.log(noise[2] * forth / back)
    possible = (new != old) & (offered[new] > 0) & fits(past.unseen, changed)

    first = jnp.argmin(jnp.where(changed != items, past.times[:-1], past.times[-1]))
    marks = jax.tree.map(lambda x: x.at[-1].set(x[first]), chain.kept.marks)
    time = past.following[past.times[first]]
    begun = _Chain(chain.kept, Trail(changed, marks), time, bar, possible, chain.left - 1)
    return select(~chain.busy & (chain.left > 0), begun, chain)


def _advance(blueprint: Blueprint, config: SearchConfig, past: _Past, chain: _Chain) -> _Chain:
    """Replay one more state of a chain's proposal, and accept or reject it if that is settled."""
    record, env, time = past.record, blueprint.env, chain.time
    items, marks = chain.tried
    state = env.with_unseen(at(record.states, time), record.seat, record.items_at(time, items))
    memories, opinion = blueprint.take_turn(state, record.partners, at(marks.memories, -1))
    mover = env.mover(state)
    evidence = log_likelihood(opinion.gaps[record.actions[time]], record.doubt[mover], config)
    evidence = jnp.where((mover != record.seat) & (time < record.time), evidence, 0.0)
    mark = Mark(memories, marks.log_likelihood[-1] + evidence)
    tried = Trail(items, select(past.times > time, repeated(mark, len(past.times)), marks))

    time = past.following[jnp.minimum(time + 1, past.times[-1])]
    alive = chain.busy & (tried.marks.log_likelihood[-1] >= chain.bar)
    finished = time > record.time
    kept = select(alive & finished, tried, chain.kept)
    return _Chain(kept, tried, time, chain.bar, alive & ~finished, chain.left)
