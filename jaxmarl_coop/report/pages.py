"""Writing a report: one page as HTML and as Markdown, and its tables as CSV."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jinja2

from .._display.tables import Rows, as_markdown, cell_text, plain_markdown
from .._io.text_file import as_csv
from ..runner.display import short
from ..settings import spell
from ..statistics import span
from .figures import Figure
from .findings import FEWEST_SEEDS, Comparison, Findings, Score, lowest_score
from .runs import Grouped
from .saved import SavedRun

_TITLE = "Comparison of runs"
_TOO_FEW = "too few seeds"


class _Section(NamedTuple):
    title: str
    text: str
    picture: str | None = None
    table: Rows = ()
    left: int = 2  # The table's first columns hold names, and the rest numbers.


def files(
    grouped: Grouped, found: Findings, figures: Mapping[str, Figure], notes: Sequence[str]
) -> dict[str, bytes]:
    """Return the content of the pages, their figures and the CSV files, by name."""
    made = {f"{name}.{kind}": x for name, own in figures.items() for kind, x in own.files.items()}
    sections = _sections(grouped, found, figures)
    return made | {
        "report.html": _html(sections, notes, made).encode(errors="replace"),
        "report.md": _markdown(sections, notes).encode(errors="replace"),
        "scores.csv": as_csv([Score._fields, *found.scores]),
        "comparisons.csv": as_csv([Comparison._fields, *found.comparisons]),
        "curves.csv": as_csv(_points(found)),
        "profiles.csv": as_csv(_shares(found)),
        "runs.csv": as_csv(_seeds(grouped)),
    }


def score_table(found: Findings) -> Rows:
    """Return the table of each method's final scores, formatted for reading."""
    rows = [
        [x.game, x.method, _count(x.seeds, x.diverged), _steps(x.steps), x.iqm, _range(x), x.mean]
        for x in found.scores
    ]
    header = ["Game", "Method", "Seeds", "Steps", "Interquartile mean", "95% interval", "Mean"]
    return [header, *rows]


def comparison_table(found: Findings) -> Rows:
    """Return the table that compares pairs of methods, formatted for reading."""
    rows = [
        [*x[:3], x.difference, _TOO_FEW if x.probability is None else x.probability, _range(x)]
        for x in found.comparisons
    ]
    return [["Game", "Method", "Against", "Lead in points", "Probability", "95% interval"], *rows]


def _sections(grouped: Grouped, found: Findings, figures: Mapping[str, Figure]) -> list[_Section]:
    sections = [
        _Section(
            "Final scores",
            figures["scores"].caption,
            "scores.png" if found.scores else None,
            score_table(found),
        ),
        _Section("Learning curves", figures["curves"].caption, "curves.png"),
        _Section(
            "Performance profiles",
            figures["profiles"].caption,
            "profiles.png" if found.profiles else None,
        ),
        _Section(
            "Probability of improvement",
            "The chance that a seed of one method beats a seed of the other, for methods with "
            f"equal budgets and at least {FEWEST_SEEDS} seeds each. A tie counts half. An interval "
            "that includes 0.5 leaves it open which is better.",
            table=comparison_table(found),
            left=3,
        ),
        _Section(
            "Runs",
            "Runs that differ only in their seeds are one method.",
            table=[["Game", "Method", "Run", "Seeds", "Steps", "Score"], *_runs(grouped)],
            left=3,
        ),
    ]
    return [section for section in sections if section.picture or section.table[1:]]


def _html(sections: Sequence[_Section], notes: Sequence[str], pictures: dict[str, bytes]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True
    )
    templates.filters["cell"] = cell_text
    shown = [section.picture for section in sections if section.picture]
    encoded = {name: base64.b64encode(pictures[name]).decode() for name in shown}
    page = templates.get_template("report.html")
    return page.render(title=_TITLE, notes=notes, sections=sections, pictures=encoded)


def _markdown(sections: Sequence[_Section], notes: Sequence[str]) -> str:
    parts = [f"# {_TITLE}", "\n".join(f"- {plain_markdown(note)}" for note in notes)]
    for title, text, picture, table, left in sections:
        parts += [f"## {title}", text, f"![{title}]({picture})" if picture else ""]
        parts.append(as_markdown(table, left) if table else "")
    return "\n\n".join(filter(None, parts)) + "\n"


def _range(row: Score | Comparison) -> str:
    return "" if row.low is None or row.high is None else span(row.low, row.high)


def _count(seeds: int, diverged: int) -> str:
    return f"{seeds} ({diverged} diverged)" if diverged else str(seeds)


def _steps(steps: float | None) -> str:
    return short(steps) if steps else ""


def _each_run(grouped: Grouped) -> Iterator[tuple[str, str, SavedRun]]:
    for game, methods in grouped.items():
        yield from ((game, method, run) for method, runs in methods.items() for run in runs)


def _runs(grouped: Grouped) -> Iterator[list[Any]]:
    lowest = {game: lowest_score(methods) for game, methods in grouped.items()}
    for game, method, run in _each_run(grouped):
        scores = [] if (floor := lowest[game]) is None else run.final_scores(floor)
        seeds, steps = _count(len(run.seeds), len(run.diverged)), _steps(run.budget.trained)
        yield [game, method, run.name, seeds, steps, sum(scores) / len(scores) if scores else None]


def _seeds(grouped: Grouped) -> Iterator[list[Any]]:
    yield ["game", "method", "run", "seed", "score", "steps", "seconds", "diverged"]
    for game, method, run in _each_run(grouped):
        length = run.summary.get("steps"), run.summary.get("seconds")
        for seed in sorted(run.seeds):
            diverged = spell(seed in run.diverged)
            yield [game, method, run.name, seed, run.scores.get(seed), *length, diverged]


def _points(found: Findings) -> Iterator[list[Any]]:
    yield ["game", "method", "axis", "x", "iqm", "low", "high", "band"]
    for curve in found.curves:
        band = [[None] * len(curve.x)] * 2 if curve.band is None else curve.band
        for point in zip(curve.x, curve.iqm, *band, strict=True):
            yield [*curve[:3], *point, curve.band_is]


def _shares(found: Findings) -> Iterator[list[Any]]:
    yield ["game", "method", "threshold", "share", "low", "high"]
    for profile in found.profiles:
        band = [[None] * len(profile.shares)] * 2 if profile.band is None else profile.band
        # A spreadsheet has no -inf, so the first threshold is left blank.
        for point in zip([None, *profile.thresholds[1:]], profile.shares, *band, strict=True):
            yield [*profile[:2], *point]
