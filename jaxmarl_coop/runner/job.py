"""Records what a run produces as it trains: its reports, its policies and its summary."""

import dataclasses
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from .._io.policy_file import load_model, save_model
from ..evaluation import Evaluation, NotFinite
from ..learner import Learner
from ..policy import Policy
from . import hosts, machine
from .evaluators import Evaluator, Evaluators, allowing_for_data, metric_errors, over_seeds
from .folder import RunFolder
from .logs import Sink
from .run import Run
from .snapshots import snapshot_name
from .stopping import unless_signalled

ALL_DIVERGED = "diverged.json"  # Tells a run that has lost every seed from an unfinished one.


@dataclasses.dataclass
class Job:
    """A Job is one run that this command trains. It ends with a `summary` or a `failure`."""

    run: Run
    folder: RunFolder
    ended: list["Part"] = dataclasses.field(default_factory=list)
    summary: dict[str, Any] | None = None
    failure: str | None = None
    fitted: bool = True  # False if the failure was one of memory.
    minutes: float | None = None  # The time limit from which this command chose the steps.

    @property
    def seeds_left(self) -> int:
        """How many of its seeds have yet to end."""
        return len(self.run.seeds) - sum(len(part.seeds) for part in self.ended)

    @property
    def next_seeds(self) -> range:
        """The seeds that train next, as one part."""
        return self.run.seeds[len(self.run.seeds) - self.seeds_left :][: self.run.at_once]

    def change(self, **values: Any) -> None:
        """Change settings that the runner has chosen, and record them in config.yaml."""
        self.run = self.run.change(**values)
        self.folder.write_config(self.run)

    def end(self, part: "Part", evaluators: Evaluators) -> None:
        """Take a part's results, and after the last one write the summary."""
        self.ended.append(part)
        if self.seeds_left:
            return
        if any(part.alive for part in self.ended):
            self.summary = hosts.from_leader(lambda: self._summarize(evaluators))
            return
        self.folder.write_file(ALL_DIVERGED, json.dumps({"diverged": [*self.run.seeds]}).encode())
        saved = self.folder.checkpoint.file
        kept = f"{saved} is the last good checkpoint" if saved.exists() else "It has no checkpoint"
        cause = next(iter(self.ended[0].progress.diverged.values()))
        self.failure = f"{cause}, so training has stopped. {kept}. Try a lower lr."

    def _results(self, evaluator: Evaluator) -> dict[int, Evaluation]:
        return {seed: one for part in self.ended for seed, one in part.results(evaluator).items()}

    def _scores(self, evaluator: Evaluator) -> dict[str, Any]:
        results = list(map(self._results(evaluator).get, self.run.seeds))
        scores = [result.score if result else None for result in results]
        return over_seeds(scores, [_error(result) if result else None for result in results])

    def _summarize(self, evaluators: Evaluators) -> dict[str, Any]:
        run, each = self.run, [part.progress for part in self.ended]
        learner, results = evaluators.final.learner, self._results(evaluators.final)
        first, scores = next(iter(results.values())), self._scores(evaluators.final)
        steps = max(x.updates for x in each) * learner.steps_per_update
        self.folder.write_curve(run)
        summary = {
            "algorithm": run.algorithm,
            "env": run.settings.env,
            "steps": steps,
            "seconds": sum(x.seconds for x in each),
            "steps_per_second": steps / sum(x.training_seconds for x in each),
            "minutes": self.minutes,
            **allowing_for_data(scores, results.values(), run.env.standard()),
            "games": first.games,
            "seeds": list(run.seeds),
            "diverged": [seed for seed in run.seeds if seed not in results],
            "metrics": {
                name: float(np.mean([result.metrics[name] for result in results.values()]))
                for name in first.metrics
            },
            "metrics_by_seed": {
                name: [results[x].metrics[name] if x in results else None for x in run.seeds]
                for name in first.metrics
            },
            "metric_errors": metric_errors([dataclasses.asdict(x) for x in results.values()]),
            "share_metrics": list(run.env.share_metrics),
            "peak_host_bytes": machine.peak_host_bytes(),
            "out": str(self.folder.path),
            "versions": {**machine.versions(), "env": run.env.version},
            "hardware": machine.hardware(run.settings.devices or 1),
            **learner.facts(),
        }
        if evaluators.selection is not evaluators.final:
            summary["selection_scores"] = self._scores(evaluators.selection)["scores"]
        self.folder.write_summary(summary)
        return summary


