"""Implement Blocks, from Shih et al., ICLR 2021."""

import dataclasses
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop.capabilities import Sketch, Sketched
from jaxmarl_coop.env import Box, Discrete, Draws
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.policy import Policy
from jaxmarl_coop.settings import check_settings, setting
from jaxmarl_coop.settings.conditions import Condition, one_of

from .._shared.table_partner import TableGame
from .._shared.tiny_game import one_hot

EMPTY, HIDDEN, RED, BLUE = range(4)
_VISIBLE = ("all", "half", "none", "either")
_TABLES = "1302 2031 3210", "1032 2310 3201 1230 2301 3012"  # the nine derangements of four cells


class BlocksState(NamedTuple):
    """This is the state of one game. Pairs are red, then blue; cells are numbered row by row."""

    goal: Array  # int32[2]
    hidden: Array  # bool[2, cells], the goal cells that each seat cannot see
    blocks: Array  # int32[2]; the number of cells stands for off the board
    stage: Array  # int32[], moves made
    score: Array  # f32[]


@dataclasses.dataclass(frozen=True)
class Blocks(TableGame[BlocksState], Sketched):
    """Seat 0 places a red block and seat 1 a blue one, in turns. Only seat 0 sees the goal.

    Observation: f32[8·cells + turns + 1], one-hot: each goal cell and each board cell as empty,
        hidden, red or blue; then the moves made.
    Action: put the own block on a cell, knocking the other off if it is there; take it off; pass.
        One that is out of range or masked is flagged, and played as the lowest legal one.
    Reward: shared, on the last move: 10 for each block on its goal.
    Ending: terminated after `turns` moves.
    Draws: `goal` int[2] and `hidden` bool[2, cells] at reset.
    """

    side: int = setting(2, "the cells along a side of the square board", low=2, high=8)
    turns: int = setting(6, "moves in a game: 2, 4, 6 or 8", low=2, high=8)
    inverted: bool = setting(
        False,
        "red's 10 points are for leaving its goal cell empty",
        applies=one_of("one_sided", False),
    )
    one_sided: bool = setting(False, "only blue counts, for 20 points")
    red_sees: str = setting(
        "all",
        "how much of the goal red sees; either: all or none, at random",
        choices=_VISIBLE,
        applies=Condition(
            "blue_sees other than complement", lambda game: game.blue_sees != "complement"
        ),
    )
    blue_sees: str = setting(
        "none",
        "how much of the goal blue sees; complement: each seat sees one half",
        choices=(*_VISIBLE, "complement"),
    )
    optimal_mask: bool = setting(False, "an oracle: seat 0 may make only moves that can be optimal")

    turn_based = True

    def __post_init__(self) -> None:
        check_settings(self)
        if self.turns % 2:
            raise UserError(f"turns must be 2, 4, 6 or 8, not {self.turns}.")

    @property
    def cells(self) -> int:
        """Return the number of cells on the board."""
        return self.side**2

    @property
    def observation_spec(self) -> Box:
        return Box((8 * self.cells + self.turns + 1,), 0.0, 1.0)

    @property
    def action_spec(self) -> Discrete:
        return Discrete(self.cells + 2)

    @property
    def max_steps(self) -> int:
        return self.turns

    def reset(self, key: Array) -> BlocksState:
        goal_key, *keys = jax.random.split(key, 3)
        pair = jax.random.randint(goal_key, (), 0, self.cells * (self.cells - 1))
        red, further = jnp.divmod(pair, self.cells - 1)
        if self.blue_sees == "complement":
            hidden = [first := self._hide(keys[0], "half"), ~first]
        else:
            hidden = list(map(self._hide, keys, (self.red_sees, self.blue_sees)))
        return self.reset_with({"goal": [red, (red + 1 + further) % self.cells], "hidden": hidden})

    def reset_with(self, draws: Draws) -> BlocksState:
        goal, hidden = jnp.asarray(draws["goal"], jnp.int32), jnp.asarray(draws["hidden"], bool)
        off = jnp.full(2, self.cells, jnp.int32)
        return BlocksState(goal, hidden, off, jnp.int32(0), jnp.float32(0))

    def _advance(self, state: BlocksState, actions: Array) -> BlocksState:
        own, place = self.acting(state), actions[state.stage % 2]
        moved = jnp.where(own, place, jnp.where(state.blocks == place, self.cells, state.blocks))
        blocks, stage = jnp.where(place > self.cells, state.blocks, moved), state.stage + 1
        red, blue = blocks == state.goal
        if self.inverted:
            red = jnp.all(blocks != state.goal[0])
        score = 20.0 * blue if self.one_sided else 10.0 * red + 10.0 * blue
        score = jnp.float32(score) * (stage == self.turns)
        return state._replace(blocks=blocks, stage=stage, score=score)

    def acting(self, state: BlocksState) -> Array:
        return (jnp.arange(2) == state.stage % 2) & ~self._over(state)

    def observe(self, state: BlocksState, view: str | None = None) -> Array:
        self.view_spec(view)
        goals = jnp.where(state.hidden, HIDDEN, self._codes(state.goal))
        codes = jnp.hstack([goals, jnp.tile(self._codes(state.blocks), (2, 1))])
        clock = jnp.tile(one_hot(state.stage, self.turns + 1), (2, 1))
        return jnp.hstack([one_hot(codes, 4).reshape(2, -1), clock])

    def render(self, state: BlocksState) -> str:
        goal, board = (
            np.array(list(".?RB"))[np.asarray(self._codes(x))].reshape(self.side, -1)
            for x in (state.goal, state.blocks)
        )
        rows = [f"{' '.join(a)}   {' '.join(b)}" for a, b in zip(goal, board, strict=True)]
        facts = "goal, board", f"move {state.stage}/{self.turns}"
        return "\n".join([self._line(state, ["red to move", "blue to move"], *facts), *rows])

    def sketch(self, state: BlocksState) -> Sketch:
        """Draw the goal on the left and the board on the right, with a wall between them."""
        walls = np.tile(np.arange(2 * self.side + 1)[:, None] == self.side, self.side)
        pieces = [
            (left + cell % self.side, cell // self.side, colour, colour[0].upper())
            for left, cells in ((0, state.goal), (self.side + 1, state.blocks))
            for cell, colour in zip(cells.tolist(), ("red", "blue"), strict=True)
            if cell < self.cells
        ]
        caption = f"goal | board   move {state.stage} of {self.turns}   score {state.score:g}"
        return Sketch(caption, walls, pieces)

    def good_actions(self, state: BlocksState) -> Array:
        """Allow any cell but blue's goal as a signal, and only red's goal on red's last move."""
        actions = jnp.arange(self.action_spec.n)
        signals = (actions < self.cells) & (actions != state.goal[1])
        own = jnp.where(state.stage == self.turns - 2, actions == state.goal[0], signals)
        return own | ~self.acting(state)[0]

    @property
    def table_shape(self) -> tuple[int, int]:
        return self.cells, self.cells

    def table_action(self, table: Array, obs: Array) -> Array:
        """Answer red's cell from the lookup table on the first move, and pass after that."""
        red = obs[4 * self.cells : 8 * self.cells].reshape(self.cells, 4)[:, RED] > 0
        answers = jnp.any(red) & (obs[8 * self.cells + 1] > 0)
        return jnp.where(answers, table[jnp.argmax(red)], self.cells + 1)

    def hand_made(self, test: bool = False) -> list[Policy]:
        if self.side != 2:
            raise UserError(
                "Blocks has hand-made partners only for side=2. Name your own as table-DIGITS."
            )
        return [self.table_partner(digits) for digits in _TABLES[test].split()]

    def marginal(self) -> tuple[np.ndarray, np.ndarray]:
        """Return red's first observation of each goal, fully visible, and its good moves."""

        def first_move(goal: Array) -> tuple[Array, Array]:
            state = self.reset_with({"goal": goal, "hidden": np.zeros((2, self.cells))})
            return self.observe(state)[0], self.good_actions(state)

        goals = np.array(list(itertools.permutations(range(self.cells), 2)))
        obs, good = map(np.asarray, jax.jit(jax.vmap(first_move))(goals))
        return obs, good / good.sum(axis=1, keepdims=True)

    def _codes(self, places: Array) -> Array:
        cells = jnp.arange(self.cells)
        return jnp.where(cells == places[0], RED, jnp.where(cells == places[1], BLUE, EMPTY))

    def _hide(self, key: Array, visible: str) -> Array:
        if visible == "half":
            return jax.random.permutation(key, self.cells) < self.cells // 2
        hidden = jax.random.bernoulli(key) if visible == "either" else visible == "none"
        return jnp.full(self.cells, hidden)
