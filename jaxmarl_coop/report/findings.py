"""Computing a report's scores, comparisons, curves and profiles. Each seed is one sample."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import statistics as stats
from .paper import ALL_GAMES, Game
from .runs import Grouped
from .saved import Budget, SavedRun, is_number

AXES = ("step", "seconds")
MOST_SHOWN = 10  # Only this many of a game's best methods are drawn and compared in pairs.
FEWEST_SEEDS = 3  # A method with fewer gets no interval and no probability.
_POINTS = 60
_ROUNDING = 1e-12  # An interval of normalised scores that is no wider than this has no width.


class Score(NamedTuple):
    """A Score sums up the final scores of one method on one game."""

    game: str
    method: str
    seeds: int
    iqm: float
    low: float | None  # None with too few seeds, or with seeds that score alike
    high: float | None
    mean: float
    steps: int | None  # of a seed, on average
    diverged: int  # how many of the seeds


class Comparison(NamedTuple):
    """A Comparison holds the chance that a seed of `method` beats one of `other`, and its lead."""

    game: str
    method: str
    other: str
    probability: float | None  # None with too few seeds
    low: float | None
    high: float | None
    difference: float | None  # between the interquartile means; None over several games


class Curve(NamedTuple):
    """A Curve holds the interquartile mean of a method's scores in training, along one axis."""

    game: str
    method: str
    axis: str  # one of AXES
    x: np.ndarray
    iqm: np.ndarray
    band: np.ndarray | None  # float[2, points]
    band_is: str | None  # what the band stands for


class Profile(NamedTuple):
    """A Profile holds the share of a method's seeds that score above each threshold.

    A share holds from its threshold up to the next, and the first threshold is -inf.
    """

    game: str
    method: str
    thresholds: np.ndarray
    shares: np.ndarray
    band: np.ndarray | None  # float[2, thresholds]; None with too few seeds


@dataclasses.dataclass(frozen=True)
class Findings:
    """Findings hold all that a report shows. Within a game, the best method comes first."""

    scores: list[Score]
    comparisons: list[Comparison]
    curves: list[Curve]
    profiles: list[Profile]
    unequal: set[str]  # the games on which the methods' budgets differ
    notes: list[str]


class _Finals(NamedTuple):
    """A _Finals holds the final scores of one method's seeds on one game, and their budget."""

    scores: np.ndarray  # float[seeds], with -inf for one that diverged
    budget: Budget
    lowest: float  # what a seed that diverged counts as in a mean


def find(grouped: Grouped, games: Mapping[str, Game] | None = None) -> Findings:
    """Return the statistics of each game, and of all games for methods that ran on every one.

    Scores are joined over games only if `games` gives each of them a scale.
    """
    found = Findings([], [], [], [], set(), [])
    finals = {game: _add_game(found, game, methods) for game, methods in grouped.items()}
    if not found.scores:
        found.notes.append("No run has finished with a score, so there is nothing to rank yet.")
    first, *others = finals.values()
    everywhere = [x for x in first if others and all(x in other for other in others)]
    for ours, theirs in itertools.combinations(everywhere[:MOST_SHOWN], 2):
        pairs = [(own[ours], own[theirs]) for own in finals.values()]
        if all(a.budget.is_like(b.budget) for a, b in pairs) and None not in (x := _chance(pairs)):
            found.comparisons.append(Comparison(ALL_GAMES, ours, theirs, *x, None))
    if others and games:
        _add_all_games(found, _normalised(found, finals, games))
    return found


def lowest_score(methods: Mapping[str, Sequence[SavedRun]]) -> float | None:
    """Return what a diverged seed counts as: the lowest score of any seed on this game."""
    runs = [run for own in methods.values() for run in own]
    reported = (row["score"] for run in runs for rows in run.curves.values() for row in rows)
    return min([*reported, *(x for run in runs for x in run.scores.values())], default=None)


