"""Each family is held to JaxMARL's own object, on the same keys and actions."""

import importlib.util

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_coop import Discrete, UserError, check_env, make
from jaxmarl_coop.capabilities import GlobalState, Shaped
from tests.envs.jaxmarl_games.support import KEY, jaxmarl

pytestmark = [pytest.mark.peers, pytest.mark.slow]
long = pytest.mark.long


def side_by_side(env, theirs, games, masks=None, logits=0.0):
    """Play both, compare what all families share, and return the [games, steps] of each."""
    names = theirs.agents

    def stack(values):
        return jnp.stack([values[name] for name in names])

    def choose(key, inner):
        keys, spaces = jax.random.split(key, len(names)), map(theirs.action_space, names)
        if masks is None:
            return {x: space.sample(k) for x, space, k in zip(names, spaces, keys, strict=True)}
        chosen = jax.random.categorical(key, jnp.where(stack(masks(inner)), logits, -jnp.inf))
        return dict(zip(names, chosen, strict=True))

    def turn(states, keys):
        (state, inner), moves = states, choose(keys[0], states[1])
        after, outcome = env.step(keys[1], state, stack(moves))
        obs, reached, rewards, dones, info = theirs.step_env(keys[1], inner, moves)
        ours = {"obs": env.observe(after), "outcome": outcome, **env.metrics(after)}
        its = {"obs": obs, "reward": stack(rewards), "done": dones["__all__"], "state": reached}
        its |= {"moves": stack(moves), "before": inner, "dones": stack(dones)}
        ours["acting"] = env.acting(after)
        if masks is not None:
            ours["legal"], its["legal"] = env.legal_actions(state), stack(masks(inner))
        if isinstance(env, GlobalState):
            ours["world_state"], its["world_state"] = env.global_state(after), obs["world_state"]
        if isinstance(env, Shaped):
            ours["shaped"] = env.shaped_reward(state, after)
            its["shaped"] = stack(info["shaped_reward"])
        reached = jax.tree.map(lambda x, old: jnp.asarray(x, old.dtype), reached, inner)
        return (after, reached), (ours, its)

    def play(key):
        start_key, key = jax.random.split(key)
        state, (obs, inner) = env.reset(start_key), theirs.reset(start_key)
        keys = jax.random.split(key, (env.max_steps, 2))
        return env.observe(state), obs, jax.lax.scan(turn, (state, inner), keys)[1]

    first, obs, (ours, its) = jax.device_get(jax.jit(jax.vmap(play))(jax.random.split(KEY, games)))
    assert its["done"].any(axis=1).all()
    live = np.cumsum(its["done"], axis=1) - its["done"] == 0
    for seat, name in enumerate(names):
        assert_padded(first[:, seat], obs[name])
        assert_padded(ours["obs"][live][:, seat], its["obs"][name][live])
    outcome = ours["outcome"]
    np.testing.assert_allclose(outcome.reward[live], its["reward"][live], atol=1e-5)
    np.testing.assert_array_equal(outcome.done[live], its["done"][live])
    assert not (outcome.terminated & outcome.truncated).any() and not outcome.illegal[live].any()
    total = np.sum(its["reward"].mean(axis=-1), axis=1, where=live)
    np.testing.assert_allclose(ours["score"][:, -1], total, atol=1e-4)
    for name in ours.keys() & {"legal", "world_state", "shaped"}:
        np.testing.assert_allclose(ours[name][live], its[name][live], atol=1e-4)
    ending = jax.tree.map(lambda x: x[np.arange(games), live.sum(axis=1) - 1], (ours, its))
    return ours, its, live, *ending


def assert_padded(ours, theirs):
    padding = [(0, a - b) for a, b in zip(ours.shape, theirs.shape, strict=True)]
    np.testing.assert_allclose(ours, np.pad(theirs, padding), atol=1e-5)


def test_smax_is_won_by_the_side_that_stands_even_on_the_last_step():
    scenario = jaxmarl.environments.smax.map_name_to_scenario("3m")
    theirs = jaxmarl.make("HeuristicEnemySMAX", scenario=scenario, max_steps=11)
    env = make("jaxmarl:HeuristicEnemySMAX", map="3m", horizon=11)
    charge = jnp.array([0, 3, 0, 0, 0, 12, 9, 6.0])  # Go east, and shoot at the first in range.
    ours, its, live, last, end = side_by_side(env, theirs, 256, theirs.get_avail_actions, charge)
    alive = end["state"].state.unit_alive
    allies, enemies = alive[:, :3].any(axis=1), alive[:, 3:].any(axis=1)
    np.testing.assert_array_equal(last["outcome"].truncated, allies & enemies)
    np.testing.assert_array_equal(last["won"], end["reward"][:, 0] > 1)  # The winner's bonus is 1.
    at_limit = live[:, -1]
    assert last["won"][at_limit].any() and last["outcome"].truncated.any()
    assert (~allies & enemies).any()
    going = live & ~its["done"]
    np.testing.assert_array_equal(ours["acting"][going], ~its["dones"][going])
    start = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(env.reset, KEY))
    assert not start.inner.state.unit_alive.any() and not env.metrics(start)["won"]  # a draw


