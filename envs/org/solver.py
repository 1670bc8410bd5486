"""Find the best return of Org by backward induction over the step and the health."""

import functools

import numpy as np

from . import rules


@functools.cache
def solve(agents: int, many: bool) -> tuple[float, np.ndarray]:
    """Return the best score, and a plan that earns it: int[steps, 3] agents for each action."""
    selfish, rest = np.triu_indices(agents + 1)
    counts = np.stack([selfish, rest - selfish, agents - rest], axis=1)
    change = rules.change(selfish, agents - rest, agents, many)
    payoff = rules.payoff(selfish, agents - rest, agents, many)
    health = np.clip(np.arange(rules.HEALTHS)[:, None] + change, 0, rules.HEALTHS - 1)
    bonus = many * (counts @ rules.OWN_BONUS) / agents
    base = np.where(health == 0, rules.COLLAPSE, payoff) + bonus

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
    return float(value[rules.FIRST_HEALTH]), np.array(plan)
