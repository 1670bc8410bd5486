"""Combines the scores of a run's seeds into one score, with its error and its interval."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..statistics import error_of_games, interval, span, standard_error


def over_seeds(scores: Sequence[float | None], errors: Sequence[float | None]) -> dict[str, Any]:
    """Return a summary's `score`, `scores` and `error`, given each seed's score and its error.

    A seed that diverged has no score. The run then has none either, since the mean of the others
    would reward their luck.
    """
    if len(ended := [score for score in scores if score is not None]) < len(scores):
        return {"score": None, "scores": list(scores), "error": None}
    error = errors[0]
    if ended[1:]:
        error = max(standard_error(ended), error_of_games(errors))
    return {"score": float(np.mean(ended)), "scores": ended, "error": error}


def score_interval(summary: Mapping[str, Any]) -> tuple[float, float] | None:
    """Return Student's 95% interval of a summary's score: over seeds, or else over games.

    There is none without a spread, as samples that agree do not show that all others would.
    """
    if not summary.get("error") or summary["diverged"]:
        return None
    seeds = len(summary["seeds"])
    return interval(summary["score"], summary["error"], seeds if seeds > 1 else summary["games"])


def in_words(summary: Mapping[str, Any]) -> str:
    """Return the score of a summary as a clause, with the samples that it rests on."""
    seeds, lost, games = len(summary["seeds"]), summary["diverged"], summary["games"]
    played = "one game" if games == 1 else f"{games:,} games"
    if lost:
        others = np.mean([score for score in summary["scores"] if score is not None])
        return (
            f"No score: {len(lost)} of {seeds} seeds diverged ({', '.join(map(str, lost))}). "
            f"The rest averaged {others:.2f} over {played} each"
        )
    score, ends = f"Score {summary['score']:z.2f}", score_interval(summary)
    reach = f" (95%: {span(*ends)})" if ends else ""
    if seeds == 1:
        return f"{score}{reach} over {played} of one seed"
    return f"{score}{reach} over {seeds} seeds of {played}"
