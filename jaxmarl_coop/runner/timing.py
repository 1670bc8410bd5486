"""Turns the key `minutes` into a number of steps, by timing updates and evaluations."""

import contextlib
import dataclasses
import time
from collections.abc import Callable

import numpy as np

from ..evaluation import NotFinite
from . import hosts
from .evaluators import Evaluators
from .program import MAX_UPDATES, Program
from .stopping import unless_signalled

_TIMING_SHARE, _TIMING_SECONDS = 0.03, (1.0, 15.0)  # Of the time left; at least, and at most.
_CLOSING_SECONDS = 3.0  # The last checkpoint, and the curve.
_USED = 0.95  # The rest is for checkpoints, and for a machine that slows down.


def steps_until(
    deadline: float,
    reports: int,
    program: Program,
    evaluators: Evaluators,
    batches: int,
    stop_if_signalled: Callable[[], None],
) -> tuple[int, bool]:
    """Return the steps with which `batches` of seeds end by `deadline`, and whether any do.

    It times a state that is then thrown away, so that the recorded `steps` repeats the run.
    """
    state, _ = program.advance(program.init(program.learner.steady_hyper), 1)
    policies, one_round = program.policies(state), dataclasses.replace(evaluators.report, games=1)
    for _ in range(2):  # The first compiles.
        began = time.monotonic()
        with contextlib.suppress(NotFinite):  # The run itself will give up such a seed.
            unless_signalled(lambda: one_round.score(policies[0], 0, 0))
        stop_if_signalled()
    batch = (time.monotonic() - began) * len(policies)
    report = batch * evaluators.report.rounds
    final = batch * sum(x.rounds for x in evaluators.of_kept)

    timed, began = 0, time.monotonic()
    until = began + np.clip(_TIMING_SHARE * (deadline - began), *_TIMING_SECONDS)
    while not timed or hosts.gathered(time.monotonic() < until).all():
        state, _ = program.advance(state, more := 1 + timed // 4)
        timed += more
        stop_if_signalled()
    update = (time.monotonic() - began) / timed
    left = _USED * (deadline - time.monotonic()) / batches - final - _CLOSING_SECONDS
    # An update is reported once at most, so a short run has fewer reports.
    updates = int(max((left - reports * report) / update, left / (update + report)))
    updates = hosts.from_leader(lambda: updates)
    return min(max(updates, 1), MAX_UPDATES) * program.learner.steps_per_update, updates > 0
