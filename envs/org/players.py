"""Provide Org's scripted players, one at a local optimum and one at the global optimum."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from .._shared.scripted import Scripted
from . import rules, solver
from .game import Org


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class AlwaysBalance(Scripted):
    """This player always balances. If all do, no agent gains by changing alone."""

    env: Org
    plays = Org

    def choose(self, obs: Array, legal: Array, seat: ArrayLike) -> Array:
        return jnp.int32(rules.BALANCE)


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Optimal(AlwaysBalance):
    """This player follows the solver's plan. It counts the steps, and its seat gives its role."""

    def init_memory(self) -> Array:
        return jnp.int32(0)

    def act(
        self, key: Array, memory: Any, obs: Array, legal: Array, acting: ArrayLike, seat: ArrayLike
    ) -> tuple[Array, Array]:
        _, plan = solver.solve(self.env.agents, self.env.many)
        ends = jnp.asarray(plan.cumsum(axis=1))
        own = jnp.sum(ends[jnp.minimum(memory, rules.STEPS - 1)] <= seat, dtype=jnp.int32)
        return memory + 1, own
