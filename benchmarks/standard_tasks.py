"""This benchmark sets our presets beside JaxMARL's published settings, on SMAX and Overcooked."""

import dataclasses
import json
import math
import sys
import time
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from jaxmarl_coop._display.plots import as_png, new_figure
from jaxmarl_coop._display.tables import as_markdown
from jaxmarl_coop.cli import run_command
from jaxmarl_coop.cli.arguments import Arguments
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.runner.config_file import read_settings
from jaxmarl_coop.runner.display import short
from jaxmarl_coop.runner.folder import CONFIG
from jaxmarl_coop.runner.keys import RunSettings
from jaxmarl_coop.settings import read_setting, setting, user_path
from jaxmarl_coop.statistics import Estimate

from .runs import Entry, Planned, benchmark, other_keys, plan, save_results, where_they_apply

_CPU_FILE = "cpu-seconds.json"
_LAYOUTS = ("cramped_room", "asymm_advantages", "coord_ring", "forced_coord", "counter_circuit")


class Task(NamedTuple):
    """A task is a game, the figure by which the field compares methods on it, and a time."""

    keys: dict[str, str]
    metric: str
    minutes: float


def _smax(name: str, minutes: float) -> Task:
    return Task({"env": "jaxmarl:HeuristicEnemySMAX", "env.map": name}, "won", minutes)


TASKS = {"3m": _smax("3m", 2), "2s3z": _smax("2s3z", 5)}
TASKS["smacv2_5_units"] = _smax("smacv2_5_units", 15)
TASKS |= {x: Task({"env": "jaxmarl:overcooked", "env.layout": x}, "score", 5) for x in _LAYOUTS}


@dataclasses.dataclass(frozen=True)
class Config:
    tasks: tuple[str, ...] = setting(tuple(TASKS), "The maps and layouts", choices=tuple(TASKS))
    presets: tuple[str, ...] = setting(
        ("fast", "peer"), "The presets of ppo to compare", choices=("fast", "gpu", "peer")
    )
    out: str = setting("runs/standard-tasks", "The folder of the runs, the table and the figure")


class Result(NamedTuple):
    """A result holds one run's figure for each seed, and its mean curve over CPU-seconds a seed."""

    task: str
    preset: str
    finals: list[float]
    steps: int
    cpu_seconds: float
    curve: list[tuple[float, float]]


def entries(config: Config, passed_on: dict[str, Any]) -> dict[tuple[str, str], Entry]:
    """Return the learner and the keys of each run, by its task and preset."""
    for key in sorted({"env", "env.map", "env.layout", "preset"} & set(passed_on)):
        raise UserError(f"this benchmark sets {key} itself. Choose with tasks= and presets=.")
    if not (config.tasks and config.presets):
        raise UserError("tasks and presets must each list at least one choice.")
    found = {}
    for name in config.tasks:
        task = TASKS[name]
        length = {} if "steps" in passed_on else {"minutes": task.minutes}
        for preset in config.presets:
            own = {"preset": preset, "out": str(user_path(config.out) / f"{name}-{preset}")}
            found[name, preset] = "ppo", task.keys | length | passed_on | own
    return found


@benchmark("standard_tasks", Config)
def command(config: Config, arguments: Arguments) -> dict[str, Any]:
    """Train ppo on SMAX and Overcooked with our preset and with JaxMARL's published settings.

    Both get the same time on a task, into which their schedules are fitted. It trains what `out`
    does not hold yet and resumes what was stopped. Then it writes table.md and curves.png there.
    Any other key goes to every run, as in seeds=3, minutes=10 or steps=1e6. A run's seeds share
    its minutes.
    """
    wanted = where_they_apply(entries(config, other_keys(config, arguments)))
    plans = {names: plan(*entry) for names, entry in wanted.items()}
    results = [_result(*names, planned, arguments) for names, planned in plans.items()]
    save_results(user_path(config.out), table(results), arguments.stream, figure(results))
    return {"runs": [result._asdict() for result in results]}


