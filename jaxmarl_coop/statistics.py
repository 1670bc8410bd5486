"""Errors and intervals of means, and the statistics that compare methods over seeds.

`scipy.stats` is slow to import, so only the functions that a training run never calls load it.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

Values = Sequence[float] | np.ndarray
T = TypeVar("T", float, np.ndarray)

Z95 = 1.959963984540054  # Standard errors on each side of a normal 95% interval.
_MOST_VALUES = 2**22  # A bootstrap draws at most this many values at once.
_ENOUGH_TO_BOOTSTRAP = 10


def standard_error(values: Values) -> float:
    """Return the standard error of the mean of at least two independent values."""
    return float(np.std(values, ddof=1)) / math.sqrt(len(values))


def error_of_games(errors: Sequence[float | None]) -> float:
    """Return the standard error of a mean of scores, counting only each score's own error.

    A few seeds can agree by chance, so this is a floor for the error over seeds.
    """
    return math.hypot(*(error or 0 for error in errors)) / len(errors)


def span(low: float, high: float) -> str:
    """Return an interval in words, with two decimals or as many as tell its ends apart."""
    decimals = next((n for n in range(2, 9) if round(low, n) != round(high, n)), 2)
    return f"{low:,.{decimals}f} to {high:,.{decimals}f}"


def jackknife_error(without_each: Values) -> float:
    """Return an estimate's standard error, from its values with each sample left out in turn."""
    return standard_error(without_each) * (len(without_each) - 1)


def interval(mean: T, error: T, samples: float) -> tuple[T, T]:
    """Return Student's 95% interval for a mean of `samples` values with this standard error."""
    from scipy.special import stdtrit

    reach = float(stdtrit(samples - 1, 0.975)) * error
    return mean - reach, mean + reach


def joint_interval(mean: float, errors: Values, samples: Sequence[int]) -> tuple[float, float]:
    """Return a 95% interval for a mean whose error has independent parts, each from a few samples.

    Each part is widened by its own Student's quantile (Banerjee, 1961). With normal samples that
    never covers less than 95%, whereas Welch's interval does where a part has two or three.
    """
    reach = math.hypot(*(interval(0.0, *part)[1] for part in zip(errors, samples, strict=True)))
    return mean - reach, mean + reach


@dataclasses.dataclass(frozen=True)
class Estimate:
    """An Estimate holds a mean of independent values, its standard error and its 95% interval."""

    mean: float
    error: float | None  # None for a single value
    interval: tuple[float, float] | None

    @classmethod
    def of(cls, values: np.ndarray) -> "Estimate":
        """Estimate the mean of one or more independent values."""
        mean = float(values.mean())
        if len(values) < 2:
            return cls(mean, None, None)
        return cls(mean, error := standard_error(values), interval(mean, error, len(values)))

    @classmethod
    def over_seeds(cls, values: np.ndarray) -> "Estimate":
        """Estimate the mean of a few runs, with no interval if they all have the same value."""
        return cls.of(values if np.ptp(values) else values[:1])

    def within(self, low: float, high: float) -> "Estimate":
        """Return the estimate of a mean that is known to lie between `low` and `high`."""
        ends = self.interval and (max(self.interval[0], low), min(self.interval[1], high))
        return dataclasses.replace(self, interval=ends)

    def text(self, decimals: int) -> str:
        """Return the mean as text, followed by its interval if it has one."""
        mean, *ends = (f"{x:,.{decimals}f}" for x in (self.mean, *(self.interval or ())))
        return f"{mean} (95%: {' to '.join(ends)})" if ends else mean


def interquartile_mean(values: Values, axis: int = -1) -> np.ndarray:
    """Return the mean without the lowest and highest quarter, rounded down (arXiv:2108.13264)."""
    from scipy.stats import trim_mean

    return trim_mean(np.asarray(values, float), 0.25, axis=axis)


def interquartile_interval(values: np.ndarray, resamples: int = 5000) -> np.ndarray:
    """Return a 95% interval for the interquartile mean. float[..., runs] -> float[2, ...].

    A bootstrap interval never reaches past the runs, so with fewer than ten runs it is widened
    to Student's interval for a trimmed mean, whose error comes from the winsorised runs.
    """
    ends = stratified_bootstrap(pooled_interquartile_mean, [values], resamples)
    if (runs := values.shape[-1]) >= _ENOUGH_TO_BOOTSTRAP:
        return ends
    ordered, cut = np.sort(values), runs // 4
    winsorised = np.clip(ordered, ordered[..., [cut]], ordered[..., [-1 - cut]])
    kept = runs - 2 * cut
    error = np.sqrt(winsorised.var(axis=-1) * runs / (kept * (kept - 1)))
    low, high = interval(interquartile_mean(values), error, kept)
    return np.stack([np.minimum(ends[0], low), np.maximum(ends[1], high)])


def pooled_interquartile_mean(strata: Sequence[np.ndarray]) -> np.ndarray:
    """Return the interquartile mean of all games' scores, given float[..., runs] for each game."""
    return interquartile_mean(np.concatenate(strata, axis=-1))


