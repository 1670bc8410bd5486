"""A trained belief: what a seat's hidden items are likely to be, given how its partners play."""

import dataclasses
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import Array

from ..env import Env
from ..env.unseen import Unseen
from ..losses import q_of
from ..precision import In32Bits
from .base import unroll
from .belief import BeliefNetwork

_STATIC = {"static": True}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class BeliefModel(In32Bits):
    """A BeliefModel is a trained belief network. As a pytree, its leaves are the parameters.

    Attributes:
        own_turns_only: whether it guesses, and moves a seat's memory, on that seat's turns alone.
    """

    params: Any
    network: BeliefNetwork = dataclasses.field(metadata=_STATIC)
    env: Env[Any] = dataclasses.field(metadata=_STATIC)
    view: str | None = dataclasses.field(default=None, metadata=_STATIC)
    own_turns_only: bool = dataclasses.field(default=False, metadata=_STATIC)

    def init_memory(self, games: int) -> Array:
        """Return the f32[games, seats, memory_size] memory with which games begin."""
        return jnp.zeros((games, self.env.num_agents, self.network.memory_size))

    def read(self, memory: Array, states: Any, first: Array) -> tuple[Array, Array, Array]:
        """Follow [T, games, ...] states, with bool[T, games] `first` where a game begins.

        Returns:
            The next memory; the int32[T, games, S] seats that it guesses for, which are all or the
            mover; and their f32[T, games, S, size] contexts, for `nll` and `draw`.
        """
        env = self.env

        def look(state: Any) -> tuple[Array, Array]:
            seats = env.mover(state)[None] if self.own_turns_only else jnp.arange(env.num_agents)
            return seats, jax.vmap(lambda seat: env.observe_packed(state, seat, self.view))(seats)

        seats, packed = jax.vmap(jax.vmap(look))(states)
        obs = env.unpack(packed, self.view).reshape(*seats.shape, -1)
        mover = seats[..., 0] if self.own_turns_only else None
        memory, outputs = unroll(self.network, self.params, memory, obs, first, mover)
        return memory, seats, outputs.advantage

    def nll(self, context: Array, unseen: Unseen) -> Array:
        """Return f32[..., slots] -log P(true item | earlier true items), or 0 in an empty slot."""
        batch = context.shape[:-1]
        # Matrix products are fastest with a single batch axis.
        flat = jax.tree.map(lambda x: x.reshape(-1, *x.shape[len(batch) :]), (context, unseen))
        logits = cast(Array, self.network.apply(self.params, *flat, method="logits"))
        return -q_of(jax.nn.log_softmax(logits), flat[1].items).reshape(*batch, -1)

    def draw(self, key: Array, context: Array, unseen: Unseen) -> Array:
        """Draw int32[..., slots] items. They need not fit the hints and counts."""
        return cast(Array, self.network.apply(self.params, key, context, unseen, method="draw"))
