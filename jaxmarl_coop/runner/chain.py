"""The plan of a chain: runs in folders of their own, each built on the ones before it.

A finished stage is never repeated, so resuming a chain is following it again.
"""

import dataclasses
import time
from pathlib import Path
from typing import Any, Self

import numpy as np

from .. import registry
from .._io.policy_file import FILE_NAME
from ..errors import UserError
from ..settings import Stage
from . import hosts, inputs
from .batches import Traced, trace
from .config_file import preset_names
from .display import Display, clock
from .evaluators import metric_errors, over_seeds
from .folder import CONFIG, RunFolder
from .keys import LEAST_MINUTES
from .run import Run, refuse_unused, resolve
from .single import Single, stored_run, with_steps
from .snapshots import CHOSEN, early_middle_and_final
from .stopping import deferred_signals

# A population's seeds lie far from those that people choose. Partners that are trained to test a
# chain's policy would otherwise be the very ones that it has trained with.
_POPULATIONS, _CHAINS, _MEMBERS = 10**9, 10**6, 10**3


@dataclasses.dataclass
class Chain:
    """A Chain is a run whose settings stand for several stages, with the folder that holds them.

    A later stage reads what earlier ones saved, so it is resolved and traced when its turn comes.
    """

    run: Run
    folder: RunFolder
    first: Traced | None = None  # The first stage of a chain that has not begun.

    @classmethod
    def new(cls, run: Run, folder: RunFolder) -> Self:
        """Plan a new chain, and refuse a mistake in the settings of any of its stages."""
        planned = _stages(run, folder.path, run.settings.seed)
        stages = [resolve(algorithm, values, strict=False) for algorithm, values in planned]
        for stage, (_, passed_on) in zip(stages, planned, strict=True):
            refuse_unused([stage], excused=passed_on)
        _check_responses(run.config.stages(folder.path), stages)
        return cls(run, folder, trace(stages[0]))

    @classmethod
    def stored(cls, run: Run, folder: RunFolder, steps: int | str | None) -> Self:
        """Plan to go on with the chain in `folder`."""
        if with_steps(run, steps) != run:
            raise UserError(
                f"{folder.path} is a chain of runs, each built on the one before, so its steps "
                "cannot change. Resume its last stage's own folder, or start a run with init=."
            )
        return cls(run, folder)

    def train(self, display: Display, started: float, home: RunFolder) -> dict[str, Any]:
        """Finish every stage of each seed in turn. The last stage's policy is the chain's."""
        run, folder = self.run, self.folder
        if not hosts.from_leader((folder.path / CONFIG).exists):
            run = folder.write_config(run)
        if hosts.from_leader((folder.path / inputs.FOLDER).exists):
            run = stored_run(folder)  # Each stage builds the game anew, and must use the copies.
        summaries = []
        with deferred_signals() as signals:
            for seed in run.seeds:
                own = []
                for number in range(len(run.config.stages(folder.path))):
                    hosts.stop_if_signalled(signals, home.resume_command)
                    algorithm, values = _stages(run, folder.path, seed)[number]
                    stage = RunFolder(Path(values["out"]))
                    summary = self._finish(stage, algorithm, values, display, home)
                    own.append(summary | {"stage": stage.path.name})
                policy = (stage.path / FILE_NAME).read_bytes()
                RunFolder(stage.path.parent).write_file(FILE_NAME, policy)
                summaries.append(own)
            folder.rewind(-1)
            for seed, own in zip(run.seeds, summaries, strict=True):
                folder.append_metrics(_joined_metrics(run, run.seed_folder(folder.path, seed), own))
            folder.write_curve(run)
            folder.write_summary(summary := _summarize(run, folder, summaries))
        scores = "  ".join(f"{stage['stage']} {stage['score']:z.2f}" for stage in summary["stages"])
        display.say(f"Scores: {scores}, in {clock(summary['seconds'])}. Saved in {folder.path}")
        return summary

    def _finish(
        self, stage: RunFolder, algorithm: str, values: Any, display: Display, home: RunFolder
    ) -> dict[str, Any]:
        """Train or resume one stage unless it has ended, and return its summary."""
        started, first, self.first = time.monotonic(), self.first, None
        if not hosts.from_leader((stage.path / CONFIG).exists):
            run = resolve(algorithm, values, strict=False)
            plan = Single(first.reused_for(run) if first else trace(run), stage)
            with stage.claimed():
                return plan.train(display, started, home)
        with stage.locked():
            if summary := hosts.from_leader(stage.read_summary):
                return summary
            _copy_for_later_stages(stage)
            plan = Single.stored(stored_run(stage), stage, None, display)
            return plan.train(display, started, home)


