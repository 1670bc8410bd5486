"""Means over the seatings of several policies, with intervals over the policies."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np

from ..statistics import error_of_games, jackknife_error, joint_interval
from . import Evaluation

_ROUNDING = 1e-9  # An error below this share of the scores is no spread at all.

Seating = tuple[int, ...]  # the policy in each seat, by its number


@dataclasses.dataclass(frozen=True)
class Mean:
    """A Mean is taken over seatings. Its error treats the policies as independent training seeds.

    There is no error or interval if the policies score alike, or are too few: self-play needs two,
    and cross-play within a group needs three.
    """

    score: float
    error: float | None
    interval: tuple[float, float] | None  # 95%
    metrics: dict[str, float]


def mean_of(by_seating: dict[Seating, Evaluation], groups: Sequence[Sequence[int]]) -> Mean:
    """Return the mean over seatings, with its error over the policies of each of the `groups`."""
    results = list(by_seating.values())
    metrics = {k: float(np.mean([r.metrics[k] for r in results])) for k in results[0].metrics}

    def without(number: int | None) -> float:
        scores = [result.score for seats, result in by_seating.items() if number not in seats]
        return float(np.mean(scores)) if scores else math.nan

    size, least = max(abs(x.score) for x in results), error_of_games([x.error for x in results])
    return Mean(without(None), *over_policies(without, groups, size, least), metrics)


def over_policies(
    without: Callable[[int | None], float],
    groups: Sequence[Sequence[int]],
    size: float,
    least: float,
) -> tuple[float | None, tuple[float, float] | None]:
    """Return the error and the interval of `without(None)`, by leaving out a policy at a time.

    Seatings that share a policy are not independent, hence this jackknife. For self-play it is the
    plain standard error. The variances of the groups add up, and a group of one policy is taken as
    given. `size` is that of the scores, and `least` is the error that the games alone leave.
    """
    varied = [own for own in groups if len(own) > 1]
    errors = [jackknife_error([without(one) for one in own]) for own in varied]
    # It is NaN if some policy is in every seating.
    if not (error := math.hypot(*errors)) > _ROUNDING * size:
        return None, None
    floored = [own * max(1, least / error) for own in errors]
    return max(error, least), joint_interval(without(None), floored, list(map(len, varied)))
