"""Losses of values and policies, as small pure functions. Callers add batch axes."""

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def dueling_q(value: Array, advantage: Array, legal: Array) -> Array:
    """Return Q = v + a·m - Σ(a·m)/A (arXiv:1511.06581). [...], [..., A], bool[..., A] -> [..., A].

    The divisor counts all actions, legal or not, as in the Hanabi agents of arXiv:1912.02288.
    """
    chex.assert_equal_shape([advantage, legal])
    masked = jnp.where(legal, advantage, 0.0)
    return value[..., None] + masked - jnp.mean(masked, axis=-1, keepdims=True)


def legal_argmax(q: Array, legal: Array) -> Array:
    """Return the best legal action, the lowest on a tie. [..., A], bool[..., A] -> int32[...]."""
    return jnp.argmax(jnp.where(legal, q, -jnp.inf), axis=-1).astype(jnp.int32)


def q_of(q: Array, action: Array) -> Array:
    """[..., A], int[...] -> [...]. A select, whose gradient needs no scatter."""
    return jnp.sum(jnp.where(jnp.arange(q.shape[-1]) == action[..., None], q, 0.0), axis=-1)


def double_q_value(online_q: Array, target_q: Array, legal: Array) -> Array:
    """Return the target's value of the online network's best legal action (arXiv:1509.06461).

    [..., A], [..., A], bool[..., A] -> [...].
    """
    chex.assert_equal_shape([online_q, target_q, legal])
    return q_of(target_q, legal_argmax(online_q, legal))


def boltzmann_value(online_q: Array, target_q: Array, legal: Array, temperature: Array) -> Array:
    """Return the target network's value of the online network's softmax policy.

    [..., A], [..., A], bool[..., A], [...] -> [...].
    """
    chex.assert_equal_shape([online_q, target_q, legal])
    policy = jax.nn.softmax(online_q / temperature[..., None], where=legal)
    return jnp.sum(policy * jnp.where(legal, target_q, 0.0), axis=-1)


def project_distribution(probabilities: Array, values: Array, low: float, high: float) -> Array:
    """Split each mass between the two atoms nearest to its value (arXiv:1707.06887, eq. 7).

    The K atoms are evenly spaced from `low` to `high`. [..., K], [..., K] -> [..., K].
    """
    chex.assert_equal_shape([probabilities, values])
    atoms = values.shape[-1]
    place = (jnp.clip(values, low, high) - low) * ((atoms - 1) / (high - low))
    share = jnp.maximum(1 - jnp.abs(place[..., None, :] - jnp.arange(atoms)[:, None]), 0)
    return jnp.einsum("...jk,...k->...j", share, probabilities)


def clipped_surrogate(ratio: Array, advantage: Array, clip: ArrayLike) -> Array:
    """Return -min(r·A, clip(r, 1 ± ε)·A), for probability ratios r (arXiv:1707.06347, eq. 7)."""
    chex.assert_equal_shape([ratio, advantage])
    return -jnp.minimum(ratio * advantage, jnp.clip(ratio, 1 - clip, 1 + clip) * advantage)


def clipped_value_loss(value: Array, old_value: Array, target: Array, clip: ArrayLike) -> Array:
    """Return max((V - G)², (V_old + clip(V - V_old, ±c) - G)²), or (V - G)² if c is 0."""
    chex.assert_equal_shape([value, old_value, target])
    held = old_value + jnp.clip(value - old_value, jnp.negative(clip), clip)
    plain = jnp.square(value - target)
    return jnp.where(jnp.equal(clip, 0), plain, jnp.maximum(plain, jnp.square(held - target)))


def kl_weight_factor(kl: Array, target: ArrayLike) -> Array:
    """Return the adaptive penalty's factor: 1.5 over twice the target, 0.5 under half."""
    return jnp.where(kl > 2 * target, 1.5, jnp.where(2 * kl < target, 0.5, 1.0))


def slot_cross_entropy(logits: Array, labels: Array) -> Array:
    """Return the cross-entropy averaged over the slots that are not empty (label -1).

    [..., slots, classes], int[..., slots] -> [...].
    """
    chex.assert_shape(labels, logits.shape[:-1])
    total = -jnp.sum(q_of(jax.nn.log_softmax(logits), labels), axis=-1)
    return total / jnp.maximum(jnp.sum(labels >= 0, axis=-1), 1)


def legal_logits(logits: Array, legal: Array) -> Array:
    """Give the illegal actions no chance, by a finite logit so that no gradient becomes NaN."""
    return jnp.where(legal, logits, -1e9)


def legal_surprise(logits: Array, legal: Array, action: Array) -> Array:
    """Return -log of the legal softmax at `action`, or 0 if illegal. [..., A] -> [...]."""
    chex.assert_equal_shape([logits, legal])
    log_chance = jax.nn.log_softmax(legal_logits(logits, legal))
    return -q_of(jnp.where(legal, log_chance, 0.0), action)


def masked_mean(values: Array, mask: Array) -> Array:
    """Return f32[]: the mean of the entries that `mask` marks, or 0 if there are none."""
    return jnp.sum(values, where=mask) / jnp.maximum(jnp.sum(mask), 1)


def sequence_priority(td_error: Array, valid: Array, mix: ArrayLike) -> Array:
    """Return η·max|δ| + (1 - η)·mean|δ| over the valid steps (R2D2). [T, ...] -> [...]."""
    chex.assert_equal_shape([td_error, valid])
    size = jnp.where(valid, jnp.abs(td_error), 0.0)
    mean = jnp.sum(size, axis=0) / jnp.maximum(jnp.sum(valid, axis=0), 1)
    return mix * jnp.max(size, axis=0) + (1 - mix) * mean
