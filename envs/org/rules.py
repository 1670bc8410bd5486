"""The rules of Org, on the counts of the three actions. They take NumPy arrays as well as JAX's,
so the solver plays by the very same ones."""

from typing import Any, NamedTuple

from jax import Array

ACTIONS = ("self", "balance", "group")
SELF, BALANCE, GROUP = range(3)
HEALTHS, FIRST_HEALTH, LEVELS, STEPS = 5, 2, 3, 30
COLLAPSE = -100.0
ECHO = 0.1  # The share of a reward that the next one repeats.
OWN_BONUS = (4.0, 1.0, 0.0)  # By action, in the many-agent variant.


class State(NamedTuple):
    """One game."""

    health: Array  # int32[], 0 to 4
    last_level: Array  # int32[], before the last step
    last_reward: Array  # f32[]
    step: Array  # int32[]
    score: Array  # f32[]


def level(health: Any) -> Any:
    """What the agents see of the health: 0, 0, 1, 1, 2."""
    return health // 2


def change(selfish: Any, group: Any, agents: int, many: bool) -> Any:
    """What so many agents playing self and group do to the health, before it is clipped."""
    return 1 * (group > selfish) - 1 * (group < selfish) + (not many) * (group == agents)


def payoff(selfish: Any, group: Any, agents: int, many: bool) -> Any:
    """The common reward, if the health holds. By default it is the mean over all pairs of agents
    of 6 for two selves, 5 for two balances and 1 for any other two."""
    if many:
        return 1.0 + change(selfish, group, agents, many)
    balance = agents - selfish - group
    return 1 + (5 * selfish * (selfish - 1) + 4 * balance * (balance - 1)) / (agents * (agents - 1))
