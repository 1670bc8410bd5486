"""A report's two pictures. A method has one colour in both."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from .._display.plots import as_png
from .findings import AXES, MOST_SHOWN, Findings

_MOST_GAMES = 12
_LONGEST = 48


def curves(found: Findings) -> bytes:
    """A row for each game: against steps, and against minutes."""
    games = _first(curve.game for curve in found.curves)[:_MOST_GAMES]
    figure = Figure(figsize=(9, 3.9 * max(len(games), 1)), layout="constrained")
    rows = figure.subfigures(max(len(games), 1), squeeze=False)[:, 0]
    for game, row in zip(games, rows, strict=False):
        panels, lines = dict(zip(AXES, row.subplots(1, 2, sharey=True), strict=True)), {}
        labels = {}
        shown = _first(curve.method for curve in found.curves if curve.game == game)[:MOST_SHOWN]
        for curve in (x for x in found.curves if x.game == game and x.method in shown):
            axes, colour = panels[curve.axis], _colour(found, game, curve.method)
            x = curve.x / 60 if curve.axis == "seconds" else curve.x
            (lines[curve.method],) = axes.plot(x, curve.iqm, ".-", color=colour, markersize=3)
            if curve.band is not None:
                axes.fill_between(x, *curve.band, color=colour, alpha=0.18, linewidth=0)
            labels[curve.method] = _short(curve.method, 36) + (
                f" ({curve.band_is})" if curve.band_is else ""
            )
        for axes, label in zip(panels.values(), ("steps", "minutes"), strict=True):
            axes.set(xlabel=label, xlim=(0, None))
            axes.grid(alpha=0.3)
        panels["step"].set_ylabel("score")
        panels["step"].xaxis.set_major_formatter(EngFormatter())
        row.suptitle(_short(game, 2 * _LONGEST), parse_math=False)
        # A legend drops a label that begins with an underscore, so the texts are set afterwards.
        legend = row.legend(lines.values(), [" "] * len(lines), loc="outside lower center", ncols=2)
        for text, name in zip(legend.get_texts(), lines, strict=True):
            text.set(text=labels[name], parse_math=False)
    return as_png(figure)


def intervals(found: Findings) -> bytes:
    """Each method's final interquartile mean, in its interval."""
    games = _first(score.game for score in found.scores)[-_MOST_GAMES:]
    shown = [[score for score in found.scores if score.game == game][:MOST_SHOWN] for game in games]
    heights = [0.9 + 0.3 * len(scores) for scores in shown] or [1]
    figure = Figure(figsize=(9, sum(heights) + 0.2), layout="constrained")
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
    """Across all games while the ten colours last, and else within one."""
    entries: Sequence[Any] = [*found.scores, *found.curves]
    methods = _first(entry.method for entry in entries)
    if len(methods) > MOST_SHOWN:
        methods = _first(entry.method for entry in entries if entry.game == game)
    return f"C{methods.index(method)}"


def _first(names: Any) -> list[str]:
    return list(dict.fromkeys(names))


def _short(name: str, most: int = _LONGEST) -> str:
    name = " ".join(name.split())
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"
