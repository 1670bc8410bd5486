"""The belief filter, against computed values and enumerated distributions."""

import collections
import itertools

import jax
import numpy as np
import pytest

from jaxmarl_coop import UserError
from jaxmarl_coop import belief_filter as bf

KEY = jax.random.key(0)


def test_the_first_update_with_the_papers_models():
    step = bf.update(np.full(3, 0.33), bf.PAPER_MODELS, 0, 0.2)
    np.testing.assert_allclose(step.belief, [0.423077, 0.333333, 0.243590], atol=1e-6)
    np.testing.assert_allclose(step.forecast, [0.635897, 0.182051, 0.182051], atol=1e-6)


def test_two_updates_with_the_spanning_models():
    models = bf.spanning_models(3)
    first = bf.update(bf.uniform_belief(models), models, 0, 0.2)
    second = bf.update(first.belief, models, 2, 0.2)
    np.testing.assert_allclose(first.posterior, [0.8, 0.1, 0.1], atol=1e-6)
    np.testing.assert_allclose(first.belief, [0.5475, 0.10125, 0.10125, 0.25], atol=1e-6)
    np.testing.assert_allclose(second.posterior, [0.239438, 0.084507, 0.676055], atol=1e-6)
    np.testing.assert_allclose(second.belief, [0.301897, 0.05583, 0.301897, 0.340376], atol=1e-6)


def test_a_sighting_that_no_model_explains_leaves_the_belief():
    step = bf.update(np.array([0.25, 0.75]), np.array([[1.0, 0, 0], [0, 1, 0]]), 2, 0.0)
    assert (step.belief.tolist(), step.posterior.tolist()) == ([0.25, 0.75], [0, 0, 1])


def test_random_models_are_distributions():
    models = bf.random_models(KEY, 6, 4)
    np.testing.assert_allclose(models.sum(axis=1), np.ones(6), rtol=1e-6)
    assert len(np.unique(models)) == 24


def test_the_dirichlet_form():
    counts = np.array([8, 1, 1])
    np.testing.assert_allclose(bf.concentration(counts, 0.2), [11, 1, 1], atol=1e-5)
    step = bf.update_population(counts, counts, 0.2)
    np.testing.assert_allclose(step.shares, [0.892222, 0.053889, 0.053889], atol=1e-6)
    assert step.totals.tolist() == [16, 2, 2]


def test_with_five_actions_each_wrong_one_is_seen_a_quarter_of_the_noise():
    seen = jax.jit(bf.corrupt, static_argnums=2)(KEY, np.full(50_000, 3), 5, 0.2)
    wanted = [0.05, 0.05, 0.05, 0.8, 0.05]
    np.testing.assert_allclose(np.bincount(seen) / len(seen), wanted, atol=0.006)
    np.testing.assert_allclose(bf.confusion(5, 0.2)[3], wanted, rtol=1e-6)
    np.testing.assert_allclose(bf.concentration(20 * np.array(wanted), 0.2), [1, 1, 1, 21, 1], 1e-5)


def drawn_counts(counts, noise, draws=40_000):
    corrupt = jax.jit(bf.corrupt_counts, static_argnums=(2, 3))
    return np.asarray(corrupt(KEY, np.tile(counts, (draws, 1)), noise, sum(counts)))


@pytest.mark.parametrize(("counts", "noise"), [((3, 0, 1), 0.2), ((1, 2, 0, 0), 0.75), ((2, 1), 0)])
def test_noisy_counts_are_distributed_as_if_each_agent_were_corrupted(counts, noise):
    actions, exact = len(counts), collections.Counter()
    true, confusion = np.repeat(np.arange(actions), counts), np.array(bf.confusion(actions, noise))
    for seen in itertools.product(range(actions), repeat=len(true)):
        exact[tuple(np.bincount(seen, minlength=actions))] += confusion[true, seen].prod()
    found = collections.Counter(map(tuple, drawn_counts(counts, noise)))
    for seen in exact.keys() | found.keys():
        assert abs(found[seen] / 40_000 - exact[seen]) <= 4.5 * np.sqrt(exact[seen] / 40_000)


def test_noisy_counts_of_a_large_population_have_its_moments():
    counts, confusion = np.array([900, 99, 0]), np.array(bf.confusion(3, 0.2))
    seen = drawn_counts(tuple(counts.tolist()), 0.2)
    assert (seen.sum(axis=1) == 999).all()
    np.testing.assert_allclose(seen.mean(axis=0), counts @ confusion, atol=0.3)
    np.testing.assert_allclose(seen.var(axis=0), counts @ (confusion * (1 - confusion)), rtol=0.04)
    with pytest.raises(UserError, match=r"noise from 0 to 0\.667"):
        bf.corrupt_counts(KEY, counts, 0.7, 999)
