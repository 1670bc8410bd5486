"""A sweep: one ordinary run folder for each point of a grid, and a ranking of them.

Its state is that of its runs, so resuming a sweep is following it again.
"""

import contextlib
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import registry
from ..csv_file import as_csv
from ..errors import UserError
from ..settings import spell, traced_values
from ..tables import as_columns
from . import hosts
from .batches import plan, train_together
from .display import Display, clock
from .folder import CONFIG, RunFolder
from .grid import Grid
from .job import Job
from .machine import DoesNotFit
from .run import LEAST_MINUTES, Run, resolve
from .stopping import Diverged, deferred_signals

_MOST_AT_ONCE = 256  # Each run in training holds a lock, which is an open file.
_SHOWN = 50

# Checks a run that is a chain, for a folder; and ends the one in a folder.
CheckChain = Callable[[Run, Path], None]
FinishChain = Callable[[Run, RunFolder], dict[str, Any]]


def checked_runs(algorithm: str, grid: Grid, home: Path, check_chain: CheckChain) -> list[Run]:
    """The run of each point. A mistake in any is refused before the first is trained."""
    points, runs, seen = grid.points(), [], dict[str, Any]()
    for point in points:
        with _naming(point):
            runs.append(run := resolve(algorithm, grid.given | point))
            if seen.setdefault(run.to_yaml(), point) is not point:
                raise UserError("it repeats an earlier run. A list goes in brackets.")
    for group in (groups := _groups(runs, home)):
        with _naming(points[group[0]]):
            if runs[group[0]].config.stages(home):
                check_chain(runs[group[0]], home)
                chosen: dict[str, Any] = {}
            else:
                chosen = {"devices": plan(runs[group[0]], fresh=True)[0].settings.devices}
                for run in (runs[i] for i in group[1:]):
                    registry.learner_module(algorithm).build(run.env, run.config, None)
        if (minutes := runs[group[0]].settings.minutes) and "minutes" not in grid.axes:
            chosen["minutes"] = max(minutes / len(groups), LEAST_MINUTES)
        for i in group:
            runs[i] = runs[i].change(**chosen)
    return runs


def folders(grid: Grid, home: Path) -> list[RunFolder]:
    """Numbered, and named after their values in characters that any shell and system takes."""
    points, found = grid.points(), []
    for number, point in enumerate(points, 1):
        words = "-".join(f"{key}-{Path(spell(value)).name}" for key, value in point.items())
        name = re.sub(r"[^A-Za-z0-9._]+", "-", words)[:80].strip("-.")
        found.append(RunFolder(home / f"{number:0{len(str(len(points)))}}-{name}"))
    return found


def follow(
    grid: Grid,
    runs: Sequence[Run],
    home: RunFolder,
    finish_chain: FinishChain,
    display: Display,
    started: float,
) -> dict[str, Any]:
    """End every run that has no summary yet, and rank them all."""
    jobs = [Job(run, folder) for run, folder in zip(runs, folders(grid, home.path), strict=True)]
    for job in jobs:
        job.summary = hosts.from_leader(job.folder.read_summary)
        if not (job.folder.path / CONFIG).exists():
            job.folder.write_config(job.run)
    waiting = [job for job in jobs if job.summary is None]
    groups = _groups([job.run for job in waiting], home.path)
    axes = " x ".join(f"{len(items)} of {key}" for key, items in grid.axes.items())
    display.say(f"A sweep of {axes}: {len(waiting)} to train; programs to compile: {len(groups)}.")
    began = started
    with deferred_signals() as signals:
        for group in groups:
            hosts.stop_if_signalled(signals, home.resume_command)
            _finish([waiting[i] for i in group], home, finish_chain, display, began)
            began = time.monotonic()
    return _rank(grid, jobs, home, display, time.monotonic() - started)


def _groups(runs: Sequence[Run], home: Path) -> list[list[int]]:
    """The places of runs that can share a program. `steps` is traced, but sets the schedule of
    reports; and a chain shares with none."""
    groups: dict[Any, list[int]] = {}
    for i, run in enumerate(runs):
        free = {"seed", *traced_values(run.config)} - {"steps"}
        shape = repr({key: value for key, value in run.values().items() if key not in free})
        groups.setdefault(i if run.config.stages(home) else shape, []).append(i)
    size = _MOST_AT_ONCE
    return [own[at : at + size] for own in groups.values() for at in range(0, len(own), size)]


def _finish(
    jobs: Sequence[Job], home: RunFolder, finish_chain: FinishChain, display: Display, began: float
) -> None:
    with contextlib.ExitStack() as stack:
        for job in jobs:
            stack.enter_context(job.folder.locked())
            job.folder.check_resumable()
        try:
            if (first := jobs[0]).run.config.stages(first.folder.path):
                first.summary = finish_chain(first.run, first.folder)
            else:
                train_together(jobs, plan(first.run, fresh=True)[1], home, display, began)
        except (Diverged, DoesNotFit) as error:
            for job in (job for job in jobs if job.summary is None):
                job.failure, job.fitted = str(error), isinstance(error, Diverged)
                display.say(f"{job.folder.path} is left out: {error}")


def _rank(
    grid: Grid, jobs: Sequence[Job], home: RunFolder, display: Display, seconds: float
) -> dict[str, Any]:
    """Settings under which a seed diverged come after all under which none did."""
    rows = sorted(
        (_row(point, job) for point, job in zip(grid.points(), jobs, strict=True)),
        key=lambda row: (row["score"] is None, bool(row["diverged"]), -(row["score"] or 0)),
    )
    table: list[list[Any]] = [["run", *grid.axes, "score", "error", "diverged"]]
    for row in rows:
        results = row["score"], row["error"], len(row["diverged"])
        table.append([Path(row["out"]).name, *row["values"].values(), *results])
    display.say(as_columns(table[: 1 + _SHOWN]))
    numbers = [[_as_number(cell) for cell in row] for row in table]
    home.write_file("sweep.csv", as_csv(numbers))
    if rows[0]["score"] is None:
        raise Diverged(f"no run of the sweep ended. The first: {jobs[0].failure}")
    best = next(job.summary or {} for job in jobs if str(job.folder.path) == rows[0]["out"])
    summary = best | {"seconds": seconds, "out": str(home.path), "best": rows[0]["out"]}
    summary |= {"sweep": grid.axes, "runs": rows}
    home.write_summary(summary)
    display.say(
        f"Ranked {len(rows)} runs in {clock(seconds)}; see {home.path / 'sweep.csv'}. "
        "The winner was also lucky, so train it on new seeds before quoting it."
    )
    return summary


def _row(point: Mapping[str, Any], job: Job) -> dict[str, Any]:
    summary = job.summary or {"diverged": list(job.run.seeds) if job.fitted else []}
    return {
        "out": str(job.folder.path),
        "values": {key: spell(value) for key, value in point.items()},
        **{name: summary.get(name) for name in ("score", "error", "scores")},
        "diverged": summary.get("diverged", []),
    }


def _as_number(cell: Any) -> Any:
    """So that a spreadsheet sorts by a swept value."""
    return float(cell) if re.fullmatch(r"-?\d+\.?\d*(e[+-]?\d+)?", str(cell)) else cell


@contextlib.contextmanager
def _naming(point: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        values = " ".join(f"{key}={spell(value)}" for key, value in point.items())
        raise UserError(f"in the sweep's run with {values}: {error}") from None
