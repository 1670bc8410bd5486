"""Defines a run's evaluations: those that choose among policies, and the one that scores it."""

import dataclasses
import math
from typing import Any

import jax

from .. import registry
from ..capabilities import HeldOut
from ..evaluation import Evaluation, games_at_once
from ..learner import Learner
from ..policy import Policy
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

    @classmethod
    def of(cls, run: Run, learner: Learner[Any]) -> "Evaluators":
        """Return the evaluators of `run`, which `learner` trains."""
        settings, chooser = run.settings, _chooser(run, learner)
        few, games = settings.report_games, settings.eval_games
        report = Evaluator(f"last in {few}", chooser, REPORTS, few)
        selection = final = Evaluator(f"final of {settings.keep} in {games}", learner, FINAL, games)
        if chooser is not learner:
            selection = Evaluator(f"selection of {settings.keep} in {games}", chooser, FINAL, games)
        return cls(report, selection, final, keeps_best=settings.keep == "best")

    @property
    def of_kept(self) -> list[Evaluator]:
        """The evaluators that score the kept policy at the end of a run."""
        return [self.final] if self.selection is self.final else [self.selection, self.final]

    def of_report(self, end: bool) -> Evaluator:
        """Return the evaluator of a report. If the last policy is kept, the last one serves twice.

        It cannot with `keep=best`: the games that choose a policy must not be those that score it.
        """
        return self.selection if end and not self.keeps_best else self.report


def _chooser(run: Run, learner: Learner[Any]) -> Learner[Any]:
    """Return the learner that chooses among policies: `learner` itself, if nothing is held out."""
    if isinstance(run.env, HeldOut) and (env := run.env.for_selection()) != run.env.standard():
        learner = registry.learner_module(run.algorithm).build(env, run.config, AXIS)
    return learner.for_selection()
