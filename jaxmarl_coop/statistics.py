"""Errors and intervals of means, and the statistics that compare methods over seeds."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

Values = Sequence[float] | np.ndarray
T = TypeVar("T", float, np.ndarray)

Z95 = 1.959963984540054  # Standard errors on each side of a normal 95% interval.
_MOST_VALUES = 2**22  # That a bootstrap holds at once.
_ENOUGH_TO_BOOTSTRAP = 10


def standard_error(values: Values) -> float:
    """Of the mean of at least two independent values."""
    return float(np.std(values, ddof=1)) / math.sqrt(len(values))


def error_of_games(errors: Sequence[float | None]) -> float:
    """Return the error that their games alone give a mean of scores with these standard errors.

    A few seeds can agree by chance, but their mean is never surer than this.
    """
    return math.hypot(*(error or 0 for error in errors)) / len(errors)


def span(low: float, high: float) -> str:
    """Return an interval in words, with two decimals or as many as tell its ends apart."""
    decimals = next((n for n in range(2, 9) if round(low, n) != round(high, n)), 2)
    return f"{low:,.{decimals}f} to {high:,.{decimals}f}"


def jackknife_error(without_each: Values) -> float:
    """The standard error of an estimate, from its values with each sample left out in turn."""
    return standard_error(without_each) * (len(without_each) - 1)


def interval(mean: T, error: T, samples: int) -> tuple[T, T]:
    """Student's 95% interval."""
    from scipy.special import stdtrit  # Slow to load.

    reach = float(stdtrit(samples - 1, 0.975)) * error
    return mean - reach, mean + reach


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A mean of independent values."""

    mean: float
    error: float | None  # None for a single one
    interval: tuple[float, float] | None  # 95%

    @classmethod
    def of(cls, values: np.ndarray) -> "Estimate":
        """Of one or more."""
        mean = float(values.mean())
        if len(values) < 2:
            return cls(mean, None, None)
        return cls(mean, error := standard_error(values), interval(mean, error, len(values)))

    @classmethod
    def over_seeds(cls, values: np.ndarray) -> "Estimate":
        """Estimate from a few runs. If they agree, nothing shows how far another could differ."""
        return cls.of(values if np.ptp(values) else values[:1])

    def text(self, decimals: int) -> str:
        """The mean, and any interval."""
        mean, *ends = (f"{x:,.{decimals}f}" for x in (self.mean, *(self.interval or ())))
        return f"{mean} (95%: {' to '.join(ends)})" if ends else mean


def interquartile_mean(values: Values, axis: int = -1) -> np.ndarray:
    """The mean without the lowest and the highest quarter, rounded down (arXiv:2108.13264)."""
    ordered = np.sort(np.moveaxis(np.asarray(values, float), axis, -1))
    cut = ordered.shape[-1] // 4
    return ordered[..., cut : ordered.shape[-1] - cut].mean(axis=-1)


def interquartile_interval(values: np.ndarray, resamples: int = 5000) -> np.ndarray:
    """Return a 95% interval for the interquartile mean. float[..., runs] -> float[2, ...].

    It is the bootstrap's. That never reaches past the runs, so with fewer than ten it is widened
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
    """Of float[..., runs] scores for each game, taken together."""
    return interquartile_mean(np.concatenate(strata, axis=-1))


def probability_of_improvement(ours: Sequence[Values], theirs: Sequence[Values]) -> np.ndarray:
    """The chance that one of our runs beats one of theirs on a random game; a tie counts half.

    Both are float[..., runs] for each game. It is the Mann-Whitney U over all pairs.
    """
    from scipy.stats import rankdata  # Slow to load.

    chances = []
    for x, y in zip(map(np.asarray, ours), map(np.asarray, theirs), strict=True):
        n, m = x.shape[-1], y.shape[-1]
        ranks = rankdata(np.concatenate([x, y], axis=-1), axis=-1)[..., :n]
        chances.append((ranks.sum(axis=-1) - n * (n + 1) / 2) / (n * m))
    return np.mean(chances, axis=0)


def improvement_interval(probability: float, runs: int) -> tuple[float, float]:
    """Return a 95% interval for a probability of improvement; `runs` counts the smaller side.

    The estimate varies at most as a share of that many independent trials does, so this is
    Wilson's interval for such a share. Unlike a bootstrap, it stays wide when one side always wins.
    """
    pull = Z95**2 / runs
    centre = (probability + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * probability * (1 - probability) + pull**2 / 4) / (1 + pull)
    return max(centre - reach, 0.0), min(centre + reach, 1.0)


def stratified_bootstrap(
    statistic: Callable[[list[np.ndarray]], np.ndarray],
    strata: Sequence[Values],
    resamples: int = 5000,
    seed: int = 0,
) -> np.ndarray:
    """float[2, ...]: the 95% percentile interval, with each stratum's runs redrawn on their own.

    A stratum is float[..., runs], and `statistic` reduces the last axis of a list of them.
    """
    rng, arrays = np.random.default_rng(seed), [np.asarray(x, float) for x in strata]
    at_once = max(1, _MOST_VALUES // sum(x.size for x in arrays))
    results = []
    for done in range(0, resamples, at_once):
        count = min(at_once, resamples - done)
        drawn = [x[..., rng.integers(x.shape[-1], size=(count, x.shape[-1]))] for x in arrays]
        results.append(statistic(drawn))
    return np.percentile(np.concatenate(results, axis=-1), [2.5, 97.5], axis=-1)
