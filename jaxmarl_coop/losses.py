"""The mathematics of value learning, as small pure functions. Callers add batch axes."""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def dueling_q(value: Array, advantage: Array, legal: Array) -> Array:
    """Q = v + a·m - Σ(a·m)/A (arXiv:1511.06581). [...], [..., A], bool[..., A] -> [..., A].

    The divisor counts all actions, legal or not, as in the Hanabi agents of arXiv:1912.02288.
    """
    chex.assert_equal_shape([advantage, legal])
    masked = jnp.where(legal, advantage, 0.0)
    return value[..., None] + masked - jnp.mean(masked, axis=-1, keepdims=True)


def legal_argmax(q: Array, legal: Array) -> Array:
    """The best legal action, the lowest on a tie. [..., A], bool[..., A] -> int32[...]."""
    return jnp.argmax(jnp.where(legal, q, -jnp.inf), axis=-1).astype(jnp.int32)


def q_of(q: Array, action: Array) -> Array:
    """[..., A], int[...] -> [...]. A select, whose gradient needs no scatter."""
    return jnp.sum(jnp.where(jnp.arange(q.shape[-1]) == action[..., None], q, 0.0), axis=-1)


def double_q_value(online_q: Array, target_q: Array, legal: Array) -> Array:
    """The target network's value of the online network's best legal action (arXiv:1509.06461).

    [..., A], [..., A], bool[..., A] -> [...].
    """
    chex.assert_equal_shape([online_q, target_q, legal])
    return q_of(target_q, legal_argmax(online_q, legal))


def boltzmann_value(online_q: Array, target_q: Array, legal: Array, temperature: Array) -> Array:
    """The target network's value of the online network's softmax policy.

    [..., A], [..., A], bool[..., A], [...] -> [...].
    """
    chex.assert_equal_shape([online_q, target_q, legal])
    policy = jax.nn.softmax(online_q / temperature[..., None], where=legal)
    return jnp.sum(policy * jnp.where(legal, target_q, 0.0), axis=-1)


def n_step_returns(
    reward: Array, discount: Array, next_value: Array, next_valid: Array, n: int
) -> Array:
    """y_t = r_t + d_t·(r_{t+1} + d_{t+1}·(… + d_{t+n-1}·V_{t+n})), with no gradient.

    Args:
        reward: [T, ...], r_t.
        discount: [T, ...], d_t: 0 where step t ended the game.
        next_value: [T, ...], V_{t+1}.
        next_valid: bool[T, ...], whether step t+1 is a real transition. If not (a time limit),
            and at the end of the sequence, the return stops early at V_{t+1}.
        n: the most rewards to add up.
    """
    chex.assert_equal_shape([reward, discount, next_value, next_valid])
    next_value = jnp.where(discount > 0, next_value, 0.0)  # What follows an ending may be padding.
    target = reward + discount * next_value
    for _ in range(min(n, len(reward)) - 1):
        later = jnp.concatenate([target[1:], next_value[-1:]])
        target = reward + discount * jnp.where(next_valid, later, next_value)
    return jax.lax.stop_gradient(target)


def slot_cross_entropy(logits: Array, labels: Array) -> Array:
    """Cross-entropy averaged over the slots that are not empty (label -1).

    [..., slots, classes], int[..., slots] -> [...].
    """
    chex.assert_shape(labels, logits.shape[:-1])
    total = -jnp.sum(q_of(jax.nn.log_softmax(logits), labels), axis=-1)
    return total / jnp.maximum(jnp.sum(labels >= 0, axis=-1), 1)


def sequence_priority(td_error: Array, valid: Array, mix: ArrayLike) -> Array:
    """η·max|δ| + (1 - η)·mean|δ| over the valid steps (R2D2). [T, ...], bool[T, ...] -> [...]."""
    chex.assert_equal_shape([td_error, valid])
    size = jnp.where(valid, jnp.abs(td_error), 0.0)
    mean = jnp.sum(size, axis=0) / jnp.maximum(jnp.sum(valid, axis=0), 1)
    return mix * jnp.max(size, axis=0) + (1 - mix) * mean
