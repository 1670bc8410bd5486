import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_coop import replay
from jaxmarl_coop._io.tensor_file import load_arrays, restore_tree, save_tree
from tests.helpers import assert_same

add, sample = jax.jit(replay.add), jax.jit(replay.sample, static_argnums=2)


def filled(count, capacity=6):
    """Item i is the sequence 10i, 10i + 1, 10i + 2."""
    buffer = replay.init(jnp.zeros(3, int), capacity)
    for i in range(count):
        buffer = add(buffer, 10 * i + jnp.arange(3)[None], jnp.ones(1))
    return buffer


@pytest.mark.parametrize("count", [0, 1, 5, 6, 7, 20])
def test_samples_are_whole_and_current_at_any_fill_also_after_a_restore(count, tmp_path):
    buffer, path = filled(count), tmp_path / "buffer"
    save_tree(path, buffer, "test", 1, {})
    restored = restore_tree(path, load_arrays(path, "test", 1)[1], buffer)
    assert_same(restored, buffer)
    assert restored.size == min(count, 6)
    if count:
        items = np.asarray(sample(restored, jax.random.key(0), 64, 1.0, 1.0).items)
        assert (np.diff(items) == 1).all()
        assert set(items[:, 0] // 10) == set(range(max(0, count - 6), count))


def test_a_partial_batch_wraps_and_leaves_the_rest_out():
    items, keep = -jnp.arange(12).reshape(4, 3), jnp.array([False, True, False, True])
    buffer = add(filled(5), items, jnp.full(4, 7.0), keep)
    np.testing.assert_array_equal(buffer.items[:, 0], [-9, 10, 20, 30, 40, -3])
    np.testing.assert_array_equal(buffer.priority, [7, 1, 1, 1, 1, 7])
    assert (buffer.cursor, buffer.size) == (1, 6)


def test_more_than_the_capacity_at_once_is_refused():
    with pytest.raises(ValueError, match="7 items"):
        replay.add(filled(0), jnp.zeros((7, 3), int), jnp.ones(7))


def test_frequencies_and_weights_follow_the_latest_priorities():
    buffer, rng = filled(4), np.random.default_rng(0)
    for _ in range(50):
        buffer = replay.reprioritize(buffer, rng.integers(0, 4, 5), 100 * rng.random(5))
    buffer = replay.reprioritize(buffer, np.array([0, 1, 2, 3, 3]), np.array([1.0, 4, 9, 16, 2]))
    np.testing.assert_array_equal(buffer.priority, [1, 4, 9, 16, 0, 0])
    drawn = sample(buffer, jax.random.key(1), 1000, 0.5, 0.6)
    probability = np.array([0.1, 0.2, 0.3, 0.4])
    # Stratified draws miss the expected count by one at most.
    np.testing.assert_allclose(np.bincount(drawn.slots), 1000 * probability, atol=1)
    np.testing.assert_allclose(drawn.weight, (4 * probability[drawn.slots]) ** -0.6, rtol=1e-5)


def test_weights_over_the_largest_of_the_whole_buffer():
    buffer = replay.reprioritize(filled(3), np.arange(3), np.array([1.0, 2, 4]))
    drawn = sample(buffer, jax.random.key(0), 10_000, 0.6, 0.4)
    np.testing.assert_allclose(np.bincount(drawn.slots), [2077.66, 3149.14, 4773.20], atol=1.5)
    weights = np.unique(drawn.weight / replay.largest_weight(buffer, 0.6, 0.4))
    np.testing.assert_allclose(weights, [0.716978, 0.846745, 1], atol=1e-5)


def test_a_large_buffer_is_drawn_from_in_proportion_too():
    priority = np.random.default_rng(0).integers(1, 20, 9001).astype("f")
    buffer = add(replay.init(jnp.int32(0), 10_003), jnp.arange(9001), priority)
    drawn = sample(buffer, jax.random.key(0), int(priority.sum()), 1.0, 1.0)
    np.testing.assert_allclose(np.bincount(drawn.items), priority, atol=1)


def test_an_exponent_of_zero_is_uniform_over_filled_slots():
    buffer = replay.reprioritize(filled(3), np.arange(3), np.array([0.0, 1, 50]))
    drawn = sample(buffer, jax.random.key(0), 300, 0.0, 1.0)
    np.testing.assert_allclose(np.bincount(drawn.slots, minlength=6), [100] * 3 + [0] * 3, atol=1)


def test_priorities_of_zero_still_give_finite_weights():
    buffer = replay.reprioritize(filled(2), np.arange(2), np.zeros(2))
    np.testing.assert_allclose(sample(buffer, jax.random.key(0), 8, 0.9, 0.6).weight, 1, rtol=1e-5)


def test_largest_priority():
    assert replay.largest_priority(filled(0)) == 1
    assert replay.largest_priority(replay.reprioritize(filled(2), np.arange(1), 3.0)) == 3
