"""Implement the lever game of Hu et al., arXiv:2003.02979."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.capabilities import Symmetric
from jaxmarl_coop.env import Box, Discrete, Draws

from .._shared.tiny_game import TinyGame

LEVERS = 10
ODD_LEVER = LEVERS - 1


class LeversState(NamedTuple):
    pulled: Array  # int32[2], each seat's lever, or -1
    stage: Array  # int32[], 1 at the end
    score: Array  # f32[]


@dataclasses.dataclass(frozen=True)
class Levers(TinyGame[LeversState], Symmetric):
    """Both seats pull one of ten levers at once, and are paid only if they pull the same one.

    Nine levers pay 1 and look alike, so strangers match on them one time in nine. The odd lever
    pays 0.9 and needs no agreement.

    Observation: f32[4], one-hot blocks: the seat (2) and the stage (2).
    Action: a lever from 0 to 9, where 9 is the odd one. Any other is flagged and played as 0.
    Reward: shared: 1 for a match on levers 0 to 8, 0.9 for one on lever 9, else 0.
    Ending: terminated after one step.
    Draws: none.
    Symmetry: int32[10], the real lever behind each label; the odd one stays in place.
    """

    observation_spec = Box((4,), 0.0, 1.0)
    action_spec = Discrete(LEVERS)
    max_steps = 1

    def reset_with(self, draws: Draws) -> LeversState:
        return LeversState(jnp.full(2, -1, jnp.int32), jnp.int32(0), jnp.float32(0))

    def _advance(self, state: LeversState, actions: Array) -> LeversState:
        prize = jnp.where(actions[0] == ODD_LEVER, jnp.float32(0.9), jnp.float32(1))
        return LeversState(actions, state.stage + 1, prize * (actions[0] == actions[1]))

    def observe(self, state: LeversState, view: str | None = None) -> Array:
        self.view_spec(view)
        return self._public(state)

    def render(self, state: LeversState) -> str:
        pulled = ["pulled: {}, {}".format(*state.pulled)] if self._over(state) else []
        return self._line(state, ["both to pull"], *pulled)

    def identity_symmetry(self) -> Array:
        return jnp.arange(LEVERS, dtype=jnp.int32)

    def draw_symmetry(self, key: Array) -> Array:
        labels = self.identity_symmetry()
        return labels.at[:ODD_LEVER].set(jax.random.permutation(key, labels[:ODD_LEVER]))

    def relabel(self, state: LeversState, symmetry: Array) -> LeversState:
        label = jnp.argsort(symmetry).astype(jnp.int32)[state.pulled]
        return state._replace(pulled=jnp.where(state.pulled < 0, state.pulled, label))

    def true_action(self, action: ArrayLike, symmetry: Array) -> Array:
        return jnp.asarray(symmetry)[action]
