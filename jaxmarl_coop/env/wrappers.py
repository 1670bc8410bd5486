"""Starting a new game when one ends, written once for users and learners."""

import dataclasses
from typing import Generic

import jax
from jax import Array
from jax.typing import ArrayLike

from . import Env, Outcome, State, select


def reset_if(env: Env[State], key: Array, state: State, done: ArrayLike) -> State:
    """A new game if bool[] `done`, else `state`. It selects, so it is cheap under vmap."""
    return select(done, env.reset(key), state)


@dataclasses.dataclass(frozen=True)
class AutoReset(Generic[State]):
    """An endless stream of games. Read its states with the methods of `env`."""

    env: Env[State]

    def reset(self, key: Array) -> State:
        """The first game."""
        return self.env.reset(key)

    def step(self, key: Array, state: State, actions: ArrayLike) -> tuple[State, Outcome, State]:
        """The state to go on from, the outcome, and the state that the step really reached.

        The two states differ only when the game ended. The last one then gives the final
        observation and score.
        """
        step_key, reset_key = jax.random.split(key)
        reached, outcome = self.env.step(step_key, state, actions)
        return reset_if(self.env, reset_key, reached, outcome.done), outcome, reached
