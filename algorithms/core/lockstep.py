"""Branches and loops that stay cheap when seeds or seats run side by side under `vmap`.

Where the members of a batch may disagree, JAX selects among whole operands, and a replay buffer is
one. Here all members take the same path, and a member that did not need it discards its result.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import custom_vmap

from jaxmarl_coop.env import Tree, select


@custom_vmap
def largest(value: Array) -> Array:
    """Return the largest of a scalar over all enclosing `vmap`s, or outside any the scalar."""
    return value


@largest.def_vmap
def _largest_of_batch(size: int, batched: Sequence[Any], values: Array) -> tuple[Array, bool]:
    return largest(jnp.max(values)), False


def cond(ready: Array, run: Callable[[], Tree], skip: Callable[[], Tree]) -> Tree:
    """Branch like `jax.lax.cond`, given a cheap `skip`. Under `vmap` only results are selected."""
    return jax.lax.cond(largest(ready), lambda: select(_asked(ready), run(), skip()), skip)


@custom_vmap
def _asked(ready: Array) -> Array:
    """Say whether this member wanted the branch that runs. A lone one always did."""
    return jnp.ones_like(ready)


@_asked.def_vmap
def _asked_in_batch(size: int, batched: Sequence[Any], ready: Array) -> tuple[Array, bool]:
    return ready, batched[0]
