"""The grounded belief, against enumeration."""

import collections
import itertools

import jax
import numpy as np
import pytest

from jaxmarl_coop.env.unseen import Unseen, draw_grounded, first_fitting, fits, grounded_nll

KEY, DRAWS = jax.random.key(0), 20_000


def enumerated(unseen):
    """Every way to hand distinct physical items to the held slots is equally likely."""
    physical = np.repeat(np.arange(len(unseen.stock)), unseen.stock).tolist()
    held = int(np.sum(unseen.items >= 0))
    counts = collections.Counter(
        hand + (-1,) * (len(unseen.items) - held)
        for hand in itertools.permutations(physical, held)
        if all(unseen.allowed[slot, item] for slot, item in enumerate(hand))
    )
    return {hand: count / counts.total() for hand, count in counts.items()}


@jax.jit
def draw_many(unseen):
    many = jax.tree.map(lambda x: jax.numpy.broadcast_to(x, (DRAWS, *x.shape)), unseen)
    return first_fitting(lambda key: draw_grounded(key, many), KEY, many, 2)


def assert_exact(unseen):
    """Returns the share of draws that were accepted."""
    items, accepted = jax.device_get(draw_many(unseen))
    counts, exact = collections.Counter(map(tuple, items[accepted].tolist())), enumerated(unseen)
    assert counts.keys() <= exact.keys()
    for hand, chance in exact.items():
        spread = np.sqrt(chance * (1 - chance) / counts.total())
        assert abs(counts[hand] / counts.total() - chance) <= 4.5 * spread, hand
    assert (items[~accepted] == unseen.items).all()
    return accepted.mean()


def two_slots(second):
    return Unseen(np.array([0, 1]), np.array([[True, True], second]), np.array([2, 1]))


def test_two_unhinted_slots_from_x_x_y():
    unseen = two_slots([True, True])
    assert enumerated(unseen) == pytest.approx({(0, 0): 1 / 3, (0, 1): 1 / 3, (1, 0): 1 / 3})
    assert assert_exact(unseen) == 1
    np.testing.assert_allclose(grounded_nll(unseen), -np.log([2 / 3, 1 / 2]), rtol=1e-6)


def test_a_later_slots_hint_binds_the_earlier_one():
    unseen = two_slots([False, True])
    assert enumerated(unseen) == {(0, 1): 1}
    assert assert_exact(unseen) == pytest.approx(1 - (1 / 3) ** 2, abs=0.01)


@pytest.mark.parametrize("seed", range(8))
def test_any_hints_and_an_empty_slot(seed):
    rng = np.random.default_rng(seed)
    stock = rng.integers(1, 4, 4)
    items = np.append(rng.permutation(np.repeat(np.arange(4), stock))[:3], -1)
    allowed = (rng.random((4, 4)) < 0.5) | (np.arange(4) == items[:, None])
    assert assert_exact(Unseen(items, allowed & (items >= 0)[:, None], stock)) > 0.2


@pytest.mark.parametrize(
    ("items", "fitting"), [([0, 1], True), ([1, 1], False), ([0, 0], False), ([0, -1], False)]
)
def test_a_guess_must_fit_each_slot_and_the_stock_together(items, fitting):
    assert fits(two_slots([False, True]), np.array(items)) == fitting


def test_the_first_guess_that_fits_is_taken():
    unseen, keys = two_slots([True, True]), jax.random.key_data(jax.random.split(KEY, 3))

    def draw(key):
        attempt = (jax.random.key_data(key) == keys).all(axis=1).argmax()
        return jax.numpy.array([[1, 1], [1, 0], [0, 0]])[attempt], True

    items, found = first_fitting(draw, KEY, unseen, 3)
    assert (items.tolist(), found) == ([1, 0], True)
