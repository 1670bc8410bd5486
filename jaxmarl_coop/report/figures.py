"""Drawing a report's figures at the size at which a paper prints them, as PNG, PDF and SVG."""

import dataclasses
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import matplotlib
import numpy as np
from matplotlib.ticker import EngFormatter

from .._display.plots import add_legend, as_files, new_figure
from .._display.tables import one_line
from ..runner.display import short
from .findings import FEWEST_SEEDS, MOST_SHOWN, Curve, Findings, Profile, Score
from .paper import ALL_GAMES, LONGEST, Paper

Row = TypeVar("Row", Score, Curve, Profile)

SCALE = "Over all games, each counts equally, and two fixed scores of each are scaled to 0 and 1."
_MOST_GAMES = 16
_AXES = {"steps": "step", "minutes": "seconds"}
_LETTERS_AN_INCH = 15  # of text at the size below
_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.labelsize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "0.9",
    "grid.linewidth": 0.6,
}
_MARKERS = "os^DvPX"  # They tell the methods apart in black and white.
_DASHES = [(4, 2), (1, 1.5), (6, 1.5, 1, 1.5), (9, 3), (4, 1.5, 1, 1.5, 1, 1.5)]


class Figure(NamedTuple):
    """A Figure holds the words that explain it, and its file in each format."""

    caption: str
    files: dict[str, bytes]


