"""Both directions: our games for JaxMARL's users, and its games for our learners."""

import importlib.util

import jax
import jax.numpy as jnp
import pytest

import jaxmarl_coop
from jaxmarl_coop import RandomPolicy, evaluate

if importlib.util.find_spec("jaxmarl") is None:
    pytest.skip("jaxmarl is not installed", allow_module_level=True)

from jaxmarl_coop.adapters.jaxmarl import make

pytestmark = pytest.mark.peers
KEY, SPREAD, long = jax.random.key(0), "jaxmarl:MPE_simple_spread_v3", pytest.mark.long


@pytest.mark.slow
def test_our_hanabi_has_its_shapes_and_works_under_its_wrappers():
    import jaxmarl
    from jaxmarl.wrappers.baselines import CTRolloutManager, LogWrapper

    ours, theirs = make("hanabi", num_agents=3), jaxmarl.make("hanabi", num_agents=3)
    assert isinstance(ours, jaxmarl.environments.MultiAgentEnv)
    assert (ours.agents, ours.num_moves, ours.name) == (
        theirs.agents,
        theirs.num_moves,
        theirs.name,
    )
    assert jax.eval_shape(ours.reset, KEY)[0] == jax.eval_shape(theirs.reset, KEY)[0]
    assert type(make("MPE_simple_v3")).__name__ == "SimpleMPE"
    batched = CTRolloutManager(LogWrapper(ours), batch_size=4)

    def turn(state, key):
        legal = batched.get_valid_actions(state.env_state)
        actions = {x: jax.random.categorical(key, jnp.log(mask)) for x, mask in legal.items()}
        _, state, _, dones, info = batched.batch_step(key, state, actions)
        return state, (dones["__all__"], info["returned_episode_returns"], state.env_state)

    start = batched.batch_reset(KEY)[1]
    dones, returns, states = jax.lax.scan(turn, start, jax.random.split(KEY, 60))[1]
    assert dones.any(axis=0).all()
    assert not states.moves_made[dones].any()
    assert not returns.any()  # Random play loses its points with its last life.


@pytest.mark.parametrize("truncate", [False, True])
def test_step_shows_the_new_game_after_an_ending_and_step_env_the_old_one(truncate):
    env = make("tests.toy_games:Counter", agents=2, length=2, truncate=truncate)
    actions, (_, start) = dict.fromkeys(env.agents, 2), env.reset(jax.random.key(1))

    def tags_and_times(obs):
        return {(float(row[0]) * 2**20, float(row[1])) for row in jax.device_get(obs).values()}

    obs, last, _, dones, _ = env.step(KEY, start, actions)
    assert not dones["__all__"] and tags_and_times(obs) == {(int(start.tag), 1)}
    assert tags_and_times(env.step_env(KEY, last, actions)[0]) == {(int(start.tag), 2)}
    obs, fresh, rewards, dones, _ = env.step(KEY, last, actions)
    assert all(dones.values()) and rewards["__all__"] == 2
    assert fresh.tag != start.tag and tags_and_times(obs) == {(int(fresh.tag), 0)}
    given = start._replace(tag=jnp.int32(7))
    assert tags_and_times(env.step(KEY, last, actions, given)[0]) == {(7, 0)}


@long
@pytest.mark.slow
def test_ppo_learns_simple_spread(tmp_path):
    values = {"env": SPREAD, "steps": 4e5, "reports": 1, "out": str(tmp_path)}
    score = min(jaxmarl_coop.train("ppo", values | {"seed": 301, "seeds": 2})["scores"])
    env = jaxmarl_coop.load_policy(tmp_path / "seed-301").env
    assert score > evaluate(env, RandomPolicy(env), KEY).score + 7
