"""Implement Arms, from Shih et al., ICLR 2021."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop.env import Box, Discrete, Draws
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.policy import Policy
from jaxmarl_coop.settings import check_settings, setting
from jaxmarl_coop.settings.conditions import one_of

from .._shared.table_partner import TableGame
from .._shared.tiny_game import one_hot

# The training and test partners of four contexts, by the number of rule contexts.
_TABLES = {
    0: ("0123 4167 0527 4563", "0127 4163 0523 4567"),
    1: ("0123 0167 0527 0563", "0127 0163 0523 0567"),
    2: ("0123 0167 0127 0163", "0127 0163 0123 0167"),
    3: ("0123 0127 0127 0123", "0127 0123 0123 0127"),
    4: ("0123 0123 0123 0123", "0123 0123 0123 0123"),
}
# The conventions that the pairs of the paper's human study formed.
_HUMAN_TABLES = (
    "021 021 021 021 033 021 021 021 021 033 021 021",
    "021 033 021 033 031 021 033 021 021 031",
)
_HUMAN_GOOD = ((1, 0, 0, 0), (0, 0, 1, 1), (0, 1, 0, 1))

_NOT_HUMAN = one_of("human", False)  # The study's game has contexts of its own.


class ArmsState(NamedTuple):
    context: Array  # int32[]
    pulled: Array  # int32[2], or -1
    stage: Array  # int32[], 1 at the end
    score: Array  # f32[]


@dataclasses.dataclass(frozen=True)
class Arms(TableGame[ArmsState]):
    """Both seats see one of n contexts and pull one of 2n arms. They earn 1 on the same good arm.

    In a rule context c only arm c is good, or c + n in the inverted task. In the others both are,
    so a pair needs a convention.

    Observation: f32[n], the context, one-hot.
    Action: an arm. One out of range or masked is flagged, and played as the lowest legal arm.
    Reward: shared, 1 or 0.
    Ending: terminated after one step.
    Draws: `context` at reset.
    """

    contexts: int = setting(4, "the number of contexts, n", low=1, high=256, applies=_NOT_HUMAN)
    rules: int = setting(
        1, "how many contexts have a single good arm, m", low=0, high=256, applies=_NOT_HUMAN
    )
    inverted: bool = setting(False, "such a context pays the other arm", applies=_NOT_HUMAN)
    human: bool = setting(False, "the human study's game: 3 contexts and 4 arms")
    optimal_mask: bool = setting(False, "an oracle: seat 0 may pull only good arms")

    max_steps = 1

    def __post_init__(self) -> None:
        check_settings(self)
        if self.rules > self.contexts:
            raise UserError(f"rules={self.rules} must not exceed contexts={self.contexts}.")
        if self.human and (self.inverted or (self.contexts, self.rules) != (4, 1)):
            raise UserError("human=true has fixed contexts and rules, and no inverted task.")

    @property
    def good(self) -> np.ndarray:
        """Return bool[contexts, arms], true where an arm pays if both seats pull it."""
        if self.human:
            return np.array(_HUMAN_GOOD, bool)
        own, free = np.eye(self.contexts, dtype=bool), np.arange(self.contexts) >= self.rules
        halves = [own, own & free]
        return np.hstack(halves[::-1] if self.inverted else halves)

    @property
    def observation_spec(self) -> Box:
        return Box((len(self.good),), 0.0, 1.0)

    @property
    def action_spec(self) -> Discrete:
        return Discrete(self.good.shape[1])

    def reset(self, key: Array) -> ArmsState:
        return self.reset_with({"context": jax.random.randint(key, (), 0, len(self.good))})

    def reset_with(self, draws: Draws) -> ArmsState:
        context = jnp.asarray(draws["context"], jnp.int32)
        return ArmsState(context, jnp.full(2, -1, jnp.int32), jnp.int32(0), jnp.float32(0))

    def _advance(self, state: ArmsState, actions: Array) -> ArmsState:
        won = (actions[0] == actions[1]) & self.good_actions(state)[actions[0]]
        return ArmsState(state.context, actions, state.stage + 1, jnp.float32(won))

    def observe(self, state: ArmsState, view: str | None = None) -> Array:
        self.view_spec(view)
        return jnp.tile(one_hot(state.context, len(self.good)), (2, 1))

    def render(self, state: ArmsState) -> str:
        pulled = ["pulled: {}, {}".format(*state.pulled)] if self._over(state) else []
        good = ", ".join(map(str, np.flatnonzero(self.good[int(state.context)])))
        context = f"context {state.context} (good arms: {good})"
        return self._line(state, ["both to pull"], context, *pulled)

    def good_actions(self, state: ArmsState) -> Array:
        return jnp.asarray(self.good)[state.context]

    @property
    def table_shape(self) -> tuple[int, int]:
        return len(self.good), self.action_spec.n

    def table_action(self, table: Array, obs: Array) -> Array:
        return table[jnp.argmax(obs)]

    def hand_made(self, test: bool = False) -> list[Policy]:
        return [self.table_partner("".join(map(str, row))) for row in self._tables(test)]

    def marginal(self) -> tuple[np.ndarray, np.ndarray]:
        """Spread evenly over the good arms, or average the human study's training partners."""
        chances = self.good / self.good.sum(axis=1, keepdims=True)
        if self.human:
            chances = np.eye(self.action_spec.n)[self._tables(False)].mean(axis=0)
        return np.eye(len(self.good), dtype=np.float32), chances

    def _tables(self, test: bool) -> np.ndarray:
        if self.contexts != 4:
            raise UserError(
                "Arms has hand-made partners only for contexts=4. Name your own as table-DIGITS."
            )
        written = (_HUMAN_TABLES if self.human else _TABLES[self.rules])[test]
        tables = np.array([list(map(int, digits)) for digits in written.split()])
        tables[:, : self.rules] += self.contexts * self.inverted
        return tables
