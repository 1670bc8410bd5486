"""Pictures of a run."""

import io
from collections.abc import Mapping, Sequence
from typing import Any


def learning_curve(rows: Sequence[Mapping[str, Any]], title: str) -> bytes:
    """A PNG of score against steps, one line a seed, from the rows of `metrics.jsonl`."""
    from matplotlib.figure import Figure  # Slow to load; a Figure needs no display.
    from matplotlib.ticker import EngFormatter

    figure = Figure(figsize=(6.4, 4.0), layout="constrained")
    axes = figure.subplots()
    seeds = sorted({row["seed"] for row in rows})
    for seed in seeds:
        own = [row for row in rows if row["seed"] == seed]
        steps, scores = [row["step"] for row in own], [row["score"] for row in own]
        axes.plot(steps, scores, marker=".", markersize=4, label=f"seed {seed}")
    axes.set(xlabel="steps", ylabel="score", xlim=(0, None))
    axes.set_title(title, parse_math=False)
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.grid(alpha=0.3)
    if 1 < len(seeds) <= 10:
        axes.legend()
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=120)
    return picture.getvalue()
