"""Provide the base class of the tiny games: two seats, one reward, and no chance after reset."""

import abc
from collections.abc import Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.env import Draws, Env, Outcome, select

# A state has an int32[] `stage`, which counts from 0 to `max_steps`, and the f32[] `score` so far.
State = TypeVar("State", bound=Any)


class TinyGame(Env[State]):
    """A tiny game is small enough to solve by enumeration.

    A subclass gives the rules for legal actions in a running game, and this class handles the rest.
    An illegal action, in range or not, is flagged and played as the seat's lowest legal action. A
    finished game stays as it is, and every ending is a termination.
    """

    num_agents = 2

    @abc.abstractmethod
    def _advance(self, state: State, actions: Array) -> State:
        """Return the state after legal int32[2] `actions`, with their payoff in the score."""

    def reset(self, key: Array) -> State:
        return self.reset_with({})

    def step(self, key: Array, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        return self.step_with({}, state, actions)

    def step_with(self, draws: Draws, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        played, allowed = legalise(jnp.asarray(actions, jnp.int32), self.legal_actions(state))
        reached = select(self._over(state), state, self._advance(state, played))
        reward = reached.score - state.score
        return reached, Outcome(
            reward=jnp.full(2, reward),
            terminated=self._over(reached),
            truncated=jnp.bool_(False),
            team_reward=reward,
            illegal=self.acting(state) & ~allowed,
        )

    def acting(self, state: State) -> Array:
        if self.turn_based:
            return jnp.arange(2) == state.stage
        return jnp.full(2, ~self._over(state))

    def metrics(self, state: State) -> dict[str, Array]:
        return {"score": state.score}

    def _over(self, state: State) -> Array:
        return state.stage == self.max_steps

    def _line(self, state: State, turns: Sequence[str], *facts: str) -> str:
        """Return a line for `render`: `facts`, whose turn it is (`turns` cycle), and the score."""
        turn = "over" if self._over(state) else turns[int(state.stage) % len(turns)]
        return " | ".join([*facts, turn, f"score {state.score:g}"])

    def _public(self, state: State, *features: Array) -> Array:
        """Return f32[2, ...]: each seat's index and the stage, one-hot, then `features`."""
        common = jnp.concatenate([one_hot(state.stage, self.max_steps + 1), *features])
        return jnp.hstack([one_hot(jnp.arange(2), 2), jnp.tile(common, (2, 1))])


def legalise(actions: Array, legal: Array) -> tuple[Array, Array]:
    """Replace each illegal one of int[agents] `actions` by the agent's lowest legal action.

    Return the int32[agents] actions to play, and bool[agents], true where the given one was legal.
    """
    # A comparison, since indexing would wrap or clamp an action that is out of range.
    allowed = jnp.any(legal & (jnp.arange(legal.shape[1]) == actions[:, None]), axis=1)
    return jnp.where(allowed, actions, jnp.argmax(legal, axis=1)).astype(jnp.int32), allowed


def one_hot(index: ArrayLike, size: int) -> Array:
    """Return f32[..., size] one-hot codes, with all zeros for -1, which means "nothing yet"."""
    return jax.nn.one_hot(index, size, dtype=jnp.float32)


def or_wait(moves: ArrayLike, acting: Array) -> Array:
    """Return a bool[2, A + 1] mask: bool[2, A] `moves` on turn, and a final no-op off turn."""
    return jnp.hstack([acting[:, None] & moves, ~acting[:, None]])
