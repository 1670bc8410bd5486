import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_coop.returns import lambda_returns, n_step_returns, vtrace

REWARD, DISCOUNT = jnp.array([0, 5, 0.01]), jnp.full(3, 0.99)
VALUE, NEXT_VALUE, GOES_ON = jnp.array([1, 2, 1.5]), jnp.array([2, 1.5, 0.5]), jnp.ones(3, bool)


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
    returns = compile(n_step_returns, static_argnums=4)
    np.testing.assert_allclose(returns(reward, discount, next_value, next_valid, n), expected)


def test_generalised_advantages():
    target = lambda_returns(REWARD, DISCOUNT, NEXT_VALUE, GOES_ON, 0.95)
    np.testing.assert_allclose(target - VALUE, [4.318025, 3.549203, -0.995], atol=1e-5)


def test_vtrace():
    ratio = jnp.array([0.5, 2, 0.8])
    target, advantage = vtrace(REWARD, DISCOUNT, VALUE, NEXT_VALUE, GOES_ON, ratio)
    np.testing.assert_allclose(target, [3.319995, 5.69696, 0.704], atol=1e-5)
    np.testing.assert_allclose(advantage, [2.319995, 3.69696, -0.796], atol=1e-5)


def test_vtrace_can_leave_a_steps_own_weight_to_the_policy_loss():
    ratio, cut = jnp.array([0.5, 0, 0.8]), jnp.array([True, False, True])
    steps = REWARD, DISCOUNT, VALUE, NEXT_VALUE
    target, advantage = vtrace(*steps, GOES_ON, ratio, weighted=False)
    np.testing.assert_allclose(target, [1.49, 2, 0.704], atol=1e-5)
    np.testing.assert_allclose(advantage, [0.98, 3.69696, -0.995], atol=1e-5)
    np.testing.assert_allclose(vtrace(*steps, cut, ratio, weighted=False)[1][1], 4.485, atol=1e-5)


def test_the_three_returns_agree_where_they_must_across_endings_and_time_limits():
    rng = np.random.default_rng(0)
    reward, value = rng.normal(size=(9, 20)).astype("f"), rng.normal(size=(10, 20)).astype("f")
    discount = np.where(rng.random((9, 20)) < 0.2, 0, 0.9).astype("f")
    steps = reward, discount, value[1:], rng.random((9, 20)) > 0.2
    whole = n_step_returns(*steps, 9)
    np.testing.assert_allclose(lambda_returns(*steps, 1), whole, atol=1e-5)
    np.testing.assert_allclose(lambda_returns(*steps, 0), n_step_returns(*steps, 1), atol=1e-5)
    target, _ = vtrace(reward, discount, value[:-1], *steps[2:], np.ones_like(reward))
    np.testing.assert_allclose(target, whole, atol=1e-5)


def test_no_gradient_passes_through_a_return():
    def total(v):
        steps = REWARD, DISCOUNT, v, GOES_ON
        traced = vtrace(REWARD, DISCOUNT, v, v, GOES_ON, v)
        return sum(x.sum() for x in (n_step_returns(*steps, 2), lambda_returns(*steps, 1), *traced))

    assert not jax.grad(total)(VALUE).any()
