"""A run that is a chain of runs, each in a folder of its own and built on the ones before.

A finished stage is never repeated, so resuming the chain is following it again.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .. import registry
from .._io.policy_file import FILE_NAME
from .config_file import preset_names
from .display import Display, clock
from .folder import RunFolder
from .run import LEAST_MINUTES, Run, refuse_unused, resolve
from .scores import over_seeds

# Trains or resumes the run that a learner's name and keys describe, and returns its summary.
Finish = Callable[[str, Mapping[str, Any]], dict[str, Any]]


def check(run: Run, home: Path, check_run: Callable[[Run], None]) -> None:
    """Refuse a mistake in any stage's settings. Only the first one's inputs exist yet."""
    planned = _stages(run, home, run.settings.seed)
    stages = [resolve(algorithm, values, strict=False) for algorithm, values in planned]
    for stage, (_, passed_on) in zip(stages, planned, strict=True):
        refuse_unused([stage], excused=passed_on)
    check_run(stages[0])


def follow(run: Run, folder: RunFolder, finish: Finish, display: Display) -> dict[str, Any]:
    """Finish every stage of each seed in turn. The last stage's policy is the chain's."""
    summaries, rows = [], []
    for seed in run.seeds:
        home, steps, seconds = _home(run, folder.path, seed), 0, 0.0
        own: list[dict[str, Any]] = []
        for algorithm, values in _stages(run, folder.path, seed):
            stage = RunFolder(Path(values["out"]))
            own.append(finish(algorithm, values) | {"stage": stage.path.name})
            for row in stage.read_metrics() if algorithm == run.algorithm else []:
                later = {"step": steps + row["step"], "seconds": seconds + row["seconds"]}
                rows.append(row | later | {"stage": stage.path.name})
            steps, seconds = steps + own[-1]["steps"], seconds + own[-1]["seconds"]
        RunFolder(home).write_file(FILE_NAME, (stage.path / FILE_NAME).read_bytes())
        summaries.append(own)
    folder.rewind(-1)
    folder.append_metrics(rows)
    folder.write_curve(run)
    folder.write_summary(summary := _summarize(run, folder, summaries))
    stages = "  ".join(f"{stage['stage']} {stage['score']:z.2f}" for stage in summary["stages"])
    display.say(f"Scores: {stages}, in {clock(summary['seconds'])}. Saved in {folder.path}")
    return summary


def _home(run: Run, path: Path, seed: int) -> Path:
    return path / f"seed-{seed}" if len(run.seeds) > 1 else path


def _stages(run: Run, path: Path, seed: int) -> list[tuple[str, dict[str, Any]]]:
    """Each stage's learner and keys."""
    home, ours, settings = _home(run, path, seed).resolve(), run.values(), run.settings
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
        if settings.minutes is not None:
            values.pop("steps", None)
            share = stage.time_share / sum(other.time_share for other in stages) / len(run.seeds)
            values["minutes"] = max(settings.minutes * share, LEAST_MINUTES)
        planned.append((algorithm, values))
    return planned


def _summarize(run: Run, folder: RunFolder, seeds: list[list[dict[str, Any]]]) -> dict[str, Any]:
    """The last stage's summary, with the steps and the time of all."""
    stages = [
        {
            "stage": same[0]["stage"],
            "score": float(np.mean([one["score"] for one in same])),
            "scores": [one["score"] for one in same],
            "steps": same[0]["steps"],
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
    return (
        last
        | stages[-1]
        | {
            "steps": steps,
            "seconds": sum(stage["seconds"] for stage in stages),
            "steps_per_second": steps
            / sum(one["steps"] / one["steps_per_second"] for one in seeds[0]),
            **over_seeds(scores, [own[-1]["error"] for own in seeds]),
            "seeds": list(run.seeds),
            "out": str(folder.path),
            "stages": stages,
        }
    )
