"""Org, against recorded games and exact returns."""

import gzip
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import multinomial

from envs.org import Org
from jaxmarl_coop import RandomPolicy, UserError, check_env, evaluate, registry, rollout
from jaxmarl_coop.cli import main
from tests.helpers import DATA

with gzip.open(DATA / "org_env.json.gz") as file:
    TRACES = json.load(file)

KEY, ORG = jax.random.key(0), Org()
# agents: the optimum of the default game, and of the many-agent one
OPTIMA = {
    2: (167.160494, 98.0),
    3: (167.160494, 110.0),
    4: (167.160494, 108.75),
    8: (167.160494, 114.375),
    10: (170.261279, 115.5),
    20: (176.483053, 117.75),
    100: (181.460471, 119.55),
}


@jax.jit(static_argnums=0)
def play(env, actions):
    """[games, steps, agents] -> the states, observations and outcomes after each step."""

    def step(state, actions):
        state, outcome = env.step_with({}, state, actions)
        return state, (state, env.observe(state), outcome)

    return jax.vmap(lambda own: jax.lax.scan(step, env.reset_with({}), own)[1])(actions)


def column(name, rows):
    return np.array([row[name] for row in rows])


def test_recorded_episodes():
    games = TRACES["episodes"]
    states, obs, outcomes = jax.device_get(play(ORG, column("actions", games)))
    np.testing.assert_array_equal(states.health, column("state", games)[:, 1:])
    np.testing.assert_array_equal(ORG.observe(ORG.reset(KEY)), [games[0]["obs"][0]] * 2)
    for seat in range(2):
        np.testing.assert_array_equal(obs[:, :, seat], column("obs", games)[:, 1:])
        np.testing.assert_allclose(outcomes.reward[..., seat], column("reward", games), atol=1e-4)
    assert not outcomes.terminated.any()
    assert (outcomes.truncated == (np.arange(30) == 29)).all()


def test_every_recorded_transition():
    def step(health, reward, actions):
        state = ORG.reset_with({})._replace(health=health, last_reward=reward)
        return ORG.step_with({}, state, actions)

    rows = TRACES["transitions"]
    given = (column(name, rows) for name in ("state", "prev_reward", "actions"))
    states, outcomes = jax.jit(jax.vmap(step))(*given)
    np.testing.assert_array_equal(states.health, column("next_state", rows))
    np.testing.assert_allclose(outcomes.team_reward, column("reward", rows), atol=1e-4)


@pytest.mark.parametrize("agents", sorted({game["n"] for game in TRACES["many"]}))
def test_recorded_games_of_the_many_agent_variant(agents):
    games = [game for game in TRACES["many"] if game["n"] == agents]
    actions = (np.arange(agents)[:, None] >= column("counts", games).cumsum(-1)[:, :, None]).sum(-1)
    states, obs, outcomes = jax.device_get(play(Org(agents, "many-agent"), actions))
    np.testing.assert_array_equal(states.health, column("state", games)[:, 1:])
    np.testing.assert_array_equal(obs[:, :, -1, 0], column("level", games)[:, 1:])
    own = column("group_reward", games)[..., None] + np.array([4, 1, 0])[actions]
    np.testing.assert_array_equal(outcomes.reward, own)
    np.testing.assert_allclose(states.score[:, -1], own.mean(-1).sum(-1), atol=1e-3)


def test_a_collapse_echoes_and_is_no_ending():
    states, _, outcomes = play(ORG, np.array([[[0, 0], [0, 0], [2, 2], [1, 1]]]))
    assert states.health[0].tolist() == [1, 0, 2, 2]
    np.testing.assert_allclose(outcomes.team_reward[0], [6, -99.4, -8.94, 4.106], atol=1e-5)


