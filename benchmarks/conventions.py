"""This benchmark measures how modular policies and their baselines learn conventions."""

import dataclasses
import itertools
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxmarl_coop import registry
from jaxmarl_coop._display import plots
from jaxmarl_coop._display.tables import as_markdown
from jaxmarl_coop._io.identity import digest_of, digest_of_files
from jaxmarl_coop._io.tensor_file import write_atomically
from jaxmarl_coop.cli import run_command
from jaxmarl_coop.cli.arguments import Arguments
from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.report.saved import digest_of_inputs
from jaxmarl_coop.runner.folder import CONFIG
from jaxmarl_coop.settings import setting, user_path

from .runs import Entry, benchmark, other_keys, plan, save_results, score_text, where_they_apply


class Task(NamedTuple):
    """A Task is a game, with a choice of where its partners come from."""

    values: Mapping[str, Any]
    self_play: int = 0  # so many partners to train with, and as many to test with; 0: hand-made
    transfers: bool = False


TASKS = {
    "arms-1": Task({"env": "arms", "env.rules": 1}, transfers=True),
    "arms-2": Task({"env": "arms", "env.rules": 2}, transfers=True),
    "arms-human": Task({"env": "arms", "env.human": True, "steps": 38400}),
    "blocks": Task({"env": "blocks"}, transfers=True),
    "blocks-self-play": Task({"env": "blocks"}, self_play=6),
    "hanabi": Task({"env": "hanabi-one-color"}, self_play=4),
}
METHODS: dict[str, dict[str, Any]] = {
    "modular": {},
    "lambda-0": {"regularizer": 0},
    "baseline": {"variant": "baseline"},
    "no-main": {"variant": "no-main"},
    "maml": {"variant": "maml"},
    "scratch": {},  # It adapts a new network of the modular run's sizes.
}
_TRANSFERRED = ("modular", "lambda-0", "no-main")
_TESTED = "tested.txt"  # Beside a result: a digest of what was tested.


@dataclasses.dataclass(frozen=True)
class Config:
    tasks: tuple[str, ...] = setting(tuple(TASKS), "The games and their partners")
    methods: tuple[str, ...] = setting(tuple(METHODS), "The variants of modular to compare")
    transfer: bool = setting(True, "Also transfer to the inverted task, where there is one")
    seeds: int = setting(5, "Seeds of each run", low=2, high=4096)
    out: str = setting("runs/conventions", "The folder of the runs, the table and the figure")


@benchmark("conventions", Config)
def command(config: Config, arguments: Arguments) -> dict[str, Any]:
    """Compare modular policies with their baselines, beside new partners and on a new task.

    It trains and tests what `out` does not hold yet, and tests a run again if it has changed since.
    Then it writes table.md and curves.png there. Any other key, such as preset=paper or seed=10,
    goes to every run of modular in which it has an effect.
    """
    entries = _entries(config, other_keys(config, arguments))
    out, rows = user_path(config.out), []
    for name in config.tasks:
        task, home = TASKS[name], out / name
        train, test = _partners(task, home, arguments)
        for method in config.methods:
            run = home / ("modular" if method == "scratch" else method)
            own = {"partners": train, "seeds": config.seeds, "out": str(run)}
            summary = plan("modular", entries[name, method][1] | own).finish(arguments.stream)
            row = {"task": name, "method": method}
            if method != "scratch":
                score = score_text(summary, 2) if summary.get("diverged") else summary["score"]
                row |= {"train": score, "distance": summary["metrics"].get("distance")}
            keys = {"partners": test, "scratch": method == "scratch"}
            row |= _test("adapt", run, home / f"{method}-adapt", keys, arguments)
            if config.transfer and task.transfers and method in _TRANSFERRED:
                row |= _test("transfer", run, home / f"{method}-transfer", {}, arguments)
            rows.append(row)
    save_results(out, table(rows), arguments.stream, figure(rows))
    return {"runs": rows}


