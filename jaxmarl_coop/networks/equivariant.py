"""A small recurrent network that treats the rows of a grouped view alike.

Permuting the rows permutes the rows' actions and changes nothing else. So each pattern is learned
once for all rows, and no convention can single one out.
"""

import math

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from .base import Dense, JoinedDense, Network, Outputs, read_labels


class Equivariant(Network, kw_only=True):
    """One layer reads each row, and their sum feeds two layers with a gated memory between them.

    The gates depend on the input alone, so every matrix product lies outside the time loop. The
    memory begins with some units for each slot, which follow its item as it moves.
    """

    width: int
    row_size: int
    row_actions: tuple[tuple[int, ...], ...]  # for each row, the actions that belong to it
    row_width: int
    memory_width: int  # 0 means no memory
    slot_width: int = 0  # units of memory for each slot; 0 means none
    slot_layout: tuple[int, ...] = (0, 0, 0)  # the hands, slots and start of a `SlotLayout`

    @property
    def memory_size(self) -> int:
        return math.prod(self.slot_layout[:2]) * self.slot_width + self.memory_width

    @property
    def elementwise_cell(self) -> bool:
        return True

    def setup(self) -> None:
        rows, per_row = np.shape(self.row_actions)
        small = nn.initializers.variance_scaling(0.01, "fan_in", "truncated_normal")
        labels = math.prod(self.label_shape)
        self.row = Dense(self.row_width, use_bias=False)
        self.context = Dense(self.row_width)
        self.first = JoinedDense(self.width)
        self.first_norm = nn.LayerNorm()
        self.gates = Dense(2 * self.memory_size) if self.memory_size else None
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
        trunk = nn.relu(self.first_norm(self.first(units.sum(axis=-2), rest)))
        if self.gates is None:
            return trunk[..., :0], (trunk, units)
        gate, candidate = jnp.split(self.gates(trunk), 2, axis=-1)
        gate, shift = nn.sigmoid(gate), []
        if self.slot_width:
            hands, slots, start = self.slot_layout
            flags = jnp.repeat(obs[..., start : start + hands * slots + 1], self.slot_width, -1)
            moved, on_turn = flags[..., : -self.slot_width], flags[..., -1:]
            # Slots are told to move only on the seat's turn, so nothing is written off turn.
            gate *= jnp.where(np.arange(self.memory_size) < moved.shape[-1], on_turn, 1.0)
            shift = [moved]
        return jnp.concatenate([gate, jnp.tanh(candidate), *shift], axis=-1), (trunk, units)

    def cell(self, memory: Array, rnn_input: Array) -> tuple[Array, Array]:
        size = self.memory_size
        gate, candidate, moved = jnp.split(rnn_input, [size, 2 * size], axis=-1)
        if self.slot_width:
            own, rest = jnp.split(memory, [moved.shape[-1]], axis=-1)
            hand = self.slot_layout[1] * self.slot_width
            has_next = np.arange(own.shape[-1]) % hand < hand - self.slot_width
            following = jnp.where(has_next, jnp.roll(own, -self.slot_width, axis=-1), 0.0)
            memory = jnp.concatenate([jnp.where(moved > 0, following, own), rest], axis=-1)
        memory = memory + gate * (candidate - memory)
        return memory, memory

    def top(self, trunk: Array, rnn_output: Array) -> Array:
        """Return the output of the trunk's second layer, which reads the memory."""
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
