"""One game on the host, move by move, with the policies' choices and values on every turn."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.policy import Policy, as_pytree, from_pytree

from ..game import Hanabi
from ..records.referee import Referee
from ..state import State


class Record(NamedTuple):
    """A Record holds all that is needed to replay a game. Seat 0 moves first."""

    env: Hanabi
    names: list[str]
    deck: list[int]  # card ids in dealing order
    moves: list[int]


class Turn(NamedTuple):
    """A Turn holds a position, with the choice and the values of the mover's policy."""

    state: State
    legal: list[int]  # none once the game is over
    choice: int
    values: np.ndarray | None  # f32[actions], advantages or logits; a scripted player has none


def deal(env: Hanabi, names: Sequence[str], seed: int | Sequence[int] | None) -> Record:
    """Return the record of a new game, which has a shuffled deck and no moves."""
    cards = np.repeat(np.arange(env.max_score), env.copies * env.colors)
    return Record(env, list(names), np.random.default_rng(seed).permutation(cards).tolist(), [])


class Match:
    """A game under way. Even a person's seat has a policy, so that every turn has values."""

    def __init__(self, record: Record, policies: Sequence[Policy], seed: int = 0) -> None:
        self.env, self.names = record.env, record.names
        self.referee, self.turns = Referee(record.env, record.deck), list[Turn]()
        self.given_up = False
        seated = list(policies) * (self.env.players // len(policies))
        self._policies, self._seed = jax.device_put(tuple(map(as_pytree, seated))), seed
        self._memories = [policy.init_memory() for policy in seated]
        hands = np.reshape(record.deck[: self.env.players * self.env.slots], (len(seated), -1))
        self._add_turn(_start(self.env, hands.astype(np.int32)))
        for move in record.moves:
            self.move(move)

    @property
    def record(self) -> Record:
        """The record of the game so far."""
        return Record(self.env, self.names, list(self.referee.deck), list(self.referee.moves))

    @property
    def over(self) -> bool:
        """Whether the game has ended, by the rules or because a person has given up."""
        return self.given_up or not self.turns[-1].legal

    def move(self, action: int) -> None:
        """Make a move. An illegal one is a `UserError`, and changes nothing."""
        if self.given_up:
            raise UserError("the game is already over")
        self.referee.move(action)
        draws = {"card": self.referee.drawn[-1]}
        self._add_turn(_step(self.env, draws, self.turns[-1].state, action))

    def play_on(self, until: int | None = None) -> None:
        """Let the policies move until the end, or the turn of the seat `until`."""
        while not self.over and self.referee.mover != until:
            self.move(self.turns[-1].choice)

    def _add_turn(self, state: State) -> None:
        self._memories, *seen = _consider(
            self.env, self._policies, self._memories, state, self._seed
        )
        state, (legal, choices, values) = jax.device_get((state, seen))
        mover = self.referee.mover
        moves = np.flatnonzero(legal[mover, :-1]).tolist()
        self.turns.append(Turn(state, moves, int(choices[mover]), values[mover]))


_start = jax.jit(lambda env, hands: env.reset_with({"hands": hands}), static_argnums=0)
_step = jax.jit(lambda env, *args: env.step_with(*args)[0], static_argnums=0)


@functools.partial(jax.jit, static_argnums=0)
def _consider(
    env: Hanabi, policies: Sequence[Any], memories: list[Any], state: State, seed: int
) -> tuple[Any, ...]:
    """Return the new memories, the legal moves, and each seat's choice and values."""
    legal, acting = env.legal_actions(state), env.acting(state)
    keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), state.moves_made), env.players)
    team = list(map(from_pytree, policies))
    observed = {view: env.observe(state, view) for view in dict.fromkeys(x.view for x in team)}
    later, choices, values = [], [], []
    for seat, (policy, memory) in enumerate(zip(team, memories, strict=True)):
        obs, own = observed[policy.view][seat], (acting[seat], jnp.int32(seat))
        moved, choice = policy.act(keys[seat], memory, obs, legal[seat], *own)
        consider = getattr(policy, "consider", None)
        later.append(moved)
        choices.append(choice)
        values.append(consider and consider(memory, obs, *own)[1])
    return later, legal, choices, values
