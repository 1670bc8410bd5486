"""Choosing `steps` for `minutes`."""

import math
import time

import numpy as np

from ..evaluation import games_at_once
from . import hosts
from .program import MAX_UPDATES, REPORTS, Program, seed_key
from .run import RunSettings

_TIMING_SHARE, _TIMING_SECONDS = 0.03, (1.0, 15.0)  # Of the time left; at least, and at most.
_CLOSING_SECONDS = 3.0  # The last checkpoint, and the curve.
_USED = 0.95  # The rest is for checkpoints, and for a machine that slows down.


def steps_until(
    deadline: float, settings: RunSettings, program: Program, batches: int
) -> tuple[int, bool]:
    """The steps with which so many `batches` end by `deadline`, and whether any number does.

    It times a state that is then thrown away, so that the recorded `steps` repeats the run.
    """
    state, _ = program.advance(program.init(program.learner.steady_hyper), 1)
    policies = program.policies(state)
    for _ in range(2):  # The first round compiles.
        began = time.monotonic()
        program.learner.score(policies[0], seed_key(0, REPORTS), 1)
    batch = (time.monotonic() - began) * len(policies)
    report, final = (
        batch * math.ceil(games / games_at_once())
        for games in (settings.report_games, settings.eval_games)
    )

    timed, began = 0, time.monotonic()
    until = began + np.clip(_TIMING_SHARE * (deadline - began), *_TIMING_SECONDS)
    while not timed or hosts.gathered(time.monotonic() < until).all():
        state, _ = program.advance(state, more := 1 + timed // 4)
        timed += more
    update = (time.monotonic() - began) / timed
    left = _USED * (deadline - time.monotonic()) / batches - final - _CLOSING_SECONDS
    # An update is reported once at most, so a short run has fewer reports.
    updates = int(max((left - settings.reports * report) / update, left / (update + report)))
    updates = hosts.from_leader(lambda: updates)
    return min(max(updates, 1), MAX_UPDATES) * program.learner.steps_per_update, updates > 0
