"""The contract of a policy: how one seat chooses, whether trained or scripted."""

import abc
import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from .env import Box, Env
from .env.bits import pack_bits
from .precision import In32Bits


class Policy(In32Bits, abc.ABC):
    """One seat's player. Any two policies of a game can sit at one table.

    Attributes:
        env: the game it was made for.
        view: the view that `act` expects, or None for the game's default.
    """

    env: Env[Any]
    view: str | None = None

    @property
    def rests(self) -> bool:
        """Whether a call off turn leaves the memory as it is, and so may be left out."""
        return not jax.tree.leaves(jax.eval_shape(self.init_memory))

    def init_memory(self) -> Any:
        """The memory at the start of a game."""
        return ()

    @abc.abstractmethod
    def act(
        self, key: Array, memory: Any, obs: Array, legal: Array, acting: ArrayLike, seat: ArrayLike
    ) -> tuple[Any, Array]:
        """The next memory and an action. Call it on every step, on turn or not.

        Args:
            key: a fresh random key.
            memory: from `init_memory` or the previous call.
            obs: f32[...], this seat's observation in `view`.
            legal: bool[actions]; empty where actions are continuous.
            acting: bool[], whether this seat is on turn.
            seat: int[].
        """


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class RandomPolicy(Policy):
    """Uniform play over the legal actions, or within the `finite_bounds` of a `Box`."""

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
    """A user's scripted player need not be a pytree. `from_pytree` gives the policy back."""
    return _Static(policy) if jax.tree_util.all_leaves([policy]) else policy


def from_pytree(tree: Any) -> Policy:
    """The inverse of `as_pytree`."""
    return tree.policy if isinstance(tree, _Static) else tree


def random_legal(key: Array, legal: Array) -> Array:
    """A uniform choice among the true entries, from one draw a row. bool[..., A] -> int32[...]."""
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
