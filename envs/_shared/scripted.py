"""Provide the base class of the games' scripted players."""

import abc
from typing import Any, ClassVar

from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.policy import Policy


class Scripted(Policy):
    """A scripted player has no memory and draws nothing. It refuses any game but a `plays`."""

    plays: ClassVar[type]

    def __post_init__(self) -> None:
        if not isinstance(self.env, self.plays):
            player, given = type(self).__name__, type(self.env).__name__
            raise UserError(f"the player {player} plays {self.plays.__name__}, not {given}.")

    @abc.abstractmethod
    def choose(self, obs: Array, legal: Array, seat: ArrayLike) -> Array:
        """Return the int32[] action for one seat's observation and bool[actions] legal mask."""

    def act(
        self, key: Array, memory: Any, obs: Array, legal: Array, acting: ArrayLike, seat: ArrayLike
    ) -> tuple[Any, Array]:
        return memory, self.choose(obs, legal, seat)
