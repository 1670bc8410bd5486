"""Games made to expose one fault of a learner each."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxmarl_coop import Box, Discrete, Env, Outcome
from jaxmarl_coop.env import select


class State(NamedTuple):
    tag: jax.Array  # drawn at reset
    time: jax.Array
    score: jax.Array


@dataclasses.dataclass(frozen=True)
class Counter(Env):
    """Observes (tag, time, seat), so that any stored step says where it came from.

    A game lasts `length - tag % spread` steps. Of three actions, `time % 3` is illegal.
    """

    agents: int = 3
    length: int = 5
    spread: int = 1
    truncate: bool = False
    turns: bool = False

    num_agents = property(lambda self: self.agents)
    max_steps = property(lambda self: self.length)
    turn_based = property(lambda self: self.turns)
    observation_spec = Box((3,))
    action_spec = Discrete(3)

    def reset(self, key):
        return State(jax.random.randint(key, (), 0, 2**20), jnp.int32(0), jnp.float32(0))

    def over(self, state):
        return state.time >= self.length - state.tag % self.spread

    def pay(self, state, actions):
        return state.time + 1.0

    def step(self, key, state, actions):
        actions = jnp.asarray(actions)
        moved = State(state.tag, state.time + 1, state.score + self.pay(state, actions))
        reached = select(self.over(state), state, moved)
        reward, over = reached.score - state.score, self.over(reached)
        illegal = self.acting(state) & ~self.legal_actions(state)[jnp.arange(self.agents), actions]
        flags = over & (not self.truncate), over & self.truncate
        return reached, Outcome(jnp.full(self.agents, reward), *flags, reward, illegal)

    def observe(self, state, view=None):
        columns = state.tag / 2**20, state.time, jnp.arange(self.agents)
        return jnp.stack(jnp.broadcast_arrays(*columns), axis=-1).astype(jnp.float32)

    def legal_actions(self, state):
        return jnp.tile(jnp.arange(3) != state.time % 3, (self.agents, 1))

    def mover(self, state):
        return state.time % self.agents

    def acting(self, state):
        on_turn = (jnp.arange(self.agents) == self.mover(state)) | (not self.turns)
        return on_turn & ~self.over(state)

    def metrics(self, state):
        return {"score": state.score}


@dataclasses.dataclass(frozen=True)
class Constant(Counter):
    """One observation, and a reward of 1 whatever is done."""

    agents: int = 1

    def pay(self, state, actions):
        return 1.0

    def observe(self, state, view=None):
        return jnp.ones((self.agents, 3))

    def legal_actions(self, state):
        return jnp.ones((self.agents, 3), bool)


@dataclasses.dataclass(frozen=True)
class Recall(Constant):
    """Seat 0 sees a bit on the first step, and earns 1 for repeating it on the third."""

    agents: int = 2
    length: int = 3
    turns: bool = True

    def pay(self, state, actions):
        return 1.0 * ((state.time == 2) & (actions[0] == state.tag % 2))

    def observe(self, state, view=None):
        cue = jnp.where(state.time == 0, 2 * (state.tag % 2) - 1, 0) * (jnp.arange(2) == 0)
        columns = cue, state.time == 1, state.time == 2
        return jnp.stack(jnp.broadcast_arrays(*columns), axis=-1).astype(jnp.float32)


@dataclasses.dataclass(frozen=True)
class Poisoned(Recall):
    """One game in `rarity` pays NaN."""

    rarity: int = 500

    def pay(self, state, actions):
        return jnp.where(state.tag % self.rarity == 0, jnp.nan, 0.0)

    def metrics(self, state):
        return {"score": jnp.float32(0)}


@dataclasses.dataclass(frozen=True)
class Steering(Constant):
    action_spec = Box((2,), -1.0, 1.0)
