"""How value learners depart from their best action."""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from .policy import random_legal


def epsilon_ladder(base: ArrayLike, alpha: ArrayLike, levels: int) -> Array:
    """f32[levels]: base^(1 + alpha·i/(levels - 1)) (Ape-X, arXiv:1803.00933); 0 under 1e-6."""
    ladder = jnp.power(base, 1 + alpha * jnp.linspace(0, 1, levels))
    return jnp.where(ladder < 1e-6, 0.0, ladder)


def temperature_ladder(highest: float, lowest: float, levels: int) -> Array:
    """f32[levels], evenly spaced in the logarithm."""
    return jnp.geomspace(highest, lowest, levels)


def boltzmann(key: Array, q: Array, legal: Array, temperature: Array) -> Array:
    """A draw from the legal softmax of q/temperature. [..., A], bool[..., A], [...] -> [...]."""
    return jax.random.categorical(key, jnp.where(legal, q / temperature[..., None], -jnp.inf))


def epsilon_greedy(key: Array, greedy: Array, legal: Array, epsilon: ArrayLike) -> Array:
    """`greedy`, or with probability `epsilon` a uniform legal action. [...], bool[..., A]."""
    coin_key, choice_key = jax.random.split(key)
    explore = jax.random.uniform(coin_key, greedy.shape) < epsilon
    return jnp.where(explore, random_legal(choice_key, legal), greedy)