def test_the_returns_of_simple_policies():
    def score(table):
        def step(state, _):
            return ORG.step_with({}, state, table[jnp.minimum(state.health // 2, 1)])[0], None

        return jax.lax.scan(step, ORG.reset_with({}), length=30)[0].score

    returns = {  # the joint action at level 0, and above it
        ((1, 1), (0, 0)): 167.160494,
        ((1, 1), (1, 1)): 166.049383,
        ((2, 2), (0, 0)): 143.759315,
        ((2, 2), (2, 2)): 33.209877,
        ((0, 2), (0, 2)): 33.209877,
        ((1, 2), (1, 2)): 33.209877,
        ((0, 0), (0, 0)): -3203.209877,
        ((0, 1), (0, 1)): -3208.765432,
    }
    found, wanted = jax.jit(jax.vmap(score))(np.array(list(returns))), list(returns.values())
    np.testing.assert_allclose(found[:6], wanted[:6], atol=1e-3, rtol=0)
    np.testing.assert_allclose(found[6:], wanted[6:], atol=2e-3, rtol=0)


@pytest.mark.parametrize("agents", OPTIMA)
def test_the_solver(agents):
    found = Org(agents).optimum(), Org(agents, "many-agent").optimum()
    assert found == pytest.approx(OPTIMA[agents], abs=1e-5)


@pytest.mark.parametrize("env", [Org(20), Org(3, "many-agent")], ids=str)
def test_the_solvers_plan_earns_the_optimum_and_no_change_to_it_earns_more(env):
    game = jax.jit(lambda: rollout(env, registry.make_player("optimal", env), KEY))()
    assert game.score == pytest.approx(env.optimum(), abs=1e-3)
    rng, shape = np.random.default_rng(0), (2000, 30, env.agents)
    changed = np.where(
        rng.random(shape) < 0.05 / env.agents, rng.integers(3, size=shape), game.actions
    )
    assert play(env, changed)[0].score[:, -1].max() <= env.optimum() + 1e-3


def test_the_mean_of_random_play():
    assert evaluate(ORG, RandomPolicy(ORG), KEY, 100_000).score == pytest.approx(-414.9, abs=6.5)


def random_return(env):
    """The exact mean, from the game's own step on every configuration at every health."""
    selfish, rest = np.triu_indices(env.agents + 1)
    actions = (np.arange(env.agents) >= np.stack([selfish, rest])[..., None]).sum(0)
    counts = np.stack([selfish, rest - selfish, env.agents - rest], axis=1)
    chance = multinomial.pmf(counts, env.agents, [1 / 3] * 3)

    def step(health, actions):
        state, outcome = env.step_with({}, env.reset_with({})._replace(health=health), actions)
        return state.health, outcome.team_reward

    both = jax.jit(jax.vmap(jax.vmap(step, (None, 0)), (0, None)))
    health, reward = jax.device_get(both(np.arange(5), actions))
    value = np.zeros(5)
    for left in range(1, 31):
        value = (
            (1 if env.many else (1 - 0.1**left) / 0.9) * reward.astype(float) + value[health]
        ) @ chance
    return value[2]


@pytest.mark.parametrize(
    ("agents", "returns"),
    [
        (2, (-414.871430, -481.8)),
        (10, (-582.390121, -493.689558)),
        (100, (-586.764823, -498.221626)),
    ],
)
def test_the_exact_return_of_random_play(agents, returns):
    found = random_return(Org(agents)), random_return(Org(agents, "many-agent"))
    assert found == pytest.approx(returns, abs=1e-3)


def test_an_action_out_of_range_is_flagged_and_played_as_balance():
    _, _, outcomes = play(ORG, np.array([[[-1, 1], [1, 3], [1, 1], [1, 1]]]))
    assert outcomes.illegal[0, :3].tolist() == [[True, False], [False, True], [False, False]]
    np.testing.assert_allclose(outcomes.team_reward[0, :2], [5, 5.5])
    with pytest.raises(UserError, match="actions must have shape"):
        ORG.step(KEY, ORG.reset(KEY), [0, 0, 0])


@pytest.mark.slow
def test_the_many_agent_variant_conforms():
    check_env(Org(5, "many-agent"))


def test_eval_shows_the_optimum_beside_the_score(capsys):
    words = ["eval", "always-balance", "env=org", "env.agents=20", "games=10"]
    assert main(words) == main([*words, "--json"]) == 0
    *text, data = capsys.readouterr().out.splitlines()
    assert text[0] == "score 166.05 +- 0.00 over 10 games; the optimum is 176.48"
    assert json.loads(data)["optimum"] == pytest.approx(176.483053)
