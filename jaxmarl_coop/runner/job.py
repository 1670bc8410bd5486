"""A run in training, and the parts into which its seeds fall when they do not fit at once."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from ..evaluation import Evaluation
from ..learner import Learner
from ..policy import Policy
from ..statistics import standard_error
from . import hosts, machine
from .checkpoint import Ledger
from .folder import RunFolder
from .logs import Logs
from .program import FINAL, REPORTS, seed_key
from .run import Run


@dataclasses.dataclass
class Job:
    """One run folder during a sitting. It ends with a `summary`, or else with a `failure`."""

    run: Run
    folder: RunFolder
    ended: list["Part"] = dataclasses.field(default_factory=list)
    summary: dict[str, Any] | None = None
    failure: str | None = None
    fitted: bool = True  # False if the failure was one of memory.

    @property
    def done(self) -> bool:
        """Whether all of its seeds have ended."""
        return sum(len(part.seeds) for part in self.ended) == len(self.run.seeds)

    @property
    def next_seeds(self) -> range:
        """Those of its next part."""
        return self.run.seeds[sum(len(part.seeds) for part in self.ended) :][: self.run.at_once]

    def change(self, **values: Any) -> None:
        """Record values that the runner has chosen."""
        self.run = self.run.change(**values)
        self.folder.write_config(self.run)

    def end(self, part: "Part", learner: Learner[Any]) -> None:
        """Take a part's results, and after the last one write the summary."""
        self.ended.append(part)
        if not self.done:
            return
        if any(part.alive for part in self.ended):
            self.summary = hosts.from_leader(lambda: self._summarize(learner))
            return
        saved = self.folder.checkpoint
        kept = f"{saved} is the last good checkpoint" if saved.exists() else "It has no checkpoint"
        cause = next(iter(self.ended[0].ledger.diverged.values()))
        self.failure = f"{cause}, so training has stopped. {kept}. Try a lower lr."

    def _summarize(self, learner: Learner[Any]) -> dict[str, Any]:
        run, ledgers = self.run, [part.ledger for part in self.ended]
        results = {seed: result for part in self.ended for seed, result in part.final.items()}
        scores, first = [result.score for result in results.values()], next(iter(results.values()))
        steps = max(ledger.updates for ledger in ledgers) * learner.steps_per_update
        self.folder.write_curve(run)
        summary = {
            "algorithm": run.algorithm,
            "env": run.settings.env,
            "steps": steps,
            "seconds": sum(ledger.seconds for ledger in ledgers),
            "steps_per_second": steps / sum(ledger.training_seconds for ledger in ledgers),
            "score": float(np.mean(scores)),
            "scores": [results[seed].score if seed in results else None for seed in run.seeds],
            "error": standard_error(scores) if scores[1:] else first.error,
            "games": first.games,
            "seeds": list(run.seeds),
            "diverged": [seed for seed in run.seeds if seed not in results],
            "metrics": {
                name: float(np.mean([result.metrics[name] for result in results.values()]))
                for name in first.metrics
            },
            "peak_host_bytes": machine.peak_host_bytes(),
            "out": str(self.folder.path),
            "versions": {**machine.versions(), "env": run.env.version},
            "hardware": machine.hardware(run.settings.devices or 1),
            **learner.facts(),
        }
        self.folder.write_summary(summary)
        return summary


