"""The `report` command, which compares runs."""

import dataclasses
from typing import Any

from .._display.tables import as_columns
from ..settings import setting
from .arguments import Arguments, Command

_MOST_PAIRS = 10  # More comparisons than these are left to the page.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    out: str | None = setting(None, "A new or empty folder; none: one under runs/")


@Command(
    "jaxmarl-coop report RUN [RUN ...] [out=FOLDER] [--json]",
    Settings,
    no_words="name the run folders to report on, such as runs/*.",
)
def run(settings: Settings, arguments: Arguments) -> dict[str, Any]:
    """Compare runs: curves by step and by time, interquartile means with 95% intervals, and the
    probability that one method beats another. A sweep or a folder of runs stands for all in it.
    It writes one HTML page that needs no other file, and the same as Markdown, PNG and CSV.
    """
    from ..report import findings, pages, runs  # Not above: `--help` should not wait for these.
    from ..runner.folder import RunFolder

    saved, notes = runs.read_runs(arguments.words)
    found = findings.find(grouped := runs.group(saved))
    notes += found.notes
    files = pages.files(grouped, found, notes)
    (folder := RunFolder.new(settings.out, "report")).fill(files)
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
