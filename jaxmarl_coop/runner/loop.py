"""The host loop: between compiled calls it reports, saves and notices signals.

How many updates a call holds depends on the clock, but the state after update n does not. So a run
that is stopped and resumed ends bit-equal to one that is not.
"""

import math
import shlex
import time
from typing import Any

import jax
import numpy as np

from ..evaluation import Evaluation
from ..policy import Policy
from ..statistics import standard_error
from . import machine
from .display import Display
from .folder import Ledger, RunFolder
from .program import FINAL, REPORTS, Program, seed_key
from .run import Run
from .stopping import Diverged, Interrupted

_CALL_SECONDS = 1.0  # Long enough to hide a call's overhead, short enough for Ctrl-C.
_SAVE_SHARE = 0.05  # A very large checkpoint is written less often, to stay within this share.


def total_updates(run: Run, program: Program) -> int:
    """The run's steps, rounded up to whole updates."""
    return -(-run.config.steps // program.learner.steps_per_update)


def next_report(done: int, total: int, reports: int) -> int:
    """The update after `done` that is reported: the first, then `reports` evenly spaced ones."""
    return 1 if done == 0 else -(-(done * reports // total + 1) * total // reports)


class Loop:
    """One sitting of a run, from a state and its ledger to the end or to a signal."""

    def __init__(
        self,
        run: Run,
        program: Program,
        folder: RunFolder,
        display: Display,
        ledger: Ledger,
        started: float,
    ) -> None:
        self.run, self.program, self.folder, self.display = run, program, folder, display
        self.ledger, self.total = ledger, total_updates(run, program)
        self._origin = started - ledger.seconds
        self._save_due = time.monotonic() + run.settings.checkpoint_seconds if ledger.updates else 0
        self._kind = program.learner.product_kind
        self._score: float | None = None
        self._final: list[Evaluation] = []

    @property
    def step(self) -> int:
        """Steps trained so far, by each seed."""
        return self.ledger.updates * self.program.learner.steps_per_update

    def finish(self, state: Any, signals: list[int]) -> dict[str, Any]:
        """Train to the end, and return the summary."""
        ledger, pace = self.ledger, 1
        while ledger.updates < self.total:
            report_at = next_report(ledger.updates, self.total, self.run.settings.reports)
            state, pace = self._train(state, min(pace, report_at - ledger.updates))
            if ledger.updates == report_at:
                self._report(state)
                if self.program.learner.refreshes and ledger.updates < self.total:
                    state = self.program.place(self.program.learner.refresh(state), {})
            steps = self.total * self.program.learner.steps_per_update
            speed = self.step / ledger.training_seconds
            self.display.progress(self.step, steps, self._score, speed, ledger.updates == report_at)
            stopping = bool(signals) and ledger.updates < self.total
            if stopping or ledger.updates == self.total or time.monotonic() >= self._save_due:
                self._save(state)
            if stopping:
                self.folder.write_curve(self.run)
                raise Interrupted(
                    f"Stopped and saved at step {self.step:,}. To go on: "
                    f"jaxmarl-coop resume {shlex.quote(str(self.folder.path))}",
                    signals[0],
                )
        return self._summarize(state)

    def _train(self, state: Any, updates: int) -> tuple[Any, int]:
        """One compiled call. Also returns how many updates the next one should hold."""
        ledger, began = self.ledger, time.monotonic()
        state, sums = self.program.advance(state, updates)
        seconds = max(time.monotonic() - began, 1e-6)
        ledger.updates += updates
        ledger.training_seconds += seconds
        ledger.unreported_updates += updates
        for name, values in sums.items():
            self._check_finite(name, np.isfinite(values))
            ledger.unreported[name] = (values + ledger.unreported.get(name, 0.0)).tolist()
        # Early updates can be cheap (no learning yet), so the pace grows by steps.
        return state, max(1, min(4 * updates, int(updates * _CALL_SECONDS / seconds)))

    def _policies(self, state: Any) -> list[Policy]:
        policies = self.program.policies(state)
        finite = [all(np.isfinite(x).all() for x in jax.tree.leaves(p)) for p in policies]
        self._check_finite("a parameter", np.array(finite))
        return policies

    def _check_finite(self, what: str, finite: np.ndarray) -> None:
        if finite.all():
            return
        saved = self.folder.checkpoint.exists()
        kept = (
            f"{self.folder.checkpoint} is the last good checkpoint"
            if saved
            else "It has no checkpoint"
        )
        raise Diverged(
            f"{what} is not finite by step {self.step:,} (seed {self.run.seeds[finite.argmin()]}), "
            f"so training has stopped. {kept}. Try a lower lr."
        )

    def _evaluate(self, policies: list[Policy], last: bool) -> list[Evaluation]:
        """Fresh games under the standard rules: those of a report, or the `last` of the run."""
        settings = self.run.settings
        games = settings.eval_games if last else settings.report_games
        results = []
        for seed, policy in zip(self.run.seeds, policies, strict=True):
            key = jax.random.fold_in(
                seed_key(seed, FINAL if last else REPORTS), self.ledger.updates
            )
            results.append(self.program.learner.score(policy, key, games))
        if last:
            self._final = results
        return results

    def _report(self, state: Any) -> None:
        ledger, every = self.ledger, self.run.settings.snapshot_every
        policies = self._policies(state)
        # The games that choose the best policy must not be the ones that score it.
        last = ledger.updates == self.total and self.run.settings.keep == "last"
        results = self._evaluate(policies, last)
        rows = []
        for i, (seed, result) in enumerate(zip(self.run.seeds, results, strict=True)):
            means = {
                k: sums[i] / ledger.unreported_updates for k, sums in ledger.unreported.items()
            }
            rows.append(
                {"step": self.step, "seconds": round(self._seconds(), 3), "seed": seed}
                | {"score": result.score, "error": result.error}
                | means
                | {f"eval_{name}": value for name, value in result.metrics.items()}
            )
            if result.score > ledger.best.get(str(seed), -math.inf):
                ledger.best[str(seed)] = result.score
                self._write(seed, "best", policies[i])
            if every and ledger.reports and ledger.reports % every == 0:
                self._write(seed, f"snapshot-{self.step}", policies[i])
        self.folder.append_metrics(rows)
        ledger.reports += 1
        ledger.unreported, ledger.unreported_updates = {}, 0
        self._score = float(np.mean([result.score for result in results]))

    def _save(self, state: Any) -> None:
        began = time.monotonic()
        for seed, policy in zip(self.run.seeds, self._policies(state), strict=True):
            self._write(seed, self._kind, policy)
        self.ledger.seconds = self._seconds()
        self.folder.write_checkpoint(state, self.ledger)
        wait, ended = self.run.settings.checkpoint_seconds, time.monotonic()
        self._save_due = ended + (wait and max(wait, (ended - began) / _SAVE_SHARE))

    def _write(self, seed: int, name: str, policy: Policy) -> None:
        self.folder.write_policy(self.run, seed, name, policy, self._kind)

    def _seconds(self) -> float:
        return time.monotonic() - self._origin

    def _kept(self, state: Any) -> list[Policy]:
        """The run's results, which are also what `policy.safetensors` ends up holding."""
        if self.run.settings.keep == "last":
            return self._policies(state)
        best = [
            self.folder.read_policy(self.run, seed, "best", self._kind) for seed in self.run.seeds
        ]
        for seed, policy in zip(self.run.seeds, best, strict=True):
            self._write(seed, self._kind, policy)
        return jax.device_get(best)

    def _summarize(self, state: Any) -> dict[str, Any]:
        results = self._final or self._evaluate(self._kept(state), last=True)
        scores = [result.score for result in results]
        self.folder.write_curve(self.run)
        summary = {
            "algorithm": self.run.algorithm,
            "env": self.run.settings.env,
            "steps": self.step,
            "seconds": self._seconds(),
            "steps_per_second": self.step / self.ledger.training_seconds,
            "score": float(np.mean(scores)),
            "scores": scores,
            "error": standard_error(scores) if scores[1:] else results[0].error,
            "games": results[0].games,
            "seeds": list(self.run.seeds),
            "metrics": {
                name: float(np.mean([result.metrics[name] for result in results]))
                for name in results[0].metrics
            },
            "peak_host_bytes": machine.peak_host_bytes(),
            "out": str(self.folder.path),
            "versions": {**machine.versions(), "env": self.run.env.version},
            "hardware": machine.hardware(self.program.devices),
            **self.program.learner.facts(),
        }
        self.folder.write_summary(summary)
        return summary
