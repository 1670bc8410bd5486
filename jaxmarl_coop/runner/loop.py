"""The host loop: between compiled calls it reports, saves and notices signals.

How many updates a call holds depends on the clock, but the state after update n does not. So a run
that is stopped and resumed ends bit-equal to one that is not.
"""

import itertools
import time
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ..policy import Policy
from . import hosts
from .checkpoint import Ledger
from .display import Display
from .folder import RunFolder
from .job import Job, Part
from .program import Program
from .run import Run
from .stopping import Interrupted

_CALL_SECONDS = 1.0  # Long enough to hide a call's overhead, short enough for Ctrl-C.
_SAVE_SHARE = 0.05  # A very large checkpoint is written less often, to stay within this share.


def total_updates(run: Run, program: Program) -> int:
    """The run's steps, rounded up to whole updates."""
    return -(-run.config.steps // program.learner.steps_per_update)


def next_report(done: int, total: int, reports: int) -> int:
    """The update after `done` that is reported: the first, then `reports` evenly spaced ones."""
    return 1 if done == 0 else -(-(done * reports // total + 1) * total // reports)


class Loop:
    """One sitting of a program, from a state and its ledger to the end or to a signal.

    The program's members are all seeds of `run`, or else those of `parts` in turn. Those are as
    long as `run` and as far along as `ledger`, and `folder` is the one that resumes them.
    """

    def __init__(
        self,
        run: Run,
        program: Program,
        folder: RunFolder,
        display: Display,
        ledger: Ledger,
        started: float,
        parts: Sequence[Part] = (),
    ) -> None:
        self.run, self.program, self.folder, self.display = run, program, folder, display
        self.ledger, self.total = ledger, total_updates(run, program)
        self.parts = list(parts) or [Part(Job(run, folder), ledger)]
        ends = itertools.accumulate((len(part.seeds) for part in self.parts), initial=0)
        spans = itertools.starmap(slice, itertools.pairwise(ends))
        self._members = dict(zip(self.parts, spans, strict=True))
        self._origins = [started - part.ledger.seconds for part in self.parts]
        self._save_due = time.monotonic() + run.settings.checkpoint_seconds if ledger.updates else 0
        self._score: float | None = None

    @property
    def step(self) -> int:
        """Steps trained so far, by each seed."""
        return self.ledger.updates * self.program.learner.steps_per_update

    def finish(self, state: Any, signals: list[int]) -> dict[str, Any]:
        """Train to the end. Returns the summary of `run`, which is empty while it has none."""
        ledger, learner, pace = self.ledger, self.program.learner, 1
        while ledger.updates < self.total and self._alive():
            report_at = next_report(ledger.updates, self.total, self.run.settings.reports)
            state, pace = self._train(state, min(pace, report_at - ledger.updates))
            if ledger.updates == 1:  # The first evaluation has yet to be compiled.
                self.display.say(f"step {self.step:,}: training has begun; scoring it...")
            if ledger.updates == report_at:
                self._report(state)
                if learner.refreshes and ledger.updates < self.total:
                    state = self.program.place(learner.refresh(hosts.fetch(state)), {})
            steps = self.total * learner.steps_per_update
            speed = self.step / ledger.training_seconds
            self.display.progress(self.step, steps, self._score, speed, ledger.updates == report_at)
            wishes = pace, time.monotonic() >= self._save_due, signals[0] if signals else 0
            pace, due, signal = hosts.gathered(wishes).max(axis=0).tolist()
            stopping = signal and ledger.updates < self.total
            if stopping or due or ledger.updates == self.total:
                self._save(state)
            if stopping:
                raise self._interruption(signal)
        policies = self.program.policies(state)
        for part, members in self._members.items():
            part.conclude(learner, policies[members])
            self._clock()
            part.job.end(part, learner)
        return self.parts[0].job.summary or {}

    def _train(self, state: Any, updates: int) -> tuple[Any, int]:
        """One compiled call. Also returns how many updates the next one should hold."""
        began = time.monotonic()
        state, sums = self.program.advance(state, updates)
        seconds = max(time.monotonic() - began, 1e-6)
        for part, members in self._members.items():
            part.count(updates, seconds, {name: own[members] for name, own in sums.items()})
        for name, values in sums.items():
            self._check_finite(name, np.isfinite(values))
        # Early updates can be cheap (no learning yet), so the pace grows by steps.
        return state, max(1, min(4 * updates, int(updates * _CALL_SECONDS / seconds)))

    def _policies(self, state: Any) -> list[Policy]:
        policies = self.program.policies(state)
        finite = [all(np.isfinite(x).all() for x in jax.tree.leaves(p)) for p in policies]
        self._check_finite("a parameter", np.array(finite))
        return policies

    def _check_finite(self, what: str, finite: np.ndarray) -> None:
        """Members share no arithmetic, so one that diverges cannot harm the others."""
        for part, members in self._members.items() if not finite.all() else ():
            for cause in part.drop(what, self.step, finite[members]):
                if self._alive():
                    self.display.say(f"{part.folder.path}: {cause}. The others go on.")

    def _alive(self) -> bool:
        return any(part.alive for part in self.parts)

    def _report(self, state: Any) -> None:
        policies, end, scores = self._policies(state), self.ledger.updates == self.total, []
        self._clock()
        for part, members in self._members.items():
            scores += part.report(self.program.learner, policies[members], end)
        self._score = float(np.mean(scores)) if scores else None

    def _save(self, state: Any) -> None:
        began, policies, whole = time.monotonic(), self._policies(state), hosts.fetch(state)
        self._clock()
        for part, members in self._members.items():
            own = jax.tree.map(lambda x, members=members: x[:, members], whole)
            part.save(self.program.learner, policies[members], own)
        wait, ended = self.run.settings.checkpoint_seconds, time.monotonic()
        self._save_due = ended + (wait and max(wait, (ended - began) / _SAVE_SHARE))

    def _clock(self) -> None:
        for part, origin in zip(self.parts, self._origins, strict=True):
            part.ledger.seconds = time.monotonic() - origin

    def _interruption(self, signal: int) -> Interrupted:
        for part in self.parts:
            part.folder.write_curve(part.job.run)
        command = self.folder.resume_command
        return Interrupted(f"Stopped and saved at step {self.step:,}. To go on: {command}", signal)
