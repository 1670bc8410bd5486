"""Critics that read a whole table of seats at once, so that a step of a game is seen only once."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop.networks import Mlp
from jaxmarl_coop.networks.graph import GraphConvolutions


class Table(NamedTuple):
    """What all seats saw and did on one step."""

    obs: Array  # f32[..., agents, features], as scaled for a network
    actions: Array  # f32[..., agents, k]; k is 0 unless the critic sees them


class TableCritic(nn.Module):
    """f32[batch, ...] tables -> f32[batch, seats], the values of the int[seats] asked for.

    Attributes:
        head: its `advantage` outputs are one value for each seat; without any, `value` serves all.
        graph: reads the observations first, if given.
        pool: whether the head sees the mean of the graph's nodes, or all of them side by side.
    """

    head: Mlp
    graph: GraphConvolutions | None = None
    pool: bool = False

    @nn.compact
    def __call__(self, table: Table, seats: Array) -> Array:
        batch = len(table.obs)
        if table.actions.shape[-1]:
            rows = _from_each_seat(table, seats).reshape(batch * len(seats), -1)
            return self.head(jnp.zeros(0), rows)[1].value.reshape(batch, -1)
        nodes = table.obs if self.graph is None else self.graph(table.obs)
        seen = jnp.mean(nodes, axis=1) if self.pool else nodes.reshape(batch, -1)
        outputs = self.head(jnp.zeros(0), seen)[1]
        if self.head.actions:
            return outputs.advantage[:, seats]
        return jnp.broadcast_to(outputs.value[:, None], (batch, len(seats)))


def _from_each_seat(table: Table, seats: Array) -> Array:
    """f32[batch, seats, ...]: the others' actions, their observations, and then the seat's own.

    A seat's own action stays out, since a baseline must not depend on it.
    """
    places = np.arange(table.obs.shape[1] - 1)
    others = places + (places >= seats[:, None])
    parts = table.actions[:, others], table.obs[:, others], table.obs[:, seats]
    return jnp.concatenate([x.reshape(len(x), len(seats), -1) for x in parts], axis=-1)
