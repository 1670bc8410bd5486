"""Both directions: our games for JaxMARL's users, and its games for our learners."""

import importlib.util

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl_coop
from jaxmarl_coop import RandomPolicy, UserError, evaluate, registry, rollout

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


@pytest.mark.slow
def test_a_wrapped_game_replays_the_original_and_conforms():
    env = jaxmarl_coop.make(SPREAD, horizon="4", num_agents=2)
    name, options = registry.describe(env)
    assert (name, jaxmarl_coop.make(name, **options)) == (SPREAD, env)
    game = jax.device_get(jax.jit(lambda: rollout(env, RandomPolicy(env), KEY))())
    state, total = jax.tree.map(lambda x: x[0], game.states.inner), 0
    for actions, reward in zip(game.actions, game.outcomes.reward, strict=True):
        moves = dict(zip(env.game.agents, actions, strict=True))
        obs, state, rewards, dones, _ = env.game.step_env(KEY, state, moves)
        np.testing.assert_allclose(list(rewards.values()), reward, atol=1e-5)
        total += reward.mean()
    np.testing.assert_allclose(list(obs.values()), game.final.obs, atol=1e-5)
    assert dones["__all__"] and game.final.truncated and not game.final.terminated
    assert game.score == pytest.approx(total)
    jaxmarl_coop.check_env(env, games=4)


def test_mistakes_are_named():
    with pytest.raises(UserError, match="Did you mean 'MPE_simple_spread_v3'"):
        jaxmarl_coop.make("jaxmarl:MPE_simple_spread")
    with pytest.raises(UserError, match="Did you mean 'local_ratio'"):
        jaxmarl_coop.make(SPREAD, local_ration=1)
    with pytest.raises(UserError, match="JaxMARL cannot make"):
        jaxmarl_coop.make(SPREAD, local_ratio=7)


@long
@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("MPE_simple_speaker_listener_v4", {}),
        ("MPE_simple_spread_v3", {"action_type": "Continuous"}),
        ("hanabi", {}),
        ("overcooked", {"horizon": 10}),
    ],
)
def test_unlike_agents_continuous_actions_turns_and_pictures_conform(name, options):
    jaxmarl_coop.check_env(jaxmarl_coop.make(f"jaxmarl:{name}", **options), games=4)


@long
@pytest.mark.slow
def test_ppo_learns_simple_spread(tmp_path):
    values = {"env": SPREAD, "steps": 4e5, "reports": 1, "out": str(tmp_path)}
    score = min(jaxmarl_coop.train("ppo", values | {"seed": 301, "seeds": 2})["scores"])
    env = jaxmarl_coop.load_policy(tmp_path / "seed-301").env
    assert score > evaluate(env, RandomPolicy(env), KEY).score + 7
