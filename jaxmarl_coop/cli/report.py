"""The `report` command, which compares runs."""

import dataclasses
from typing import Any

from .._display.tables import as_columns
from ..errors import UserError
from ..settings import setting
from .arguments import Arguments, Command

_MOST_PAIRS = 10  # More comparisons than these are left to the page.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    out: str | None = setting(None, "A new or empty folder; none: one under runs/")
    paper: str | None = setting(
        None, "A file of labels and reference scores. Begin with the paper.yaml of any report"
    )
    metric: str = setting("score", "What to compare: the score, or a game's metric such as won")
    by: tuple[str, ...] = setting(
        ("steps", "minutes"), "What the curves are drawn against", choices=("steps", "minutes")
    )
    width: float = setting(5.5, "The width of each figure, in inches", low=3, high=20)


@Command(
    "jaxmarl-coop report RUN [RUN ...] [paper=FILE] [out=FOLDER] [key=value ...] [--json]",
    Settings,
    no_words="name the run folders to report on, such as runs/*.",
)
def run(settings: Settings, arguments: Arguments) -> dict[str, Any]:
    """Compare runs: curves by step and by time, interquartile means with 95% intervals,
    performance profiles, and the probability that one method beats another. A sweep or a folder
    of runs stands for all in it. It writes one HTML page that needs no other file, and the same as
    Markdown, PNG and CSV. For a paper it writes each figure as PDF and SVG, and a LaTeX table.
    """
    # Not above: `--help` should not wait for these.
    from ..report import figures, findings, latex, pages, runs
    from ..report.paper import read_paper
    from ..runner.folder import RunFolder

    if not settings.by:
        raise UserError("by must be steps, minutes or [steps,minutes].")
    folder = RunFolder.new(settings.out, "report")
    saved, notes = runs.read_runs(arguments.words)
    paper = read_paper(settings.paper, runs.group(saved), settings.metric)
    found = findings.find(paper.grouped, paper.games)
    notes += [*paper.notes, *found.notes, *figures.notes(found), *latex.notes(found)]
    drawn = figures.draw(found, paper, settings.by, settings.width)
    files = pages.files(paper.grouped, found, drawn, notes) | latex.files(found, paper, drawn)
    folder.fill(files | {"paper.yaml": paper.text.encode()})
    tables = [as_columns(pages.score_table(found), left=2)] if found.scores else []
    if 0 < len(found.comparisons) <= _MOST_PAIRS:
        tables.append("\n" + as_columns(pages.comparison_table(found), left=3))
    print(*notes, *tables, f"Open {folder.path / 'report.html'}", sep="\n", file=arguments.stream)
    return {
        "scores": [score._asdict() for score in found.scores],
        "comparisons": [comparison._asdict() for comparison in found.comparisons],
        "notes": notes,
        "out": str(folder.path),
    }
