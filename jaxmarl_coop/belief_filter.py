"""Beliefs about other agents from noisy observations of their actions (IA2C, arXiv:2010.08030).

With `noise` δ and A actions, an action is seen rightly with probability 1 - δ, and as each other
one with δ/(A - 1). All functions are pure, and take any leading batch axes.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from .errors import UserError

MAX_POPULATION = 4096
PAPER_MODELS = ((0.8, 0.1, 0.1), (0.6, 0.2, 0.2), (0.4, 0.3, 0.3))


class Filtered(NamedTuple):
    """This is the result of observing one agent once."""

    belief: Array  # f32[..., models], after it
    posterior: Array  # f32[..., actions], what the agent has just done
    forecast: Array  # f32[..., actions], what it will do next, by the new belief


class Population(NamedTuple):
    """This is the result of observing many anonymous agents once."""

    totals: Array  # f32[..., actions], the counts seen so far
    shares: Array  # f32[..., actions], the expected share that has just taken each action


def confusion(actions: int, noise: ArrayLike) -> Array:
    """Return f32[actions, actions]: the chance that each action is seen as each."""
    return jnp.where(np.eye(actions, dtype=bool), 1 - noise, noise / (actions - 1))


def spanning_models(actions: int, focus: float = 0.9) -> Array:
    """Return f32[actions + 1, actions]: one model that favours each action, and a uniform one."""
    return jnp.vstack([confusion(actions, 1 - focus), jnp.full(actions, 1 / actions)])


def random_models(key: Array, count: int, actions: int) -> Array:
    """Return f32[count, actions]: uniform entries, with each row divided by its sum."""
    return _normalized(jax.random.uniform(key, (count, actions), minval=1e-6))


def uniform_belief(models: ArrayLike) -> Array:
    """Return the uniform belief f32[..., models], for f32[..., models, actions]."""
    shape = jnp.shape(models)[:-1]
    return jnp.full(shape, 1 / shape[-1], jnp.float32)


def corrupt(key: Array, action: ArrayLike, actions: int, noise: ArrayLike) -> Array:
    """Return int32[...]: how int[...] actions are seen."""
    draw = jax.random.uniform(key, jnp.shape(action))
    # A draw below the noise is uniform again once scaled, so it also picks the wrong action.
    shift = jnp.minimum(draw / jnp.maximum(noise, 1e-30) * (actions - 1), actions - 2)
    return (action + jnp.where(draw < noise, 1 + shift.astype(jnp.int32), 0)) % actions


def update(belief: ArrayLike, models: ArrayLike, seen: ArrayLike, noise: ArrayLike) -> Filtered:
    """Apply Bayes' rule for one agent: b'(m) ∝ b(m)·Σ_a M[m, a]·K[a, seen].

    Args:
        belief: f32[..., models]. It need not sum to 1.
        models: f32[..., models, actions], each one's chances for this step. They may be fixed, or
            the outputs of policies for the situation at hand.
        seen: int[...], the action as it was seen.
        noise: δ.

    A observation that no believed model can explain leaves the belief as it is.
    """
    belief, models = jnp.asarray(belief), jnp.asarray(models)
    likelihood = confusion(models.shape[-1], noise)[jnp.asarray(seen)]
    joint = belief[..., None] * models * likelihood[..., None, :]
    explained = jnp.sum(joint, axis=(-2, -1))[..., None] > 0
    after = _normalized(jnp.where(explained, jnp.sum(joint, axis=-1), belief))
    posterior = _normalized(jnp.where(explained, jnp.sum(joint, axis=-2), likelihood))
    return Filtered(after, posterior, jnp.sum(after[..., None] * models, axis=-2))


def concentration(totals: ArrayLike, noise: ArrayLike) -> Array:
    """Return f32[..., actions]: the Dirichlet's 1 + max(0, K⁻¹·totals). It needs δ < 1 - 1/A."""
    totals = jnp.asarray(totals, jnp.float32)
    wrong = noise / (totals.shape[-1] - 1)
    rectified = (totals - wrong * jnp.sum(totals, axis=-1, keepdims=True)) / (1 - noise - wrong)
    return 1 + jnp.maximum(rectified, 0)


def update_population(totals: ArrayLike, seen: ArrayLike, noise: ArrayLike) -> Population:
    """Update the Dirichlet form (arXiv:2106.09825), at a cost that does not grow with the agents.

    Args:
        totals: f32[..., actions], the counts seen before this step; zeros at the start.
        seen: [..., actions], the counts seen in this step.
        noise: δ.
    """
    alpha, seen = concentration(totals, noise), jnp.asarray(seen, jnp.float32)
    wrong = noise / (alpha.shape[-1] - 1)

    def confused(x: Array) -> Array:
        return x * (1 - noise - wrong) + jnp.sum(x, axis=-1, keepdims=True) * wrong

    return Population(seen + totals, _normalized(alpha * confused(seen / confused(alpha))))


def corrupt_counts(key: Array, counts: ArrayLike, noise: float, most: int) -> Array:
    """Return int32[..., actions]: how the counts of at most `most` agents' actions are seen.

    The result is distributed as if each agent were corrupted on its own, but takes 2A - 1 draws.
    `noise` and `most` are plain numbers, since they decide tables.
    """
    counts = jnp.asarray(counts, jnp.int32)
    actions = counts.shape[-1]
    if not (0 <= noise <= 1 - 1 / actions and 0 < most <= MAX_POPULATION):
        raise UserError(
            f"corrupt_counts needs noise from 0 to {1 - 1 / actions:.3g} and most from 1 to "
            f"{MAX_POPULATION}, not {noise} and {most}."
        )
    # The same as δ: with this chance an action is replaced by any action, itself included.
    draws = jax.random.uniform(key, (*counts.shape[:-1], 2 * actions - 1))
    replaced = _binomial(draws[..., :actions], counts, noise * actions / (actions - 1), most)
    left, spread = jnp.sum(replaced, axis=-1), []
    for action in range(actions - 1):
        spread.append(_binomial(draws[..., actions + action], left, 1 / (actions - action), most))
        left -= spread[-1]
    return counts - replaced + jnp.stack([*spread, left], axis=-1)


def _binomial(draw: Array, trials: Array, chance: float, most: int) -> Array:
    """Draw by binary search, since `jax.random.binomial` loops until every lane has accepted."""
    table = _binomial_table(min(chance, 1.0), most)
    flat, width, below = jnp.asarray(table.ravel()), table.shape[1], jnp.zeros_like(trials)
    for bit in reversed(range(most.bit_length())):
        below += (flat[trials * width + below + (1 << bit) - 1] <= draw) << bit
    return below


@functools.lru_cache(maxsize=32)
def _binomial_table(chance: float, most: int) -> np.ndarray:
    """Return f32[most + 1, a power of two], the chance of at most k successes in n trials."""
    table = np.ones((most + 1, 1 << most.bit_length()))
    for n in range(1, most + 1):
        before = table[n - 1, :n]
        table[n, :n] = (1 - chance) * before + chance * np.append(0, before[:-1])
    return table.astype(np.float32)


def _normalized(weights: Array) -> Array:
    return weights / jnp.sum(weights, axis=-1, keepdims=True)
