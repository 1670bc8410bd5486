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
from ..errors import UserError
from ..settings import spell, traced_values
from . import hosts, inputs
from .batches import plan, train_together
from .display import Display
from .folder import CONFIG, RunFolder
from .grid import Grid
from .job import Job
from .machine import DoesNotFit
from .ranking import rank
from .run import LEAST_MINUTES, Run, refuse_unused, resolve
from .stopping import Diverged, deferred_signals

MERGED = "merged.txt"  # The points that need no run. It is written once every other has a folder.
_MOST_AT_ONCE = 256  # Each run in training holds a lock, which is an open file.

# Checks a run that is a chain, for a folder; and ends the one in a folder.
CheckChain = Callable[[Run, Path], None]
FinishChain = Callable[[Run, RunFolder], dict[str, Any]]


def checked_runs(
    algorithm: str, grid: Grid, home: Path, check_chain: CheckChain
) -> list[Run | None]:
    """Return the run of each point. A mistake in any is refused before the first is trained.

    A point gets None if it differs from an earlier one only in keys that have no effect there.
    """
    distinct = _distinct_runs(algorithm, grid)
    every = grid.points()
    points, runs = [every[number] for number in distinct], list(distinct.values())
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
    return list(map(dict(zip(distinct, runs, strict=True)).get, range(len(every))))


def _distinct_runs(algorithm: str, grid: Grid) -> dict[int, Run]:
    """The runs by the number of their point. A key must have an effect in at least one."""
    runs, firsts = [], dict[str, int]()
    for number, point in enumerate(grid.points()):
        with _naming(point):
            runs.append(run := resolve(algorithm, grid.given | point, strict=False))
            unused = run.unused
            used = repr({key: value for key, value in run.values().items() if key not in unused})
            if firsts.setdefault(used, number) != number and not point.keys() & unused.keys():
                raise UserError("it repeats an earlier run. A list goes in brackets.")
    refuse_unused(runs)
    return {number: runs[number] for number in firsts.values()}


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
    runs: Sequence[Run | None],
    home: RunFolder,
    finish_chain: FinishChain,
    display: Display,
    started: float,
) -> dict[str, Any]:
    """End every run that has no summary yet, and rank them all."""
    places = list(zip(runs, folders(grid, home.path), strict=True))
    jobs = [Job(run, folder) for run, folder in places if run]
    points = [point for point, run in zip(grid.points(), runs, strict=True) if run]
    for job in jobs:
        job.summary = hosts.from_leader(job.folder.read_summary)
        if not (job.folder.path / CONFIG).exists():
            job.run = job.folder.write_config(job.run)
    if merged := [own.path.name for run, own in places if not run]:
        home.write_file(MERGED, "".join(f"{name}\n" for name in merged).encode())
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
    return rank(grid, points, jobs, home, display, time.monotonic() - started)


def _groups(runs: Sequence[Run], home: Path) -> list[list[int]]:
    """The places of runs that can share a program. `steps` is traced, but sets the schedule of
    reports; and a chain shares with none."""
    groups: dict[Any, list[int]] = {}
    for i, run in enumerate(runs):
        free = {"seed", *traced_values(run.config)} - {"steps"}
        shape = repr({k: x for k, x in inputs.by_content(run).items() if k not in free})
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
                saved = next(
                    (x.folder.checkpoint for x in jobs if x.folder.checkpoint.exists()), None
                )
                train_together(jobs, plan(first.run, True, saved)[1], home, display, began)
        except (Diverged, DoesNotFit) as error:
            for job in (job for job in jobs if job.summary is None):
                job.failure, job.fitted = str(error), isinstance(error, Diverged)
                display.say(f"{job.folder.path} is left out: {error}")


@contextlib.contextmanager
def _naming(point: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        values = " ".join(f"{key}={spell(value)}" for key, value in point.items())
        raise UserError(f"in the sweep's run with {values}: {error}") from None
