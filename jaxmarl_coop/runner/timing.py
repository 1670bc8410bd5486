"""Choosing `steps` for `minutes`."""

import math
import time

from ..evaluation import games_at_once
from . import hosts
from .program import MAX_UPDATES, REPORTS, Program, seed_key
from .run import RunSettings

_TIMING_SECONDS = 1.0
_CLOSING_SECONDS = 1.5  # The last checkpoint and the curve.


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
    while not timed or hosts.gathered(time.monotonic() - began < _TIMING_SECONDS).all():
        state, _ = program.advance(state, timed + 1)
        timed += timed + 1
    update = (time.monotonic() - began) / timed
    left = (deadline - time.monotonic()) / batches - final - _CLOSING_SECONDS
    # An update is reported once at most, so a short run has fewer reports.
    updates = int(max((left - settings.reports * report) / update, left / (update + report)))
    updates = hosts.from_leader(lambda: updates)
    return min(max(updates, 1), MAX_UPDATES) * program.learner.steps_per_update, updates > 0
