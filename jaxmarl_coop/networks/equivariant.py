"""A small recurrent network that treats the rows of a grouped view alike.

Permuting the rows permutes the rows' actions and changes nothing else. So each pattern is learned
once for all rows, and no convention can single one out.
"""

import math

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from .base import Dense, Network, Outputs, read_labels


class Equivariant(Network, kw_only=True):
    """One layer reads each row, and their sum feeds two layers with a gated memory between them.

    The gates depend on the input alone, so every matrix product lies outside the time loop.
    """

    width: int
    row_size: int
    row_actions: tuple[tuple[int, ...], ...]  # for each row, the actions that belong to it
    row_width: int
    memory_width: int  # 0 means no memory

    @property
    def memory_size(self) -> int:
        return self.memory_width

    @property
    def elementwise_cell(self) -> bool:
        return True

    def setup(self) -> None:
        rows, per_row = np.shape(self.row_actions)
        small = nn.initializers.variance_scaling(0.01, "fan_in", "truncated_normal")
        labels = math.prod(self.label_shape)
        self.row = Dense(self.row_width, use_bias=False)
        self.context = Dense(self.row_width)
        self.first = Dense(self.width)
        self.first_norm = nn.LayerNorm()
        self.gates = Dense(2 * self.memory_width) if self.memory_width else None
        self.second = Dense(self.width)
        self.second_norm = nn.LayerNorm()
        self.plain = Dense(1 + self.actions - rows * per_row, kernel_init=small)
        self.query = Dense(per_row * self.row_width, kernel_init=small) if per_row else None
        self.labels = Dense(labels, kernel_init=small) if labels else None

    def embed(self, obs: Array) -> tuple[Array, tuple[Array, Array]]:
        count = len(self.row_actions)
        rows, rest = jnp.split(obs, [count * self.row_size], axis=-1)
        units = self.row(rows.reshape(-1, self.row_size)).reshape(*obs.shape[:-1], count, -1)
        units = nn.relu(units + self.context(rest)[..., None, :])
        pooled = jnp.concatenate([units.sum(axis=-2), rest], axis=-1)
        trunk = nn.relu(self.first_norm(self.first(pooled)))
        if self.gates is None:
            return trunk[..., :0], (trunk, units)
        gate, candidate = jnp.split(self.gates(trunk), 2, axis=-1)
        return jnp.concatenate([nn.sigmoid(gate), jnp.tanh(candidate)], axis=-1), (trunk, units)

    def cell(self, memory: Array, rnn_input: Array) -> tuple[Array, Array]:
        gate, candidate = jnp.split(rnn_input, 2, axis=-1)
        memory = memory + gate * (candidate - memory)
        return memory, memory

    def top(self, trunk: Array, rnn_output: Array) -> Array:
        """Return the output of the trunk's second layer, which also reads the memory."""
        return nn.relu(self.second_norm(self.second(jnp.concatenate([trunk, rnn_output], axis=-1))))

    def heads(self, skip: tuple[Array, Array], rnn_output: Array) -> Outputs:
        trunk, units = self.top(skip[0], rnn_output), skip[1]
        value, advantage = jnp.split(self.plain(trunk), [1], axis=-1)
        if self.query is not None:
            batch = trunk.shape[:-1]
            query = self.query(trunk).reshape(*batch, -1, self.row_width)
            of_rows = jnp.einsum("...rw,...kw->...rk", units, query) / math.sqrt(self.row_width)
            advantage = jnp.concatenate([advantage, of_rows.reshape(*batch, -1)], axis=-1)
            advantage = advantage[..., self._action_order()]
        labels = read_labels(self.labels, trunk, self.label_shape)
        return Outputs(value[..., 0], advantage, labels, features=trunk)

    @nn.nowrap
    def _action_order(self) -> np.ndarray:
        """Return each action's index in the list of the plain actions and then the rows' own."""
        of_rows = np.ravel(self.row_actions)
        return np.argsort(np.concatenate([np.setdiff1d(np.arange(self.actions), of_rows), of_rows]))
