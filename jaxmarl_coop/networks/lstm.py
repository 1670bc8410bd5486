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

from .base import Network, Outputs, read_labels


def _linear(inputs: int, outputs: int) -> nn.Dense:
    def uniform(key: Array, shape: Sequence[int], dtype: Any = jnp.float32) -> Array:
        return jax.random.uniform(key, shape, dtype, -1, 1) / math.sqrt(inputs)

    return nn.Dense(outputs, kernel_init=uniform, bias_init=uniform)


def _stack(inputs: int, width: int, depth: int) -> list[nn.Dense]:
    return [_linear(size, width) for size in [inputs] + [width] * (depth - 1)]


def _through(layers: Sequence[nn.Dense], x: Array) -> Array:
    for layer in layers:
        x = nn.relu(layer(x))
    return x


class _LinearHeads(Network, kw_only=True):
    width: int

    def setup(self) -> None:
        labels = math.prod(self.label_shape)
        self.value = _linear(self.width, 1)
        self.advantage = _linear(self.width, self.actions)
        self.labels = _linear(self.width, labels) if labels else None

    def heads(self, bypass: Array | None, recalled: Array) -> Outputs:
        z = recalled if bypass is None else bypass * recalled
        labels = read_labels(self.labels, z, self.label_shape)
        return Outputs(self.value(z)[..., 0], self.advantage(z), labels)


class FeedForward(_LinearHeads, kw_only=True):
    """Three layers and no memory."""

    def setup(self) -> None:
        super().setup()
        self.encoder = _stack(self.inputs, self.width, 3)

    def embed(self, obs: Array) -> tuple[Array, None]:
        return _through(self.encoder, obs), None


class Lstm(_LinearHeads, kw_only=True):
    """One layer, then `layers` LSTM layers. The memory is h and c of each layer in turn."""

    layers: int

    @property
    def memory_size(self) -> int:
        return 2 * self.layers * self.width

    @property
    def remembered_inputs(self) -> int:
        """How many entries, at the end of an observation, reach the memory."""
        return self.inputs

    def setup(self) -> None:
        super().setup()
        self.encoder = _stack(self.remembered_inputs, self.width, 1)
        self.lstm_input = [_linear(self.width, 4 * self.width) for _ in range(self.layers)]
        self.lstm_hidden = [_linear(self.width, 4 * self.width) for _ in range(self.layers)]

    def embed(self, obs: Array) -> tuple[Array, Array | None]:
        encoded = _through(self.encoder, obs[..., -self.remembered_inputs :])
        return self.lstm_input[0](encoded), None

    def cell(self, memory: Array, drive: Array) -> tuple[Array, Array]:
        old = jnp.split(memory, 2 * self.layers, axis=-1)
        new: list[Array] = []
        for layer, (h, c) in enumerate(zip(old[::2], old[1::2], strict=True)):
            if layer:
                drive = self.lstm_input[layer](new[-2])
            i, f, g, o = jnp.split(drive + self.lstm_hidden[layer](h), 4, axis=-1)
            c = nn.sigmoid(f) * c + nn.sigmoid(i) * jnp.tanh(g)
            new += [nn.sigmoid(o) * jnp.tanh(c), c]
        return jnp.concatenate(new, axis=-1), new[-2]


class PublicLstm(Lstm, kw_only=True):
    """An LSTM on the public part alone, times three layers on the whole observation."""

    public_start: int

    @property
    def remembered_inputs(self) -> int:
        return self.inputs - self.public_start

    def setup(self) -> None:
        super().setup()
        self.private = _stack(self.inputs, self.width, 3)

    def embed(self, obs: Array) -> tuple[Array, Array]:
        return super().embed(obs)[0], _through(self.private, obs)
