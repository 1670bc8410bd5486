"""The contract of a network, and the function that runs one over time."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..precision import in_32_bits, layer_product

Params = Any
Dense = functools.partial(nn.Dense, dot_general=layer_product)
_FUSED_STEPS = 40


class Outputs(NamedTuple):
    """Outputs hold what a network's heads give for each observation."""

    value: Array  # f32[...]
    advantage: Array  # f32[..., actions]: Q-values up to a constant, or a policy's parameters
    label_logits: Array | None = None  # f32[..., slots, classes], for the auxiliary loss
    atom_logits: Array | None = None  # f32[..., actions, atoms], of a categorical value
    features: Array | None = None  # f32[..., features], the vector that the heads read


class JoinedDense(nn.Module):
    """This is a `Dense` layer over several f32[..., inputs] arrays, as if they were concatenated.

    Each has its own product, so no gradient is computed for one that needs none, such as an
    observation.
    """

    features: int

    @nn.compact
    def __call__(self, *parts: Array) -> Array:
        ends = np.cumsum([x.shape[-1] for x in parts])
        kernel = self.param("kernel", nn.initializers.lecun_normal(), (ends[-1], self.features))
        total = self.param("bias", nn.initializers.zeros, (self.features,))
        for x, rows in zip(parts, jnp.split(kernel, ends[:-1]), strict=True):
            total += layer_product(x, rows, (((x.ndim - 1,), (0,)), ((), ())))
        return total


class Network(nn.Module, kw_only=True):
    """A Network maps one seat's flat observations and its memory to `Outputs`.

    A subclass creates its layers in `setup` and defines `heads`. One with a memory also defines
    `memory_size`, `embed` and `cell`. Each method takes any leading batch axes, or none. The
    learner fills in the fields below, and `obs_shape` too if the subclass declares such a field.

    Attributes:
        inputs: the length of the flat observation, with the seat's one-hot code if there is one.
        actions: the length of `Outputs.advantage`.
        label_shape: the (slots, classes) of `Outputs.label_logits`.
        input_scale: multiplies every observation before `embed` sees it.
    """

    inputs: int = 0
    actions: int = 0
    label_shape: tuple[int, int] = (0, 0)
    input_scale: float = 1.0

    @property
    def memory_size(self) -> int:
        """The length of the memory, a vector that is zero when a game begins. 0 means no memory."""
        return 0

    @property
    def elementwise_cell(self) -> bool:
        """Whether `cell` has no matrix product, so that an accelerator should fuse its steps."""
        return False

    def embed(self, obs: Array) -> tuple[Array, Any]:
        """Return the input of `cell`, and any arrays that skip the cell on their way to `heads`.

        It runs once for all time steps, so it should do all the work that needs no memory.
        """
        return obs, None

    def cell(self, memory: Array, rnn_input: Array) -> tuple[Array, Array]:
        """Return the next memory and the input of `heads`. Only this runs inside the time loop."""
        return memory, rnn_input

    def heads(self, skip: Any, rnn_output: Array) -> Outputs:
        """Return the outputs, from the second results of `embed` and of `cell`."""
        raise NotImplementedError("a subclass of Network must define heads(skip, rnn_output).")

    def scale_and_embed(self, obs: Array) -> tuple[Array, Any]:
        """Return `embed` of the observation times `input_scale`."""
        return self.embed(obs if self.input_scale == 1 else obs * self.input_scale)

    def __call__(self, memory: Array, obs: Array) -> tuple[Array, Outputs]:
        """Take one step from f32[..., memory_size] and f32[..., inputs]."""
        rnn_input, skip = self.scale_and_embed(obs)
        memory, rnn_output = self.cell(memory, rnn_input)
        return memory, self.heads(skip, rnn_output)

    @nn.nowrap
    @in_32_bits
    def init_params(self, key: Array) -> Params:
        """Return fresh parameters."""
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
    """Run the seats of a batch of games over time, in acting and in learning alike.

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
    apply: Any = functools.partial(network.apply, params)

    def step(memory: Array, inputs: tuple[Array, Array, Array | None]) -> tuple[Array, Array]:
        rnn_input, first, mover = inputs
        memory = jnp.where(first[:, None, None], 0.0, memory)
        if mover is None:
            return apply(memory, rnn_input, method="cell")
        moving = (jnp.arange(memory.shape[1]) == mover[:, None])[..., None]
        own = sum(jnp.split(jnp.where(moving, memory, 0.0), memory.shape[1], axis=1))
        own, rnn_output = apply(own, rnn_input, method="cell")
        return jnp.where(moving, own, memory), rnn_output

    # Matrix products are fastest with a single batch axis.
    leading = obs.shape[:-1]
    rnn_input, skip = apply(obs.reshape(-1, obs.shape[-1]), method="scale_and_embed")
    rnn_output = rnn_input
    if network.memory_size:
        # On an accelerator such a cell costs less than launching it, so its steps are fused.
        fused = _FUSED_STEPS if network.elementwise_cell and jax.default_backend() != "cpu" else 1
        inputs = (rnn_input.reshape(*leading, -1), first, mover)
        memory, rnn_output = jax.lax.scan(step, memory, inputs, unroll=fused)
        rnn_output = rnn_output.reshape(len(rnn_input), -1)
    rngs = None if noise is None else {"noise": noise}
    outputs = apply(skip, rnn_output, method="heads", rngs=rngs)
    return memory, jax.tree.map(lambda x: x.reshape(leading + x.shape[1:]), outputs)


def read_labels(head: nn.Module | None, features: Array, shape: tuple[int, int]) -> Array | None:
    """Return the f32[..., slots, classes] logits of a label head, if there is one."""
    return None if head is None else head(features).reshape(*features.shape[:-1], *shape)
