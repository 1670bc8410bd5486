"""The plan of a sweep: one ordinary run folder for each point of a grid, and a ranking of them.

Its state is that of its runs, so resuming a sweep is following it again.
"""

import contextlib
import dataclasses
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from .. import registry
from .._display.tables import as_columns
from .._io.text_file import as_csv
from ..errors import UserError
from ..settings import field_of, marked, spell
from . import hosts, inputs
from .batches import Traced, trace, train_together
from .chain import Chain
from .config_file import SWEEP, settings_text
from .display import Display, clock
from .evaluators import score_interval
from .folder import CONFIG, RunFolder
from .job import Job
from .keys import LEAST_MINUTES, NEVER_SWEPT, Keys
from .machine import DoesNotFit
from .run import Run, chosen_values, refuse_unused
from .single import stored_run
from .stopping import Diverged, deferred_signals

MERGED = "merged.txt"  # The points that need no run. It is written once every other has a folder.
_MOST_AT_ONCE = 256  # Each run in training holds a lock, which is an open file.
_SHOWN = 50
_STEPS_ALIKE = 1.1  # Rounding up to whole updates parts equal budgets a little.


@dataclasses.dataclass
class Point:
    """A Point is one combination of the swept values, with its folder and its run.

    It has no run if it differs from an earlier point only in keys that have no effect there.
    """

    values: dict[str, Any]
    folder: RunFolder
    run: Run | None = None
    traced: Traced | None = None  # The program that checked it, until that trains.


