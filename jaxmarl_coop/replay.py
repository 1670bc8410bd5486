"""Prioritised replay on the device (arXiv:1511.05952): a ring of items of any pytree type.

There is no sum tree. Sums taken afresh for each batch are a few kernels, and cannot drift.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

_FLOOR = 1e-6  # An item that is fitted exactly must still be drawn, and have a finite weight.
_FLAT_LIMIT = 2**13  # On a CPU, a larger buffer is searched in two levels.
_BLOCK = 32


class Replay(NamedTuple):
    """Slots 0 to `size` - 1 are filled; the oldest item leaves first."""

    items: Any  # [capacity, ...]
    priority: Array  # f32[capacity], 0 where empty
    cursor: Array  # int32[], the next slot to write
    size: Array  # int32[]


class Sample(NamedTuple):
    """A sample is a batch drawn from a `Replay`."""

    items: Any  # [batch, ...]
    slots: Array  # int32[batch]
    weight: Array  # f32[batch], (size·probability)^-β, not yet divided by the largest


def init(item: Any, capacity: int) -> Replay:
    """Return an empty buffer for items with the shapes and dtypes of `item`."""
    items = jax.tree.map(lambda x: jnp.zeros((capacity, *x.shape), x.dtype), item)
    return Replay(items, jnp.zeros(capacity), jnp.int32(0), jnp.int32(0))


def add(replay: Replay, items: Any, priority: Array, keep: Array | None = None) -> Replay:
    """Store [n, ...] items with f32[n] priorities: all, or those marked in bool[n] `keep`."""
    capacity, offered = len(replay.priority), len(priority)
    if offered > capacity:
        raise ValueError(f"cannot add {offered} items at once to a buffer of {capacity}.")
    order = jnp.arange(offered)
    if keep is None:
        count, slots = jnp.int32(offered), (replay.cursor + order) % capacity
    else:
        count = jnp.sum(keep, dtype=jnp.int32)
        slots = jnp.where(keep, (replay.cursor + jnp.cumsum(keep) - 1) % capacity, capacity + order)

    def write(stored: Array, new: Array) -> Array:
        return stored.at[slots].set(new, mode="drop", unique_indices=True)

    return Replay(
        items=jax.tree.map(write, replay.items, items),
        priority=write(replay.priority, jnp.maximum(priority, _FLOOR)),
        cursor=(replay.cursor + count) % capacity,
        size=jnp.minimum(replay.size + count, capacity),
    )


def sample(replay: Replay, key: Array, batch: int, alpha: ArrayLike, beta: ArrayLike) -> Sample:
    """Draw in proportion to priority^alpha, once from each of `batch` equal parts of the total."""
    mass = jnp.where(replay.priority > 0, replay.priority**alpha, 0.0)
    flat = len(mass) <= _FLAT_LIMIT or jax.default_backend() != "cpu"
    blocks = mass[:, None] if flat else jnp.pad(mass, (0, -len(mass) % _BLOCK)).reshape(-1, _BLOCK)
    sums = jnp.sum(blocks, axis=1)
    cumulative = jnp.cumsum(sums)
    points = (jnp.arange(batch) + jax.random.uniform(key, (batch,))) * (cumulative[-1] / batch)
    slots = jnp.searchsorted(cumulative, points, side="right", method="scan_unrolled")
    if not flat:
        rest = points - (cumulative[slots] - sums[slots])
        passed = jnp.cumsum(blocks[slots], axis=1)[:, :-1] <= rest[:, None]
        slots = slots * _BLOCK + jnp.sum(passed, axis=1, dtype=slots.dtype)
    slots = jnp.clip(slots, 0, replay.size - 1)  # Rounding can carry a point past the last item.
    weight = (replay.size * mass[slots] / cumulative[-1]) ** -jnp.asarray(beta)
    items = jax.tree.map(lambda stored: stored.at[slots].get(mode="clip"), replay.items)
    return Sample(items, slots, weight)


def reprioritize(replay: Replay, slots: Array, priority: Array) -> Replay:
    """Renew the priorities of sampled slots. A repeated slot takes the largest of its values."""
    cleared = replay.priority.at[slots].set(_FLOOR)
    return replay._replace(priority=cleared.at[slots].max(priority))


def largest_weight(replay: Replay, alpha: ArrayLike, beta: ArrayLike) -> Array:
    """Return f32[]: the weight that `sample` would give to the least likely item."""
    stored, mass = replay.priority > 0, replay.priority**alpha
    least = jnp.min(mass, where=stored, initial=jnp.inf)
    return (replay.size * least / jnp.sum(mass, where=stored)) ** -jnp.asarray(beta)


def largest_priority(replay: Replay) -> Array:
    """Return f32[]: the priority at which a new item is as likely to be drawn as any."""
    return jnp.where(replay.size > 0, jnp.max(replay.priority), 1.0)