def interquartile_mean_over_games(games: Sequence[Values]) -> np.ndarray:
    """Return the interquartile mean of scores on one scale, given float[..., runs] for each game.

    Every game has the same weight, however many runs it has. With equally many runs on each, this
    is the interquartile mean of all the runs together.
    """
    ordered, weights = _middle_half(games)
    return np.average(ordered, -1, weights)


def interquartile_interval_over_games(games: Sequence[Values], resamples: int = 5000) -> np.ndarray:
    """Return a 95% interval for `interquartile_mean_over_games`, given float[runs] for each game.

    It is the stratified bootstrap's, which is too narrow where a game has fewer than ten runs. It
    is then widened to Student's interval, from each game's winsorised runs and Welch's degrees.
    """
    ends = stratified_bootstrap(interquartile_mean_over_games, games, resamples)
    (ordered, weights), runs = _middle_half(games), np.array([len(x) for x in games])
    kept = ordered[weights > 1e-12]
    variances = np.array([np.clip(x, kept[0], kept[-1]).var(ddof=1) for x in games]) / runs
    if runs.min() >= _ENOUGH_TO_BOOTSTRAP or not variances.any():
        return ends
    # Trimming keeps this share of the weight, and this share of the degrees of freedom.
    share, freedom = weights.sum(), (weights.sum() * runs.sum() - 1) / (runs.sum() - 1)
    error = math.sqrt(variances.sum() / (share * freedom)) / len(games)
    degrees = max(freedom * variances.sum() ** 2 / np.sum(variances**2 / (runs - 1)), 1)
    low, high = interval(float(np.average(ordered, weights=weights)), error, degrees + 1)
    return np.array([min(ends[0], low), max(ends[1], high)])


def _middle_half(games: Sequence[Values]) -> tuple[np.ndarray, np.ndarray]:
    """Return all the scores in order, and the weight that trimming leaves to each."""
    runs = np.array([np.shape(x)[-1] for x in games])
    scores, cut = np.concatenate(games, axis=-1), runs.sum() // 4 / runs.sum()
    weights = np.repeat(1 / (runs * len(games)), runs)[np.argsort(scores)]
    return np.sort(scores), np.diff(np.clip(weights.cumsum(-1), cut, 1 - cut), prepend=cut)


def performance_profile(games: Sequence[Values], thresholds: Values) -> np.ndarray:
    """Return the share of runs that score above each threshold, as a mean over the games.

    `games` holds float[runs] for each game, on one scale (arXiv:2108.13264).
    """
    return np.mean([np.greater.outer(x, thresholds).mean(axis=0) for x in games], axis=0)


def profile_interval(shares: Values, runs: Sequence[int]) -> np.ndarray:
    """Return a 95% interval, float[2, thresholds], at each point of a performance profile.

    `runs` counts each game's runs. The interval is Wilson's, for the number of independent trials
    whose share varies at least as much as the profile can.
    """
    trials = len(runs) ** 2 / sum(1 / count for count in runs)
    return np.array([_wilson(share, trials) for share in shares]).T


def probability_of_improvement(ours: Sequence[Values], theirs: Sequence[Values]) -> np.ndarray:
    """Return the chance that one of our runs beats one of theirs on a random game.

    Both hold float[..., runs] for each game. A tie counts half, as in the Mann-Whitney U.
    """
    from scipy.stats import mannwhitneyu

    chances = [
        mannwhitneyu(x, y, axis=-1, method="asymptotic").statistic
        / (np.shape(x)[-1] * np.shape(y)[-1])
        for x, y in zip(ours, theirs, strict=True)
    ]
    return np.mean(chances, axis=0)


def improvement_interval(probability: float, runs: int) -> tuple[float, float]:
    """Return a 95% interval for a probability of improvement; `runs` counts the smaller side.

    The estimate varies at most as a share of that many independent trials does, so this is
    Wilson's interval for such a share. Unlike a bootstrap, it stays wide when one side always wins.
    """
    return _wilson(probability, runs)


def _wilson(share: float, trials: float) -> tuple[float, float]:
    pull = Z95**2 / trials
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(centre - reach, 0.0), min(centre + reach, 1.0)


def stratified_bootstrap(
    statistic: Callable[[list[np.ndarray]], np.ndarray],
    strata: Sequence[Values],
    resamples: int = 5000,
    seed: int = 0,
) -> np.ndarray:
    """Return the 95% percentile interval, float[2, ...], resampling each stratum on its own.

    A stratum is float[..., runs], and `statistic` reduces the last axis of a list of them.
    """
    from scipy.stats import bootstrap

    arrays = [np.asarray(x, float) for x in strata]
    # SciPy refuses a stratum of one run, so it is given that run twice and one draw is dropped.
    result = bootstrap(
        [x.repeat(2, -1) if x.shape[-1] == 1 else x for x in arrays],
        lambda *drawn, axis: statistic(
            [draws[..., : x.shape[-1]] for draws, x in zip(drawn, arrays, strict=True)]
        ),
        n_resamples=resamples,
        batch=max(1, _MOST_VALUES // sum(x.size for x in arrays)),
        axis=-1,
        method="percentile",
        rng=seed,
    )
    return np.array(result.confidence_interval)
