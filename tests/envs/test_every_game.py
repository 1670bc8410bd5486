import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_coop import Env, UserError, check_env, make, registry

TINY = ["cat-or-dog", "tiny-hanabi", "two-step", "levers"]
# Hanabi is slow to compile, so one of its three names also stands for the unusual options.
OPTIONS = {
    "hanabi-small": {"players": 3, "ranks": 4, "max_len": 3, "random_start_player": True},
    "pursuit": {"max_steps": 40},
}


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(
            name,
            marks=[pytest.mark.slow] * (name not in TINY)
            + [pytest.mark.long] * (name in ("hanabi-very-small", "hanabi-one-color")),
        )
        for name in registry.GAMES
    ],
)
def test_conformance(name):
    check_env(make(name, **OPTIONS.get(name, {})))


@pytest.mark.parametrize("name", registry.GAMES)
def test_it_replays_recorded_games_and_draws_itself(name):
    kind = registry.game_class(name)
    for method in ("reset_with", "step_with", "render"):
        assert getattr(kind, method) is not getattr(Env, method)


@pytest.mark.parametrize("name", registry.GAMES)
def test_unknown_options_and_views_are_refused(name):
    with pytest.raises(UserError, match="unknown option"):
        make(name, no_such_option=1)
    env = make(name)
    with pytest.raises(UserError, match="no-such-view"):
        jax.eval_shape(lambda key: env.observe(env.reset(key), "no-such-view"), jax.random.key(0))


@pytest.mark.parametrize("name", TINY)
def test_an_action_out_of_range_is_flagged_and_played_as_zero(name):
    env, key = make(name), jax.random.key(0)
    state, step = env.reset(key), jax.jit(env.step)
    wanted, _ = step(key, state, np.array([0, 0]))
    for action in (-1, env.action_spec.n):
        reached, outcome = step(key, state, np.array([action, action]))
        np.testing.assert_array_equal(outcome.illegal, env.acting(state))
        jax.tree.map(np.testing.assert_array_equal, reached, wanted)


@pytest.mark.parametrize("name", TINY)
def test_one_memoryless_network_can_play_both_seats(name):
    env = make(name)

    def read(state):
        return env.observe(state), env.legal_actions(state), env.acting(state)

    def first_two_steps(key, action):
        start = env.reset(key)
        reached, _ = env.step(key, start, jnp.full(2, action))
        return jax.tree.map(lambda *x: jnp.stack(x), read(start), read(reached))

    keys, actions = jax.random.split(jax.random.key(0), 100), np.arange(100) % env.action_spec.n
    obs, legal, acting = jax.device_get(jax.jit(jax.vmap(first_two_steps))(keys, actions))
    roles = {}
    for game, time, seat in np.argwhere(acting):
        roles.setdefault(obs[game, time, seat].tobytes(), set()).add((time, seat))
    assert all(len(role) == 1 for role in roles.values())
    if env.turn_based:
        no_op = np.arange(env.action_spec.n) == env.action_spec.n - 1
        assert (legal[~acting] == no_op).all() and not legal[acting][:, -1].any()
