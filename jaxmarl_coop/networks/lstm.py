"""The three networks of the Hanabi R2D2 agents (arXiv:1912.02288, arXiv:2103.04000).

Gate order, the two biases of an LSTM layer and the initial weights follow PyTorch, so that
weights trained there mean the same here.
"""

import math
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from .base import Dense, Network, Outputs, read_labels


def linear(inputs: int, outputs: int, use_bias: bool = True) -> nn.Dense:
    """Return a dense layer whose weights start uniform in ±1/√inputs."""

    def uniform(key: Array, shape: Sequence[int], dtype: Any = jnp.float32) -> Array:
        return jax.random.uniform(key, shape, dtype, -1, 1) / math.sqrt(inputs)

    return Dense(outputs, use_bias, kernel_init=uniform, bias_init=uniform)


def _stack(inputs: int, width: int, depth: int) -> list[nn.Dense]:
    return [linear(size, width) for size in [inputs] + [width] * (depth - 1)]


def through(layers: Sequence[nn.Dense], x: Array) -> Array:
    """Apply the layers in turn, with a ReLU after each."""
    for layer in layers:
        x = nn.relu(layer(x))
    return x


def lstm_step(gates: Array, c: Array) -> tuple[Array, Array]:
    """Return an LSTM's next h and c, from the gates' inputs in the order i, f, g, o."""
    i, f, g, o = jnp.split(gates, 4, axis=-1)
    c = nn.sigmoid(f) * c + nn.sigmoid(i) * jnp.tanh(g)
    return nn.sigmoid(o) * jnp.tanh(c), c


class _LinearHeads(Network, kw_only=True):
    width: int

    def setup(self) -> None:
        labels = math.prod(self.label_shape)
        self.value = linear(self.width, 1)
        self.advantage = linear(self.width, self.actions)
        self.labels = linear(self.width, labels) if labels else None

    def heads(self, skip: Array | None, rnn_output: Array) -> Outputs:
        z = rnn_output if skip is None else skip * rnn_output
        labels = read_labels(self.labels, z, self.label_shape)
        return Outputs(self.value(z)[..., 0], self.advantage(z), labels, features=z)


class FeedForward(_LinearHeads, kw_only=True):
    """This network has three dense layers and no memory."""

    def setup(self) -> None:
        super().setup()
        self.encoder = _stack(self.inputs, self.width, 3)

    def embed(self, obs: Array) -> tuple[Array, None]:
        return through(self.encoder, obs), None


class Lstm(_LinearHeads, kw_only=True):
    """One dense layer feeds `layers` LSTM layers. The memory is h and c of each layer in turn."""

    layers: int

    @property
    def memory_size(self) -> int:
        return 2 * self.layers * self.width

    @property
    def remembered_inputs(self) -> int:
        """The number of entries, at the end of an observation, that reach the memory."""
        return self.inputs

    @property
    def encoder_depth(self) -> int:
        """The number of dense layers before the LSTM."""
        return 1

    def setup(self) -> None:
        super().setup()
        self.encoder = _stack(self.remembered_inputs, self.width, self.encoder_depth)
        self.lstm_input = [linear(self.width, 4 * self.width) for _ in range(self.layers)]
        self.lstm_hidden = [linear(self.width, 4 * self.width) for _ in range(self.layers)]

    def embed(self, obs: Array) -> tuple[Array, Array | None]:
        encoded = through(self.encoder, obs[..., -self.remembered_inputs :])
        return self.lstm_input[0](encoded), None

    def cell(self, memory: Array, rnn_input: Array) -> tuple[Array, Array]:
        old = jnp.split(memory, 2 * self.layers, axis=-1)
        new: list[Array] = []
        for layer, (h, c) in enumerate(zip(old[::2], old[1::2], strict=True)):
            if layer:
                rnn_input = self.lstm_input[layer](new[-2])
            new += lstm_step(rnn_input + self.lstm_hidden[layer](h), c)
        return jnp.concatenate(new, axis=-1), new[-2]


class PublicLstm(Lstm, kw_only=True):
    """An LSTM reads the public part alone, and multiplies three layers that read everything."""

    public_start: int

    @property
    def remembered_inputs(self) -> int:
        return self.inputs - self.public_start

    def setup(self) -> None:
        super().setup()
        self.private = _stack(self.inputs, self.width, 3)

    def embed(self, obs: Array) -> tuple[Array, Array]:
        return super().embed(obs)[0], through(self.private, obs)
