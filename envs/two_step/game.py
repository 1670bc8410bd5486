"""Implement the two-step game of Rashid et al., arXiv:1803.11485."""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop.env import Box, Discrete, Draws
from jaxmarl_coop.settings import check_settings, setting

from .._shared.tiny_game import TinyGame, one_hot

A, B = range(2)
PAYOFFS_IN_B = np.array([[0, 1], [1, 8]], np.float32)  # [seat 0's action, seat 1's]


class TwoStepState(NamedTuple):
    branch: Array  # int32[], A or B, or -1 before the choice
    stage: Array  # int32[], the steps played
    score: Array  # f32[]


@dataclasses.dataclass(frozen=True)
class TwoStep(TinyGame[TwoStepState]):
    """Seat 0 picks branch A or B; then both seats pick 0 or 1 at once.

    Trained on uniform play, independent learners value B at 4.5 and a sum of values (VDN) at 6.5.
    With `x` between the two, the first settle for `x` and the second earns 8.

    Observation: f32[7], one-hot blocks: the seat (2), the stage (3) and the branch (2).
    Action: 0 or 1, always legal. Both seats act on both steps, but seat 1's first action has no
        effect. An action out of range is flagged and played as 0.
    Reward: shared, on the second step: `x` in A, and `PAYOFFS_IN_B` in B.
    Ending: terminated after the second step.
    Draws: none.
    """

    x: float = setting(5.5, "what branch A pays, whatever the agents do", low=-1e6, high=1e6)

    observation_spec = Box((7,), 0.0, 1.0)
    action_spec = Discrete(2)
    max_steps = 2

    def __post_init__(self) -> None:
        check_settings(self)

    def reset_with(self, draws: Draws) -> TwoStepState:
        return TwoStepState(jnp.int32(-1), jnp.int32(0), jnp.float32(0))

    def _advance(self, state: TwoStepState, actions: Array) -> TwoStepState:
        choosing = state.stage == 0
        payoff = jnp.where(state.branch == A, self.x, jnp.asarray(PAYOFFS_IN_B)[*actions])
        return TwoStepState(
            branch=jnp.where(choosing, actions[0], state.branch),
            stage=state.stage + 1,
            score=jnp.where(choosing, state.score, payoff),
        )

    def observe(self, state: TwoStepState, view: str | None = None) -> Array:
        self.view_spec(view)
        return self._public(state, one_hot(state.branch, 2))

    def render(self, state: TwoStepState) -> str:
        branch = "AB"[int(state.branch)] if state.branch >= 0 else "none yet"
        return self._line(state, ["seat 0 to choose", "both to move"], f"branch: {branch}")
