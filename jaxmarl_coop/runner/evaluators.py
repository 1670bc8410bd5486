"""Defines the evaluations that choose and score a run's policies, and combines their scores."""

import dataclasses
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from .. import registry
from ..capabilities import HeldOut
from ..env import Env
from ..evaluation import Evaluation, games_at_once
from ..learner import Learner
from ..policy import Policy
from ..statistics import error_of_games, interval, span, standard_error
from .program import AXIS, FINAL, REPORTS, seed_key
from .run import Run


@dataclasses.dataclass(frozen=True)
class Evaluator:
    """An Evaluator makes one kind of evaluation, on fresh games under the standard rules."""

    name: str  # A checkpoint keeps results under it, so it holds all that they depend on.
    learner: Learner[Any]
    purpose: int  # of `seed_key`
    games: int

    @property
    def rounds(self) -> int:
        """The rounds of parallel games that it takes. A round costs the same, full or not."""
        return math.ceil(self.games / games_at_once())

    def score(self, policy: Policy, seed: int, updates: int) -> Evaluation:
        """Evaluate what `seed` has learned in so many updates."""
        key = jax.random.fold_in(seed_key(seed, self.purpose), updates)
        return self.learner.score(policy, key, self.games)


@dataclasses.dataclass(frozen=True)
class Evaluators:
    """This holds the three evaluators of a run. Only `final` sees held-out data.

    Where nothing is held out, `selection` and `final` are the same evaluator.
    """

    report: Evaluator  # chooses the best policy of a run
    selection: Evaluator  # of the kept policy; ranks the runs of a sweep
    final: Evaluator  # of the kept policy; gives the run's score
    keeps_best: bool
    reports: int  # how many the run asks for

    @classmethod
    def of(cls, run: Run, learner: Learner[Any]) -> "Evaluators":
        """Return the evaluators of `run`, which `learner` trains."""
        settings, chooser = run.settings, learner
        if isinstance(run.env, HeldOut) and (env := run.env.for_selection()) != run.env.standard():
            chooser = registry.learner_module(run.algorithm).build(env, run.config, AXIS)
        chooser = chooser.for_selection()  # It is `learner` itself, if nothing is held out.
        few, games = settings.report_games, settings.eval_games
        report = Evaluator(f"last in {few}", chooser, REPORTS, few)
        selection = final = Evaluator(f"final of {settings.keep} in {games}", learner, FINAL, games)
        if chooser is not learner:
            selection = Evaluator(f"selection of {settings.keep} in {games}", chooser, FINAL, games)
        return cls(report, selection, final, settings.keep == "best", settings.reports)

    @property
    def of_kept(self) -> list[Evaluator]:
        """The evaluators that score the kept policy at the end of a run."""
        return [self.final] if self.selection is self.final else [self.selection, self.final]

    def of_report(self, end: bool) -> Evaluator:
        """Return the evaluator of a report. If the last policy is kept, the last one serves twice.

        It cannot with `keep=best`: the games that choose a policy must not be those that score it.
        """
        return self.selection if end and not self.keeps_best else self.report


def over_seeds(scores: Sequence[float | None], errors: Sequence[float | None]) -> dict[str, Any]:
    """Return a summary's `score`, `scores` and `error`, given each seed's score and its error.

    A seed that diverged has no score. The run then has none either, since the mean of the others
    would reward their luck.
    """
    if len(ended := [score for score in scores if score is not None]) < len(scores):
        return {"score": None, "scores": list(scores), "error": None}
    error = errors[0]
    if ended[1:]:
        error = max(standard_error(ended), error_of_games(errors))
    return {"score": float(np.mean(ended)), "scores": ended, "error": error}


def metric_errors(seeds: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """Return the standard error of each metric's mean, from the evaluations of one seed or more."""
    found = {}
    for name in seeds[0]["metrics"]:
        errors = [own.get("metric_errors", {}).get(name) for own in seeds]
        if any(errors):  # A learner's own evaluation may have none, and a single game has none.
            found[name] = over_seeds([own["metrics"][name] for own in seeds], errors)["error"]
    return found


def allowing_for_data(
    scores: dict[str, Any], results: Collection[Evaluation], env: Env[Any]
) -> dict[str, Any]:
    """Return `scores` with the error of the data that all games of `env` share, and its `freedom`.

    Neither more games nor more seeds reduce that error. Too little data leaves it unknown.
    """
    worth = env.independent_games() if isinstance(env, HeldOut) else None
    if not worth or scores["error"] is None:
        return scores
    games, freedom = worth
    if freedom < 1:
        return scores | {"error": None}
    variance = np.mean([result.error**2 * result.games for result in results])
    error = math.sqrt(scores["error"] ** 2 + variance / games)
    return scores | {"error": error, "freedom": math.floor(freedom)}


def score_interval(summary: Mapping[str, Any]) -> tuple[float, float] | None:
    """Return Student's 95% interval of a summary's score: over seeds, or else over games.

    There is none without a spread, as samples that agree do not show that all others would.
    """
    if not summary.get("error") or summary["diverged"]:
        return None
    seeds = len(summary["seeds"])
    samples = min(seeds if seeds > 1 else summary["games"], summary.get("freedom", math.inf) + 1)
    return interval(summary["score"], summary["error"], samples)


def in_words(summary: Mapping[str, Any]) -> str:
    """Return the score of a summary as a clause, with the samples that it rests on."""
    seeds, lost, games = len(summary["seeds"]), summary["diverged"], summary["games"]
    played = "one game" if games == 1 else f"{games:,} games"
    if lost:
        others = np.mean([score for score in summary["scores"] if score is not None])
        return (
            f"No score: {len(lost)} of {seeds} seeds diverged ({', '.join(map(str, lost))}). "
            f"The rest averaged {others:.2f} over {played} each"
        )
    score, ends = f"Score {summary['score']:z.2f}", score_interval(summary)
    reach = f" (95%: {span(*ends)})" if ends else ""
    if seeds == 1:
        return f"{score}{reach} over {played} of one seed"
    return f"{score}{reach} over {seeds} seeds of {played}"