def _add_game(
    found: Findings, game: str, methods: Mapping[str, Sequence[SavedRun]]
) -> dict[str, _Finals]:
    """Add one game's statistics to `found`, and return its methods' seeds, best first."""
    if (lowest := lowest_score(methods)) is None:
        return {}
    finals = {name: own for name, runs in methods.items() if (own := _finals(runs, lowest))}
    scores = [_score(game, name, methods[name], own) for name, own in finals.items()]
    scores.sort(key=_rank)
    found.scores.extend(scores)
    if any(score.diverged for score in scores):
        found.notes.append(
            f"On {game}, a seed that diverged loses to every other, and counts as {lowest:,.2f}: "
            "the lowest score that any seed reported."
        )
    for ours, theirs in itertools.combinations(scores[:MOST_SHOWN], 2):
        a, b = finals[ours.method], finals[theirs.method]
        if a.budget.is_like(b.budget):
            names, lead = (game, ours.method, theirs.method), ours.iqm - theirs.iqm
            found.comparisons.append(Comparison(*names, *_chance([(a, b)]), lead))
    if _differ(finals.values()):
        found.unequal.add(game)
        found.notes.append(
            f"On {game}, the budgets differ. Only methods with one start and equal steps or "
            "minutes are compared; the curves show the others at each step."
        )
    ranked = [score.method for score in scores]
    found.profiles.extend(_profile(game, name, [finals[name]]) for name in ranked)
    for name in dict.fromkeys([*ranked, *methods]):
        found.curves.extend(_curves(game, name, methods[name], lowest))
    return {name: finals[name] for name in ranked}


def _normalised(
    found: Findings, finals: Mapping[str, Mapping[str, _Finals]], games: Mapping[str, Game]
) -> dict[str, list[_Finals]]:
    """Return the normalised seeds of the methods that ran on every game, and note the others."""
    if unscaled := [name for name in finals if games[name].low is None]:
        which = "each game" if len(unscaled) == len(finals) else ", ".join(unscaled)
        found.notes.append(
            f"For a score and a profile over all games, give {which} a low and a high in the "
            "report's paper.yaml, and name that file with paper=."
        )
        return {}
    methods: dict[str, list[_Finals]] = {}
    for name, own in finals.items():
        for method, seeds in own.items():
            methods.setdefault(method, []).append(_scaled(seeds, games[name]))
    if partial := [method for method, own in methods.items() if len(own) < len(finals)]:
        found.notes.append(
            "A score over all games needs a final score on each of them, so there is none for "
            f"{', '.join(partial)}. Methods on different games are one if they have one label."
        )
    return {method: own for method, own in methods.items() if len(own) == len(finals)}


def _add_all_games(found: Findings, methods: Mapping[str, Sequence[_Finals]]) -> None:
    """Add the scores and profiles of methods, given their normalised seeds on each game."""
    scores = []
    for name, games in methods.items():
        each, every = [np.maximum(x.scores, x.lowest) for x in games], [x.scores for x in games]
        iqm, low, high = float(stats.interquartile_mean_over_games(each)), None, None
        if min(map(len, each)) >= FEWEST_SEEDS:
            ends = stats.interquartile_interval_over_games(each)
            low, high = ends.tolist() if np.ptp(ends) > _ROUNDING else (None, None)
        seeds, mean = np.concatenate(every), float(np.mean([x.mean() for x in each]))
        diverged = int(np.isinf(seeds).sum())
        scores.append(Score(ALL_GAMES, name, len(seeds), iqm, low, high, mean, None, diverged))
    scores.sort(key=_rank)
    found.scores.extend(scores)
    found.profiles.extend(_profile(ALL_GAMES, x.method, methods[x.method]) for x in scores)
    if any(map(_differ, zip(*methods.values(), strict=True))):
        found.unequal.add(ALL_GAMES)


def _rank(score: Score) -> tuple[float, float]:
    return -score.iqm, score.diverged / score.seeds


def _differ(methods: Iterable[_Finals]) -> bool:
    """Say whether any two of these methods had different budgets."""
    pairs = itertools.combinations({own.budget for own in methods}, 2)
    return not all(a.is_like(b) for a, b in pairs)


def _scaled(own: _Finals, game: Game) -> _Finals:
    return own._replace(scores=game.normalised(own.scores), lowest=game.normalised(own.lowest))


def _profile(game: str, method: str, games: Sequence[_Finals]) -> Profile:
    """Return a method's performance profile. A seed that diverged is above no threshold."""
    scores = [own.scores for own in games]
    thresholds, seeds = np.unique(np.concatenate([[-np.inf], *scores])), list(map(len, scores))
    shares = stats.performance_profile(scores, thresholds)
    band = stats.profile_interval(shares, seeds) if min(seeds) >= FEWEST_SEEDS else None
    return Profile(game, method, thresholds, shares, band)


