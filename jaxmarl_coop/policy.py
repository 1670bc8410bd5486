"""Define what a policy is: how one agent chooses its actions, whether trained or scripted."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from .env import Box, Env, select
from .env.bits import pack_bits
from .precision import In32Bits


class Policy(In32Bits, abc.ABC):
    """A policy plays one seat of a game. Any policies of one game can play together.

    Whatever it remembers lives in a *memory*, a pytree that the caller carries through a game:

        memory = policy.init_memory()
        obs, legal = env.observe(state, policy.view)[seat], env.legal_actions(state)[seat]
        memory, action = policy.act(key, memory, obs, legal, env.acting(state)[seat], seat)

    Attributes:
        env: the game that it was made for.
        view: the view that `act` expects, or None for the game's default.
    """

    env: Env[Any]
    view: str | None = None

    @property
    def rests(self) -> bool:
        """Return whether `act` keeps the memory as it is off turn, so that call can be skipped."""
        return not jax.tree.leaves(jax.eval_shape(self.init_memory))

    def init_memory(self) -> Any:
        """Return the memory at the start of a game. By default it is empty."""
        return ()

    @abc.abstractmethod
    def act(
        self, key: Array, memory: Any, obs: Array, legal: Array, acting: ArrayLike, seat: ArrayLike
    ) -> tuple[Any, Array]:
        """Return the next memory and an action. Call it on every step, on turn or not.

        The action is int32[], or f32[*action_spec.shape] in a continuous game.

        Args:
            key: a fresh random key.
            memory: the result of `init_memory`, or of the previous call.
            obs: f32[...], this seat's observation in `view`.
            legal: bool[actions], its legal actions; empty in a continuous game.
            acting: bool[], whether it is on turn.
            seat: int[], its index among the agents.
        """


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class RandomPolicy(Policy):
    """This policy plays uniformly among the legal actions, or within a `Box`'s `finite_bounds`."""

    env: Env[Any]

    def act(
        self, key: Array, memory: Any, obs: Array, legal: Array, acting: ArrayLike, seat: ArrayLike
    ) -> tuple[Any, Array]:
        spec = self.env.action_spec
        if isinstance(spec, Box):
            low, high = spec.finite_bounds
            return memory, jax.random.uniform(key, spec.shape, minval=low, maxval=high)
        return memory, random_legal(key, legal)


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, eq=False)
class _Static:
    policy: Policy


def as_pytree(policy: Policy) -> Any:
    """Return `policy` in a form that `jit` accepts, even if its class is not a pytree."""
    return _Static(policy) if jax.tree_util.all_leaves([policy]) else policy


def from_pytree(tree: Any) -> Policy:
    """Return the policy that `as_pytree` was given."""
    return tree.policy if isinstance(tree, _Static) else tree


def for_mover(
    act: Callable[[Any], tuple[Any, Any]], moving: Array, memories: Any
) -> tuple[Any, Any]:
    """Call `act(memory)` for the seat that bool[S] `moving` marks, as a policy that `rests` allows.

    Return the [S, ...] memories with only that seat's moved, and the second result of `act`.
    """
    memory, result = act(jax.tree.map(lambda x: x[jnp.argmax(moving)], memories))
    return select(moving, jax.tree.map(lambda x: jnp.asarray(x)[None], memory), memories), result


def random_legal(key: Array, legal: Array) -> Array:
    """Draw an int32[...] action uniformly from each row of the mask bool[..., actions]."""
    count = jnp.sum(legal, axis=-1, dtype=jnp.int32)
    rank = jnp.minimum((jax.random.uniform(key, count.shape) * count).astype(jnp.int32), count - 1)
    return jnp.sum(_running_count(legal) <= rank[..., None], axis=-1, dtype=jnp.int32)


def _running_count(marks: Array) -> Array:
    size = marks.shape[-1]
    if size > 32:
        return jnp.cumsum(marks, axis=-1)
    # Counting the bits of one word is many times faster than a cumulative sum on a CPU.
    up_to = np.array([2 ** (i + 1) - 1 for i in range(size)], np.uint32)
    return jax.lax.population_count(pack_bits(marks) & up_to).astype(jnp.int32)
