"""Writing a report: one page as HTML and as Markdown, its pictures, and its tables as CSV."""

import base64
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jinja2
from matplotlib.ticker import EngFormatter

from .._display.plots import add_legend, as_png, new_figure
from .._display.tables import Rows, as_markdown, cell_text, plain_markdown
from .._io.text_file import as_csv
from ..runner.display import short
from ..settings import spell
from ..statistics import span
from .findings import AXES, FEWEST_SEEDS, MOST_SHOWN, Comparison, Findings, Score, lowest_score
from .runs import Grouped
from .saved import SavedRun

_TITLE = "Comparison of runs"
_TOO_FEW = "too few seeds"
_MOST_GAMES = 12
_LONGEST = 48


class _Section(NamedTuple):
    title: str
    text: str
    picture: str | None = None
    table: Rows = ()
    left: int = 2  # The table's first columns hold names, and the rest numbers.


def files(grouped: Grouped, found: Findings, notes: Sequence[str]) -> dict[str, bytes]:
    """Return the content of each of the report's files, by name."""
    made = {"curves.png": _plot_curves(found), "scores.png": _plot_intervals(found)}
    sections = _sections(grouped, found)
    return made | {
        "report.html": _html(sections, notes, made).encode(errors="replace"),
        "report.md": _markdown(sections, notes).encode(errors="replace"),
        "scores.csv": as_csv([Score._fields, *found.scores]),
        "comparisons.csv": as_csv([Comparison._fields, *found.comparisons]),
        "curves.csv": as_csv(_points(found)),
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
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True
    )
    templates.filters["cell"] = cell_text
    encoded = {name: base64.b64encode(png).decode() for name, png in pictures.items()}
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


def _plot_curves(found: Findings) -> bytes:
    """Return a PNG of the learning curves of each game, against steps and against minutes."""
    games = _distinct(curve.game for curve in found.curves)[:_MOST_GAMES]
    figure = new_figure(9, 3.9 * max(len(games), 1))
    rows = figure.subfigures(max(len(games), 1), squeeze=False)[:, 0]
    for game, row in zip(games, rows, strict=False):
        panels, lines = dict(zip(AXES, row.subplots(1, 2, sharey=True), strict=True)), {}
        shown = _distinct(curve.method for curve in found.curves if curve.game == game)[:MOST_SHOWN]
        for curve in (x for x in found.curves if x.game == game and x.method in shown):
            axes, colour = panels[curve.axis], _colour(found, game, curve.method)
            x = curve.x / 60 if curve.axis == "seconds" else curve.x
            (line,) = axes.plot(x, curve.iqm, ".-", color=colour, markersize=3)
            if curve.band is not None:
                axes.fill_between(x, *curve.band, color=colour, alpha=0.18, linewidth=0)
            band = f" ({curve.band_is})" if curve.band_is else ""
            lines[curve.method] = _short(curve.method, 36) + band, line
        for axes, label in zip(panels.values(), ("steps", "minutes"), strict=True):
            axes.set(xlabel=label, xlim=(0, None))
            axes.grid(alpha=0.3)
        panels["step"].set_ylabel("score")
        panels["step"].xaxis.set_major_formatter(EngFormatter())
        row.suptitle(_short(game, 2 * _LONGEST), parse_math=False)
        add_legend(row, lines.values(), loc="outside lower center", ncols=2)
    return as_png(figure)


def _plot_intervals(found: Findings) -> bytes:
    """Return a PNG of each method's final interquartile mean and its interval."""
    games = _distinct(score.game for score in found.scores)[-_MOST_GAMES:]
    shown = [[score for score in found.scores if score.game == game][:MOST_SHOWN] for game in games]
    heights = [0.9 + 0.3 * len(scores) for scores in shown] or [1]
    figure = new_figure(9, sum(heights) + 0.2)
    panels = figure.subplots(len(heights), squeeze=False, height_ratios=heights)[:, 0]
    for axes, scores in zip(panels, shown, strict=False):
        for place, score in enumerate(scores):
            colour = _colour(found, score.game, score.method)
            if score.low is not None:
                axes.hlines(place, score.low, score.high, colour, linewidth=9, alpha=0.35)
            axes.plot(score.iqm, place, "o", color=colour)
        axes.set_yticks(range(len(scores)), [_short(x.method) for x in scores], parse_math=False)
        axes.set_ylim(len(scores) - 0.5, -0.5)
        axes.set_title(_short(scores[0].game, 2 * _LONGEST), parse_math=False)
        axes.grid(axis="x", alpha=0.3)
    panels[-1].set_xlabel("final score")
    return as_png(figure)


def _colour(found: Findings, game: str, method: str) -> str:
    """Return a method's colour, which is the same on all games if there are colours enough."""
    entries: Sequence[Any] = [*found.scores, *found.curves]
    methods = _distinct(entry.method for entry in entries)
    if len(methods) > MOST_SHOWN:
        methods = _distinct(entry.method for entry in entries if entry.game == game)
    return f"C{methods.index(method)}"


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _short(name: str, most: int = _LONGEST) -> str:
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"
