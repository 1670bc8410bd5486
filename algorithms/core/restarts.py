"""Starting new games in place of those that are over."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.env import Env, Tree, select

_SHARE_AT_ONCE = 16  # One game in so many starts on each pass of the loop.


def restart(
    env: Env[Any], start: Callable[[Array], Tree], keys: Array, over: Array, games: Tree
) -> Tree:
    """Return a batch of `games`, with `start(keys)` wherever bool[games] `over` is true.

    The usual way starts all games and keeps the few that are wanted. Where that is costly, a CPU
    starts only those few. An accelerator would lose more by waiting for the loop's test.
    """
    if env.costly_reset and jax.default_backend() == "cpu":
        return _few_at_a_time(start, keys, over, games)
    return select(over, start(keys), games)


def _few_at_a_time(start: Callable[[Array], Tree], keys: Array, over: Array, games: Tree) -> Tree:
    count = len(over)

    def start_some(carry: tuple[Array, Tree]) -> tuple[Array, Tree]:
        waiting, games = carry
        # A place past the end stands for no game, and what is written there is dropped.
        (places,) = jnp.nonzero(waiting, size=-(-count // _SHARE_AT_ONCE), fill_value=count)
        fresh = start(keys[jnp.minimum(places, count - 1)])
        games = jax.tree.map(lambda x, new: x.at[places].set(new, mode="drop"), games, fresh)
        return waiting.at[places].set(False, mode="drop"), games

    return jax.lax.while_loop(lambda carry: carry[0].any(), start_some, (over, games))[1]
