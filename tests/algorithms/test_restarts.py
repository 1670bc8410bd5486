"""Starting only the games that are over gives what starting all of them would."""

import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from algorithms.core.restarts import restart


@pytest.mark.parametrize("games", [1, 37])
def test_a_costly_reset_starts_the_same_games_however_many_are_over(games):
    keys = jax.random.split(jax.random.key(0), games)
    start = jax.vmap(lambda key: {"place": jax.random.uniform(key, (2,)), "seat": None})
    going = {"place": -jnp.ones((games, 2)), "seat": None}
    over = np.random.default_rng(0).random((4, games)) < np.array([[0], [0.1], [0.6], [1]])
    wanted = np.where(over[..., None], start(keys)["place"], -1)
    for costly in (False, True):
        env = types.SimpleNamespace(costly_reset=costly)
        each_seed = jax.vmap(lambda x, env=env: restart(env, start, keys, x, going))
        np.testing.assert_array_equal(each_seed(over)["place"], wanted)
