"""The network of a critic that reads all seats at once, so that it sees each step only once."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop.networks import Mlp
from jaxmarl_coop.networks.graph import GraphConvolutions


class JointStep(NamedTuple):
    """A joint step holds what all seats saw and did on one step."""

    obs: Array  # f32[..., agents, features], as scaled for a network
    actions: Array  # f32[..., agents, k]; k is 0 unless the critic sees them


class JointValues(nn.Module):
    """This network maps [batch, ...] joint steps to the f32[batch, seats] values of `seats`.

    Attributes:
        head: its `advantage` outputs are one value for each seat; without any, `value` serves all.
        graph: reads the observations first, if given.
        pool: whether the head sees the mean of the graph's nodes, or all of them side by side.
    """

    head: Mlp
    graph: GraphConvolutions | None = None
    pool: bool = False

    @nn.compact
    def __call__(self, joint: JointStep, seats: Array) -> Array:
        batch = len(joint.obs)
        if joint.actions.shape[-1]:
            rows = _from_each_seat(joint, seats).reshape(batch * len(seats), -1)
            return self.head(jnp.zeros(0), rows)[1].value.reshape(batch, -1)
        nodes = joint.obs if self.graph is None else self.graph(joint.obs)
        seen = jnp.mean(nodes, axis=1) if self.pool else nodes.reshape(batch, -1)
        outputs = self.head(jnp.zeros(0), seen)[1]
        if self.head.actions:
            return outputs.advantage[:, seats]
        return jnp.broadcast_to(outputs.value[:, None], (batch, len(seats)))


def _from_each_seat(joint: JointStep, seats: Array) -> Array:
    """Return f32[batch, seats, ...]: the others' actions and observations, then the seat's own.

    A seat's own action stays out, since a baseline must not depend on it.
    """
    places = np.arange(joint.obs.shape[1] - 1)
    others = places + (places >= seats[:, None])
    parts = joint.actions[:, others], joint.obs[:, others], joint.obs[:, seats]
    return jnp.concatenate([x.reshape(len(x), len(seats), -1) for x in parts], axis=-1)
