"""Seeds that run side by side never select over a whole replay buffer, and learn as if alone."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from algorithms import r2d2
from algorithms.core import lockstep
from tests.toy_games import Counter

CAPACITY = 1237  # No other axis has this size.


@pytest.mark.parametrize("sharing", ["shared", "independent"])
def test_no_select_is_as_large_as_the_stored_episodes(sharing):
    sizes = {"games": 4, "rollout_length": 4, "batch_size": 4, "width": 4, "capacity": CAPACITY}
    sizes["sizes_per_seat"] = sharing == "independent"
    config = r2d2.Config(**sizes, sequences="episodes", sharing=sharing)
    learner = r2d2.build(Counter(spread=3), config)
    states = jax.eval_shape(jax.vmap(learner.init), jax.random.split(jax.random.key(0), 2))
    program = str(jax.make_jaxpr(jax.vmap(learner.update))(states))
    stored = rf"\[(?:\d+,)*{CAPACITY},6[\d,]*\]"  # An episode has 5 moves and a last observation.
    assert re.search(rf"{stored} = scatter", program)
    assert not re.findall(rf"{stored} = select_n", program)


def test_each_member_gets_the_branch_that_it_asked_for():
    def branch(ready, x):
        return lockstep.cond(ready, lambda: x + 10, lambda: x)

    ready, x = np.array([[True, False], [False, False]]), np.array([[1, 2], [3, 4]])
    assert jax.jit(jax.vmap(jax.vmap(branch)))(ready, x).tolist() == [[11, 2], [3, 4]]
    assert jax.jit(jax.vmap(branch))(ready[1], x[1]).tolist() == [3, 4]
    assert [jax.jit(branch)(own, 1) for own in (True, False)] == [11, 1]


def test_the_largest_is_taken_over_every_enclosing_vmap():
    counts = jnp.array([[1, 5], [7, 2]])
    assert jax.vmap(jax.vmap(lockstep.largest))(counts).tolist() == [[7, 7], [7, 7]]
    assert lockstep.largest(counts[0, 1]) == 5
