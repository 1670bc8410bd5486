"""What all networks share: three stages, of which only the middle one runs inside a time loop."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from ..precision import in_32_bits, layer_product

Params = Any
Dense = functools.partial(nn.Dense, dot_general=layer_product)
_FUSED_STEPS = 40


class Outputs(NamedTuple):
    """A network's heads."""

    value: Array  # f32[...]
    advantage: Array  # f32[..., actions]: Q-values up to a constant, or a policy's parameters
    label_logits: Array  # f32[..., slots, classes]
    atom_logits: Array | None = None  # f32[..., actions, atoms], of a categorical value
    features: Array | None = None  # f32[..., features], the vector that the heads read


class Network(nn.Module, kw_only=True):
    """A recurrent network over flat observations, with any leading batch axes.

    Its memory is one f32[memory_size] vector that starts at zero.
    """

    inputs: int
    actions: int
    label_shape: tuple[int, int] = (0, 0)
    input_scale: float = 1.0

    @property
    def memory_size(self) -> int:
        """0 for a network without memory."""
        return 0

    @property
    def light_cell(self) -> bool:
        """Whether `cell` is elementwise."""
        return False

    def embed(self, obs: Array) -> tuple[Array, Any]:
        """All that needs no memory: the input of `cell`, and what goes round it to `heads`."""
        raise NotImplementedError

    def cell(self, memory: Array, rnn_input: Array) -> tuple[Array, Array]:
        """The next memory, and what it passes to `heads`."""
        return memory, rnn_input

    def heads(self, skip: Any, rnn_output: Array) -> Outputs:
        """The outputs."""
        raise NotImplementedError

    def enter(self, obs: Array) -> tuple[Array, Any]:
        """`embed` of the scaled observation."""
        return self.embed(obs if self.input_scale == 1 else obs * self.input_scale)

    def __call__(self, memory: Array, obs: Array) -> tuple[Array, Outputs]:
        """One step. f32[..., memory_size], f32[..., inputs]."""
        rnn_input, skip = self.enter(obs)
        memory, rnn_output = self.cell(memory, rnn_input)
        return memory, self.heads(skip, rnn_output)

    @nn.nowrap
    @in_32_bits
    def init_params(self, key: Array) -> Params:
        """Fresh parameters."""
        return self.init(key, jnp.zeros(self.memory_size), jnp.zeros(self.inputs))


def unroll(
    network: Network,
    params: Params,
    memory: Array,
    obs: Array,
    first: Array,
    mover: Array | None = None,
    noise: Array | None = None,
) -> tuple[Array, Outputs]:
    """Run a table of seats over time. Acting and learning both come here, so they cannot differ.

    Args:
        network: the network that all seats share.
        params: its parameters.
        memory: f32[B, seats, memory_size], before the first step.
        obs: f32[T, B, seats, inputs]; or f32[T, B, 1, inputs], the mover's alone.
        first: bool[T, B], where a game begins, and so every seat's memory is cleared.
        mover: int[T, B] with the mover's observations: the only seat whose memory moves.
        noise: a key for one draw of any noisy weights; without it they are at their means.

    Returns:
        The memory after the last step, and outputs with the leading axes of `obs`.
    """

    def step(memory: Array, inputs: tuple[Array, Array, Array | None]) -> tuple[Array, Array]:
        rnn_input, first, mover = inputs
        memory = jnp.where(first[:, None, None], 0.0, memory)
        if mover is None:
            return _apply(network, params, "cell", memory, rnn_input)
        moving = (jnp.arange(memory.shape[1]) == mover[:, None])[..., None]
        own = sum(jnp.split(jnp.where(moving, memory, 0.0), memory.shape[1], axis=1))
        own, rnn_output = _apply(network, params, "cell", own, rnn_input)
        return jnp.where(moving, own, memory), rnn_output

    # Matrix products are fastest with a single batch axis.
    leading = obs.shape[:-1]
    rnn_input, skip = _apply(network, params, "enter", obs.reshape(-1, obs.shape[-1]))
    rnn_output = rnn_input
    if network.memory_size:
        # On an accelerator a light cell costs less than launching it, so its steps are fused.
        fused = _FUSED_STEPS if network.light_cell and jax.default_backend() != "cpu" else 1
        inputs = (rnn_input.reshape(*leading, -1), first, mover)
        memory, rnn_output = jax.lax.scan(step, memory, inputs, unroll=fused)
        rnn_output = rnn_output.reshape(len(rnn_input), -1)
    rngs = None if noise is None else {"noise": noise}
    outputs = network.apply(params, skip, rnn_output, method="heads", rngs=rngs)
    return memory, jax.tree.map(lambda x: x.reshape(leading + x.shape[1:]), outputs)


def read_labels(head: nn.Module | None, features: Array, shape: tuple[int, int]) -> Array:
    """f32[..., slots, classes] from a linear head; empty for a game without labels."""
    shaped = (*features.shape[:-1], *shape)
    return jnp.zeros(shaped) if head is None else head(features).reshape(shaped)


def _apply(network: Network, params: Params, stage: str, *inputs: Any) -> Any:
    return network.apply(params, *inputs, method=stage)