def _finals(runs: Sequence[SavedRun], lowest: float) -> _Finals | None:
    scores = [x for run in runs for x in run.final_scores(-np.inf)]
    budget = max(runs, key=lambda run: bool(run.scores)).budget
    return _Finals(np.array(scores, float), budget, lowest) if scores else None


def _score(game: str, method: str, runs: Sequence[SavedRun], own: _Finals) -> Score:
    scores = np.maximum(own.scores, own.lowest)
    iqm, low, high = float(stats.interquartile_mean(scores)), None, None
    if len(scores) >= FEWEST_SEEDS and np.ptp(spread := stats.interquartile_interval(scores)):
        # The interval is never narrower than the noise of the runs' own games allows.
        errors = [run.summary.get("error") or 0 for run in runs]
        least = stats.interval(iqm, stats.error_of_games(errors), len(scores))
        if freedom := max(run.summary.get("freedom", 0) for run in runs):
            # All seeds are scored on the same held-out rows, so more seeds do not average that out.
            least = stats.interval(iqm, float(np.mean(errors)), min(len(scores), freedom + 1))
        low, high = _possible([min(spread[0], least[0]), max(spread[1], least[1])], runs).tolist()
    steps = [run.budget.steps for run in runs for _ in run.scores if run.budget.steps]
    mean, mean_steps = float(scores.mean()), round(np.mean(steps)) if steps else None
    diverged = sum(len(run.diverged) for run in runs)
    return Score(game, method, len(scores), iqm, low, high, mean, mean_steps, diverged)


def _possible(ends: stats.Values, runs: Sequence[SavedRun]) -> np.ndarray:
    """Return an interval's ends without the values that no score of `runs` can have."""
    lows, highs = zip(*(run.bounds for run in runs), strict=True)
    return np.clip(ends, max(lows), min(highs))


def _chance(pairs: Sequence[tuple[_Finals, _Finals]]) -> tuple[Any, Any, Any]:
    """Return the probability of improvement over these games, and its interval."""
    ours, theirs = ([pair[side].scores for pair in pairs] for side in (0, 1))
    if (fewest := min(map(len, ours + theirs))) < FEWEST_SEEDS:
        return None, None, None
    chance = float(stats.probability_of_improvement(ours, theirs))
    return chance, *stats.improvement_interval(chance, fewest * len(pairs))


def _curves(game: str, method: str, runs: Sequence[SavedRun], lowest: float) -> list[Curve]:
    """Return a method's curves over its finished seeds, or over all if none has finished.

    A curve ends where its shortest seed does. A diverged seed stays at `lowest` once it stops.
    """
    seeds = [run.curves[seed] for run in runs for seed in run.scores if seed in run.curves]
    lost = [run.curves.get(seed, []) for run in runs for seed in run.diverged] if seeds else []
    seeds, curves = seeds or [rows for run in runs for rows in run.curves.values()], []
    for axis in AXES if seeds else ():
        points = [_column(rows, axis, "score") for rows in seeds]
        ends = max(x[0] for x, _ in points), min(x[-1] for x, _ in points)
        x = np.unique(np.clip(np.concatenate([x for x, _ in points]), min(ends), ends[1]))
        x = x if len(x) <= _POINTS else np.linspace(x[0], x[-1], _POINTS)
        each = [np.interp(x, *own) for own in points]
        for rows in lost:
            at, reported = _column(rows or [{axis: 0, "score": lowest}], axis, "score")
            each.append(np.interp(x, at, reported, right=lowest))
        scores = np.stack(each, axis=-1)
        band: tuple[Any, Any] = None, None
        if len(each) >= FEWEST_SEEDS:
            band = _possible(stats.interquartile_interval(scores, 1000), runs), "95% over seeds"
        elif len(each) > 1:
            band = np.sort(scores).T, "the two seeds"
        elif all(is_number(row.get("error")) for row in seeds[0]):
            reach = stats.Z95 * np.interp(x, *_column(seeds[0], axis, "error"))
            band = np.stack([each[0] - reach, each[0] + reach]), "95% over games"
        curves.append(Curve(game, method, axis, x, stats.interquartile_mean(scores), *band))
    return curves


def _column(rows: Sequence[Mapping[str, Any]], axis: str, key: str) -> np.ndarray:
    """Return the axis in order and the values of `key`, as float[2, reports]."""
    return np.array(sorted((row[axis], row[key]) for row in rows)).T
