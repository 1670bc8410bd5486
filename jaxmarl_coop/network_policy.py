"""A trained network as a policy."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from .env import Box, Env
from .env.calibration import Calibration
from .exploration import boltzmann, gaussian, into_box
from .losses import legal_argmax
from .networks import Network, Outputs
from .policy import Policy

_STATIC = {"static": True}


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class NetworkPolicy(Policy):
    """A NetworkPolicy plays by a trained network. As a pytree, its leaves are the parameters.

    Attributes:
        own_turns_only: whether the memory stays as it is on the other seats' turns.
        greedy: if false, it samples from the softmax of its outputs, or from their Gaussian.
        independent: whether each seat has parameters of its own, along their first axis.
        temperature: divides the outputs before that softmax.
        calibration: each seat's own units of observations and actions.
    """

    params: Any
    network: Network = dataclasses.field(metadata=_STATIC)
    env: Env[Any] = dataclasses.field(metadata=_STATIC)
    view: str | None = dataclasses.field(default=None, metadata=_STATIC)
    own_turns_only: bool = dataclasses.field(default=False, metadata=_STATIC)
    greedy: bool = dataclasses.field(default=True, metadata=_STATIC)
    independent: bool = dataclasses.field(default=False, metadata=_STATIC)
    temperature: float = dataclasses.field(default=1.0, metadata=_STATIC)
    calibration: Calibration = dataclasses.field(default=Calibration(), metadata=_STATIC)

    @property
    def rests(self) -> bool:
        return self.own_turns_only or not self.network.memory_size

    def init_memory(self) -> Array:
        return jnp.zeros(self.network.memory_size)

    def act(
        self,
        key: Array,
        memory: Array,
        obs: Array,
        legal: Array,
        acting: ArrayLike,
        seat: ArrayLike,
    ) -> tuple[Array, Array]:
        moved, outputs = self.consider(memory, obs, acting, seat)
        if isinstance(box := self.env.action_spec, Box):
            mean, std = gaussian(outputs)
            drawn = mean if self.greedy else mean + std * jax.random.normal(key, mean.shape)
            return moved, into_box(self.calibration.action(drawn, seat), box)
        if self.greedy:
            return moved, legal_argmax(outputs, legal)
        return moved, boltzmann(key, outputs, legal, jnp.float32(self.temperature))

    def consider(
        self, memory: Array, obs: Array, acting: ArrayLike, seat: ArrayLike
    ) -> tuple[Array, Array]:
        """Return the next memory, and the advantages or logits by which `act` chooses."""
        moved, outputs = self.outputs(memory, obs, acting, seat)
        return moved, outputs.advantage

    def outputs(
        self, memory: Array, obs: Array, acting: ArrayLike, seat: ArrayLike
    ) -> tuple[Array, Outputs]:
        """Return the next memory, and all that the network's heads give."""
        params = self.params
        if self.independent:
            params = jax.tree.map(lambda x: jnp.asarray(x)[seat], params)
        seen = self.calibration.inputs(jnp.ravel(obs), seat)
        result: Any = self.network.apply(params, memory, seen)
        moved, outputs = result
        if self.own_turns_only:
            moved = jnp.where(acting, moved, memory)
        return moved, outputs
