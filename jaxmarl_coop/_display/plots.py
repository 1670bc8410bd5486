"""Plots of runs, games and cross-play, each returned as the bytes of a file."""

import io
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ..statistics import Z95, Estimate
from .tables import cell_text

_MOST_SEATS = 24
Side = tuple[str, Sequence[str]]  # the title of an axis, and its labels
_SAVING: Any = {
    "text.usetex": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.fonttype": "none",  # Text stays text, for a drawing program to edit.
    "svg.hashsalt": "jaxmarl-coop",  # With this and no date, one figure always gives one file.
}
_UNDATED: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


def learning_curve(rows: Sequence[Mapping[str, Any]], title: str) -> bytes:
    """Plot score against steps from the rows of `metrics.jsonl`, with one line for each seed.

    A single seed also gets a band: the 95% interval over the games of each evaluation.
    """
    from matplotlib.ticker import EngFormatter

    axes = new_figure(6.4, 4.0).subplots()
    seeds = sorted({row["seed"] for row in rows})
    for seed in seeds:
        own = [row for row in rows if row["seed"] == seed]
        steps, scores = [row["step"] for row in own], [row["score"] for row in own]
        axes.plot(steps, scores, marker=".", markersize=4, label=f"seed {seed}")
    if banded := len(seeds) == 1 and all(row.get("error") is not None for row in rows):
        reach = Z95 * np.array([row["error"] for row in rows])
        ends = scores - reach, scores + reach
        axes.fill_between(steps, *ends, alpha=0.18, linewidth=0, label="95% over games")
    axes.set(xlabel="steps", ylabel="score", xlim=(0, None))
    axes.set_title(title, parse_math=False)
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.grid(alpha=0.3)
    if banded or 1 < len(seeds) <= 10:
        axes.legend()
    return as_png(axes.figure)


def heat_map(matrix: Any, title: str, rows: Side, columns: Side) -> bytes:
    """Plot a matrix of scores, and write each score in its cell if there is room."""
    values = np.asarray(matrix)
    height, width = (min(3.5 + 0.45 * count, 16) for count in values.shape)
    figure = new_figure(width + 1, height)
    axes = figure.subplots()
    image = _cells(axes, values, rows[1], columns[1], min(values.min(), 0), values.max())
    for (row, column), value in np.ndenumerate(values) if max(values.shape) <= 24 else ():
        colour = "black" if image.norm(value) > 0.6 else "white"
        text = cell_text(float(value)) if abs(value) < 10 else f"{value:.{int(abs(value) < 100)}f}"
        axes.text(column, row, text, ha="center", va="center", color=colour)
    axes.set(xlabel=columns[0], ylabel=rows[0])
    axes.set_title(title, parse_math=False)
    figure.colorbar(image, ax=axes, label="score", shrink=0.8)
    return as_png(figure)


