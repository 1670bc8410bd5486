"""Times a run's work, to forecast its time to go and to turn the key `minutes` into steps."""

import contextlib
import dataclasses
import time
from collections.abc import Callable

import numpy as np

from ..evaluation import NotFinite
from ..policy import Policy
from . import hosts
from .evaluators import Evaluator, Evaluators
from .program import MAX_UPDATES, Program
from .stopping import unless_signalled

_TIMING_SHARE, _TIMING_SECONDS = 0.03, (1.0, 15.0)  # Of the time left; at least, and at most.
_CLOSING_SECONDS = 3.0  # The last checkpoint, and the curve.
_USED = 0.95  # The rest is for checkpoints, and for a machine that slows down.


class Forecast:
    """A Forecast times the work that is typical of the rest, so neither compiling nor warm-up.

    The run has `total` updates, and `later_batches` batches of seeds wait for this one to end.
    """

    def __init__(self, evaluators: Evaluators, total: int, later_batches: float) -> None:
        self._evaluators, self._total, self._later_batches = evaluators, total, later_batches
        self._reports = min(evaluators.reports, total)
        self._learning, self._updates, self._training_seconds = False, 0, 0.0
        self._compiled: set[int] = set()
        self._rounds, self._evaluating_seconds = 0, 0.0

    def trained(self, updates: int, seconds: float, learning: bool) -> None:
        """Note a compiled call. The first that learns may have spent most of its time waiting."""
        if self._learning:
            self._updates += updates
            self._training_seconds += seconds
        self._learning |= learning

    def evaluated(self, evaluator: Evaluator, seconds: float) -> None:
        """Note one seed's evaluation. The first of each learner compiles."""
        if id(evaluator.learner) in self._compiled:
            self._rounds += evaluator.rounds
            self._evaluating_seconds += seconds
        self._compiled.add(id(evaluator.learner))

    @property
    def updates_per_second(self) -> float | None:
        """The speed of training, or None until learning has been timed."""
        return self._updates / self._training_seconds if self._updates else None

    def other_seconds(self, done: int, seeds: int) -> float | None:
        """Return the time to go after `done` updates, beyond the training of these `seeds`.

        That is their evaluations, and all work of later batches. It is None until both are timed.
        """
        if not (self._rounds and (speed := self.updates_per_second)):
            return None
        round_seconds = seeds * self._evaluating_seconds / self._rounds
        whole = self._total / speed + self._rounds_after(0) * round_seconds
        return self._rounds_after(done) * round_seconds + self._later_batches * whole

    def _rounds_after(self, done: int) -> int:
        evaluators, reports = self._evaluators, self._reports - done * self._reports // self._total
        last = evaluators.of_report(end=True)
        ending = {x.name: x.rounds for x in (last, *evaluators.of_kept)}
        if not reports:
            del ending[last.name]
        return max(reports - 1, 0) * evaluators.report.rounds + sum(ending.values())


def compile_side_by_side(program: Program, evaluators: Evaluators) -> None:
    """Compile the evaluation, on an untrained policy, while another core compiles the training."""
    _ = program.compiling
    _play_one_round(evaluators, program.policies(program.init({}))[0])


def steps_until(
    deadline: float,
    program: Program,
    evaluators: Evaluators,
    batches: int,
    stop: Callable[[], None],
) -> tuple[int, bool]:
    """Return the steps with which `batches` of seeds end by `deadline`, and whether any do.

    It times a state that is then thrown away, so that the recorded `steps` repeats the run.
    It calls `stop` wherever a signal may end it. The evaluation must be compiled already.
    """
    state, _ = program.advance(program.init(program.learner.steady_hyper), 1)
    policies, began = program.policies(state), time.monotonic()
    _play_one_round(evaluators, policies[0])
    stop()
    batch = (time.monotonic() - began) * len(policies)
    report = batch * evaluators.report.rounds
    final = batch * sum(x.rounds for x in evaluators.of_kept)

    timed, began = 0, time.monotonic()
    until = began + np.clip(_TIMING_SHARE * (deadline - began), *_TIMING_SECONDS)
    while not timed or hosts.gathered(time.monotonic() < until).all():
        state, _ = program.advance(state, more := 1 + timed // 4)
        timed += more
        stop()
    update = (time.monotonic() - began) / timed
    left = _USED * (deadline - time.monotonic()) / batches - final - _CLOSING_SECONDS
    # An update is reported once at most, so a short run has fewer reports.
    updates = int(max((left - evaluators.reports * report) / update, left / (update + report)))
    updates = hosts.from_leader(lambda: updates)
    return min(max(updates, 1), MAX_UPDATES) * program.learner.steps_per_update, updates > 0


def _play_one_round(evaluators: Evaluators, policy: Policy) -> None:
    with contextlib.suppress(NotFinite):  # The run itself will give up such a seed.
        unless_signalled(
            lambda: dataclasses.replace(evaluators.report, games=1).score(policy, 0, 0)
        )
