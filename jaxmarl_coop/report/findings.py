"""What a report says of groups of runs. The unit of every statistic is a seed."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..statistics import (
    pooled_interquartile_mean,
    probability_of_improvement,
    stratified_bootstrap,
)
from .runs import Grouped, Saved

ALL_GAMES = "all games, scaled"
AXES = ("step", "seconds")
MOST_SHOWN = 10  # The best methods of a game, which are drawn and compared in pairs.
_POINTS = 60


class Score(NamedTuple):
    """A method's final scores on a game. One seed has no interval."""

    game: str
    method: str
    seeds: int
    iqm: float
    low: float | None
    high: float | None
    mean: float


class Comparison(NamedTuple):
    """The probability that a run of `method` beats one of `other`."""

    game: str
    method: str
    other: str
    probability: float
    low: float | None
    high: float | None


class Curve(NamedTuple):
    """The interquartile mean of a method's reports, against one of `AXES`."""

    game: str
    method: str
    axis: str
    x: np.ndarray
    iqm: np.ndarray
    band: np.ndarray | None  # float[2, points]


@dataclasses.dataclass(frozen=True)
class Findings:
    """Within a game, methods stand best first."""

    scores: list[Score]
    comparisons: list[Comparison]
    curves: list[Curve]


def find(grouped: Grouped) -> Findings:
    """The statistics of each game, and of all together for the methods that ran on every one."""
    finals = {
        game: {name: own for name, runs in methods.items() if (own := _finals(runs)).size}
        for game, methods in grouped.items()
    }
    strata = {game: {name: [x] for name, x in own.items()} for game, own in finals.items()}
    if len(finals) > 1:
        strata[ALL_GAMES] = _scaled(finals)
    found = Findings([], [], [])
    for game, methods in strata.items():
        scores = sorted((_score(game, *item) for item in methods.items()), key=lambda x: -x.iqm)
        ranked = [score.method for score in scores]
        found.scores.extend(scores)
        for ours, theirs in itertools.combinations(ranked[:MOST_SHOWN], 2):
            chance = _compare(methods[ours], methods[theirs])
            found.comparisons.append(Comparison(game, ours, theirs, *chance))
        for name in dict.fromkeys([*ranked, *grouped[game]]) if game in grouped else ():
            found.curves.extend(_curves(game, name, grouped[game][name]))
    return found


def _finals(runs: Sequence[Saved]) -> np.ndarray:
    return np.array([score for run in runs for score in run.scores.values()])


def _scaled(finals: Mapping[str, Mapping[str, np.ndarray]]) -> dict[str, list[np.ndarray]]:
    """From 0 for a game's worst seed to 1 for its best."""
    everywhere = [x for x in next(iter(finals.values())) if all(x in y for y in finals.values())]
    scaled: dict[str, list[np.ndarray]] = {name: [] for name in everywhere}
    for methods in finals.values() if everywhere else ():
        every = np.concatenate(list(methods.values()))
        for name in everywhere:
            scaled[name].append((methods[name] - every.min()) / (np.ptp(every) or 1))
    return scaled


def _interval(statistic: Any, strata: Sequence[np.ndarray]) -> tuple[Any, Any]:
    if min(map(len, strata)) < 2:
        return None, None
    low, high = stratified_bootstrap(statistic, strata).tolist()
    return low, high


def _score(game: str, method: str, strata: list[np.ndarray]) -> Score:
    every, iqm = np.concatenate(strata), float(pooled_interquartile_mean(strata))
    interval = _interval(pooled_interquartile_mean, strata)
    return Score(game, method, len(every), iqm, *interval, float(every.mean()))


def _compare(ours: list[np.ndarray], theirs: list[np.ndarray]) -> tuple[float, Any, Any]:
    def chance(both: list[np.ndarray]) -> np.ndarray:
        return probability_of_improvement(both[: len(ours)], both[len(ours) :])

    return float(chance(ours + theirs)), *_interval(chance, ours + theirs)


def _curves(game: str, method: str, runs: Sequence[Saved]) -> list[Curve]:
    """Of the seeds that finished, or else of all; over the stretch that every one has covered."""
    finished = [run.curves[seed] for run in runs for seed in run.scores if seed in run.curves]
    seeds, curves = finished or [rows for run in runs for rows in run.curves.values()], []
    for axis in AXES if seeds else ():
        points = [np.array(sorted((row[axis], row["score"]) for row in rows)).T for rows in seeds]
        ends = max(x[0] for x, _ in points), min(x[-1] for x, _ in points)
        x = np.unique(np.clip(np.concatenate([x for x, _ in points]), min(ends), ends[1]))
        x = x if len(x) <= _POINTS else np.linspace(x[0], x[-1], _POINTS)
        scores = [np.stack([np.interp(x, *own) for own in points], axis=-1)]
        band = stratified_bootstrap(pooled_interquartile_mean, scores, 1000) if seeds[1:] else None
        curves.append(Curve(game, method, axis, x, pooled_interquartile_mean(scores), band))
    return curves
