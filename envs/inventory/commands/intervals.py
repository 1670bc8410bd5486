"""Intervals that allow for how little data a sales history holds."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxmarl_coop.env import Env
from jaxmarl_coop.evaluation import Evaluation, summarize
from jaxmarl_coop.statistics import Estimate, interval

from ..game import Inventory


def estimate(env: Env[Any], metric: str, values: np.ndarray) -> Estimate:
    """Return the mean of a metric's float[games] values, or of their differences between teams.

    Games that are drawn from a history share its rows, so more games soon add no certainty. With
    less than one degree of freedom there is no error and no interval.
    """
    plain = Estimate.of(values)
    if not isinstance(env, Inventory) or plain.error is None:
        return plain
    periods = env.max_steps - (env.supply.warm_up if metric == "profit_per_period" else 0)
    if not (worth := env.supply.sampler.independent_runs(periods, env.held_out)):
        return plain
    runs, freedom = worth[0], min(worth[1], len(values) - 1)
    if freedom < 1:
        return Estimate(plain.mean, None, None)
    error = plain.error * math.sqrt(1 + len(values) / runs)
    return Estimate(plain.mean, error, interval(plain.mean, error, math.floor(freedom) + 1))


def evaluation(env: Env[Any], results: Mapping[str, np.ndarray]) -> Evaluation:
    """Return the means of float[games] results. The score's error is NaN if it is not known."""
    means, error = summarize(results), estimate(env, "score", results["score"]).error
    return dataclasses.replace(means, error=math.nan if error is None else error)


def caveat(env: Env[Any]) -> str:
    """Return a sentence on the rows behind the intervals, or nothing if there is no history."""
    if not isinstance(env, Inventory) or not (sources := env.supply.sampler.sources):
        return ""
    scarcest = min(sources, key=lambda source: len(source.rows(env.held_out)))
    kind = "held-out rows" if env.held_out and scarcest.holdout else "rows"
    return (
        f"All games of {env.max_steps} periods are drawn from {len(scarcest.rows(env.held_out)):,} "
        f"{kind}. The intervals allow for that, and none is given where the rows are too few."
    )


def on_training_rows(env: Env[Any]) -> bool:
    """Return whether some of the game's demand comes from rows that training draws from too."""
    return isinstance(env, Inventory) and any(
        not (env.held_out and source.holdout) for source in env.supply.sampler.sources
    )
