"""Check that a game, ours or a user's, keeps the contract of `Env`. No test framework is needed.

Each rule is a function of the game and a `GameBatch`. Its docstring is shown when it fails.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..env import Env
from ..errors import UserError
from ..precision import in_32_bits
from . import _capabilities, _rules
from ._game_batch import GameBatch

__all__ = ["check_env", "check_shapes"]


@in_32_bits
def check_env(env: Env[Any], *, games: int = 32, seed: int = 0, views: Sequence[str] = ()) -> None:
    """Check `env` against the contract of a game and the rules of each capability it declares.

    It traces the game's methods, then plays random games to their end and one step beyond.

    Args:
        env: the game, with the options to test.
        games: how many games to play. They run at once, so more cost little.
        seed: the seed of the games' chance and of the random actions.
        views: views to check besides the default one and those that the capabilities name.

    Raises:
        AssertionError: naming the first rule that broke, and how.
    """
    if not isinstance(env, Env):
        raise UserError(f"check_env needs an instance of jaxmarl_coop.Env, not {env!r}.")
    if games < 1:
        raise UserError(f"games must be at least 1, not {games}.")
    batch = GameBatch(env, games, seed, views)
    # Rules run in order, and each may rely on those before it.
    for rule in (*_rules.TRACED_RULES, *_applicable(env, _capabilities.TRACED_RULES)):
        _check(rule, batch)
    steps = _check(_rules.ends_in_time, batch)
    for rule in (*_rules.STEP_RULES, *_applicable(env, _capabilities.STEP_RULES)):
        for number, step in enumerate(steps):
            _check(rule, batch, step, where=f" on step {number}")
    _check(_rules.rewards_sum_to_score, batch, steps)


def check_shapes(env: Env[Any]) -> None:
    """Raise a `UserError` for a game whose declarations or array shapes break a rule.

    This is the part of `check_env` that every command can afford, since it compiles nothing.
    """
    batch = GameBatch(env, games=1, seed=0)
    try:
        for rule in _rules.SHAPE_RULES:
            _check(rule, batch)
    except AssertionError as error:
        if isinstance(error.__cause__, UserError):  # The game has said what is wrong.
            raise error.__cause__ from None
        raise UserError(str(error)) from error


def _applicable(env: Env[Any], rules: Mapping[Any, Any]) -> list[Any]:
    return [rule for rule, needs in rules.items() if all(isinstance(env, x) for x in needs)]


def _check(rule: Callable[..., Any], batch: GameBatch, *args: Any, where: str = "") -> Any:
    """Run `rule`, and report any error as a breach of it, quoting the rule's docstring."""
    try:
        return rule(batch.env, batch, *args)
    except Exception as error:
        how = str(error)
        if not isinstance(error, AssertionError):
            how = f"{type(error).__name__}: {how}"
        name, statement = rule.__name__, inspect.getdoc(rule) or ""
        message = f"{type(batch.env).__name__} breaks the rule {name}{where}: {how}\n{statement}"
        raise AssertionError(message) from error
