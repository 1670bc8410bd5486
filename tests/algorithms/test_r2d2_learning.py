"""Problems with known answers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from algorithms import r2d2
from algorithms._q_learning.exploration import EpsilonGreedy
from envs.tiny_hanabi import TinyHanabi
from jaxmarl_coop import evaluate, make
from jaxmarl_coop.losses import dueling_q
from jaxmarl_coop.runner.run import resolve
from tests.helpers import seeds_of
from tests.toy_games import Constant, Recall

slow = pytest.mark.slow


def trained(env, config, seeds=3):
    """One policy for each seed. No setting was tuned on these seeds."""
    return seeds_of(r2d2.build(env, config), seeds, seed=1)[0]


def preset(game, **values):
    return resolve("r2d2", {"env": game, **values}).config


@jax.jit
def first_q(policy):
    """f32[seats, actions] at the start of a game."""
    obs = policy.env.observe(policy.env.reset(jax.random.key(0)))
    memory = jnp.zeros((len(obs), policy.network.memory_size))
    _, outputs = policy.network.apply(policy.params, memory, obs)
    return dueling_q(outputs.value, outputs.advantage, jnp.ones_like(outputs.advantage, bool))


def scores(policies):
    return [evaluate(one.env, one, jax.random.key(1), 250).score for one in policies]


def small(**settings):
    sizes = {"games": 16, "rollout_length": 8, "batch_size": 16, "gradient_steps": 2, "width": 16}
    return r2d2.Config(**{**sizes, "steps": 50_000, "capacity": 512, "lr": 1e-2, **settings})


@pytest.mark.long
@slow
@pytest.mark.parametrize(("length", "truncate", "value"), [(5, True, 10), (1, False, 1)])
def test_a_time_limit_is_no_ending_in_whole_episodes(length, truncate, value):
    config = small(net="ffwd", gamma=0.9, target_rate=0.2, sequences="episodes")
    for policy in trained(Constant(length=length, truncate=truncate), config):
        np.testing.assert_allclose(first_q(policy), value, rtol=0.02)


@pytest.mark.parametrize(
    ("method", "earns", "value_of_b"), [pytest.param("iql", 5.5, 4.5, marks=slow), ("vdn", 8, 6.5)]
)
def test_two_step_separates_vdn_from_iql(method, earns, value_of_b):
    policies = trained(make("two-step"), preset("two-step", method=method))
    assert scores(policies) == [earns] * 3
    for q in map(first_q, policies):
        values = q[0] + (q[1].mean() if method == "vdn" else 0)
        np.testing.assert_allclose(values, [5.5, value_of_b], atol=0.25)


@pytest.mark.long
@slow
@pytest.mark.parametrize(
    "settings",
    [{"stepping": "mover"}, {"stepping": "all", "sequences": "episodes"}],
    ids=["fast", "paper"],
)
def test_memory_carries_a_cue_across_the_partners_turn(settings):
    assert scores(trained(Recall(), small(**settings))) == [1] * 3


@pytest.mark.long
@slow
def test_tiny_hanabi_ends_in_the_best_code():
    """8 needs no signal, 9 a partial code and 10 the best one. Uniform play earns 3.7."""
    assert scores(trained(make("tiny-hanabi"), preset("tiny-hanabi"), seeds=5)) == [10] * 5


@slow
def test_other_play_finds_the_policy_without_a_convention():
    assert scores(trained(make("cat-or-dog"), preset("cat-or-dog", other_play=True))) == [5] * 3


@pytest.mark.long
@slow
@pytest.mark.parametrize(("sad", "earns"), [(True, 8.5), (False, 6)])
def test_sad_lets_the_partner_read_the_greedy_move(sad, earns, monkeypatch):
    """Seat 0's greedy rule is held at the best code while both seats explore at epsilon 1."""
    choose = EpsilonGreedy.choose

    def with_fixed_code(self, spec, schedule, keys, playing, outputs):
        action, greedy = choose(self, spec, schedule, keys, playing, outputs)
        code = 2 - 2 * playing.game.cards[:, :1]
        return action, jnp.where(playing.observation.seat == 0, code, greedy)

    monkeypatch.setattr(EpsilonGreedy, "choose", with_fixed_code)
    config = preset("tiny-hanabi", sad=sad, temperatures=[], epsilons=[1], capacity=4096, lr=5e-3)
    env = TinyHanabi()

    def payoff(policy, cards, opening):
        before = env.reset_with({"cards": cards})
        state, _ = env.step_with({}, before, [opening, 3])
        state = env.show_second_move(before, state, [2 - 2 * cards[0], 3])
        obs, legal = env.observe(state, policy.view)[1], env.legal_actions(state)[1]
        _, reply = policy.act(jax.random.key(0), policy.init_memory(), obs, legal, True, 1)
        return env.step_with({}, state, [3, reply])[1].team_reward

    cases = np.array(list(np.ndindex(2, 2, 3)))
    payoffs = jax.jit(jax.vmap(payoff, (None, 0, 0)))
    for policy in trained(env, config):
        assert payoffs(policy, cases[:, :2], cases[:, 2]).mean() == pytest.approx(earns)
