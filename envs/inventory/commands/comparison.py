"""Comparing a policy with its baselines on the same games, as data and in plain words."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxmarl_coop._display.tables import as_columns
from jaxmarl_coop.cli._players import score_as_data
from jaxmarl_coop.env import Env
from jaxmarl_coop.statistics import Estimate

from ..game import Inventory
from . import intervals

_PER_PERIOD = "profit_per_period"
_NOT_HELD_OUT = (
    "These games use rows that training saw too, which a policy can learn by heart. So a lead here "
    "shows nothing about new demand. For that, train with 'holdout: 0.25' beside each sales file."
)
_HEADINGS = {
    "score": "score",
    _PER_PERIOD: "profit a period",
    "closing_stock": "closing stock",
    "fill_rate": "fill rate",
}


@dataclasses.dataclass(frozen=True)
class Comparison:
    """A Comparison holds the float[games] metrics of "policy", and of any baselines after it."""

    env: Env[Any]
    games: Mapping[str, Mapping[str, np.ndarray]]
    titles: Mapping[str, str]

    @property
    def objective(self) -> str:
        """The metric that decides which team is ahead."""
        return self.env.objective if isinstance(self.env, Inventory) else "score"

    @property
    def best(self) -> str:
        """The baseline that does best in these very games, or nothing if there is none."""
        rivals = list(self.games)[1:]
        return max(rivals, key=lambda name: self.games[name][self.objective].mean(), default="")

    @property
    def verdict(self) -> str:
        """Whether the policy is "ahead" of the best baseline or "behind" it, or "unclear"."""
        low, high = self._difference(self.objective).interval or (0, 0)
        return "ahead" if low > 0 else "behind" if high < 0 else "unclear"

    def as_data(self) -> dict[str, Any]:
        """Return the entries for `--json`."""
        data = self._details("policy")
        data["on_training_rows"] = intervals.on_training_rows(self.env)
        if not self.best:
            return data
        data["baselines"] = {name: self._details(name) for name in list(self.games)[1:]}
        data["baseline"] = data["baselines"][self.best] | {"rule": self.best}
        data["difference"] = dataclasses.asdict(self._difference("score"))
        if _PER_PERIOD in self.games["policy"]:
            data["difference_per_period"] = dataclasses.asdict(self._difference(_PER_PERIOD))
        return data | {"verdict": self.verdict}

    def as_text(self) -> str:
        """Return a table of all teams, and then which one is ahead."""
        metrics = [name for name in _HEADINGS if name in self.games["policy"]]
        rows = [[self.titles[x], *(self._cell(x, name) for name in metrics)] for x in self.games]
        lines = [as_columns([["", *map(_HEADINGS.get, metrics)], *rows])]
        if isinstance(self.env, Inventory) and _PER_PERIOD in metrics:
            warm_up = self.env.supply.warm_up
            lines.append(f"The profit a period leaves out a warm-up of {warm_up} periods.")
        lines += filter(None, [intervals.caveat(self.env)])
        lines += ["", *self._conclusion()] if self.best else []
        return "\n".join(lines + [_NOT_HELD_OUT] * intervals.on_training_rows(self.env))

    def _conclusion(self) -> list[str]:
        difference, rival = self._difference(self.objective), self.titles[self.best]
        searched = self.best != "baseline"
        if self.verdict == "ahead":
            beaten = "every simple rule" if searched else "the baseline"
            where = " on its training rows" * intervals.on_training_rows(self.env)
            words = f"The policy is ahead of {beaten}{where}."
        elif self.verdict == "behind":
            winner = f"The simple rule wins: {rival}" if searched else "The baseline"
            words = f"{winner} does better than the policy."
        else:
            words = "The policy is not clearly ahead or behind."
            words += f" Nothing here speaks against the simple rule, {rival}." * searched
        measure = _HEADINGS[self.objective]
        return [
            f"policy minus {rival}, in {measure} on the same games: {difference.text(2)}",
            words,
        ]

    def _cell(self, team: str, metric: str) -> str:
        values = self.games[team][metric]
        if metric in ("score", _PER_PERIOD):
            return intervals.estimate(self.env, metric, values).text(1 if metric == "score" else 2)
        return f"{values.mean():.1%}" if metric == "fill_rate" else f"{values.mean():,.1f}"

    def _details(self, team: str) -> dict[str, Any]:
        games = self.games[team]
        data = score_as_data(intervals.evaluation(self.env, games))
        data["interval"] = intervals.estimate(self.env, "score", games["score"]).interval
        if _PER_PERIOD in games:
            per_period = intervals.estimate(self.env, _PER_PERIOD, games[_PER_PERIOD])
            data["per_period"] = dataclasses.asdict(per_period)
        return data

    def _difference(self, metric: str) -> Estimate:
        paired = self.games["policy"][metric] - self.games[self.best][metric]
        return intervals.estimate(self.env, metric, paired)
