"""Drawing a report's two pictures, in which each method keeps one colour."""

from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.ticker import EngFormatter

from .._display.plots import add_legend, as_png, new_figure
from .findings import AXES, MOST_SHOWN, Findings

_MOST_GAMES = 12
_LONGEST = 48


def curves(found: Findings) -> bytes:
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


def intervals(found: Findings) -> bytes:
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
