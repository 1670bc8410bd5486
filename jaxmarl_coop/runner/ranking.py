"""Ranks the runs of a sweep, and writes the ranking as a table and as the sweep's summary."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._display.tables import as_columns
from .._io.csv_file import as_csv
from ..settings import spell
from .display import Display, clock
from .folder import RunFolder
from .job import Job
from .scores import score_interval
from .stopping import Diverged

_SHOWN = 50
_STEPS_ALIKE = 1.1  # Rounding up to whole updates parts equal budgets a little.


def rank(
    axes: Mapping[str, Any],
    points: Sequence[Mapping[str, Any]],
    jobs: Sequence[Job],
    home: RunFolder,
    display: Display,
    seconds: float,
) -> dict[str, Any]:
    """Show the ranking of the ended `jobs`, write it into `home`, and return the summary.

    Where scores come from held-out data, the runs are ranked on the data that chooses policies.
    """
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
    if max(steps := [own["steps"] for own in summaries]) > _STEPS_ALIKE * min(steps):
        display.say(f"The budgets differ: these runs had {min(steps):,} to {max(steps):,} steps.")
    display.say(
        f"Ranked {len(rows)} runs{' by selection, not on the held-out data,' * held_out} in "
        f"{clock(seconds)}; see {home.path / 'sweep.csv'}. "
        "The winner was also lucky, so train it on new seeds before quoting it."
    )
    return summary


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
