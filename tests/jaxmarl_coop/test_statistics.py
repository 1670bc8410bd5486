import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from jaxmarl_coop.statistics import (
    improvement_interval,
    interquartile_interval,
    interquartile_interval_over_games,
    interquartile_mean,
    interquartile_mean_over_games,
    joint_interval,
    performance_profile,
    pooled_interquartile_mean,
    probability_of_improvement,
    profile_interval,
    stratified_bootstrap,
)

RNG = np.random.default_rng(0)


def test_interquartile_means_by_hand_and_by_scipy():
    assert interquartile_mean([100, 1, 2, 3, 4, 5, 6, -50]) == 3.5
    assert interquartile_mean([1, 2, 6]) == 3
    assert pooled_interquartile_mean([np.array([0, 1]), np.array([3, 10])]) == 2
    for size in range(1, 14):
        values = RNG.normal(size=(size, 3))
        np.testing.assert_allclose(interquartile_mean(values, 0), stats.trim_mean(values, 0.25))


def test_the_probability_of_improvement_by_hand_and_by_scipy():
    # Of six pairs, three are won and one is tied.
    assert probability_of_improvement([[1, 3, 4]], [[2, 3]]) == pytest.approx(3.5 / 6)
    assert probability_of_improvement([[1, 3, 4], [9]], [[2, 3], [0]]) == pytest.approx(19 / 24)
    x, y = RNG.integers(6, size=9), RNG.integers(6, size=14)
    assert probability_of_improvement([x], [y]) == pytest.approx(stats.mannwhitneyu(x, y)[0] / 126)


def test_the_bootstrap_keeps_each_stratum_s_share():
    constant = [np.zeros(4), np.ones(4)]
    assert stratified_bootstrap(pooled_interquartile_mean, constant).tolist() == [0.5, 0.5]
    # Redrawn, 0 and 1 give the means 0, 0.5 and 1 with chances of 1/4, 1/2 and 1/4.
    assert stratified_bootstrap(pooled_interquartile_mean, [[0, 1]]).tolist() == [0, 1]


def test_a_stratum_of_one_run_counts_once_and_leading_axes_are_kept():
    strata = [np.array([[3.0], [6.0]]), np.zeros((2, 2))]
    assert stratified_bootstrap(pooled_interquartile_mean, strata, 10).tolist() == [[1, 2]] * 2


def test_ties_and_diverged_seeds_have_a_probability_of_improvement():
    assert probability_of_improvement([[2, 2]], [[2, 2, 2]]) == 0.5
    assert probability_of_improvement([[-np.inf, 1]], [[-np.inf, 0]]) == 2.5 / 4


def test_what_a_training_run_calls_does_not_load_scipy_stats():
    program = """
import sys, numpy
from jaxmarl_coop.statistics import Estimate, jackknife_error
jackknife_error([1, 2])
assert "scipy" not in sys.modules
Estimate.of(numpy.arange(3))
assert "scipy.stats" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_bootstrap_agrees_with_scipy():
    strata = [RNG.normal(size=12), RNG.normal(1, 2, size=20)]

    def theirs(*drawn, axis):
        return stats.trim_mean(np.concatenate(drawn, axis), 0.25, axis)

    expected = stats.bootstrap(strata, theirs, n_resamples=20_000, method="percentile")
    ours = stratified_bootstrap(pooled_interquartile_mean, strata, 20_000)
    np.testing.assert_allclose(ours, expected.confidence_interval, atol=0.05 * np.ptp(ours))


@pytest.mark.parametrize("runs", [3, 4, 5, 8])
def test_the_interval_of_a_few_runs_holds_the_truth_as_often_as_it_says(runs):
    low, high = interquartile_interval(np.random.default_rng(runs).normal(size=(2000, runs)), 200)
    assert 0.935 < np.mean((low < 0) & (high > 0)) < 0.99


@pytest.mark.parametrize("spread", [0.1, 1, 10])
def test_a_joint_interval_holds_the_truth_though_one_part_has_two_samples(spread):
    rng, held = np.random.default_rng(0), []
    for _ in range(2000):
        parts = spread * rng.normal(size=2), rng.normal(size=16)
        errors = [x.std(ddof=1) / len(x) ** 0.5 for x in parts]
        low, high = joint_interval(sum(x.mean() for x in parts), errors, [2, 16])
        held.append(low < 0 < high)
    assert 0.94 < np.mean(held) < 0.995


def test_the_interval_of_an_improvement_is_wilson_s():
    for wins, runs in ((3, 3), (7, 10), (0, 5)):
        expected = stats.binomtest(wins, runs).proportion_ci(method="wilson")
        assert improvement_interval(wins / runs, runs) == pytest.approx(tuple(expected))


def test_each_game_has_one_weight_in_the_interquartile_mean_over_games():
    for runs in range(1, 7):
        games = np.random.default_rng(runs).normal(size=(3, runs))
        assert interquartile_mean_over_games(games) == pytest.approx(
            stats.trim_mean(games.flat, 0.25)
        )
    # The middle half holds a quarter of the weight at 0, 1/12 at 1, 1/12 at 2 and 1/12 at 3.
    assert interquartile_mean_over_games([[0, 0], [6, 5, 4, 3, 2, 1]]) == pytest.approx(1)


@pytest.mark.parametrize("runs", [3, 5, 8, 12])
def test_the_interval_over_one_game_is_that_game_s(runs):
    scores = np.random.default_rng(runs).normal(size=runs)
    expected = interquartile_interval(scores, 100)
    np.testing.assert_allclose(interquartile_interval_over_games([scores], 100), expected)


@pytest.mark.parametrize("means", [[0, 0, 0, 0, 0], [-1, 1], [-2, 0, 2]])
def test_the_interval_over_games_of_three_runs_holds_the_truth(means):
    trials = np.random.default_rng(31).normal(np.array(means)[:, None], size=(300, len(means), 3))
    low, high = np.transpose([interquartile_interval_over_games(list(x), 40) for x in trials])
    assert np.mean((low < 0) & (high > 0)) > 0.93


def test_a_profile_is_the_mean_of_the_games_shares_strictly_above():
    games = [[0.5, 1], [-np.inf, 0.25, 0.5, 2]]
    shares = performance_profile(games, [-np.inf, 0.25, 0.5, 1, 2])
    assert shares.tolist() == [7 / 8, 6 / 8, 3 / 8, 1 / 8, 0]


def test_the_band_of_a_profile_is_wilson_s():
    # Games of 3 and 6 runs vary as much as 2² / (1/3 + 1/6) = 8 trials do.
    expected = [stats.binomtest(wins, 8).proportion_ci(method="wilson") for wins in (8, 3)]
    np.testing.assert_allclose(profile_interval([1, 3 / 8], [3, 6]).T, expected)
