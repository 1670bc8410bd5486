"""Graph convolutions over the seats of a game (Kipf and Welling, arXiv:1609.02907)."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from .base import Dense

Edges = tuple[tuple[int, int], ...]
_MOST_DENSE = 256  # Up to so many nodes, one matrix product beats gathering along the edges.


def propagation(edges: Edges, nodes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows, columns and values of Â, the normalised adjacency matrix with self-loops.

    Â[i, j] = 1/√(deg(i)·deg(j)), where a node's degree counts itself and its edges' sources.
    """
    pairs = {(to, source) for source, to in edges} | {(node, node) for node in range(nodes)}
    rows, columns = np.array(sorted(pairs)).T
    degree = np.bincount(rows)
    return rows, columns, (1 / np.sqrt(degree[rows] * degree[columns])).astype(np.float32)


def propagate(edges: Edges, x: Array) -> Array:
    """Return Â·x for f32[nodes, batch, features]."""
    rows, columns, values = propagation(edges, nodes := len(x))
    if nodes > _MOST_DENSE:
        messages = values[:, None, None] * x[columns]
        return jnp.zeros_like(x).at[rows].add(messages, indices_are_sorted=True)
    matrix = np.zeros((nodes, nodes), np.float32)
    matrix[rows, columns] = values
    return jnp.matmul(matrix, x.reshape(nodes, -1)).reshape(x.shape)


class GraphConvolutions(nn.Module):
    """Each layer is relu(Â·x·W + b). f32[batch, nodes, features] -> f32[batch, nodes, widths[-1]].

    Attributes:
        edges: pairs of nodes; messages run from the first to the second.
        node_biases: whether the first layer has a bias for each node, and so can tell them apart.
    """

    edges: Edges
    widths: tuple[int, ...]
    node_biases: bool = False

    @nn.compact
    def __call__(self, x: Array) -> Array:
        x = jnp.swapaxes(x, 0, 1)
        for number, width in enumerate(self.widths):
            messages = propagate(self.edges, x)
            layer = Dense(width, kernel_init=nn.initializers.glorot_uniform())
            x = layer(messages.reshape(-1, x.shape[-1])).reshape(*x.shape[:2], width)
            if self.node_biases and not number:
                biases = self.param("node_biases", nn.initializers.normal(0.3), (len(x) * width,))
                x += biases.reshape(len(x), 1, width)
            x = nn.relu(x)
        return jnp.swapaxes(x, 0, 1)