def _entries(config: Config, passed_on: Mapping[str, Any]) -> dict[tuple[str, str], Entry]:
    """Return the run of each task and method. A mistake is refused before the first is trained."""
    for what, names, known in (("task", config.tasks, TASKS), ("method", config.methods, METHODS)):
        for name in (name for name in names or [""] if name not in known):
            raise unknown(what, name, known)
    for key in {"env", "partners", "variant"} & set(passed_on):
        raise UserError(f"this benchmark sets {key} itself. Choose with tasks= and methods=.")
    wanted = {
        (name, method): ("modular", {**TASKS[name].values, **passed_on, **METHODS[method]})
        for name, method in itertools.product(config.tasks, config.methods)
    }
    return where_they_apply(wanted)


def _partners(task: Task, home: Path, arguments: Arguments) -> tuple[list[str], list[str]]:
    """Return the partners to train with and those to test with, training them if need be."""
    if not task.self_play:
        return [], ["hand-made-test"]
    folder, count = home / "partners", task.self_play
    plan("ppo", {**task.values, "seeds": 2 * count, "out": str(folder)}).finish(arguments.stream)
    names = [str(folder / f"seed-{seed}") for seed in range(2 * count)]
    return names[:count], names[count:]


def _test(name: str, run: Path, out: Path, keys: dict[str, Any], arguments: Arguments) -> Any:
    """Run the command `name`, unless `out` holds its result for these policies."""
    players = [str(run), *keys.get("partners", ())]
    tested = digest_of([digest_of_inputs(Path.cwd(), players), digest_of_files(run / CONFIG)])
    file, record = out / f"{name}.json", out / _TESTED
    if file.exists() and (
        record.read_text() == tested if record.exists() else _is_newer(file, run)
    ):
        result = json.loads(file.read_bytes())
    else:
        if out.exists():
            names = (out.with_name(f"{out.name}-old-{number}") for number in itertools.count(1))
            aside = out.rename(next(path for path in names if not path.exists()))
            notice = f"{out} is no test of {run} as it is, and moves to {aside}."
            print(notice, file=arguments.stream)
        given = arguments._replace(words=[str(run)], values=keys | {"out": str(out)})
        result = registry.load(registry.COMMANDS[name][0])(given)
    write_atomically(record, tested.encode())
    return result


def _is_newer(result: Path, run: Path) -> bool:
    """Return whether `result` is newer than the policies. That decides where there is no digest."""
    return all(x.stat().st_mtime <= result.stat().st_mtime for x in run.rglob("policy.safetensors"))


def table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Return the results in Markdown, where ± gives the 95% interval over seeds."""

    def lines(columns: Mapping[str, str], shown: Sequence[Mapping[str, Any]]) -> str:
        cells = (
            [r["task"], r["method"], *(_cell(r.get(k)) for k in columns.values())] for r in shown
        )
        return as_markdown([["Task", "Method", *columns], *cells], left=2, markup=True) + "\n"

    names = {"Training": "train", "Distance": "distance"}
    text = lines(names | {"Start": "start", "Curve": "curve", "End": "end"}, rows)
    if moved := [row for row in rows if "zero_shot" in row]:
        names = {"Before": "before", "Retrained": "retrained", "Zero-shot": "zero_shot"}
        text += "\n" + lines(names, moved)
    return text


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        reach = f" ± {value['interval'][1] - value['mean']:.2f}" if value["interval"] else ""
        return f"{value['mean']:.2f}{reach}"
    return f"{value:.2f}" if isinstance(value, float | int) else value or ""


def figure(rows: Sequence[Mapping[str, Any]]) -> bytes:
    """Return a PNG that shows, for each task, how the score with a new partner rises."""
    panels: dict[str, dict[str, Any]] = {}
    for row in rows:
        curve = row["steps"], np.mean(row["scores"], axis=1)
        panels.setdefault(row["task"], {})[row["method"]] = curve
    return plots.mean_curves(panels)


if __name__ == "__main__":
    sys.exit(run_command(command, sys.argv[1:]))
