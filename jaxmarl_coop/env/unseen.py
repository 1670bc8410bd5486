"""Describe what a seat cannot see as items drawn from a stock, and sample its grounded belief.

The grounded belief takes no meaning from anybody's choices. With m_j the classes that slot j
allows, n the stock and k_j the earlier slots that hold x_j, P(x) ∝ Π_j m_j(x_j)·(n(x_j) - k_j).
All functions take any leading batch axes.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


class Unseen(NamedTuple):
    """This holds one seat's hidden items, such as its own cards, and what it knows of them."""

    items: Array  # int32[slots], the true class of each; -1 in an empty slot
    allowed: Array  # bool[slots, classes]
    stock: Array  # int32[classes], the copies that the seat has not seen, `items` among them


class Moved(NamedTuple):
    """This says where one step took the item in each of a seat's slots."""

    slots: Array  # int32[slots], the slot that holds it now, unless it has left
    shown: Array  # int32[slots], its class if it has left, which shows it to the seat; else -1


def grounded_weights(unseen: Unseen, slot: int, earlier: Array) -> Array:
    """Return f32[..., classes] copies that `slot` may hold once `earlier` slots have theirs."""
    return unseen.allowed[..., slot, :] * jnp.maximum(unseen.stock - earlier, 0.0)


def grounded_nll(unseen: Unseen) -> Array:
    """Return f32[..., slots], -log P(true item | earlier true items); 0 in an empty slot."""
    held = one_hot(unseen, unseen.items)
    left = unseen.stock[..., None, :] - (jnp.cumsum(held, axis=-2) - held)
    weights = unseen.allowed * left
    chance = jnp.sum(weights * held, axis=-1) / jnp.maximum(jnp.sum(weights, axis=-1), 1)
    return -jnp.log(jnp.where(unseen.items >= 0, chance, 1.0))


def draw_grounded(key: Array, unseen: Unseen) -> tuple[Array, Array]:
    """Draw int32[..., slots] items, and bool[...], whether to accept them as an exact sample.

    Slots are filled in turn by `grounded_weights`. That favours a draw which leaves the later slots
    few choices, by the product of their totals, so a draw is accepted in proportion to it. Where
    each slot's classes either contain an earlier slot's or avoid them, as with Hanabi's hints, the
    totals never vary and every draw is accepted.
    """
    *batch, slots = unseen.items.shape
    noise = jax.random.uniform(key, (1 + slots, *batch))
    earlier, odds, items = jnp.zeros(unseen.stock.shape), jnp.ones(batch), []
    for slot in range(slots):
        weights, held = grounded_weights(unseen, slot, earlier), unseen.items[..., slot] >= 0
        odds *= jnp.where(held, jnp.sum(weights, axis=-1) / _largest_total(unseen, slot), 1.0)
        items.append(jnp.where(held, pick(noise[slot], weights), -1))
        earlier += one_hot(unseen, items[-1])
    return jnp.stack(items, axis=-1), noise[slots] < odds


def first_fitting(
    draw: Callable[[Array], tuple[Array, Array]], key: Array, unseen: Unseen, tries: int
) -> tuple[Array, Array]:
    """Return the first of `tries` samples of `draw(key)` that is accepted and `fits`.

    The second result is bool[...], whether there was one. Where not, the items are the true ones.
    """
    guesses, accepted = jax.vmap(draw)(jax.random.split(key, tries))
    guesses = jnp.where(unseen.items >= 0, guesses, -1)
    good = accepted & fits(unseen, guesses)
    items = unseen.items
    for attempt in reversed(range(tries)):
        items = jnp.where(good[attempt, ..., None], guesses[attempt], items)
    return items, jnp.any(good, axis=0)


def fits(unseen: Unseen, items: Array) -> Array:
    """Return bool[...], whether int32[..., slots] `items` respect every slot and the stock."""
    held = one_hot(unseen, items)
    allowed = jnp.any(unseen.allowed & (held > 0), axis=-1) == (unseen.items >= 0)
    return jnp.all(allowed, axis=-1) & jnp.all(jnp.sum(held, axis=-2) <= unseen.stock, axis=-1)


def pick(noise: Array, weights: Array) -> Array:
    """Turn uniform `noise` into an int32[...] class, in proportion to f32[..., classes] weights."""
    classes = weights.shape[-1]
    # A product is many times faster than a cumulative sum on a CPU.
    running = jnp.matmul(weights, np.tri(classes, dtype=np.float32).T, precision="highest")
    passed = running[..., :-1] <= noise[..., None] * running[..., -1:]
    return jnp.sum(passed, axis=-1, dtype=jnp.int32)


def one_hot(unseen: Unseen, items: Array) -> Array:
    """Return the f32[..., classes] one-hot codes of `items`, with all zeros for -1."""
    return jax.nn.one_hot(items, unseen.stock.shape[-1], dtype=jnp.float32)


def _largest_total(unseen: Unseen, slot: int) -> Array:
    """Bound the sum of `slot`'s weights: an earlier slot within its classes takes one copy."""
    own = unseen.allowed[..., slot, :]
    within = jnp.all(own[..., None, :] | ~unseen.allowed[..., :slot, :], axis=-1)
    taken = jnp.sum(within & (unseen.items[..., :slot] >= 0), axis=-1)
    return jnp.maximum(jnp.sum(own * unseen.stock, axis=-1) - taken, 1)