def test_overcooked_keeps_its_shaped_reward_out_of_the_score():
    layout = jaxmarl.environments.overcooked_layouts["coord_ring"]
    with pytest.deprecated_call():
        theirs = jaxmarl.make("overcooked", layout=layout, max_steps=60, random_reset=True)
    env = make("jaxmarl:overcooked", layout="coord_ring", horizon=60, random_reset=True)
    ours, _, _, last, _ = side_by_side(env, theirs, 32)
    assert env.observation_spec.shape == (5, 5, 26)
    assert ours["shaped"].any() and last["soups"].any() and last["outcome"].truncated.all()
    np.testing.assert_array_equal(last["score"], 20 * last["soups"])


def test_overcooked_v2_counts_only_the_soups_that_were_ordered():
    options = {"layout": "grounded_coord_simple", "agent_view_size": 2, "random_reset": True}
    options |= {"negative_rewards": True, "sample_recipe_on_delivery": True}
    theirs = jaxmarl.make("overcooked_v2", max_steps=60, **options)
    env = make("jaxmarl:overcooked_v2", horizon=60, **options)
    ours, its, _, last, _ = side_by_side(env, theirs, 128)
    assert env.observation_spec.shape == theirs.obs_shape
    delivered = np.diff(ours["soups"], axis=1, prepend=0)
    np.testing.assert_array_equal(delivered > 0, its["state"].new_correct_delivery)
    assert delivered.any() and ours["shaped"].any() and (its["reward"] == -20).any()
    assert last["outcome"].truncated.all()


@pytest.mark.parametrize(
    ("name", "options", "arguments"),
    [
        ("MPE_simple_speaker_listener_v4", {"horizon": "4"}, {"max_steps": 4}),
        (
            "MPE_simple_spread_v3",
            {"num_agents": "2", "action_type": "Continuous", "accel": "[2,3]", "damping": "0.5"},
            {"num_agents": 2, "action_type": "Continuous", "accel": jnp.r_[2, 3], "damping": 0.5},
        ),
        (
            "coin_game",
            {"num_outer_steps": "2", "cnn": "true", "payoff_matrix": "[[1,2,-3],[1,1,-0.5]]"},
            {"num_outer_steps": 2, "cnn": True, "payoff_matrix": [[1, 2, -3], [1, 1, -0.5]]},
        ),
    ],
)
def test_a_game_that_only_its_clock_ends_is_truncated(name, options, arguments):
    env = make(f"jaxmarl:{name}", **options)
    _, its, live, last, _ = side_by_side(env, jaxmarl.make(name, **arguments), 8)
    assert live.all() and last["outcome"].truncated.all() and its["reward"].any()


def test_the_riddle_is_terminated_by_telling_even_on_the_last_step():
    env, theirs = make("jaxmarl:switch_riddle"), jaxmarl.make("switch_riddle")
    _, _, live, last, end = side_by_side(env, theirs, 256)
    told = end["moves"][np.arange(256), end["before"].agent_in_room] == 2
    np.testing.assert_array_equal(last["outcome"].terminated, told)
    assert set(told[live[:, theirs.max_steps - 1]]) == {False, True}


@long
def test_hanabi_takes_turns():
    env, theirs = make("jaxmarl:hanabi"), jaxmarl.make("hanabi")
    ours, its, live, last, _ = side_by_side(env, theirs, 8, theirs.get_legal_moves)
    going = live & ~its["done"]
    np.testing.assert_array_equal(ours["acting"][going], its["state"].cur_player_idx[going])
    assert last["outcome"].terminated.all()


@long
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:max_dist_to_goal")
def test_jaxnav_has_all_its_discrete_actions_and_is_truncated_while_a_robot_drives():
    options = {"act_type": "Discrete", "lidar_num_beams": 4, "num_agents": 1, "dt": 0.5}
    theirs = jaxmarl.make("jaxnav", max_steps=4, map_params={"map_size": (6, 6)}, **options)
    env = make("jaxmarl:jaxnav", horizon=4, map_params="{map_size: [6, 6]}", **options)
    _, _, live, last, end = side_by_side(env, theirs, 64)
    stopped = (end["state"].goal_reached | end["state"].move_term).all(axis=1)
    np.testing.assert_array_equal(last["outcome"].terminated, stopped)
    assert env.action_spec == Discrete(15) and set(stopped[live[:, 3]]) == {False, True}


@long
@pytest.mark.skipif(not importlib.util.find_spec("brax"), reason="brax is not installed")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_brax_says_which_endings_are_truncations():
    theirs = jaxmarl.make("hopper_3x1", episode_length=50, auto_reset=False)
    _, _, _, last, end = side_by_side(make("jaxmarl:hopper_3x1", episode_length=50), theirs, 16)
    np.testing.assert_array_equal(last["outcome"].truncated, end["state"].info["truncation"])
    assert set(last["outcome"].truncated) == {False, True}


REFUSED = {
    "LearnedPolicyEnemySMAX": "needs the enemy's network",
    **dict.fromkeys(("storm", "storm_2p", "storm_np"), "observations are not a dictionary"),
}


@long
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:max_dist_to_goal")
@pytest.mark.parametrize("name", jaxmarl.registered_envs)
def test_every_registered_game_conforms_or_is_refused_with_the_reason(name):
    try:
        env = make(f"jaxmarl:{name}", cut_after=3)
    except UserError as refusal:
        assert REFUSED.get(name, "which is not installed") in str(refusal)
    else:
        assert name not in REFUSED
        check_env(env, games=2)