def reply_maps(matrices: Mapping[str, Any], actions: Sequence[str]) -> bytes:
    """Plot one panel of P(next move | move) for each named matrix."""
    columns, side = min(len(matrices), 3), 2.2 + 0.11 * len(actions)
    rows = -(-len(matrices) // columns)
    figure = new_figure(side * columns + 0.8, side * rows)
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes, (name, matrix) in zip(panels, matrices.items(), strict=False):
        image = _cells(axes, np.asarray(matrix), actions, actions, 0, 1)
        axes.tick_params(labelsize=7)
        axes.set(xlabel="next move", ylabel="move")
        axes.set_title(name, parse_math=False)
    for axes in panels[len(matrices) :]:
        axes.set_visible(False)
    figure.colorbar(image, ax=panels, label="share of replies", shrink=0.6)
    return as_png(figure)


def seat_panels(players: Mapping[str, Mapping[str, Any]], names: Sequence[str]) -> bytes:
    """Plot float[steps, seats] items over a game, in a row per seat and a column per player."""
    rows = min(len(names), _MOST_SEATS)
    figure = new_figure(5.5 * len(players), 0.9 + 1.4 * rows)
    panels = figure.subplots(rows, len(players), sharex=True, sharey="row", squeeze=False)
    for column, (player, items) in zip(panels.T, players.items(), strict=True):
        for seat, axes in enumerate(column):
            for item, values in items.items():
                axes.step(np.arange(len(values)) + 1, values[:, seat], where="mid", label=item)
            axes.set_title(f"{names[seat][:40]} ({player})", fontsize=10, parse_math=False)
            axes.grid(alpha=0.3)
        column[-1].set_xlabel("period")
    title = f"the first {rows} of {len(names)} seats" if rows < len(names) else None
    lines = panels[0, 0].get_legend_handles_labels()
    figure.legend(*lines, loc="outside upper center", ncols=4, title=title)
    return as_png(figure)


def time_panels(series: Mapping[str, Any], actions: Any, acted: Any) -> bytes:
    """Plot each float[steps] series of a game, above a map of the [steps, seats, ...] actions."""
    from matplotlib import colormaps
    from matplotlib.ticker import MaxNLocator

    figure = new_figure(8, 1.6 * len(series) + 2.2)
    *panels, below = figure.subplots(len(series) + 1, sharex=True)
    steps, seats = np.shape(acted)
    for axes, (name, values) in zip(panels, series.items(), strict=True):
        axes.plot(np.arange(steps) + 1, values, ".-", drawstyle="steps-mid")
        axes.set_ylabel(name, parse_math=False)
        axes.grid(alpha=0.3)
    # A continuous action is shown by its first entry.
    shown = np.ma.array(np.reshape(actions, (steps, seats, -1))[..., 0], mask=~acted).T
    style: dict[str, Any] = {"extent": (0.5, steps + 0.5, seats - 0.5, -0.5), "aspect": "auto"}
    if discrete := shown.dtype.kind == "i":
        count = int(shown.max()) + 1
        style |= {"cmap": colormaps["viridis"].resampled(count), "vmin": -0.5, "vmax": count - 0.5}
    bar = figure.colorbar(below.imshow(shown, interpolation="none", **style), label="action")
    below.set(xlabel="step", ylabel="seat")
    for axis in (below.xaxis, below.yaxis, *[bar.ax.yaxis] * discrete):
        axis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    return as_png(figure)


def mean_curves(panels: Mapping[str, Mapping[str, tuple[Any, Any]]]) -> bytes:
    """Plot named panels of named curves, each given as steps and float[seeds, steps] scores.

    A curve is drawn as its mean over seeds, inside a band of its 95% interval.
    """
    columns = min(len(panels), 3)
    rows = -(-len(panels) // columns)
    figure = new_figure(4.4 * columns + 0.6, 3.3 * rows + 0.5)
    labels, lines = list(dict.fromkeys(name for own in panels.values() for name in own)), {}
    for place, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        for label, (steps, scores) in curves.items():
            points, colour = list(map(Estimate.of, np.transpose(scores))), f"C{labels.index(label)}"
            (lines[label],) = axes.plot(steps, [point.mean for point in points], color=colour)
            if len(scores) > 1:
                low, high = np.array([point.interval for point in points]).T
                axes.fill_between(steps, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.set(xlabel="steps", ylabel="score")
        axes.set_title(title, parse_math=False)
        axes.grid(alpha=0.3)
    add_legend(figure, lines.items(), loc="outside upper center", ncols=3 * columns)
    return as_png(figure)


def _cells(
    axes: Any,
    values: np.ndarray,
    rows: Sequence[str],
    columns: Sequence[str],
    low: float,
    high: float,
) -> Any:
    axes.set_xticks(range(len(columns)), columns, rotation=90, parse_math=False)
    axes.set_yticks(range(len(rows)), rows, parse_math=False)
    return axes.imshow(values, vmin=low, vmax=high)


def new_figure(width: float, height: float) -> Any:
    """Return an empty Matplotlib figure of this size in inches, which needs no display."""
    from matplotlib.figure import Figure  # Not above: it is slow to import.

    return Figure(figsize=(width, height), layout="constrained")


def add_legend(figure: Any, lines: Collection[tuple[str, Any]], **style: Any) -> None:
    """Add a legend of (name, line) pairs, which shows each name exactly as it is written."""
    # Matplotlib drops a label that begins with an underscore, so the texts are set afterwards.
    legend = figure.legend([line for _, line in lines], [" "] * len(lines), **style)
    for text, (name, _) in zip(legend.get_texts(), lines, strict=True):
        text.set(text=name, parse_math=False)


def as_png(figure: Any) -> bytes:
    """Return a Matplotlib figure as the bytes of a PNG file."""
    return as_files(figure, ["png"], dpi=120)["png"]


def as_files(figure: Any, formats: Sequence[str], dpi: int) -> dict[str, bytes]:
    """Return a Matplotlib figure as the bytes of a file in each format, such as "pdf"."""
    from matplotlib import rc_context
    from matplotlib.text import Text

    for text in figure.findobj(Text):
        text.set_usetex(False)  # A user's matplotlibrc must not hand a run's name to LaTeX.
    files = {}
    with rc_context(_SAVING):
        for kind in formats:
            figure.savefig(file := io.BytesIO(), format=kind, dpi=dpi, metadata=_UNDATED.get(kind))
            figure.set_layout_engine("none")  # The layout is slow, and once serves every format.
            files[kind] = file.getvalue()
    return files
