"""Shuffled minibatches of one rollout, for the learners that keep no replay."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.learner import Metrics

from .spec import LearnerSpec

Carry = TypeVar("Carry")


def run_epochs(
    spec: LearnerSpec[Any],
    step: Callable[[Carry, Any, Array], tuple[Carry, Metrics]],
    carry: Carry,
    samples: Any,
    memory: Array,
    key: Array,
    ordered: bool = False,
    seats: int = 1,
) -> tuple[Carry, Metrics]:
    """Call `step(carry, samples, memory)` on each minibatch. The metrics are [epochs, minibatches].

    The keys of `MinibatchConfig` set the sizes.
    `samples` are [T, N, ...] and `memory` is [N, seats, memory_size]. Single steps are shuffled,
    or whole sequences if they must stay `ordered` or the network has a memory. What does not fill a
    minibatch is left out of that pass. Each of the N holds so many `seats`.
    """
    config = spec.config
    length, count = jax.tree.leaves(samples)[0].shape[:2]
    rows = config.rollout_length * spec.size_divisor * seats  # what one sequence counts for
    if not (ordered or spec.network.memory_size):
        count, rows = length * count, rows // config.rollout_length
        samples = jax.tree.map(lambda x: x.reshape(1, count, *x.shape[2:]), samples)
        memory = jnp.zeros((count, *memory.shape[1:]))
    size = min(max(config.minibatch_size // rows, 1), count) if config.minibatch_size else count

    def minibatch(carry: Carry, chosen: Array) -> tuple[Carry, Metrics]:
        return step(carry, jax.tree.map(lambda x: x[:, chosen], samples), memory[chosen])

    def epoch(carry: Carry, key: Array) -> tuple[Carry, Metrics]:
        if size == count:
            carry, metrics = step(carry, samples, memory)
            return carry, jax.tree.map(lambda x: x[None], metrics)
        order = jax.random.permutation(key, count)[: count - count % size]
        return jax.lax.scan(minibatch, carry, order.reshape(-1, size))

    return jax.lax.scan(epoch, carry, jax.random.split(key, config.epochs))
