"""What the tiny games share: two seats, one reward, and no chance after the deal."""

import abc
from typing import Protocol, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.env import Draws, Env, Outcome, select


class Staged(Protocol):
    """The fields that every tiny game's state has."""

    @property
    def stage(self) -> Array:
        """int32[]: counts from 0, and equals `max_steps` once the game is over."""

    @property
    def score(self) -> Array:
        """f32[]: the rewards so far."""


State = TypeVar("State", bound=Staged)


class TinyGame(Env[State]):
    """A game small enough to solve by enumeration.

    A subclass gives the rules for legal actions in a running game. This class adds the edges: an
    illegal action, in range or not, is flagged and played as the seat's lowest legal action, and
    a finished game stays as it is. Every ending is a termination.
    """

    num_agents = 2

    @abc.abstractmethod
    def _advance(self, state: State, actions: Array) -> State:
        """The state after legal int32[2] `actions`, with their payoff added to the score."""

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

    def _public(self, state: State, *features: Array) -> Array:
        """f32[2, ...]: each seat's number and the stage, one-hot, then the common `features`."""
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
    """f32[..., size]; all zeros for -1, which stands for "nothing yet"."""
    return jax.nn.one_hot(index, size, dtype=jnp.float32)


def or_wait(moves: ArrayLike, acting: Array) -> Array:
    """bool[2, A + 1]: bool[2, A] `moves` for a seat on turn, a final no-op alone for the other."""
    return jnp.hstack([acting[:, None] & moves, ~acting[:, None]])
