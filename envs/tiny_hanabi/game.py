"""Implement Tiny Hanabi, from Foerster et al., arXiv:1811.01458."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.capabilities import Labelled, PublicPart, Redraws, ShowsSecondMove
from jaxmarl_coop.env import Box, Discrete, Draws
from jaxmarl_coop.env.unseen import Unseen
from jaxmarl_coop.errors import unknown

from .._shared.tiny_game import TinyGame, legalise, one_hot, or_wait

CARDS, MOVES = 2, 3
WAIT = MOVES

# [seat 0's card, seat 1's card, seat 0's move, seat 1's move]
PAYOFFS = np.array(
    [
        [[[10, 0, 0], [4, 8, 4], [10, 0, 0]], [[0, 0, 10], [4, 8, 4], [0, 0, 10]]],
        [[[0, 0, 10], [4, 8, 4], [0, 0, 0]], [[10, 0, 0], [4, 8, 4], [10, 0, 0]]],
    ],
    np.float32,
)

_VIEW_SIZES = {"plain": 10, "sad": 10 + MOVES}


class TinyHanabiState(NamedTuple):
    cards: Array  # int32[2]
    first_move: Array  # int32[], seat 0's action, or -1
    shown_move: Array  # int32[], the unplayed move shown beside it, or -1
    stage: Array  # int32[], the seat on turn, or 2 at the end
    score: Array  # f32[]


@dataclasses.dataclass(frozen=True)
class TinyHanabi(TinyGame[TinyHanabiState], PublicPart, ShowsSecondMove, Labelled, Redraws):
    """Each seat holds a private card. Seat 0 moves; seat 1 sees that move and replies.

    Move 1 is safe and earns 8. To earn 10 the first move must tell the card, in the one code that
    works: move 2 with card 0, and move 0 with card 1.

    Observation: f32[10], one-hot blocks. Private: the seat's own card (2). Public: the seat (2),
        the stage (3) and seat 0's move (3). The view "sad" adds the move shown beside it (3).
    Action: 0 to 2 for the seat on turn, and only the no-op 3 for the other. An illegal action is
        flagged and played as 0.
    Reward: shared, from `PAYOFFS`, after the second move.
    Ending: terminated after the second move.
    Draws: `cards`, int[2] of 0 or 1, at reset; none at a step.
    Labels: "partner_card", which is also what a seat cannot see.
    """

    observation_spec = Box((_VIEW_SIZES["plain"],), 0.0, 1.0)
    action_spec = Discrete(MOVES + 1)
    max_steps = 2
    turn_based = True
    default_view = "plain"

    def view_spec(self, view: str | None = None) -> Box:
        view = self.default_view if view is None else view
        if view not in _VIEW_SIZES:
            raise unknown("view of TinyHanabi", view, _VIEW_SIZES)
        return Box((_VIEW_SIZES[view],), 0.0, 1.0)

    def reset(self, key: Array) -> TinyHanabiState:
        return self.reset_with({"cards": jax.random.bernoulli(key, shape=(2,))})

    def reset_with(self, draws: Draws) -> TinyHanabiState:
        cards = jnp.asarray(draws["cards"], jnp.int32)
        return TinyHanabiState(cards, jnp.int32(-1), jnp.int32(-1), jnp.int32(0), jnp.float32(0))

    def _advance(self, state: TinyHanabiState, actions: Array) -> TinyHanabiState:
        opening = state.stage == 0
        first_move = jnp.where(opening, actions[0], state.first_move)
        payoff = jnp.asarray(PAYOFFS)[*state.cards, first_move, jnp.where(opening, 0, actions[1])]
        return state._replace(
            first_move=first_move,
            shown_move=jnp.where(opening, first_move, state.shown_move),
            stage=state.stage + 1,
            score=jnp.where(opening, state.score, payoff),
        )

    def legal_actions(self, state: TinyHanabiState) -> Array:
        return or_wait(np.ones((2, MOVES), bool), self.acting(state))

    def observe(self, state: TinyHanabiState, view: str | None = None) -> Array:
        (size,) = self.view_spec(view).shape
        moves = one_hot(state.first_move, MOVES), one_hot(state.shown_move, MOVES)
        return jnp.hstack([one_hot(state.cards, CARDS), self._public(state, *moves)])[:, :size]

    def render(self, state: TinyHanabiState) -> str:
        first, second = np.asarray(state.cards)
        move = int(state.first_move) if state.first_move >= 0 else "none yet"
        facts = f"cards: {first}, {second}", f"first move: {move}"
        return self._line(state, ["seat 0 to move", "seat 1 to move"], *facts)

    def public_start(self, view: str | None = None) -> int:
        return CARDS

    def view_with_second_move(self, view: str | None = None) -> str:
        self.view_spec(view)
        return "sad"

    def show_second_move(
        self, before: TinyHanabiState, after: TinyHanabiState, actions: ArrayLike
    ) -> TinyHanabiState:
        # Only the opening is shown: nobody acts on what follows the reply.
        shown, _ = legalise(jnp.asarray(actions, jnp.int32), self.legal_actions(before))
        return after._replace(shown_move=jnp.where(before.stage == 0, shown[0], after.shown_move))

    def label_shapes(self) -> dict[str, tuple[int, int]]:
        return {"partner_card": (1, CARDS)}

    def labels(self, state: TinyHanabiState, seat: ArrayLike, kind: str | None = None) -> Array:
        if kind is not None and kind not in self.label_shapes():
            raise unknown("label of TinyHanabi", kind, self.label_shapes())
        return jnp.flip(state.cards)[seat][None]

    def unseen(self, state: TinyHanabiState, seat: ArrayLike) -> Unseen:
        anything = jnp.ones((1, CARDS), bool)
        return Unseen(self.labels(state, seat), anything, jnp.ones(CARDS, jnp.int32))

    def with_unseen(self, state: TinyHanabiState, seat: ArrayLike, items: Array) -> TinyHanabiState:
        theirs = jnp.asarray(items, jnp.int32)[0]
        return state._replace(cards=jnp.where(jnp.arange(2) == seat, state.cards, theirs))
