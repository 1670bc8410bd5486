"""How policies depart from their best action."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from .env import Box, Env
from .policy import Policy, from_pytree, random_legal

FIRST_STD = 0.5  # of an untrained network, where the bounds are at -1 and 1
_LOG_STD_RANGE = (-5.0, 2.0)


def epsilon_ladder(base: ArrayLike, alpha: ArrayLike, levels: int) -> Array:
    """Return f32[levels]: base^(1 + alpha·i/(levels - 1)) (arXiv:1803.00933), or 0 under 1e-6."""
    ladder = jnp.power(base, 1 + alpha * jnp.linspace(0, 1, levels))
    return jnp.where(ladder < 1e-6, 0.0, ladder)


def temperature_ladder(highest: float, lowest: float, levels: int) -> Array:
    """f32[levels], evenly spaced in the logarithm."""
    return jnp.geomspace(highest, lowest, levels)


def boltzmann(key: Array, q: Array, legal: Array, temperature: Array) -> Array:
    """Draw from the legal softmax of q/temperature. [..., A], bool[..., A], [...] -> [...]."""
    return jax.random.categorical(key, jnp.where(legal, q / temperature[..., None], -jnp.inf))


def epsilon_greedy(key: Array, greedy: Array, legal: Array, epsilon: ArrayLike) -> Array:
    """Return `greedy`, or with chance `epsilon` a uniform legal action. [...], bool[..., A]."""
    coin_key, choice_key = jax.random.split(key)
    explore = jax.random.uniform(coin_key, greedy.shape) < epsilon
    return jnp.where(explore, random_legal(choice_key, legal), greedy)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class Exploring(Policy):
    """This policy follows another, but for an epsilon that each seat draws when a game begins."""

    tree: Any  # the policy, `as_pytree`
    epsilons: Array  # f32[rungs]

    @property
    def policy(self) -> Policy:
        """Return the policy that it departs from."""
        return from_pytree(self.tree)

    @property
    def env(self) -> Env[Any]:  # type: ignore[override]
        return self.policy.env

    @property
    def view(self) -> str | None:  # type: ignore[override]
        return self.policy.view

    @property
    def rests(self) -> bool:
        return self.policy.rests

    def init_memory(self) -> tuple[Any, Array]:
        return self.policy.init_memory(), jnp.float32(-1)

    def act(
        self, key: Array, memory: Any, obs: Array, legal: Array, acting: ArrayLike, seat: ArrayLike
    ) -> tuple[Any, Array]:
        own_key, rung_key, coin_key = jax.random.split(key, 3)
        moved, action = self.policy.act(own_key, memory[0], obs, legal, acting, seat)
        epsilon = jnp.where(memory[1] < 0, jax.random.choice(rung_key, self.epsilons), memory[1])
        return (moved, epsilon), epsilon_greedy(coin_key, jnp.asarray(action), legal, epsilon)


def gaussian(outputs: Array) -> tuple[Array, Array]:
    """Return the means and standard deviations in a network's outputs. [..., 2k] -> [..., k]."""
    mean, log_std = jnp.split(outputs, 2, axis=-1)
    return mean, jnp.exp(jnp.clip(log_std + math.log(FIRST_STD), *_LOG_STD_RANGE))


def into_box(action: Array, box: Box) -> Array:
    """Map a draw into the box, with -1 and 1 at any finite bounds. [..., k] -> [..., *shape]."""
    centre, radius, low, high = np.array([*box.units, *box.bounds], np.float32)
    return jnp.clip(centre + action.reshape(*action.shape[:-1], *box.shape) * radius, low, high)
