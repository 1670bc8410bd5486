"""Searching for a game's baselines, each of which becomes a policy."""

from typing import Any, NamedTuple, TextIO, cast

from jaxmarl_coop.capabilities import Searched
from jaxmarl_coop.env import Env
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.network_policy import NetworkPolicy
from jaxmarl_coop.runner.program import SEARCH, seed_key

from ..baselines import RULES
from ..game import Inventory
from ..search import best_rule, useful_rules
from .fixed_policy import fixed_policy, rule_policy


class Baseline(NamedTuple):
    """A Baseline holds the best rule of one kind."""

    rule: str  # a key of `RULES`
    policy: NetworkPolicy
    columns: dict[str, list[Any]]  # its levels, for each seat
    profit: float = 0.0  # on the training data, which ranks the baselines of one search


def rules_for(env: Env[Any], wanted: str = "best") -> list[str]:
    """Return the rules to search: the `wanted` one, or for "best" all that suit the game."""
    if _has_rules(env):
        return useful_rules(cast(Inventory, env).supply) if wanted == "best" else [wanted]
    if wanted not in ("best", "static"):
        raise UserError(f"rule={wanted} needs a supply network with env.model=corrected.")
    return ["static"]


def search_baseline(env: Any, rule: str, seed: int, rounds: int, stream: TextIO) -> Baseline:
    """Return the best rule of one kind that `rounds` rounds find on the training data."""
    print(f"Searching for the best {title(env, rule)}, in {rounds} rounds...", file=stream)
    key = seed_key(seed, SEARCH)
    if not _has_rules(env):
        fixed = cast(Searched, env).search(key, rounds)
        return Baseline(rule, fixed_policy(env, fixed.actions), fixed.columns)
    found, profit = best_rule(env.for_selection(), rule, key, rounds, stops=not env.continuing)
    return Baseline(rule, rule_policy(env, found), found.columns(), profit)


def title(env: Env[Any], rule: str) -> str:
    """Return the name of a rule in words."""
    return RULES[rule] if isinstance(env, Inventory) else "fixed actions"


def _has_rules(env: Env[Any]) -> bool:
    return isinstance(env, Inventory) and env.model == "corrected"