class Part:
    """The seeds of a job that train together, with one ledger and one checkpoint.

    Its methods take values for these seeds alone, in their order.
    """

    def __init__(self, job: Job, ledger: Ledger | None = None) -> None:
        self.job, self.seeds = job, job.next_seeds
        self.folder = job.folder.part(self.seeds[0]) if job.ended else job.folder
        self.ledger = ledger or self.folder.read_ledger()
        self.final: dict[int, Evaluation] = {}
        self.logs = Logs()

    @property
    def alive(self) -> list[int]:
        """The seeds that have not diverged."""
        return [seed for seed in self.seeds if str(seed) not in self.ledger.diverged]

    def count(self, updates: int, seconds: float, sums: dict[str, np.ndarray]) -> None:
        """Add one compiled call to the ledger."""
        ledger = self.ledger
        ledger.updates += updates
        ledger.training_seconds += seconds
        ledger.unreported_updates += updates
        for name, values in sums.items():
            total = np.where(np.isfinite(values), values, 0) + ledger.unreported.get(name, 0.0)
            ledger.unreported[name] = total.tolist()

    def drop(self, what: str, step: int, finite: np.ndarray) -> list[str]:
        """Give up the seeds for which `what` is not `finite`, and return a line for each."""
        causes = {
            str(seed): f"{what} is not finite by step {step:,} (seed {seed})"
            for seed, fine in zip(self.seeds, finite, strict=True)
            if not fine and str(seed) not in self.ledger.diverged
        }
        self.ledger.diverged |= causes
        return list(causes.values())

    def report(self, learner: Learner[Any], policies: Sequence[Policy], end: bool) -> list[float]:
        """Score each policy, log a row for it, and keep it if it is the best or a snapshot."""
        ledger, settings = self.ledger, self.job.run.settings
        step, every = ledger.updates * learner.steps_per_update, settings.snapshot_every
        # The games that choose the best policy must not be the ones that score it.
        last, rows = end and settings.keep == "last", []
        for seed, policy in self._living(policies).items():
            result, i = self._evaluate(learner, seed, policy, last), self.seeds.index(seed)
            rows.append(
                {"step": step, "seconds": round(ledger.seconds, 3), "seed": seed}
                | {"score": result.score, "error": result.error}
                | {k: sums[i] / ledger.unreported_updates for k, sums in ledger.unreported.items()}
                | {f"eval_{name}": value for name, value in result.metrics.items()}
            )
            if result.score > ledger.best.get(str(seed), -math.inf):
                ledger.best[str(seed)] = result.score
                self._write(learner, seed, "best", policy)
            if every and ledger.reports and ledger.reports % every == 0:
                self._write(learner, seed, f"snapshot-{step}", policy)
        self.folder.append_metrics(rows)
        self.logs.write(rows)
        ledger.reports += 1
        ledger.unreported, ledger.unreported_updates = {}, 0
        return [row["score"] for row in rows]

    def save(self, learner: Learner[Any], policies: Sequence[Policy], state: Any) -> None:
        """Once all of its seeds have diverged, the last good checkpoint stays."""
        for seed, policy in self._living(policies).items():
            self._write(learner, seed, learner.product_kind, policy)
        if self.alive:
            self.folder.write_checkpoint(state, self.ledger)

    def conclude(self, learner: Learner[Any], policies: Sequence[Policy]) -> None:
        """Score the run's results, which are also what `policy.safetensors` ends up holding."""
        run, kind = self.job.run, learner.product_kind
        for seed, policy in self._living(policies).items():
            if run.settings.keep == "best":
                policy = jax.device_get(self.folder.read_policy(run, seed, "best", kind))
                self._write(learner, seed, kind, policy)
            if seed not in self.final:
                self._evaluate(learner, seed, policy, last=True)

    def _living(self, policies: Sequence[Policy]) -> dict[int, Policy]:
        """The policies to evaluate and write, which is the leading process's work."""
        return {seed: policies[self.seeds.index(seed)] for seed in self.alive if hosts.leads()}

    def _evaluate(self, learner: Learner[Any], seed: int, policy: Policy, last: bool) -> Evaluation:
        """Fresh games under the standard rules: those of a report, or the `last` of the run."""
        settings = self.job.run.settings
        key = jax.random.fold_in(seed_key(seed, FINAL if last else REPORTS), self.ledger.updates)
        result = learner.score(policy, key, settings.eval_games if last else settings.report_games)
        if last:
            self.final[seed] = result
        return result

    def _write(self, learner: Learner[Any], seed: int, name: str, policy: Policy) -> None:
        self.folder.write_policy(self.job.run, seed, name, policy, learner.product_kind)
