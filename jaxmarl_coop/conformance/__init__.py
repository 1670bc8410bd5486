"""One conformance test for every game, ours and a user's own. It needs no test framework."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..env import Env
from ..errors import UserError
from ..precision import in_32_bits
from . import _capabilities, _interface, _play
from ._table import Step, Table

__all__ = ["check_env", "check_shapes"]


@in_32_bits
def check_env(env: Env[Any], *, games: int = 32, seed: int = 0, views: Sequence[str] = ()) -> None:
    """Check `env` against the contract of a game and the laws of each capability it declares.

    It traces the game's methods, then plays random games to their end and one step beyond.

    Args:
        env: the game, with the options to test.
        games: how many to play. They run at once, so more cost little.
        seed: of the deals and the moves.
        views: to check besides the default one and those that the capabilities name.

    Raises:
        AssertionError: naming the first rule that broke, and how.
    """
    if not isinstance(env, Env):
        raise UserError(f"check_env needs an instance of jaxmarl_coop.Env, not {env!r}.")
    if games < 1:
        raise UserError(f"games must be at least 1, not {games}.")
    table = Table(env, games, seed, views)
    # Rules run in order, and each may rely on those before it.
    for rule in (*_interface.RULES, *_capabilities.interface_rules(env)):
        with _blame(env, rule):
            rule(table)
    with _blame(env, _play.ends_in_time):
        steps = _play.ends_in_time(table)
    for step_rule in (*_play.RULES, *_capabilities.play_rules(env)):
        _check_steps(table, step_rule, steps)
    with _blame(env, _play.rewards_sum_to_score):
        _play.rewards_sum_to_score(table, steps)


def check_shapes(env: Env[Any]) -> None:
    """Refuse a game that breaks a rule which its declarations and shapes show.

    This is the part of `check_env` that every command can afford, since it compiles nothing.

    Raises:
        UserError: naming the first rule that broke, and how.
    """
    table = Table(env, games=1, seed=0)
    try:
        for rule in _interface.SHAPE_RULES:
            with _blame(env, rule):
                rule(table)
    except AssertionError as error:
        if isinstance(error.__cause__, UserError):  # The game has said what is wrong.
            raise error.__cause__ from None
        raise UserError(str(error)) from error


def _check_steps(table: Table, rule: Callable[[Table, Step], None], steps: list[Step]) -> None:
    for number, step in enumerate(steps):
        with _blame(table.env, rule, f" on step {number}"):
            rule(table, step)


@contextlib.contextmanager
def _blame(env: Env[Any], rule: Callable[..., Any], where: str = "") -> Iterator[None]:
    """Report whatever goes wrong inside as a breach of `rule`, whose docstring states it."""
    try:
        yield
    except Exception as error:
        how = str(error)
        if not isinstance(error, AssertionError):
            how = f"{type(error).__name__}: {how}"
        name, statement = rule.__name__, inspect.getdoc(rule) or ""
        message = f"{type(env).__name__} breaks the rule {name}{where}: {how}\n{statement}"
        raise AssertionError(message) from error
