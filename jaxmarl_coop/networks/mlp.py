"""Dense layers with the heads of every learner, an optional encoder and an optional GRU."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .base import Dense, Network, Outputs, read_labels
from .encoder import Encoder
from .lstm import linear

Initializer = Callable[..., Array]


class NoisyDense(nn.Module):
    """A linear layer with factorised Gaussian noise on its weights (arXiv:1706.10295).

    One draw serves the whole batch. Without a "noise" key the weights are at their means.
    """

    features: int
    sigma: float
    kernel_init: Initializer

    @nn.compact
    def __call__(self, x: Array) -> Array:
        shape = (x.shape[-1], self.features)
        spread = nn.initializers.constant(self.sigma / math.sqrt(shape[0]))
        kernel = self.param("kernel", self.kernel_init, shape)
        bias = self.param("bias", nn.initializers.zeros, shape[1:])
        kernel_sigma = self.param("kernel_sigma", spread, (math.prod(shape),)).reshape(shape)
        bias_sigma = self.param("bias_sigma", spread, shape[1:])
        if self.has_rng("noise"):
            noise = jax.random.normal(self.make_rng("noise"), (sum(shape),))
            rows, columns = jnp.split(jnp.sign(noise) * jnp.sqrt(jnp.abs(noise)), [shape[0]])
            kernel = kernel + kernel_sigma * jnp.outer(rows, columns)
            bias = bias + bias_sigma * columns
        return x @ kernel + bias


class Mlp(Network, kw_only=True):
    """An Mlp has hidden layers, and then a head for the value and one for the actions.

    Attributes:
        hidden: the widths of the shared layers.
        layer_norm: whether each is normalised before its activation.
        linear_width: the width of a layer without an activation after them, or 0 for none.
        head_width: the width of a hidden layer in each head, or 0 for none.
        head_gain: scales the first weights of the outputs.
        has_value: without it the value is 0.
        noisy: the first spread of the heads' noisy weights, or 0 for plain weights.
        atoms: if not 0, the value is a distribution over so many points, evenly spaced over
            `support`. The heads are combined for each, and `advantage` holds expected Q-values.
        first_weights: "uniform" starts plain weights and biases in ±1/√inputs, with no gain; "unit"
            gives each unit's weights the norm 1, or `head_gain` for an output.
        activation: "relu" or "tanh".
        first_log_std: the first bias of the second half of `advantage`, a Gaussian's spread.
        encoder: if given, the hidden layers read its features in place of the observation.
        memory_width: the units of a GRU after the shared layers, or 0 for none. The heads read
            its state beside its input.
    """

    hidden: tuple[int, ...]
    layer_norm: bool = False
    linear_width: int = 0
    head_width: int = 0
    head_gain: float = 1.0
    has_value: bool = True
    noisy: float = 0.0
    atoms: int = 0
    support: tuple[float, ...] = (0.0, 1.0)
    first_weights: str = "glorot"
    activation: str = "relu"
    first_log_std: float = 0.0
    encoder: Encoder | None = None
    memory_width: int = 0

    @property
    def memory_size(self) -> int:
        return self.memory_width

    def setup(self) -> None:
        outputs, labels = max(self.atoms, 1), math.prod(self.label_shape)
        inputs = self.encoder.output_size(self.inputs) if self.encoder else self.inputs
        sizes = inputs, *self.hidden
        first = self._first
        self.trunk = [self._dense(*pair, first(1)) for pair in itertools.pairwise(sizes)]
        self.norms = [nn.LayerNorm() for _ in self.hidden] if self.layer_norm else []
        width = self.linear_width
        self.linear = self._dense(sizes[-1], width, first(1)) if width else None
        top, gain = (width or sizes[-1]) + self.memory_width, self.head_gain
        if self.memory_width:
            self.gru_input = Dense(3 * self.memory_width)
            self.gru_hidden = linear(self.memory_width, 3 * self.memory_width)
        value_init = (first if self.head_width else _unit_columns)(gain)
        self.value = self._head(top, outputs, value_init) if self.has_value else []
        actions = self.actions * outputs
        self.advantage = (
            self._head(top, actions, first(gain), self.first_log_std) if actions else []
        )
        self.labels = self._dense(top, labels, first(gain)) if labels else None

    def embed(self, obs: Array) -> tuple[Array, Array]:
        x = self.encoder(obs) if self.encoder else obs
        for i, layer in enumerate(self.trunk):
            x = self._activate(self.norms[i](layer(x)) if self.layer_norm else layer(x))
        x = x if self.linear is None else self.linear(x)
        return self.gru_input(x) if self.memory_width else x, x

    def cell(self, memory: Array, rnn_input: Array) -> tuple[Array, Array]:
        if not self.memory_width:
            return memory, rnn_input
        memory = gru_step(rnn_input, self.gru_hidden(memory), memory)
        return memory, memory

    def heads(self, skip: Array, rnn_output: Array) -> Outputs:
        x = jnp.concatenate([skip, rnn_output], axis=-1) if self.memory_width else skip
        batch = x.shape[:-1]
        labels = read_labels(self.labels, x, self.label_shape)
        value = self._through(self.value, x) if self.value else jnp.zeros((*batch, 1))
        advantage = self._through(self.advantage, x) if self.advantage else x[..., :0]
        if not self.atoms:
            return Outputs(value[..., 0], advantage, labels, features=x)
        logits = advantage.reshape(*batch, self.actions, self.atoms)
        if self.has_value:
            logits = logits + (value[..., None, :] - jnp.mean(logits, axis=-2, keepdims=True))
        atoms = jnp.linspace(self.support[0], self.support[1], self.atoms)
        q = jnp.matmul(nn.softmax(logits), atoms, precision="highest")  # A value is never rounded.
        return Outputs(jnp.zeros(batch), q, labels, logits, x)

    @nn.nowrap
    def _head(
        self, inputs: int, outputs: int, init: Initializer, log_std: float = 0.0
    ) -> list[nn.Module]:
        layers = [(inputs, self.head_width, self._first(1))] if self.head_width else []
        last = self.head_width or inputs, outputs, init
        if self.noisy:
            return [NoisyDense(size, self.noisy, init) for _, size, init in (*layers, last)]
        return [*(self._dense(*layer) for layer in layers), self._dense(*last, log_std)]

    @nn.nowrap
    def _dense(
        self, inputs: int, outputs: int, init: Initializer, log_std: float = 0.0
    ) -> nn.Dense:
        if self.first_weights == "uniform":
            return linear(inputs, outputs)
        bias = np.where(np.arange(outputs) < outputs // 2, 0, np.float32(log_std))
        return Dense(outputs, kernel_init=init, bias_init=nn.initializers.constant(bias))

    @nn.nowrap
    def _first(self, gain: float) -> Initializer:
        glorot = nn.initializers.variance_scaling(gain**2, "fan_avg", "uniform")
        return _unit_columns(gain) if self.first_weights == "unit" else glorot

    @nn.nowrap
    def _activate(self, x: Array) -> Array:
        return jnp.tanh(x) if self.activation == "tanh" else nn.relu(x)

    @nn.nowrap
    def _through(self, layers: Sequence[nn.Module], x: Array) -> Array:
        for layer in layers[:-1]:
            x = self._activate(layer(x))
        return layers[-1](x)


def gru_step(of_input: Array, of_memory: Array, memory: Array) -> Array:
    """Return a GRU's next state (arXiv:1406.1078), in the form that cuDNN computes.

    The first two arguments are linear maps of the input and of `memory`, each with the parts for
    the reset gate, the update gate and the candidate side by side.
    """
    (xr, xz, xn), (hr, hz, hn) = (jnp.split(x, 3, axis=-1) for x in (of_input, of_memory))
    candidate = jnp.tanh(xn + nn.sigmoid(xr + hr) * hn)
    return candidate + nn.sigmoid(xz + hz) * (memory - candidate)


def _unit_columns(gain: float) -> Initializer:
    def init(key: Array, shape: Sequence[int], dtype: Any = jnp.float32) -> Array:
        weights = jax.random.normal(key, shape, dtype)
        return gain * weights / jnp.linalg.norm(weights, axis=0)

    return init
