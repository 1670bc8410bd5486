"""Targets over time. The axes after the first are batch axes.

All take the same description of T steps:

    reward: [T, ...], r_t.
    discount: [T, ...], d_t: 0 where step t ended the game.
    next_value: [T, ...], V_{t+1}.
    next_valid: bool[T, ...], whether step t+1 is a real transition. If not (a time limit), and at
        the end of the sequence, the return stops at V_{t+1}.

No gradient flows through a result.
"""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def n_step_returns(
    reward: Array, discount: Array, next_value: Array, next_valid: Array, n: int
) -> Array:
    """Return y_t = r_t + d_t·(r_{t+1} + d_{t+1}·(… + d_{t+n-1}·V_{t+n}))."""
    chex.assert_equal_shape([reward, discount, next_value, next_valid])
    next_value = jnp.where(discount > 0, next_value, 0.0)  # What follows an ending may be padding.
    target = reward + discount * next_value
    for _ in range(min(n, len(reward)) - 1):
        later = jnp.concatenate([target[1:], next_value[-1:]])
        target = reward + discount * jnp.where(next_valid, later, next_value)
    return jax.lax.stop_gradient(target)


def lambda_returns(
    reward: Array, discount: Array, next_value: Array, next_valid: Array, lam: ArrayLike
) -> Array:
    """Return G_t = r_t + d_t·((1 - λ)·V_{t+1} + λ·G_{t+1}).

    G_t - V_t is the generalised advantage (arXiv:1506.02438). With V = max Q, G is Peng's Q(λ).
    """
    chex.assert_equal_shape([reward, discount, next_value, next_valid])
    carried = discount * jnp.where(next_valid, lam, 0.0)
    own = reward + (discount - carried) * next_value
    return jax.lax.stop_gradient(add_backwards(own, carried, next_value[-1]))


def vtrace(
    reward: Array,
    discount: Array,
    value: Array,
    next_value: Array,
    next_valid: Array,
    ratio: Array,
    weighted: bool = True,
) -> tuple[Array, Array]:
    """Return the targets v and advantages A of arXiv:1802.01561, with all three clips at 1.

    With V_t = `value` and w_t = min(1, `ratio`): v_t = V_t + A_t, and
    A_t = w_t·(r_t + d_t·v_{t+1} - V_t).

    If not `weighted`, the advantages that it returns lack the factor w_t. That suits a policy loss
    which multiplies by the ratio itself. The targets are the same either way.
    """
    chex.assert_equal_shape([reward, discount, value, next_value, next_valid, ratio])
    weight = jnp.minimum(ratio, 1.0)
    error, nothing = reward + discount * next_value - value, jnp.zeros_like(value[0])
    advantage = add_backwards(weight * error, weight * discount * next_valid, nothing)
    target = value + advantage
    if not weighted:
        advantage = error + discount * next_valid * jnp.concatenate([advantage[1:], nothing[None]])
    return jax.lax.stop_gradient((target, advantage))


def add_backwards(own: Array, carried: Array, last: Array) -> Array:
    """Return x_t = own_t + carried_t·x_{t+1}, from x_T = `last`."""

    def step(later: Array, terms: tuple[Array, Array]) -> tuple[Array, Array]:
        now = terms[0] + terms[1] * later
        return now, now

    # On an accelerator a step costs less than launching it.
    fused = 1 if jax.default_backend() == "cpu" else 32
    return jax.lax.scan(step, last, (own, carried), reverse=True, unroll=fused)[1]