@dataclasses.dataclass(frozen=True)
class _Artist:
    """An _Artist draws figures of one width, in all of which a method has the same look."""

    found: Findings
    paper: Paper
    width: float
    methods: list[str]  # those that are drawn, in the paper's order

    def look(self, method: str) -> dict[str, Any]:
        """Return the colour and the marker of a method."""
        place = self.methods.index(method)
        return {"color": f"C{place}", "marker": _MARKERS[place % len(_MARKERS)]}

    def reference_look(self, name: str) -> dict[str, Any]:
        """Return the style of a reference score's line."""
        shade, pattern = divmod(self.paper.references.index(name), len(_DASHES))
        return {"color": ("0.15", "0.6")[shade], "dashes": _DASHES[pattern], "linewidth": 0.9}

    def columns(self, panels: int, narrowest: float) -> int:
        """Return the fewest columns that hold the panels in as few rows as the width allows."""
        rows = -(-panels // max(int(self.width / narrowest), 1))
        return -(-panels // rows) if panels else 1

    def grid(
        self, games: Sequence[str], columns: int = 0, height: float = 0, margin: float = 0.5
    ) -> tuple[Any, list[Any]]:
        """Return a figure with a titled panel for each entry of `games`.

        The labels of a panel's vertical axis take `margin` inches. A size of 0 is chosen here.
        """
        words = [len(word) for game in games for word in one_line(game, LONGEST).split()]
        narrowest = margin + max(max(words, default=0) / _LETTERS_AN_INCH, 1.2)
        columns = columns or self.columns(len(games), narrowest)
        rows, across = max(-(-len(games) // columns), 1), self.width / columns
        titles = [self.title(game, across - margin) for game in games]
        lines = max((title.count("\n") + 1 for title in titles), default=1)
        height = (height or min(0.55 * across + 0.45, 2.3 if rows < 3 else 1.4)) + 0.13 * lines
        figure = new_figure(self.width, rows * height)
        panels = [figure.add_subplot(rows, columns, place + 1) for place in range(len(games))]
        for axes, title in zip(panels, titles, strict=True):
            axes.set_title(title, parse_math=False)
            axes.locator_params(axis="x", nbins=max(round(1.5 * (across - margin) + 2), 2))
            axes.locator_params(axis="y", nbins=5)
        return figure, panels

    def title(self, game: str, inches: float) -> str:
        """Return the title of a game's panel, in lines of this width."""
        unequal = "\n(unequal budgets)" if game in self.found.unequal else ""
        return _wrap(self.paper.game(game).label, inches) + unequal

    def legend(self, figure: Any, lines: Mapping[str, Any], marks: Mapping[str, Any]) -> None:
        """Make room below the panels for a legend of methods' lines and references' marks."""
        entries = [(_wrap(x, self.width - 0.6), y) for x, y in [*lines.items(), *marks.items()]]
        if not entries:
            return
        longest = max(len(line) for name, _ in entries for line in name.splitlines())
        columns = self.columns(len(entries), longest / _LETTERS_AN_INCH + 0.55)
        rows = -(-sum(name.count("\n") + 1 for name, _ in entries) // columns)
        figure.set_figheight(figure.get_figheight() + 0.17 * rows + 0.1)
        add_legend(figure, entries, loc="outside lower center", ncols=columns)

    def ordered(self, lines: Mapping[str, Any]) -> dict[str, Any]:
        """Return the methods' lines in the paper's order."""
        return {method: lines[method] for method in self.methods if method in lines}


def draw(found: Findings, paper: Paper, by: Sequence[str], width: float) -> dict[str, Figure]:
    """Return the figures by name. They are `width` inches wide, and curves are drawn `by` these."""
    scores, curves, profiles = _shown(found.scores), _shown(found.curves), _shown(found.profiles)
    if ALL_GAMES in profiles:
        profiles = {ALL_GAMES: profiles[ALL_GAMES]}
    rows: list[Any] = [*scores.values(), *curves.values()]
    drawn = {row.method for own in rows for row in own}
    artist = _Artist(found, paper, width, [method for method in paper.methods if method in drawn])
    with matplotlib.rc_context(_STYLE):
        figures = {
            "scores": _scores(artist, scores),
            "curves": _curves(artist, curves, list(dict.fromkeys(by))),
            "profiles": _profiles(artist, profiles),
        }
        return {
            name: Figure(caption, as_files(figure, ["png", "pdf", "svg"], dpi=200))
            for name, (caption, figure) in figures.items()
        }


def notes(found: Findings) -> list[str]:
    """Return a note if the figures leave out some games or methods."""
    curves = sum(map(len, _shown(found.curves).values()))
    scores = sum(map(len, _shown(found.scores).values()))
    if (curves, scores) == (len(found.curves), len(found.scores)):
        return []
    return [f"The figures show the {MOST_SHOWN} best methods of the first {_MOST_GAMES} games."]


def _shown(rows: Iterable[Row]) -> dict[str, list[Row]]:
    """Return the rows of the first games' best methods, by game."""
    games: dict[str, dict[str, list[Row]]] = {}
    for row in rows:
        games.setdefault(row.game, {}).setdefault(row.method, []).append(row)
    return {
        game: [row for own in list(methods.values())[:MOST_SHOWN] for row in own]
        for place, (game, methods) in enumerate(games.items())
        if place < _MOST_GAMES or game == ALL_GAMES
    }


def _scores(artist: _Artist, games: Mapping[str, Sequence[Score]]) -> tuple[str, Any]:
    """Draw each method's final interquartile mean and its interval."""
    place_of = artist.methods.index
    games = {game: sorted(own, key=lambda x: place_of(x.method)) for game, own in games.items()}
    names = {game: [_with_budget(x, artist.found) for x in own] for game, own in games.items()}
    every = [name for own in names.values() for name in own]
    room = min(max(map(len, every), default=0) / _LETTERS_AN_INCH + 0.1, artist.width / 2)
    lines = max((_wrap(name, room).count("\n") + 1 for name in every), default=1)
    height = 0.5 + (0.06 + 0.11 * lines) * max(map(len, games.values()), default=1)
    figure, panels = artist.grid(list(games), height=height, margin=room + 0.1)
    marks = {}
    for axes, (game, scores) in zip(panels, games.items(), strict=True):
        for place, score in enumerate(scores):
            look = artist.look(score.method)
            if score.low is not None:
                axes.hlines(place, score.low, score.high, look["color"], linewidth=6, alpha=0.35)
            axes.plot(score.iqm, place, **look)
        for name, value in artist.paper.game(game).references.items():
            marks[name] = axes.axvline(value, **artist.reference_look(name))
        axes.set_yticks(range(len(scores)), [_wrap(x, room) for x in names[game]], parse_math=False)
        axes.set_ylim(len(scores) - 0.5, -0.5)
        axes.set_xlabel(one_line(artist.paper.game(game).metric), parse_math=False)
        axes.grid(False, axis="y")
    artist.legend(figure, {}, marks)
    caption = (
        "The interquartile mean of the seeds' final scores, with its 95% interval. There is no "
        f"interval with fewer than {FEWEST_SEEDS} seeds, or where the seeds score alike."
    )
    return caption + _scale(games), figure


def _curves(
    artist: _Artist, games: Mapping[str, Sequence[Curve]], by: Sequence[str]
) -> tuple[str, Any]:
    """Draw the learning curves, in a panel for each game and each of the axes `by`."""
    places = [(game, unit) for game in games for unit in by]
    figure, panels = artist.grid([game for game, _ in places], columns=len(by) if by[1:] else 0)
    lines, marks = {}, {}
    bands: dict[str, set[str]] = {method: set() for method in artist.methods}
    for axes, (game, unit) in zip(panels, places, strict=True):
        for curve in (x for x in games[game] if x.axis == _AXES[unit]):
            x, look = curve.x / 60 if unit == "minutes" else curve.x, artist.look(curve.method)
            marked = slice(len(x) - 1, None, -max(len(x) // 6, 1))
            (lines[curve.method],) = axes.plot(x, curve.iqm, markevery=marked, **look)
            if curve.band is not None:
                axes.fill_between(x, *curve.band, color=look["color"], alpha=0.18, linewidth=0)
                bands[curve.method].add(str(curve.band_is))
        for name, value in artist.paper.game(game).references.items():
            marks[name] = axes.axhline(value, **artist.reference_look(name))
        axes.set(xlabel=unit, xlim=(0, None))
        axes.set_ylabel(one_line(artist.paper.game(game).metric), parse_math=False)
        if unit == "steps":
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    caption, lines = "The interquartile mean over seeds, during training.", artist.ordered(lines)
    if len(kinds := set().union(*bands.values())) > 1:
        caption += " The legend says what each band stands for."
        said = {x: f" ({' or '.join(sorted(bands[x]))})" if bands[x] else "" for x in lines}
        lines = {method + said[method]: line for method, line in lines.items()}
    elif kinds:
        caption += f" A band spans {kinds.pop().replace('95%', 'the 95% interval')}."
    if "minutes" in by:
        caption += " Minutes include compiling, and seeds that trained together share them."
    artist.legend(figure, lines, marks)
    return caption, figure


def _profiles(artist: _Artist, games: Mapping[str, Sequence[Profile]]) -> tuple[str, Any]:
    """Draw each method's share of seeds above every threshold."""
    figure, panels = artist.grid(list(games))
    lines, marks = {}, {}
    for axes, (game, profiles) in zip(panels, games.items(), strict=True):
        about = artist.paper.game(game)
        spanned = list(about.references.values())
        spanned += [x for profile in profiles for x in profile.thresholds[1:]]
        low, high = min(spanned, default=0), max(spanned, default=0)
        margin = 0.05 * (high - low or abs(high) or 1)
        shade = min(0.12, 0.3 / len(profiles))  # The bands are wide, and many would hide the lines.
        for profile in profiles:
            x = np.r_[low - margin, profile.thresholds[1:], high + margin]
            look = artist.look(profile.method)
            marked = slice(1, -1, max(len(x) // 6, 1))
            shares = np.r_[profile.shares, 0]
            (lines[profile.method],) = axes.step(x, shares, where="post", markevery=marked, **look)
            if profile.band is not None:
                band = np.pad(profile.band, ((0, 0), (0, 1)), "edge")
                axes.fill_between(x, *band, step="post", color=look["color"], alpha=shade, lw=0)
        for name, value in about.references.items():
            marks[name] = axes.axvline(value, **artist.reference_look(name))
        axes.set(xlim=(low - margin, high + margin), ylim=(-0.04, 1.04), yticks=[0, 0.5, 1])
        axes.set_xlabel(one_line(about.metric), parse_math=False)
        axes.set_ylabel("share above")
    artist.legend(figure, artist.ordered(lines), marks)
    caption = (
        "The share of seeds whose final score is above each threshold. A band is the 95% interval "
        f"at each threshold, and needs {FEWEST_SEEDS} seeds."
    )
    return caption + _scale(games), figure


def _with_budget(score: Score, found: Findings) -> str:
    name = one_line(score.method, LONGEST)
    if score.game in found.unequal and score.steps:
        return f"{name} ({short(score.steps)} steps)"
    return name


def _scale(games: Iterable[str]) -> str:
    return f" {SCALE}" if ALL_GAMES in games else ""


def _wrap(name: str, inches: float) -> str:
    return textwrap.fill(one_line(name, LONGEST + 40), max(int(inches * _LETTERS_AN_INCH), 8))
