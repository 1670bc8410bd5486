import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_coop import losses

LEGAL = jnp.array([True, False, True, True])


def test_dueling_divides_by_all_actions_and_ignores_illegal_advantages():
    q = losses.dueling_q(jnp.array(1.0), jnp.array([2.0, 1e6, 4.0, -2.0]), LEGAL)
    np.testing.assert_allclose(q, [2, 0, 4, -2])


def test_argmax_takes_the_lowest_legal_action_on_a_tie():
    assert losses.legal_argmax(jnp.array([0.0, 1e6, 3.0, 3.0]), LEGAL) == 2


def test_double_q_chooses_online_and_values_with_the_target():
    online, target = jnp.array([1.0, 1e6, 3.0, 2.0]), jnp.array([9.0, 1e6, 5.0, 7.0])
    assert losses.double_q_value(online, target, LEGAL) == 5


def test_boltzmann_value_is_an_expectation_over_legal_actions():
    online = jnp.array([0.0, 1e6, 0.5 * np.log(3), 0.5 * np.log(4)])
    value = losses.boltzmann_value(online, jnp.array([8.0, 1e6, 16, 2]), LEGAL, jnp.array(0.5))
    np.testing.assert_allclose(value, (8 + 3 * 16 + 4 * 2) / 8, rtol=1e-5)


@pytest.mark.parametrize("compile", [lambda f, **_: f, jax.jit], ids=["plain", "jit"])
@pytest.mark.parametrize(
    ("n", "ended", "cut", "expected"),
    [
        (1, None, None, [6, 12, 18, 24, 30]),
        (3, None, None, [6.5, 9.5, 12.5, 19, 30]),
        (9, None, None, [5.125, 8.25, 12.5, 19, 30]),
        (3, 1, None, [2, 2, 12.5, 19, 30]),  # nothing crosses the end of a game
        (3, None, 1, [7, 12, 12.5, 19, 30]),  # a time limit bootstraps from its last observation
    ],
)
def test_n_step_returns(compile, n, ended, cut, expected):
    reward, next_value = jnp.arange(1.0, 6), jnp.arange(10.0, 60, 10)
    discount = jnp.array([0.0 if t == ended else 0.5 for t in range(5)])
    next_valid = jnp.array([t != cut for t in range(5)])
    returns = compile(losses.n_step_returns, static_argnums=4)
    np.testing.assert_allclose(returns(reward, discount, next_value, next_valid, n), expected)


def test_no_gradient_passes_through_a_return():
    ones = jnp.ones(3)
    gradient = jax.grad(lambda v: losses.n_step_returns(ones, ones, v, ones > 0, 2).sum())(ones)
    assert not gradient.any()


def test_cross_entropy_averages_over_held_slots():
    logits = jnp.log(jnp.array([[0.5, 0.25, 0.25], [0.1, 0.1, 0.8], [0.2, 0.4, 0.4]]))
    loss = losses.slot_cross_entropy(logits, jnp.array([0, 2, -1]))
    np.testing.assert_allclose(loss, -np.log(0.5 * 0.8) / 2, rtol=1e-5)
    assert losses.slot_cross_entropy(logits, jnp.full(3, -1)) == 0


def test_priority_mixes_the_largest_and_the_mean_error_of_valid_steps():
    errors, valid = jnp.array([1.0, -4.0, 1.0, 99.0]), jnp.array([True, True, True, False])
    np.testing.assert_allclose(losses.sequence_priority(errors, valid, 0.9), 3.8, rtol=1e-6)
    assert losses.sequence_priority(errors, jnp.zeros(4, bool), 0.9) == 0
