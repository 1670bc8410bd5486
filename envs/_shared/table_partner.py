"""Give Arms and Blocks partners whose convention is a lookup table, and an oracle for seat 0."""

import abc
import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.capabilities import Conventional
from jaxmarl_coop.errors import UserError

from .scripted import Scripted
from .tiny_game import State, TinyGame


class TableGame(TinyGame[State], Conventional):
    """In this kind of tiny game, a partner's convention is a lookup table, written as digits."""

    inverted: bool
    optimal_mask: bool

    @property
    @abc.abstractmethod
    def table_shape(self) -> tuple[int, int]:
        """Return how many entries a lookup table has, and how many values each may take."""

    @abc.abstractmethod
    def table_action(self, table: Array, obs: Array) -> Array:
        """Return the int32[] action that a partner with this lookup table plays on `obs`."""

    @abc.abstractmethod
    def good_actions(self, state: State) -> Array:
        """Return bool[actions], true for seat 0's actions that are optimal with some partner."""

    def legal_actions(self, state: State) -> Array:
        legal = super().legal_actions(state)
        return legal.at[0].set(self.good_actions(state)) if self.optimal_mask else legal

    def inverted_task(self) -> Self:
        return dataclasses.replace(self, inverted=not self.inverted)  # type: ignore[type-var]

    def with_optimal_mask(self) -> Self:
        return dataclasses.replace(self, optimal_mask=True)  # type: ignore[type-var]

    def table_partner(self, digits: str) -> "TablePartner":
        entries, values = self.table_shape
        parts = digits.split("-") if "-" in digits else list(digits)
        if len(parts) != entries or not all(x.isdecimal() and int(x) < values for x in parts):
            raise UserError(
                f"a lookup table of this game has {entries} entries from 0 to {values - 1}, "
                f"written as digits or with a - between them, not {digits!r}."
            )
        return TablePartner(np.array([int(x) for x in parts], np.int32), self)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class TablePartner(Scripted):
    """This partner follows a lookup table. That is a pytree leaf, so partners can be batched."""

    table: Any  # int32[entries]
    env: TableGame[Any] = dataclasses.field(metadata={"static": True})
    plays = TableGame

    def choose(self, obs: Array, legal: Array, seat: ArrayLike) -> Array:
        return self.env.table_action(jnp.asarray(self.table), obs)
