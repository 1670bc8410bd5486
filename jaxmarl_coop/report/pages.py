"""A report's files: one page as HTML and as Markdown, its pictures, and its tables as CSV."""

import base64
import html
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..csv_file import as_csv
from ..tables import Rows, as_html, as_markdown, plain_markdown
from . import figures
from .findings import MOST_SHOWN, Comparison, Findings, Score
from .runs import Grouped

_TITLE = "Comparison of runs"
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
img {{ max-width: 100% }}
div {{ overflow-x: auto }}
table {{ border-collapse: collapse; min-width: 60% }}
th, td {{ padding: 0.3rem 0.7rem; text-align: left; border-bottom: 1px solid #d8dee4 }}
.number {{ text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }}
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
    runs = [["game", "method", "run", "seed", "score", "steps", "seconds"], *_seeds(grouped)]
    points = [["game", "method", "axis", "x", "iqm", "low", "high"], *_points(found)]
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
    rows = [[*x[:4], _range(x.low, x.high), x.mean] for x in found.scores]
    return [["Game", "Method", "Seeds", "Interquartile mean", "95% interval", "Mean"], *rows]


def _sections(grouped: Grouped, found: Findings) -> list[_Section]:
    pairs = [[*x[:4], _range(x.low, x.high)] for x in found.comparisons]
    runs = [
        [game, method, run.name, len(run.seeds), *map(run.summary.get, ("steps", "score"))]
        for game, methods in grouped.items()
        for method, own in methods.items()
        for run in own
    ]
    sections = [
        _Section(
            "Final scores",
            "Intervals are from a bootstrap over seeds, within each game. With fewer than about "
            "ten seeds they are too narrow, and one seed has none.",
            "scores.png" if found.scores else None,
            score_table(found),
        ),
        _Section(
            "Learning curves",
            f"The interquartile mean over seeds in its 95% interval, for a game's {MOST_SHOWN} "
            "best methods. Minutes include compiling, and seeds that trained together share them.",
            "curves.png",
        ),
        _Section(
            "Probability of improvement",
            "The chance that a seed of one method beats a seed of the other. A tie counts half.",
            table=[["Game", "Method", "Against", "Probability", "95% interval"], *pairs],
            left=3,
        ),
        _Section(
            "Runs",
            "Runs that differ only in their seeds are one method.",
            table=[["Game", "Method", "Run", "Seeds", "Steps", "Score"], *runs],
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


def _range(low: float | None, high: float | None) -> str:
    return "" if low is None else f"{low:,.2f} to {high:,.2f}"


def _seeds(grouped: Grouped) -> Iterator[list[Any]]:
    for game, methods in grouped.items():
        for method, runs in methods.items():
            for run, seed in [(one, seed) for one in runs for seed in sorted(one.seeds)]:
                length = map(run.summary.get, ("steps", "seconds"))
                yield [game, method, run.name, seed, run.scores.get(seed), *length]


def _points(found: Findings) -> Iterator[list[Any]]:
    for curve in found.curves:
        band = [[None] * len(curve.x)] * 2 if curve.band is None else curve.band
        yield from ([*curve[:3], *point] for point in zip(curve.x, curve.iqm, *band, strict=True))
