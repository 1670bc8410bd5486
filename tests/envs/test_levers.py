import jax
import numpy as np
import pytest

from envs.levers import Levers

ENV = Levers()


def pull(levers):
    return ENV.step_with({}, ENV.reset_with({}), levers)


@pytest.fixture(scope="module")
def payoffs():
    pairs = np.stack(np.indices((10, 10)), axis=-1)
    return np.asarray(jax.jit(jax.vmap(jax.vmap(pull)))(pairs)[1].team_reward)


@pytest.fixture(scope="module")
def symmetries():
    return np.asarray(jax.vmap(ENV.draw_symmetry)(jax.random.split(jax.random.key(0), 4000)))


def test_only_a_match_pays(payoffs):
    np.testing.assert_allclose(payoffs, np.diag([1] * 9 + [0.9]))


def test_self_play_earns_one_and_its_cross_play_a_ninth(payoffs):
    best = np.flatnonzero(payoffs.diagonal() == payoffs.max())
    assert payoffs.max() == 1
    assert payoffs[np.ix_(best, best)].mean() == pytest.approx(1 / 9)


def test_the_odd_lever_is_best_under_other_play(payoffs, symmetries):
    values = payoffs[np.arange(10), symmetries].mean(axis=0, dtype=float)
    np.testing.assert_allclose(values[:9], 1 / 9, atol=0.02)
    assert values[9] == pytest.approx(0.9)


def test_relabelling_undoes_true_action(symmetries):
    for symmetry in symmetries[:5]:
        state, _ = pull([ENV.true_action(label, symmetry) for label in (3, 9)])
        assert ENV.relabel(state, symmetry).pulled.tolist() == [3, 9]


def test_it_terminates_at_once():
    state, outcome = pull([9, 9])
    assert outcome.terminated and not outcome.truncated
    assert ENV.render(state) == "pulled: 9, 9 | over | score 0.9"
