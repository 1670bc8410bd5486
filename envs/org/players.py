"""Scripted players: the local optimum, and the global one."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.policy import Policy

from . import rules, solver
from .game import Org


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class AlwaysBalance(Policy):
    """No agent gains by leaving it alone."""

    env: Org

    def __post_init__(self) -> None:
        if not isinstance(self.env, Org):
            raise UserError(f"this player plays Org, not {type(self.env).__name__}.")

    def act(
        self,
        key: Array,
        memory: Any,
        obs: Array,
        legal: Array,
        acting: ArrayLike,
        seat: ArrayLike,
    ) -> tuple[Any, Array]:
        return memory, jnp.int32(rules.BALANCE)


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Optimal(AlwaysBalance):
    """The solver's plan. It counts the steps, and takes its role from its seat."""

    def init_memory(self) -> Array:
        return jnp.int32(0)

    def act(
        self,
        key: Array,
        memory: Array,
        obs: Array,
        legal: Array,
        acting: ArrayLike,
        seat: ArrayLike,
    ) -> tuple[Array, Array]:
        ends = jnp.asarray(solver.solve(self.env.agents, self.env.many).plan.cumsum(axis=1))
        own = jnp.sum(ends[jnp.minimum(memory, rules.STEPS - 1)] <= seat, dtype=jnp.int32)
        return memory + 1, own
