"""The ordering rules that a planner would use. All are cases of one formula, `Rule.levels`."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from .forecast import RATES

RULES = {
    "static": "static (s, S)",
    "echelon": "echelon base-stock",
    "forecast": "order-up-to on a forecast",
}


class Rule(NamedTuple):
    """A Rule orders up to S + cover·forecast when the position is below s + cover·forecast."""

    point: Any  # float[nodes], s
    level: Any  # float[nodes], S
    cover: Any  # float[nodes], the periods of forecast demand that are added to both
    stop: Any  # float[nodes]; both levels are 0 in so many last periods of a season
    echelon: Any  # float[], 1 if the levels are for the echelon position, and 0 for the node's own
    smoothing: Any  # float[rates], 1 at the forecast's rate and 0 elsewhere

    def slopes(self) -> Array:
        """Return the f32[nodes, 1 + rates] change of both levels with each quantity of the plan."""
        downstream = jnp.full_like(self.cover, -self.echelon)
        return jnp.column_stack([downstream, self.cover[:, None] * self.smoothing])

    def levels(self, plan: Array) -> Array:
        """Return the f32[nodes, 2] levels for each node's own position, given the `plan` view."""
        shift = jnp.sum(self.slopes() * plan[:, :-1], axis=1, keepdims=True)
        levels = jnp.column_stack([self.point, self.level]) + shift
        return jnp.where(plan[:, -1:] > self.stop[:, None], levels, 0)

    def columns(self) -> dict[str, list[Any]]:
        """Return the rule as a table's columns, without those that it makes no use of."""
        nodes = len(self.level)
        table: dict[str, list[Any]] = {"s": _whole(self.point), "S": _whole(self.level)}
        if np.any(self.cover):
            table["cover"] = np.round(np.asarray(self.cover, float), 2).tolist()
            table["smoothing"] = [RATES[np.argmax(self.smoothing)]] * nodes
        if self.echelon:
            table["position"] = ["echelon"] * nodes
        return table | ({"stop": _whole(self.stop)} if np.any(self.stop) else {})


def _whole(values: Any) -> list[int]:
    return np.asarray(values, int).tolist()
