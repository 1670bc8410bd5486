"""This benchmark measures a learner's speed and its time to a score."""

import dataclasses
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jaxmarl_coop
from jaxmarl_coop.cli import run_command
from jaxmarl_coop.cli.arguments import Arguments, Command, refuse_extra
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.registry import run_path
from jaxmarl_coop.runner.display import clock, short
from jaxmarl_coop.runner.folder import RunFolder
from jaxmarl_coop.settings import setting

from .runs import other_keys, score_text


@dataclasses.dataclass(frozen=True)
class Config:
    learner: str = setting("r2d2", "The learner to train")
    targets: tuple[float, ...] = setting((15.0, 20.0, 22.0), "The scores whose times are reported")


def time_to_score(rows: Sequence[Mapping[str, Any]], target: float) -> dict[str, Any]:
    """Return the first report from which the mean over seeds stays at `target` or above.

    Reports are noisy, so merely touching the target would flatter the learner. So would the mean
    of the seeds that are left after others have diverged.
    """
    seeds = {row.get("seed") for row in rows}
    reached = {"target": target, "step": None, "seconds": None}
    for step in sorted({row["step"] for row in rows}, reverse=True):
        report = [row for row in rows if row["step"] == step]
        mean = sum(row["score"] for row in report) / len(report)
        if mean < target or {row.get("seed") for row in report} != seeds:
            break
        reached |= {"step": step, "seconds": report[-1]["seconds"]}
    return reached


@Command("python -m benchmarks.train [RUN] [key=value ...] [--json]", Config, passes_on="")
def command(config: Config, arguments: Arguments) -> dict[str, Any]:
    """Report how fast a learner trains, and how long it takes to reach a score.

    With keys, it trains a run as `jaxmarl-coop train` would, and takes the same keys. With the
    folder of a finished run, it reads that. Times count from the start, compiling included.
    """
    passed_on = other_keys(config, arguments)
    if arguments.words:
        refuse_extra([*arguments.words[1:], *passed_on])
        return _report(RunFolder(run_path(arguments.words[0])), config, arguments)
    with tempfile.TemporaryDirectory() as scratch:
        values = {"out": scratch} | ({} if "config" in passed_on else {"env": "hanabi"}) | passed_on
        summary = jaxmarl_coop.train(config.learner, values, arguments.stream, arguments.started)
        return _report(RunFolder(Path(summary["out"])), config, arguments)


def _report(folder: RunFolder, config: Config, arguments: Arguments) -> dict[str, Any]:
    summary, rows = folder.read_summary(), folder.read_metrics()
    if summary is None or not rows:
        raise UserError(f"{folder.path} holds no finished run.")
    times = [time_to_score(rows, target) for target in config.targets]
    lines = {
        "first report": clock(rows[0]["seconds"]),
        "whole command": clock(summary["seconds"]),
        "steps a second": f"{summary['steps_per_second']:,.0f}",
        "final score": score_text(summary, 2),
    }
    for time in times:
        spelt = time["step"] and f"{clock(time['seconds'])}, {short(time['step'])} steps"
        lines[f"score {time['target']:g}"] = spelt or "not reached"
    for name, value in lines.items():
        print(f"{name:16}{value}", file=arguments.stream)
    return summary | {"first_report_seconds": rows[0]["seconds"], "time_to_score": times}


if __name__ == "__main__":
    sys.exit(run_command(command, sys.argv[1:]))
