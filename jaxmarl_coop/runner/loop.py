"""The host loop runs compiled calls, and between them reports, saves and notices signals.

How many updates a call holds depends on the clock, but the state after update n does not. So a run
that is stopped and resumed ends bit-equal to one that is not, even if it stops in an evaluation.
"""

import contextlib
import time
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ..policy import Policy
from ..settings import traced_values
from . import hosts, logs
from .display import Display
from .evaluators import Evaluator, Evaluators
from .folder import RunFolder
from .job import Part
from .program import Program
from .run import Run
from .stopping import Interrupted
from .timing import Forecast

# Short enough for Ctrl-C, and long enough to hide that each call maps its scratch memory anew.
_CALL_SECONDS = 2.5
_SAVE_SHARE = 0.05  # A very large checkpoint is written less often, to stay within this share.


def total_updates(run: Run, program: Program) -> int:
    """Return how many updates the run's steps take, rounded up."""
    return -(-run.config.steps // program.learner.steps_per_update)


def next_report(done: int, total: int, reports: int) -> int:
    """Return the next update to report on: the first, and then `reports` evenly spaced ones."""
    return 1 if done == 0 else -(-(done * reports // total + 1) * total // reports)


class Loop:
    """A Loop trains one program from its start or its checkpoints to the end, or to a signal.

    The program's members are the seeds of `parts` in turn. All parts have the same number of
    updates behind and before them, and `home` is the folder that resumes them.
    """

    def __init__(
        self,
        parts: Sequence[Part],
        program: Program,
        evaluators: Evaluators,
        home: RunFolder,
        display: Display,
        signals: list[int],
        started: float,
        later_batches: float,
    ) -> None:
        self.parts, self.program, self.evaluators, self.home = parts, program, evaluators, home
        self.display, self.signals = display, signals
        self.progress, self.settings = parts[0].progress, parts[0].job.run.settings
        self.total = total_updates(parts[0].job.run, program)
        self._members, self._size = dict[Part, slice](), 0
        for part in parts:
            self._members[part] = slice(self._size, self._size + len(part.seeds))
            self._size += len(part.seeds)
        self._origins = [started - part.progress.seconds for part in parts]
        wait = self.settings.checkpoint_seconds
        self._save_due = time.monotonic() + wait if self.progress.updates else 0
        self._forecast = Forecast(evaluators, self.total, later_batches)
        self._score: float | tuple[float, float] | None = None
        self._pace = 1  # The updates that the next call should hold.
        self._state: Any = None
        self._saved = True

    @property
    def step(self) -> int:
        """The steps that each seed has trained so far."""
        return self.progress.updates * self.program.learner.steps_per_update

    def finish(self) -> None:
        """Train to the end and end each part, or save and raise `Interrupted` on a signal."""
        self._state = self._first_state()  # First, so that a damaged checkpoint changes nothing.
        with contextlib.ExitStack() as stack:
            for part in self.parts:
                part.rewind(self.program.learner.steps_per_update)
                part.logs = logs.opened(part.job.run, part.folder, stack)
            self._run()

    def _first_state(self) -> Any:
        parts, program, learner = self.parts, self.program, self.program.learner
        # The settings decide every traced value, so that an edit of config.yaml takes effect.
        members = [traced_values(part.job.run.config) for part in parts for _ in part.seeds]
        hyper = {name: np.array([own[name] for own in members], np.float32) for name in members[0]}
        if not self.progress.updates:
            return program.init(hyper)
        state = program.joined(
            [part.folder.checkpoint.take(program.shapes_of(len(part.seeds))) for part in parts]
        )
        # Such a learner scores with its inputs as they are today, so it must train with those too.
        return program.place(learner.refresh(state) if learner.refreshes else state, hyper)

    def _run(self) -> None:
        progress, learner = self.progress, self.program.learner
        while self._alive() and (self._unreported() or progress.updates < self.total):
            if not self._unreported():  # Otherwise the run was stopped within a report.
                self._train()
            if reporting := self._unreported():
                self._report(reporting)
            self._show(bool(reporting))
            if progress.updates < self.total:
                self._pause()
        policies = None if self.evaluators.keeps_best else self._policies()
        for evaluator in self.evaluators.of_kept:
            self._evaluate(self.parts, evaluator, policies)
        self._save()
        for part in self.parts:
            if self.evaluators.keeps_best:
                part.keep_best(learner)
            self._clock()
            part.job.end(part, self.evaluators)

    def _train(self) -> None:
        """Make one compiled call, which goes no further than the next report."""
        done, began = self.progress.updates, time.monotonic()
        updates = min(self._pace, next_report(done, self.total, self.settings.reports) - done)
        self._state, sums = self.program.advance(self._state, updates)
        seconds, self._saved = max(time.monotonic() - began, 1e-6), False
        for part, members in self._members.items():
            part.count(updates, seconds, {name: own[members] for name, own in sums.items()})
        for name, values in sums.items():
            self._check_finite(name, np.isfinite(values))
        # A learner that has a warm-up reports no loss during it.
        learning = not self.program.learner.steady_hyper or bool(sums["loss"].any())
        self._forecast.trained(updates, seconds, learning)
        # Early updates can be cheap (no learning yet), so the pace grows by steps.
        self._pace = max(1, min(4 * updates, int(updates * _CALL_SECONDS / seconds)))
        if not done:  # The first evaluation has yet to be compiled.
            self.display.say(f"step {self.step:,}: training has begun; scoring it...")

    def _pause(self) -> None:
        """Agree with the other processes on the pace, save if it is time, and stop on a signal."""
        signal = self.signals[0] if self.signals else 0
        wishes = self._pace, time.monotonic() >= self._save_due, signal
        self._pace, due, signal = hosts.gathered(wishes).max(axis=0).tolist()
        if signal or due:
            self._save()
        if signal and self._alive():
            raise self._interruption(signal)

    def _unreported(self) -> list[Part]:
        """Return the parts that owe a report on the latest update."""
        done = self.progress.updates
        due = done and next_report(done - 1, self.total, self.settings.reports) == done
        return [part for part in self.parts if due and part.progress.unreported_updates]

    def _report(self, parts: Sequence[Part]) -> None:
        learner, end = self.program.learner, self.progress.updates == self.total
        evaluator, policies = self.evaluators.of_report(end), self._policies()
        self._evaluate(parts, evaluator, policies)
        self._clock()
        for part in parts:
            part.report(evaluator, policies[self._members[part]])
        self._saved = False
        # Each part is of another run, and a mean over unlike runs would describe none.
        each = [[result.score for result in part.results(evaluator).values()] for part in parts]
        means = sorted(float(np.mean(scores)) for scores in each if scores)
        self._score = (means[0], means[-1]) if means[1:] else next(iter(means), None)
        if learner.refreshes and not end:
            self._state = hosts.fetch(self._state)  # This frees the devices for the new one.
            self._state = self.program.place(learner.refresh(self._state), {})

    def _evaluate(
        self, parts: Sequence[Part], evaluator: Evaluator, policies: Sequence[Policy] | None
    ) -> None:
        """Score each member's policy, or without `policies` its best, unless that is done."""
        living = ((part, seed) for part in parts for seed in part.alive)
        waiting = [(part, seed) for part, seed in living if not part.has_result(evaluator, seed)]
        for number, (part, seed) in enumerate(waiting):
            if number:
                self._pause()
            member, began = self._members[part].start + part.seeds.index(seed), time.monotonic()
            fault = part.evaluate(evaluator, seed, None if policies is None else policies[member])
            if fault is not None:
                self._check_finite(fault, np.arange(self._size) != member)
            elif part.has_result(evaluator, seed):
                self._forecast.evaluated(evaluator, time.monotonic() - began)
            else:
                self._pause()  # A signal broke it off, so this saves and stops.
            self._saved = False

    def _show(self, new: bool) -> None:
        size, speed = self.program.learner.steps_per_update, self._forecast.updates_per_second
        alive = sum(len(part.alive) for part in self.parts)
        others = self._forecast.other_seconds(self.progress.updates, alive)
        steps, speed, lost = self.total * size, speed and speed * size, self._size - alive
        self.display.progress(self.step, steps, self._score, speed, new, others, lost)

    def _policies(self) -> list[Policy]:
        policies = self.program.policies(self._state)
        finite = [all(np.isfinite(x).all() for x in jax.tree.leaves(p)) for p in policies]
        self._check_finite("a parameter", np.array(finite))
        return policies

    def _check_finite(self, what: str, finite: np.ndarray) -> None:
        """Give up the members whose `what` is not `finite`. They cannot harm the others."""
        for part, members in self._members.items() if not finite.all() else ():
            for cause in part.drop(what, self.step, finite[members]):
                if self._alive():
                    self.display.say(f"{part.folder.path}: {cause}. The others go on.")

    def _alive(self) -> bool:
        return any(part.alive for part in self.parts)

    def _save(self) -> None:
        if self._saved:
            return
        began, policies, rows = time.monotonic(), self._policies(), hosts.fetch(self._state)
        self._clock()
        for part, members in self._members.items():
            own = jax.tree.map(lambda x, members=members: x[:, members], rows)
            part.save(self.program.learner, policies[members], own)
        wait, ended, self._saved = self.settings.checkpoint_seconds, time.monotonic(), True
        self._save_due = ended + (wait and max(wait, (ended - began) / _SAVE_SHARE))

    def _clock(self) -> None:
        for part, origin in zip(self.parts, self._origins, strict=True):
            part.progress.seconds = time.monotonic() - origin

    def _interruption(self, signal: int) -> Interrupted:
        for part in self.parts:
            if part.progress.reports:
                part.folder.write_curve(part.job.run)
        command = self.home.resume_command
        return Interrupted(f"Stopped and saved at step {self.step:,}. To go on: {command}", signal)