def _check_responses(stages: list[Stage], runs: list[Run]) -> None:
    """Trace each response to a population, with random players in place of the snapshots."""
    sizes = {stage.name: stage.population for stage in stages}
    for stage, run in zip(stages, runs, strict=True):
        if stage.partners_from:
            stand_ins = ["random"] * (CHOSEN * sizes[stage.partners_from])
            trace(run.change(partners=(*stand_ins, *run.values()["partners"])))


def _copy_for_later_stages(stage: RunFolder) -> None:
    """Before a stage trains again, give those that read it by its path copies of what they read."""

    def without_copies() -> list[str]:
        others = (file.parent for file in stage.path.parent.glob(f"*/{CONFIG}"))
        return [str(x) for x in others if x != stage.path and not (x / inputs.FOLDER).exists()]

    for other in (RunFolder(Path(path)) for path in hosts.from_leader(without_copies)):
        other.write_config(stored_run(other))


def _joined_metrics(run: Run, home: Path, stages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return one seed's reports from the stages of the chain's own learner, on one time axis.

    A population's reports are left out, as they are of other seeds.
    """
    rows, steps, seconds = [], 0, 0.0
    for stage in stages:
        if stage["algorithm"] == run.algorithm and stage["seeds"] == stages[-1]["seeds"]:
            for row in RunFolder(home / stage["stage"]).read_metrics():
                later = {"step": steps + row["step"], "seconds": seconds + row["seconds"]}
                rows.append(row | later | {"stage": stage["stage"]})
        steps, seconds = steps + _steps(stage), seconds + stage["seconds"]
    return rows


def _stages(run: Run, path: Path, seed: int) -> list[tuple[str, dict[str, Any]]]:
    """Return the learner and the keys of each stage of one seed."""
    home, ours, settings = run.seed_folder(path, seed).resolve(), run.values(), run.settings
    stages, planned = run.config.stages(home), []
    for stage in stages:
        algorithm, values = stage.algorithm or run.algorithm, dict(ours)
        if algorithm != run.algorithm:
            values = {
                k: v for k, v in ours.items() if k.partition(".")[0] in ("env", "devices", "log")
            }
            if settings.preset in preset_names(registry.preset_file(ours["env"], algorithm)):
                values["preset"] = settings.preset
        values |= {"seed": seed, "seeds": 1, "out": str(home / stage.name), **stage.values}
        if stage.partners_from:  # There are none until that stage has finished.
            past = map(str, early_middle_and_final(home / stage.partners_from))
            values["partners"] = [*past, *values["partners"]]
        if stage.population:
            first = _POPULATIONS + seed % _CHAINS * _MEMBERS
            values |= {"seed": first, "seeds": stage.population}
        if settings.minutes is not None:
            values.pop("steps", None)
            share = stage.time_share / sum(other.time_share for other in stages) / len(run.seeds)
            values["minutes"] = max(settings.minutes * share, LEAST_MINUTES)
        planned.append((algorithm, values))
    return planned


def _steps(summary: dict[str, Any]) -> int:
    """Return a stage's steps. Those of a population are of all its members."""
    return summary["steps"] * len(summary["seeds"])


def _score(summary: dict[str, Any]) -> float:
    """Return a stage's score. That of a population is over the members that have not diverged."""
    return float(np.mean([score for score in summary["scores"] if score is not None]))


def _summarize(run: Run, folder: RunFolder, seeds: list[list[dict[str, Any]]]) -> dict[str, Any]:
    """Return the last stage's summary, with the steps and the time of all stages."""
    stages = [
        {
            "stage": same[0]["stage"],
            "score": float(np.mean(scores := [_score(one) for one in same])),
            "scores": scores,
            "steps": _steps(same[0]),
            "seconds": sum(one["seconds"] for one in same),
            "metrics": {
                name: float(np.mean([one["metrics"][name] for one in same]))
                for name in same[0]["metrics"]
            },
        }
        for same in zip(*seeds, strict=True)
    ]
    last, scores = seeds[0][-1], stages[-1]["scores"]
    if all("selection_scores" in own[-1] for own in seeds):
        last = last | {"selection_scores": [own[-1]["selection_scores"][0] for own in seeds]}
    steps = sum(stage["steps"] for stage in stages)
    training_seconds = sum(one["steps"] / one["steps_per_second"] for one in seeds[0])
    return {
        **last,
        **stages[-1],
        "steps": steps,
        "seconds": sum(stage["seconds"] for stage in stages),
        "steps_per_second": steps / training_seconds,
        "minutes": run.settings.minutes,
        **over_seeds(scores, [own[-1]["error"] for own in seeds]),
        "seeds": list(run.seeds),
        "metrics_by_seed": {
            name: [own[-1]["metrics"][name] for own in seeds] for name in last["metrics"]
        },
        "metric_errors": metric_errors([own[-1] for own in seeds]),
        "out": str(folder.path),
        "stages": stages,
    }
