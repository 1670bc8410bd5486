"""This benchmark compares shared with independent parameters on Pursuit."""

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import jaxmarl_coop
from jaxmarl_coop._display.plots import as_png, new_figure
from jaxmarl_coop._display.tables import as_markdown
from jaxmarl_coop.cli import run_command
from jaxmarl_coop.cli.arguments import Arguments
from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.runner.display import clock, short
from jaxmarl_coop.settings import setting, user_path

from .runs import Planned, benchmark, other_keys, plan, save_results, score_text, where_they_apply

LEARNERS = ("ppo", "a2c", "impala", "dqn", "apex", "rainbow")
SHARINGS = ("shared", "independent")


class Published(NamedTuple):
    """This holds one run of the study. A return is the mean of 100 or more training games."""

    best: float
    final: float
    hours: float


# From the progress logs of Terry et al., "Parameter Sharing is Surprisingly Useful for Multi-Agent
# Deep Reinforcement Learning", on the `sisl` variant. The other four logs are not available.
STUDY = {
    ("ppo", "shared"): Published(115.0, 86.7, 15.6),
    ("a2c", "shared"): Published(664.4, 629.0, 5.8),
    ("a2c", "independent"): Published(389.0, 363.3, 9.8),
    ("impala", "shared"): Published(81.3, 53.5, 7.1),
    ("impala", "independent"): Published(81.3, 72.8, 11.6),
    ("apex", "shared"): Published(621.2, 537.5, 18.7),
    ("apex", "independent"): Published(772.2, 743.3, 4.0),
    ("rainbow", "shared"): Published(529.9, 472.6, 9.0),
}


@dataclasses.dataclass(frozen=True)
class Config:
    learners: tuple[str, ...] = setting(LEARNERS, "The learners to compare")
    sharing: tuple[str, ...] = setting(SHARINGS, "Whether agents share parameters")
    out: str = setting("runs/parameter-sharing", "The folder of the runs, the table and the figure")


class Result(NamedTuple):
    """A Result holds a finished run of ours, and any figures of the study for it."""

    learner: str
    sharing: str
    summary: Mapping[str, Any]
    reports: Sequence[Mapping[str, Any]]
    study: Published | None


@benchmark("parameter_sharing", Config)
def command(config: Config, arguments: Arguments) -> dict[str, Any]:
    """Train six learners with shared and independent parameters, beside a study's results.

    It trains what `out` does not hold yet and resumes what was stopped. Then it writes table.md and
    curves.png there. Any other key goes to every run, as in preset=gpu, seeds=3 or minutes=2.
    """
    passed_on = other_keys(config, arguments)
    if not (config.learners and config.sharing):
        raise UserError("learners and sharing must each list at least one choice.")
    if passed_on.setdefault("env", "pursuit").lower() != "pursuit":
        raise unknown("game of this benchmark", passed_on["env"], ["pursuit"])
    out, runs = user_path(config.out), {}
    for sharing in config.sharing:
        for learner in config.learners:
            values = passed_on | {"sharing": sharing, "out": str(out / f"{learner}-{sharing}")}
            runs[learner, sharing] = learner, values
    plans = [plan(*entry) for entry in where_they_apply(runs).values()]
    results = [_result(planned, arguments) for planned in plans]
    save_results(out, table(results), arguments.stream, figure(results))
    rows = [
        {**r.summary, "sharing": r.sharing, "study": r.study and r.study._asdict()} for r in results
    ]
    return {"runs": rows}


def _result(planned: Planned, arguments: Arguments) -> Result:
    run, summary = planned.run, planned.finish(arguments.stream)
    sharing = planned.values["sharing"].lower()
    study = STUDY.get((run.algorithm, sharing)) if run.env == jaxmarl_coop.make("pursuit") else None
    return Result(run.algorithm, sharing, summary, planned.folder.read_metrics(), study)


def table(results: Sequence[Result]) -> str:
    """Return Markdown. Our returns are of fresh games; the study's best is a noisy curve's peak."""
    ours_by_name = ["Learner", "Parameters", "Return", "Captures", "Steps", "Time"]
    rows = [[*ours_by_name, "Study: best", "final", "hours"]]
    for learner, sharing, ours, _, study in results:
        scores = score_text(ours, 0), f"{ours['metrics']['captures']:.1f}"
        length = short(ours["steps"]), clock(ours["seconds"])
        theirs = [f"{x:g}" for x in study] if study else [""] * 3
        rows.append([f"`{learner}`", sharing, *scores, *length, *theirs])
    return as_markdown(rows, left=2, markup=True) + "\n"


def figure(results: Sequence[Result]) -> bytes:
    """Return a PNG with each learner's curves, and the study's best returns as dotted lines."""
    from matplotlib.ticker import EngFormatter

    learners = list(dict.fromkeys(result.learner for result in results))
    columns = min(len(learners), 3)
    rows = -(-len(learners) // columns)
    drawing = new_figure(3.4 * columns, 2.6 * rows + 0.5)
    panels = drawing.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    legend = {}
    for result in results:
        axes, colour = panels[learners.index(result.learner)], f"C{SHARINGS.index(result.sharing)}"
        steps = sorted({row["step"] for row in result.reports})
        scores = [np.mean([r["score"] for r in result.reports if r["step"] == s]) for s in steps]
        (legend[result.sharing],) = axes.plot(steps, scores, color=colour, marker=".")
        if result.study:
            level = axes.axhline(result.study.best, color=colour, linestyle=":")
            legend[f"the study's best, {result.sharing}"] = level
        right = 1.03 * max(steps[-1], axes.dataLim.x1)
        axes.set(title=result.learner, xlabel="steps", xlim=(0, right))
        axes.xaxis.set_major_formatter(EngFormatter())
        axes.grid(alpha=0.3)
    for axes in panels[::columns]:
        axes.set_ylabel("return")
    for axes in panels[len(learners) :]:
        axes.set_visible(False)
    drawing.legend(legend.values(), legend, loc="outside lower center", ncols=min(columns + 1, 4))
    return as_png(drawing)


if __name__ == "__main__":
    sys.exit(run_command(command, sys.argv[1:]))
