"""Start a new game when one ends."""

import dataclasses
from typing import Generic

import jax
from jax import Array
from jax.typing import ArrayLike

from . import Env, Outcome, State, select


def reset_if(env: Env[State], key: Array, state: State, done: ArrayLike) -> State:
    """Return a new game if bool[] `done`, and else `state`. It has no branch, so it suits vmap."""
    return select(done, env.reset(key), state)


@dataclasses.dataclass(frozen=True)
class AutoReset(Generic[State]):
    """This wrapper starts a new game whenever one ends. Read its states with `env`'s methods."""

    env: Env[State]

    def reset(self, key: Array) -> State:
        """Return the state at the start of the first game."""
        return self.env.reset(key)

    def step(self, key: Array, state: State, actions: ArrayLike) -> tuple[State, Outcome, State]:
        """Return the state to go on from, the outcome, and the state that the step reached.

        The two states differ only when the game ended. The last one then gives the final
        observation and score.
        """
        step_key, reset_key = jax.random.split(key)
        reached, outcome = self.env.step(step_key, state, actions)
        return reset_if(self.env, reset_key, reached, outcome.done), outcome, reached
