import itertools

import jax
import numpy as np
import pytest

from envs.two_step import TwoStep
from envs.two_step.game import A, B
from jaxmarl_coop import UserError, make


def returns(env):
    """[seat 0's first action, seat 1's, seat 0's second action, seat 1's]."""

    def play(actions):
        state, first = env.step_with({}, env.reset_with({}), actions[:2])
        return first.team_reward + env.step_with({}, state, actions[2:])[1].team_reward

    every = np.array(list(itertools.product((0, 1), repeat=4)))
    return np.asarray(jax.jit(jax.vmap(play))(every)).reshape(2, 2, 2, 2)


def additive_fit(payoffs):
    """The least-squares sum of one value a seat, which VDN learns from uniform play."""
    return payoffs.mean(axis=1, keepdims=True) + payoffs.mean(axis=0) - payoffs.mean()


def test_payoffs():
    table = returns(TwoStep())
    np.testing.assert_array_equal(table[:, 0], table[:, 1])
    assert (table[A] == 5.5).all()
    assert table[B, 0].tolist() == [[0, 1], [1, 8]]
    assert table[B, 0].mean(axis=1).tolist() == [0.5, 4.5]
    assert additive_fit(table[B, 0]).tolist() == [[-1.5, 2.5], [2.5, 6.5]]


@pytest.mark.parametrize(("options", "iql", "vdn"), [({}, 5.5, 8), ({"x": 7}, 7, 7)])
def test_what_greedy_play_earns_after_learning_from_uniform_play(options, iql, vdn):
    branches = returns(make("two-step", **options))[:, 0]
    by_iql = max(branches, key=lambda payoffs: payoffs.mean(axis=1).max())
    by_vdn = max(branches, key=lambda payoffs: additive_fit(payoffs).max())
    assert (by_iql.max(), by_vdn.max()) == (iql, vdn)


def test_both_seats_act_twice_and_then_it_terminates():
    env = TwoStep()
    start = env.reset_with({})
    middle, first = env.step_with({}, start, [B, 0])
    _, second = env.step_with({}, middle, [1, 1])
    assert env.acting(start).all() and env.acting(middle).all()
    assert not first.done and second.terminated and not second.truncated
    assert env.render(middle) == "branch: B | both to move | score 0"


def test_both_seats_see_the_branch():
    env = TwoStep()
    a, b = (env.observe(env.step_with({}, env.reset_with({}), [c, 0])[0]) for c in (A, B))
    assert (a != b).any(axis=1).all()


@pytest.mark.parametrize("x", ["many", "nan", 1e39])
def test_a_bad_x_is_refused(x):
    with pytest.raises(UserError, match="x must be"):
        TwoStep(x=x)
