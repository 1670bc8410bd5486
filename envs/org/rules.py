"""State Org's rules on counts of actions, for NumPy or JAX arrays, so the solver shares them."""

from typing import Any, NamedTuple

from jax import Array

ACTIONS = ("self", "balance", "group")
SELF, BALANCE, GROUP = range(3)
HEALTHS, FIRST_HEALTH, LEVELS, STEPS = 5, 2, 3, 30
COLLAPSE = -100.0
ECHO = 0.1  # The share of a reward that the next one repeats.
OWN_BONUS = (4.0, 1.0, 0.0)  # By action, in the many-agent variant.


class State(NamedTuple):
    """This is the state of one game of Org."""

    health: Array  # int32[], 0 to 4
    last_level: Array  # int32[], before the last step
    last_reward: Array  # f32[]
    step: Array  # int32[]
    score: Array  # f32[]


def level(health: Any) -> Any:
    """Return the level that agents observe, which is 0, 0, 1, 1, 2 for a health of 0 to 4."""
    return health // 2


def change(selfish: Any, group: Any, agents: int, many: bool) -> Any:
    """Return the change in health, before clipping, when so many agents play self and group."""
    return 1 * (group > selfish) - 1 * (group < selfish) + (not many) * (group == agents)


def payoff(selfish: Any, group: Any, agents: int, many: bool) -> Any:
    """Return the common reward of a step that leaves some health.

    By default it is a mean over pairs of agents: 6 for two selves, 5 for two balances, else 1.
    """
    if many:
        return 1.0 + change(selfish, group, agents, many)
    balance = agents - selfish - group
    return 1 + (5 * selfish * (selfish - 1) + 4 * balance * (balance - 1)) / (agents * (agents - 1))