@dataclasses.dataclass(frozen=True)
class Sweep:
    """A Sweep holds the checked run of each point, and the folder that holds them all."""

    keys: Keys
    folder: RunFolder
    points: list[Point]

    @classmethod
    def new(cls, keys: Keys) -> Self:
        """Plan a new sweep. A mistake in any of its runs is refused before the first trains."""
        folder = RunFolder.new((keys.from_file | keys.given).get("out"), f"sweep-{keys.algorithm}")
        _check(keys, points := _points(keys, folder.path))
        return cls(keys, folder, points)

    @classmethod
    def stored(cls, keys: Keys, folder: RunFolder, steps: int | str | None) -> Self:
        """Plan to go on with the sweep in `folder`."""
        if steps is not None:
            raise UserError(f"{folder.path} is a sweep. For more steps, resume one of its runs.")
        points = _points(keys, folder.path)
        written = hosts.from_leader(lambda: [(x.folder.path / CONFIG).exists() for x in points])
        # Once every run has its folder and its copies, the original inputs may be gone.
        if not (all(written) or hosts.from_leader((folder.path / MERGED).exists)):
            _check(keys, points)
        for point in (point for point, exists in zip(points, written, strict=True) if exists):
            point.run, point.traced = stored_run(point.folder), None
        return cls(keys, folder, points)

    def train(self, display: Display, started: float, home: RunFolder) -> dict[str, Any]:
        """Train every run that has no summary yet, rank them all, and return the summary."""
        points, jobs = [point for point in self.points if point.run], self._record()
        waiting = [i for i, job in enumerate(jobs) if job.summary is None]
        groups = _groups({i: jobs[i].run for i in waiting})
        axes = " x ".join(f"{len(items)} of {key}" for key, items in self.keys.axes.items())
        display.say(
            f"A sweep of {axes}: {len(waiting)} to train; programs to compile: {len(groups)}."
        )
        began = started
        with deferred_signals() as signals:
            for group in groups:
                hosts.stop_if_signalled(signals, home.resume_command)
                traced, points[group[0]].traced = points[group[0]].traced, None
                _finish([jobs[i] for i in group], traced, home, display, began)
                began = time.monotonic()
        return self._rank(jobs, display, time.monotonic() - started)

    def _record(self) -> list[Job]:
        """Write the settings of the sweep and of each run that lacks them, and return the jobs."""
        jobs = [Job(point.run, point.folder) for point in self.points if point.run]
        if not hosts.from_leader((self.folder.path / CONFIG).exists):
            self.folder.write_settings(self._to_yaml(jobs[0].run))
        for job in jobs:
            job.summary = hosts.from_leader(job.folder.read_summary)
            if not hosts.from_leader((job.folder.path / CONFIG).exists):
                job.run = job.folder.write_config(job.run)
        if merged := [point.folder.path.name for point in self.points if not point.run]:
            self.folder.write_file(MERGED, "".join(f"{name}\n" for name in merged).encode())
        return jobs

    def _to_yaml(self, first: Run) -> str:
        """Return a file that repeats the sweep. An object is written as `first` records it."""
        keys = self.keys
        values = {"algorithm": keys.algorithm} | chosen_values(keys.at(self.points[0].values))
        imported = marked(first.config, "imports")
        objects = [key for key in imported if not isinstance(values.get(key), str | None)]
        values |= {k: x for k, x in first.values().items() if k.partition(".")[0] in objects}
        fixed = {k: x for k, x in values.items() if k not in (*keys.axes, *NEVER_SWEPT)}
        # A file's `net.<field>` belong to the file's `net`, at whichever point that is.
        owners = {key.partition(".")[0] for key in keys.from_file if "." in key} & {*imported}
        owners &= keys.axes.keys()
        own = {k: x for k, x in keys.from_file.items() if k.partition(".")[0] in owners}
        fixed = {k: x for k, x in own.items() if k not in keys.given} | fixed
        return settings_text(fixed | {SWEEP + key: items for key, items in keys.axes.items()})

    def _rank(self, jobs: Sequence[Job], display: Display, seconds: float) -> dict[str, Any]:
        """Show the ranking of the ended `jobs`, write it into the folder, and return the summary.

        Where scores come from held-out data, the runs are ranked on the data that chooses policies.
        """
        axes, home, points = self.keys.axes, self.folder, [x.values for x in self.points if x.run]
        summaries = [job.summary for job in jobs if job.summary]
        held_out = bool(summaries) and all("selection_scores" in summary for summary in summaries)
        basis = "selection_scores" if held_out else "scores"
        ranked = sorted(zip(points, jobs, strict=True), key=lambda pair: _place(pair[1], basis))
        rows = [_row(point, job, held_out) for point, job in ranked]
        header = ["run", *axes, "score", "error", "diverged", "95% from", "95% to"]
        table = [header + ["selection"] * held_out, *map(_cells, rows)]
        display.say(as_columns(table[: 1 + _SHOWN]))
        home.write_file("sweep.csv", as_csv([[_as_number(cell) for cell in row] for row in table]))
        if (best := ranked[0][1].summary) is None:
            raise Diverged(f"no run of the sweep ended. The first: {jobs[0].failure}")
        summary = best | {name: rows[0][name] for name in ("score", "error")}
        summary |= {"seconds": seconds, "out": str(home.path), "best": rows[0]["out"]}
        summary |= {"sweep": axes, "runs": rows}
        home.write_summary(summary)
        steps = sorted(own["steps"] for own in summaries)
        if steps[-1] > _STEPS_ALIKE * steps[0]:
            display.say(f"The budgets differ: these runs had {steps[0]:,} to {steps[-1]:,} steps.")
        display.say(
            f"Ranked {len(rows)} runs{' by selection, not on the held-out data,' * held_out} in "
            f"{clock(seconds)}; see {home.path / 'sweep.csv'}. "
            "The winner was also lucky, so train it on new seeds before quoting it."
        )
        return summary


def _points(keys: Keys, home: Path) -> list[Point]:
    """Number the points, and name their folders in characters that any shell and system takes."""
    every, points = keys.points(), []
    for number, values in enumerate(every, 1):
        words = "-".join(f"{key}-{Path(spell(value)).name}" for key, value in values.items())
        name = re.sub(r"[^A-Za-z0-9._]+", "-", words)[:80].strip("-.")
        points.append(Point(values, RunFolder(home / f"{number:0{len(str(len(every)))}}-{name}")))
    return points


def _check(keys: Keys, points: Sequence[Point]) -> None:
    """Give each point its run, and the first point of each group the group's traced program."""
    runs = _distinct_runs(keys, points)
    for group in (groups := _groups(runs)):
        first, run, chosen = points[group[0]], runs[group[0]], dict[str, Any]()
        with _naming(first):
            if run.config.stages(first.folder.path):
                first.traced = Chain.new(run, first.folder).first
            else:
                first.traced = trace(run)
                chosen["devices"] = first.traced.program.devices
        for i in group[1:]:
            with _naming(points[i]):
                registry.learner_module(keys.algorithm).build(runs[i].env, runs[i].config, None)
        if (minutes := run.settings.minutes) and "minutes" not in keys.axes:
            chosen["minutes"] = max(minutes / len(groups), LEAST_MINUTES)
        for i in group:
            points[i].run = runs[i].change(**chosen)


