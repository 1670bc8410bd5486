"""Recorded games as arrays, ready to replay through `reset_with` and `step_with`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .env import Env, Outcome


class Records(NamedTuple):
    """G games, padded to T steps. One game is the same without the leading axis."""

    deal: dict[str, Any]  # [G, ...], the draws at reset
    draws: dict[str, Any]  # [G, T, ...], the draws at each step
    actions: Any  # int[G, T, agents]; or int[G, T, 1], the mover's
    length: Any  # int[G], at least 1; a record may stop before its game ends

    @property
    def games(self) -> int:
        """G."""
        return len(self.length)

    def take(self, index: Any) -> "Records":
        """The games at `index`."""
        return jax.tree.map(lambda x: x[index], self)

    def split(self, share: float) -> tuple["Records", "Records"]:
        """The games to train on, and a `share` held out. Every seed gets the same split."""
        order = np.random.RandomState(0).permutation(self.games)  # A stream that NumPy has frozen.
        held = min(max(round(share * self.games), share > 0), self.games - 1)
        return self.take(np.sort(order[held:])), self.take(np.sort(order[:held]))


def recorded_actions(env: Env[Any], records: Records, at: Any) -> Array:
    """int32[agents]: the actions at the index `at` of games and steps."""
    return jnp.broadcast_to(records.actions[at].astype(jnp.int32), env.num_agents)


def recorded_step(env: Env[Any], records: Records, at: Any, state: Any) -> tuple[Any, Outcome]:
    """Make the step at the index `at` of games and steps."""
    draws = {name: values[at] for name, values in records.draws.items()}
    return env.step_with(draws, state, recorded_actions(env, records, at))


def replay(env: Env[Any], record: Records) -> tuple[Any, Array, Array]:
    """One game: the [T, ...] states before each step, int32[T, agents] actions, bool[T] live."""

    def turn(carry: tuple[Any, Array], time: Array) -> tuple[Any, Any]:
        state, live = carry
        reached, outcome = recorded_step(env, record, time, state)
        shown = state, recorded_actions(env, record, time), live & (time < record.length)
        return (reached, live & ~outcome.done), shown

    record = jax.tree.map(jnp.asarray, record)
    start = env.reset_with(record.deal), jnp.bool_(True)
    return jax.lax.scan(turn, start, jnp.arange(len(record.actions)))[1]