class Part:
    """A Part holds those seeds of a job that train together and share a checkpoint.

    A job has several if its seeds do not fit in memory at once. The methods take values for the
    part's own seeds, in their order.
    """

    def __init__(self, job: Job) -> None:
        self.job, self.seeds = job, job.next_seeds
        self.folder = job.folder.part(self.seeds[0]) if job.ended else job.folder
        self.progress = self.folder.checkpoint.progress
        self.logs: Sequence[Sink] = ()

    @property
    def alive(self) -> list[int]:
        """The seeds that have not diverged."""
        return [seed for seed in self.seeds if str(seed) not in self.progress.diverged]

    def rewind(self, steps_per_update: int) -> None:
        """Remove what was logged after the checkpoint, as training is about to repeat it."""
        reported = self.progress.updates - self.progress.unreported_updates
        self.folder.rewind(reported * steps_per_update, self.seeds)
        if hosts.leads():
            (self.folder.path / ALL_DIVERGED).unlink(missing_ok=True)

    def count(self, updates: int, seconds: float, sums: dict[str, np.ndarray]) -> None:
        """Add a compiled call, with the sums of its metrics, to the progress."""
        progress = self.progress
        progress.updates += updates
        progress.training_seconds += seconds
        progress.unreported_updates += updates
        progress.evaluations = {}
        for name, values in sums.items():
            total = np.where(np.isfinite(values), values, 0) + progress.unreported.get(name, 0.0)
            progress.unreported[name] = total.tolist()

    def drop(self, what: str, step: int, finite: np.ndarray) -> list[str]:
        """Give up the seeds for which `what` is not `finite`, and return a line for each."""
        causes = {
            str(seed): f"{what} is not finite by step {step:,} (seed {seed})"
            for seed, fine in zip(self.seeds, finite, strict=True)
            if not fine and str(seed) not in self.progress.diverged
        }
        self.progress.diverged |= causes
        return list(causes.values())

    def results(self, evaluator: Evaluator) -> dict[int, Evaluation]:
        """Return what the living seeds have scored under `evaluator` since the last update."""
        made = self.progress.evaluations.get(evaluator.name, {})
        return {seed: Evaluation(**made[str(seed)]) for seed in self.alive if str(seed) in made}

    def has_result(self, evaluator: Evaluator, seed: int) -> bool:
        """Return whether `seed` has been scored by `evaluator` since the last update."""
        return str(seed) in self.progress.evaluations.get(evaluator.name, {})

    def evaluate(self, evaluator: Evaluator, seed: int, policy: Policy | None) -> str | None:
        """Have the leader score `policy`, or without one the seed's best, and note the result.

        A signal breaks it off, and then nothing is noted. Returns what was not finite, if anything.
        """

        def score() -> dict[str, Any] | str:
            chosen = self._best(evaluator.learner, seed) if policy is None else policy
            try:
                return dataclasses.asdict(evaluator.score(chosen, seed, self.progress.updates))
            except NotFinite as error:
                return error.what

        outcome = hosts.from_leader(lambda: unless_signalled(score))
        if not isinstance(outcome, dict):
            return outcome
        self.progress.evaluations.setdefault(evaluator.name, {})[str(seed)] = outcome
        return None

    def report(self, evaluator: Evaluator, policies: Sequence[Policy]) -> None:
        """Log each seed's result, and keep a policy that is the best so far or a snapshot."""
        progress, learner, rows = self.progress, evaluator.learner, []
        step = progress.updates * learner.steps_per_update
        every, updates = self.job.run.settings.snapshot_every, progress.unreported_updates
        for seed, result in self.results(evaluator).items():
            policy = policies[i := self.seeds.index(seed)]
            rows.append(
                {"step": step, "seconds": round(progress.seconds, 3), "seed": seed}
                | {"score": result.score, "error": _error(result)}
                | {name: sums[i] / updates for name, sums in progress.unreported.items()}
                | {f"eval_{name}": value for name, value in result.metrics.items()}
            )
            if result.score > progress.best.get(str(seed), -math.inf):
                progress.best[str(seed)] = result.score
                self._write(learner, seed, "best", policy)
            if every and progress.reports and progress.reports % every == 0:
                self._write(learner, seed, snapshot_name(step), policy)
        self.folder.append_metrics(rows)
        for write in self.logs:
            write(rows)
        progress.reports += 1
        progress.unreported, progress.unreported_updates = {}, 0

    def save(self, learner: Learner[Any], policies: Sequence[Policy], state: Any) -> None:
        """Save the policies and the checkpoint. If all seeds have diverged, the last ones stay."""
        for seed in self.alive:
            self._write(learner, seed, learner.product_kind, policies[self.seeds.index(seed)])
        if self.alive:
            self.folder.checkpoint.write(state)

    def keep_best(self, learner: Learner[Any]) -> None:
        """Make each seed's best policy the one that `policy.safetensors` holds."""
        for seed in self.alive if hosts.leads() else ():
            self._write(learner, seed, learner.product_kind, self._best(learner, seed))

    def _best(self, learner: Learner[Any], seed: int) -> Policy:
        return jax.device_get(load_model(self._file(seed, "best"), learner.product_kind))

    @hosts.leader_only
    def _write(self, learner: Learner[Any], seed: int, name: str, policy: Policy) -> None:
        save_model(policy, self._file(seed, name), learner.product_kind)

    def _file(self, seed: int, name: str) -> Path:
        return self.job.run.seed_folder(self.folder.path, seed) / f"{name}.safetensors"


def _error(result: Evaluation) -> float | None:
    """Return the standard error, or None for one game, which shows nothing of how games vary."""
    return result.error if result.games > 1 else None
