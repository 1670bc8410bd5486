"""Implement cat or dog, from Hu et al., "Off-Belief Learning"."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.capabilities import PublicPart, Redraws, Symmetric
from jaxmarl_coop.env import Box, Discrete, Draws
from jaxmarl_coop.env.unseen import Unseen

from .._shared.tiny_game import TinyGame, one_hot, or_wait

PETS = ("cat", "dog")
ACTIONS = ("light on", "light off", "remove barrier", "bail out", "guess cat", "guess dog", "wait")
LIGHT_ON, LIGHT_OFF, BARRIER, BAIL, GUESS_CAT, GUESS_DOG, WAIT = range(len(ACTIONS))

_MOVES = np.array([np.arange(WAIT) <= BAIL, np.arange(WAIT) >= BAIL])  # Alice's, Bob's


class CatOrDogState(NamedTuple):
    pet: Array  # int32[], 0 for the cat and 1 for the dog
    first_move: Array  # int32[], Alice's action, or -1
    stage: Array  # int32[], 0 on Alice's turn, 1 on Bob's, 2 at the end
    score: Array  # f32[]


@dataclasses.dataclass(frozen=True)
class CatOrDog(TinyGame[CatOrDogState], Symmetric, PublicPart, Redraws):
    """Alice (seat 0) sees a pet and moves; Bob (seat 1) sees her move and may guess the pet.

    The light allows two mirror-image codes worth 10, which fail against each other. Removing the
    barrier is worth 5 with any partner who believes their eyes.

    Observation: f32[13], one-hot blocks. Private: the pet (2), for Alice alone. Public: the seat
        (2), the stage (3), Alice's move (4) and the pet once the barrier is gone (2).
    Action: one of the 7 `ACTIONS`. Alice has 0 to 3 and Bob 3 to 5; a waiting seat has only 6.
        An illegal action is flagged and played as the lowest legal one.
    Reward: shared. Alice: 0 for the light, -5 for the barrier, 1 for bailing out. Bob: 0.5 for
        bailing out, 10 for a right guess, -10 for a wrong one.
    Ending: terminated when Alice bails out or Bob has moved.
    Draws: `pet`, 0 or 1, at reset; none at a step.
    Symmetry: int32[], 1 to swap light on and off.
    Unseen: the pet, for Bob while the barrier stands.
    """

    observation_spec = Box((13,), 0.0, 1.0)
    action_spec = Discrete(len(ACTIONS))
    max_steps = 2
    turn_based = True

    def reset(self, key: Array) -> CatOrDogState:
        return self.reset_with({"pet": jax.random.bernoulli(key)})

    def reset_with(self, draws: Draws) -> CatOrDogState:
        pet = jnp.asarray(draws["pet"], jnp.int32)
        return CatOrDogState(pet, jnp.int32(-1), jnp.int32(0), jnp.float32(0))

    def _advance(self, state: CatOrDogState, actions: Array) -> CatOrDogState:
        alice, bob = actions
        # The waiting seat's action is WAIT, which pays nothing.
        payoff = jnp.select(
            [alice == BARRIER, alice == BAIL, bob == BAIL, bob == GUESS_CAT + state.pet],
            [-5.0, 1.0, 0.5, 10.0],
            jnp.where(bob == WAIT, 0.0, -10.0),
        )
        return state._replace(
            first_move=jnp.where(state.stage == 0, alice, state.first_move),
            stage=jnp.where(alice == BAIL, self.max_steps, state.stage + 1),
            score=state.score + payoff.astype(jnp.float32),
        )

    def legal_actions(self, state: CatOrDogState) -> Array:
        return or_wait(_MOVES, self.acting(state))

    def observe(self, state: CatOrDogState, view: str | None = None) -> Array:
        self.view_spec(view)
        pet = one_hot(state.pet, 2)
        move = one_hot(state.first_move, BAIL + 1)
        private = jnp.stack([pet, jnp.zeros_like(pet)])
        return jnp.hstack([private, self._public(state, move, pet * move[BARRIER])])

    def render(self, state: CatOrDogState) -> str:
        move = ACTIONS[int(state.first_move)] if state.first_move >= 0 else "nothing yet"
        facts = f"pet: {PETS[int(state.pet)]}", f"Alice: {move}"
        return self._line(state, ["Alice to move", "Bob to move"], *facts)

    def public_start(self, view: str | None = None) -> int:
        return len(PETS)

    def unseen(self, state: CatOrDogState, seat: ArrayLike) -> Unseen:
        hidden = jnp.equal(seat, 1) & (state.first_move != BARRIER)
        allowed = hidden | (jnp.arange(len(PETS)) == state.pet)
        return Unseen(state.pet[None], allowed[None], jnp.ones(len(PETS), jnp.int32))

    def with_unseen(self, state: CatOrDogState, seat: ArrayLike, items: Array) -> CatOrDogState:
        return state._replace(pet=jnp.asarray(items, jnp.int32)[0])

    def identity_symmetry(self) -> Array:
        return jnp.int32(0)

    def draw_symmetry(self, key: Array) -> Array:
        return jax.random.bernoulli(key).astype(jnp.int32)

    def relabel(self, state: CatOrDogState, symmetry: Array) -> CatOrDogState:
        # A swap is its own inverse.
        return state._replace(first_move=self.true_action(state.first_move, symmetry))

    def true_action(self, action: ArrayLike, symmetry: Array) -> Array:
        action = jnp.asarray(action, jnp.int32)
        return jnp.where((action == LIGHT_ON) | (action == LIGHT_OFF), action ^ symmetry, action)
