import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl_coop import exploration

DRAWS = 20_000
LEGAL = jnp.tile(jnp.array([True, False, True, True]), (DRAWS, 1))


def shares(actions):
    return np.bincount(actions, minlength=4) / DRAWS


def test_the_papers_epsilon_ladder():
    ladder = np.asarray(exploration.epsilon_ladder(0.1, 7.0, 80))
    np.testing.assert_allclose(ladder[:3], [0.1, 0.081544, 0.066494], atol=1e-6)
    assert ladder[-24] > 0
    assert not ladder[-23:].any()
    np.testing.assert_allclose(ladder.mean(), 0.0067728, atol=1e-7)


def test_a_ladder_of_one_holds_the_base():
    np.testing.assert_allclose(exploration.epsilon_ladder(0.1, 7.0, 1), [0.1], rtol=1e-6)


def test_temperatures_are_even_in_the_logarithm():
    ladder = exploration.temperature_ladder(0.1, 0.001, 3)
    np.testing.assert_allclose(ladder, [0.1, 0.01, 0.001], rtol=1e-5)


def test_epsilon_spreads_over_the_legal_actions_alone():
    actions = exploration.epsilon_greedy(jax.random.key(0), jnp.full(DRAWS, 2), LEGAL, 0.3)
    np.testing.assert_allclose(shares(actions), [0.1, 0, 0.8, 0.1], atol=0.01)
    assert shares(actions)[1] == 0


def test_boltzmann_follows_the_legal_softmax():
    q = jnp.tile(jnp.array([0.0, 1e6, 0.1 * np.log(3), 0.1 * np.log(4)]), (DRAWS, 1))
    actions = exploration.boltzmann(jax.random.key(0), q, LEGAL, jnp.full(DRAWS, 0.1))
    np.testing.assert_allclose(shares(actions), [1 / 8, 0, 3 / 8, 4 / 8], atol=0.01)
