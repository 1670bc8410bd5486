"""Find the best return of Org by backward induction over the step and the health."""

import functools
from typing import NamedTuple

import numpy as np

from . import rules


class Solution(NamedTuple):
    """A solution holds the best score and a fixed plan that earns it, since Org has no chance."""

    score: float
    plan: np.ndarray  # int[steps, 3], how many agents take each action


@functools.cache
def solve(agents: int, many: bool) -> Solution:
    """Return the best plan, trying every count of the three actions on every step."""
    selfish, rest = np.triu_indices(agents + 1)
    counts = np.stack([selfish, rest - selfish, agents - rest], axis=1)
    change, payoff = (
        f(counts[:, 0], counts[:, 2], agents, many) for f in (rules.change, rules.payoff)
    )
    health = np.clip(np.arange(rules.HEALTHS)[:, None] + change, 0, rules.HEALTHS - 1)
    base = (
        np.where(health == 0, rules.COLLAPSE, payoff) + many * (counts @ rules.OWN_BONUS) / agents
    )

    value, best = np.zeros(rules.HEALTHS), []
    for left in range(1, rules.STEPS + 1):
        # A reward echoes on through the steps that are left, so history only scales it.
        weight = 1 if many else (1 - rules.ECHO**left) / (1 - rules.ECHO)
        values = weight * base + value[health]
        value = values.max(axis=1)
        best.append(values.argmax(axis=1))

    now, plan = rules.FIRST_HEALTH, []
    for choices in reversed(best):
        plan.append(counts[choices[now]])
        now = health[now, choices[now]]
    return Solution(float(value[rules.FIRST_HEALTH]), np.array(plan))