def _result(task: str, preset: str, planned: Planned, arguments: Arguments) -> Result:
    summary, cpu_seconds = _finish_timed(planned, arguments)
    metric, seeds = TASKS[task].metric, len(summary["seeds"])
    cpu_seconds /= seeds
    finals = summary["scores"] if metric == "score" else summary["metrics_by_seed"][metric]
    key, by_step = metric if metric == "score" else f"eval_{metric}", dict[int, list[Any]]()
    for row in planned.folder.read_metrics():
        by_step.setdefault(row["step"], []).append(row)
    # Reports know only the clock, so their CPU time is taken to be in proportion to it. That clock
    # starts anew for each batch of seeds.
    stored = read_settings(planned.folder.path / CONFIG)
    at_once = read_setting(RunSettings, "at_once", stored.get("at_once")) or seeds
    rate = cpu_seconds * math.ceil(seeds / at_once) / summary["seconds"]
    curve = [
        (rate * fmean(x["seconds"] for x in rows), fmean(x[key] for x in rows))
        for rows in by_step.values()
    ]
    return Result(task, preset, finals, summary["steps"], cpu_seconds, curve)


def _finish_timed(planned: Planned, arguments: Arguments) -> tuple[dict[str, Any], float]:
    """Finish a run, and return its summary with the CPU time of all the sittings that it took.

    A sitting that was killed has left no record, and is taken to have had the others' share of CPU.
    """
    folder, began = planned.folder, np.array([time.process_time(), time.monotonic()])
    file, finished = folder.path / _CPU_FILE, folder.summary.exists()
    if finished and not file.exists():
        raise UserError(f"{folder.path} was not timed by this benchmark. Choose another out=.")
    spent = json.loads(file.read_bytes()) if file.exists() else [0.0, 0.0]
    try:
        summary = planned.finish(arguments.stream)
    finally:
        # A file in a folder where no run has begun would keep the next attempt out.
        if not finished and (folder.path / CONFIG).exists():
            spent = (np.array([time.process_time(), time.monotonic()]) - began + spent).tolist()
            folder.write_file(_CPU_FILE, json.dumps(spent).encode())
    cpu_seconds, clock_seconds = spent
    return summary, cpu_seconds * max(1, summary["seconds"] / clock_seconds)


def table(results: Sequence[Result]) -> str:
    """Return Markdown. A result has its 95% interval over seeds where there are several."""
    rows = [["Task", "Preset", "Result", "Steps", "CPU-seconds a seed"]]
    for task, preset, finals, steps, cpu_seconds, _ in results:
        won = TASKS[task].metric == "won"
        if lost := finals.count(None):  # type: ignore[arg-type]
            text = f"{lost} of {len(finals)} seeds diverged"
        elif won:
            text = Estimate.over_seeds(100 * np.array(finals)).within(0, 100).text(1)
        else:
            text = Estimate.over_seeds(np.array(finals)).text(1)
        name = f"`{task}`" + ", % won" * won
        rows.append([name, f"`{preset}`", text, short(steps), f"{cpu_seconds:,.0f}"])
    return as_markdown(rows, left=2, markup=True) + "\n"


def figure(results: Sequence[Result]) -> bytes:
    """Return a PNG with a panel for each task, of its figure against CPU-seconds."""
    tasks, presets = (list(dict.fromkeys(x[i] for x in results)) for i in range(2))
    columns = min(len(tasks), 4)
    rows = -(-len(tasks) // columns)
    drawing = new_figure(3.4 * columns, 2.6 * rows + 0.5)
    panels, legend = drawing.subplots(rows, columns, squeeze=False).ravel(), {}
    for result in results:
        axes, colour = panels[tasks.index(result.task)], f"C{presets.index(result.preset)}"
        (legend[result.preset],) = axes.plot(*zip(*result.curve, strict=True), ".-", color=colour)
        axes.set(title=result.task, xlabel="CPU-seconds", ylabel=TASKS[result.task].metric)
        axes.grid(alpha=0.3)
    for axes in panels[: len(tasks)]:
        axes.set_xlim(left=0)
    for axes in panels[len(tasks) :]:
        axes.set_visible(False)
    drawing.legend(legend.values(), legend, loc="outside lower center", ncols=len(legend))
    return as_png(drawing)


if __name__ == "__main__":
    sys.exit(run_command(command, sys.argv[1:]))