def _distinct_runs(keys: Keys, points: Sequence[Point]) -> dict[int, Run]:
    """Return the runs by the number of their point. A key must have an effect in at least one."""
    runs, firsts = [], dict[str, int]()
    for number, point in enumerate(points):
        with _naming(point):
            runs.append(run := Run.of(keys.at(point.values)))
            unused = run.unused
            used = repr({key: value for key, value in run.values().items() if key not in unused})
            swept = {field_of(type(run.config), key) or key for key in point.values}
            if firsts.setdefault(used, number) != number and swept.isdisjoint(unused):
                raise UserError("it repeats an earlier run. A list goes in brackets.")
    refuse_unused(runs)
    return {number: runs[number] for number in firsts.values()}


def _groups(runs: Mapping[int, Run]) -> list[list[int]]:
    """Group the numbers of the runs that can share a program. A chain shares with none."""
    groups: dict[Any, list[int]] = {}
    for i, run in runs.items():
        free = {"seed", *marked(run.config, "traced")} - {"steps"}  # `steps` times the reports.
        shape = repr({k: x for k, x in inputs.by_content(run).items() if k not in free})
        groups.setdefault(i if run.config.stages(Path()) else shape, []).append(i)
    size = _MOST_AT_ONCE
    return [own[at : at + size] for own in groups.values() for at in range(0, len(own), size)]


def _finish(
    jobs: Sequence[Job], traced: Traced | None, home: RunFolder, display: Display, began: float
) -> None:
    """Train one group. A run that diverges or does not fit is left out, and the sweep goes on."""
    with contextlib.ExitStack() as stack:
        for job in jobs:
            stack.enter_context(job.folder.locked())
            job.folder.check_resumable()
        try:
            if (first := jobs[0]).run.config.stages(first.folder.path):
                first.summary = Chain(first.run, first.folder, traced).train(display, began, home)
                return
            saved = next((x.folder.checkpoint for x in jobs if x.folder.checkpoint.exists()), None)
            traced = traced.reused_for(first.run) if traced else trace(first.run, saved=saved)
            train_together(jobs, traced.program, home, display, began)
        except (Diverged, DoesNotFit) as error:
            for job in (job for job in jobs if job.summary is None):
                job.failure, job.fitted = str(error), isinstance(error, Diverged)
                display.say(f"{job.folder.path} is left out: {error}")


@contextlib.contextmanager
def _naming(point: Point) -> Iterator[None]:
    """Say in a `UserError` which point of the sweep it is about."""
    try:
        yield
    except UserError as error:
        values = " ".join(f"{key}={spell(value)}" for key, value in point.values.items())
        raise UserError(f"in the sweep's run with {values}: {error}") from None


def _place(job: Job, basis: str) -> tuple[float, float]:
    """Return the key to sort by: fewer diverged seeds come first, and then a higher score."""
    scores = job.summary[basis] if job.summary else [None]
    ended = [score for score in scores if score is not None]
    return -len(ended) / len(scores), -float(np.mean(ended)) if ended else 0.0


def _row(point: Mapping[str, Any], job: Job, held_out: bool) -> dict[str, Any]:
    summary = job.summary or {"diverged": list(job.run.seeds) if job.fitted else []}
    unused, whole = job.run.unused, bool(job.summary) and not summary["diverged"]
    row = {
        "out": str(job.folder.path),
        "values": {key: "any" if key in unused else spell(value) for key, value in point.items()},
        # A stored summary may hold the mean of the seeds that survived.
        **{name: summary[name] if whole else None for name in ("score", "error")},
        "interval": list(ends) if (ends := score_interval(summary)) else None,
        "scores": summary.get("scores"),
        "diverged": summary["diverged"],
    }
    if held_out:
        row["selection"] = float(np.mean(summary["selection_scores"])) if whole else None
    return row


def _cells(row: Mapping[str, Any]) -> list[Any]:
    results = row["score"], row["error"], len(row["diverged"]), *(row["interval"] or (None, None))
    selection = [row["selection"]] if "selection" in row else []
    return [Path(row["out"]).name, *row["values"].values(), *results, *selection]


def _as_number(cell: Any) -> Any:
    """Return a numeric cell as a number, so that a spreadsheet can sort by a swept value."""
    return float(cell) if re.fullmatch(r"-?\d+\.?\d*(e[+-]?\d+)?", str(cell)) else cell
