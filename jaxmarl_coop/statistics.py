"""Errors and intervals of means."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

Values = Sequence[float] | np.ndarray


def standard_error(values: Values) -> float:
    """Of the mean of at least two independent values."""
    return float(np.std(values, ddof=1)) / math.sqrt(len(values))


def jackknife_error(without_each: Values) -> float:
    """The standard error of an estimate, from its values with each sample left out in turn."""
    return standard_error(without_each) * (len(without_each) - 1)


def interval(mean: float, error: float, samples: int) -> tuple[float, float]:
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

    def text(self, decimals: int) -> str:
        """The mean, and any interval."""
        mean, *ends = (f"{x:,.{decimals}f}" for x in (self.mean, *(self.interval or ())))
        return f"{mean} (95%: {' to '.join(ends)})" if ends else mean
