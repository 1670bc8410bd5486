"""A report's files: one page as HTML and as Markdown, its pictures, and its tables as CSV."""

import base64
import html
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .._display.tables import Rows, as_html, as_markdown, plain_markdown
from .._io.csv_file import as_csv
from ..runner.display import short
from ..settings import spell
from ..statistics import span
from . import figures
from .findings import FEWEST_SEEDS, MOST_SHOWN, Comparison, Findings, Score, lowest_score
from .runs import Grouped

_TITLE = "Comparison of runs"
_TOO_FEW = "too few seeds"
_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem;
  color: #1c2128; background: #fff }}
h2 {{ margin: 2.2rem 0 0.3rem }}
p, li {{ color: #4a535e }}
li, td {{ overflow-wrap: anywhere }}
td:not(.number) {{ min-width: 9rem }}
img {{ max-width: 100% }}
div {{ overflow-x: auto }}
table {{ border-collapse: collapse; min-width: 60% }}
th, td {{ padding: 0.3rem 0.7rem; text-align: left; border-bottom: 1px solid #d8dee4 }}
.number {{ text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }}
/* On a narrow screen each row is a block: its names, and below them its numbers. */
@media (max-width: 50rem) {{
  table, tbody {{ display: block }}
  thead, td:empty {{ display: none }}
  tr {{ display: flex; flex-wrap: wrap; gap: 0.1rem 1.2rem; padding: 0.6rem 0;
    border-bottom: 1px solid #d8dee4 }}
  td {{ flex: 0 0 100%; padding: 0; border: 0 }}
  td::before {{ content: attr(data-label); display: inline-block; min-width: 3.8rem;
    font-size: 0.8rem; font-weight: normal; color: #4a535e }}
  td.number {{ flex: none; text-align: left; font-weight: 600 }}
  td.number::before {{ display: block; min-width: 0 }}
}}
</style>
</head>
<body>
<h1>{title}</h1>
{body}
</body>
</html>
"""


class _Section(NamedTuple):
    title: str
    text: str
    picture: str | None = None
    table: Rows = ()
    left: int = 2


def files(grouped: Grouped, found: Findings, notes: Sequence[str]) -> dict[str, bytes]:
    """The content of every file, by name."""
    made = {"curves.png": figures.curves(found), "scores.png": figures.intervals(found)}
    runs = [
        ["game", "method", "run", "seed", "score", "steps", "seconds", "diverged"],
        *_seeds(grouped),
    ]
    points = [["game", "method", "axis", "x", "iqm", "low", "high", "band"], *_points(found)]
    sections = _sections(grouped, found)
    return made | {
        "report.html": _html(sections, notes, made).encode(errors="replace"),
        "report.md": _markdown(sections, notes).encode(errors="replace"),
        "scores.csv": as_csv([Score._fields, *found.scores]),
        "comparisons.csv": as_csv([Comparison._fields, *found.comparisons]),
        "curves.csv": as_csv(points),
        "runs.csv": as_csv(runs),
    }


def score_table(found: Findings) -> Rows:
    """The final scores, as people read them."""
    rows = [
        [x.game, x.method, _count(x.seeds, x.diverged), _steps(x.steps), x.iqm, _range(x), x.mean]
        for x in found.scores
    ]
    return [
        ["Game", "Method", "Seeds", "Steps", "Interquartile mean", "95% interval", "Mean"],
        *rows,
    ]


def comparison_table(found: Findings) -> Rows:
    """Return the pairs of methods, as people read them."""
    rows = [
        [*x[:3], x.difference, _TOO_FEW if x.probability is None else x.probability, _range(x)]
        for x in found.comparisons
    ]
    return [["Game", "Method", "Against", "Lead in points", "Probability", "95% interval"], *rows]


def _sections(grouped: Grouped, found: Findings) -> list[_Section]:
    sections = [
        _Section(
            "Final scores",
            f"Intervals are over seeds. There is none with fewer than {FEWEST_SEEDS} seeds, or "
            "where the seeds score alike.",
            "scores.png" if found.scores else None,
            score_table(found),
        ),
        _Section(
            "Learning curves",
            f"The interquartile mean over seeds, for a game's {MOST_SHOWN} best methods. The "
            "legend says what each band stands for. Minutes include compiling, and seeds that "
            "trained together share them.",
            "curves.png",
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
    parts = ["<ul>", *(f"<li>{html.escape(note)}</li>" for note in notes), "</ul>"] if notes else []
    for title, text, picture, table, left in sections:
        parts += [f"<h2>{title}</h2>", f"<p>{html.escape(text)}</p>"]
        if picture:
            data = base64.b64encode(pictures[picture]).decode()
            parts.append(f'<img alt="{title}" src="data:image/png;base64,{data}">')
        if table:
            parts.append(f"<div>{as_html(table, left)}</div>")
    return _PAGE.format(title=_TITLE, body="\n".join(parts))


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


def _runs(grouped: Grouped) -> Iterator[list[Any]]:
    for game, methods in grouped.items():
        lowest = lowest_score(methods)
        for method, run in [(name, one) for name, runs in methods.items() for one in runs]:
            scores = [
                *run.scores.values(),
                *([] if lowest is None else [lowest]) * len(run.diverged),
            ]
            seeds, steps = _count(len(run.seeds), len(run.diverged)), _steps(run.budget.trained)
            yield [
                game,
                method,
                run.name,
                seeds,
                steps,
                sum(scores) / len(scores) if scores else None,
            ]


def _seeds(grouped: Grouped) -> Iterator[list[Any]]:
    for game, methods in grouped.items():
        for method, runs in methods.items():
            for run, seed in [(one, seed) for one in runs for seed in sorted(one.seeds)]:
                length = map(run.summary.get, ("steps", "seconds"))
                lost = spell(seed in run.diverged)
                yield [game, method, run.name, seed, run.scores.get(seed), *length, lost]


def _points(found: Findings) -> Iterator[list[Any]]:
    for curve in found.curves:
        band = [[None] * len(curve.x)] * 2 if curve.band is None else curve.band
        for point in zip(curve.x, curve.iqm, *band, strict=True):
            yield [*curve[:3], *point, curve.band_is]
