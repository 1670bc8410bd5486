"""Games made to expose one fault of a learner each."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxmarl_coop import Box, Discrete, Env, Outcome
from jaxmarl_coop.capabilities import Digested, Shaped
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
class Encouraged(Counter, Shaped):
    """Seat i earns a shaped reward of 10·(i + 1) on every step."""

    def shaped_reward(self, before, after):
        return 10.0 * (jnp.arange(self.agents) + 1) * (after.time - before.time)


@dataclasses.dataclass(frozen=True)
class Brief(Counter, Digested):
    """The digest leaves out the game's tag."""

    def digest_view(self):
        return "brief"

    def view_spec(self, view=None):
        return Box((2,)) if view else self.observation_spec

    def observe(self, state, view=None):
        return super().observe(state)[:, bool(view) :]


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
class Exam(Counter):
    """Each seat earns 1 on every step that it names the bit in sight. A third action is illegal.

    Half of the games end after one step, and the others are cut after five, with no clock in
    sight. So at a discount of 0.9 the best play is worth 1 in the first and 10 in the others.
    With `secret`, odd seats must name the other bit, and no seat can see which it is.
    """

    agents: int = 2
    secret: bool = False

    observation_spec = Box((4,))

    def over(self, state):
        return state.time >= jnp.where(state.tag & 2, 1, self.length)

    def answers(self, state):
        return (state.tag + self.secret * jnp.arange(self.agents)) % 2

    def step(self, key, state, actions):
        acting, actions = self.acting(state), jnp.asarray(actions)
        illegal = acting & (actions == 2)
        # An illegal move poisons whatever learns from it.
        reward = jnp.where(illegal, jnp.nan, 1.0 * (acting & (actions == self.answers(state))))
        reached = State(state.tag, state.time + acting.any(), state.score + reward.sum())
        over, ends = self.over(reached), state.tag & 2 > 0
        return reached, Outcome(reward, over & ends, over & ~ends, reward.sum(), illegal)

    def observe(self, state, view=None):
        return jnp.tile(jax.nn.one_hot(state.tag % 4, 4), (self.agents, 1))

    def legal_actions(self, state):
        return jnp.tile(jnp.arange(3) < 2, (self.agents, 1))


@dataclasses.dataclass(frozen=True)
class Steering(Constant):
    """One step, which costs the squared distance to (1, 3) or (3, 1), by the bit in sight."""

    length: int = 1

    action_spec = Box((2,), 0.0, 4.0)

    def step(self, key, state, actions):
        goal = jnp.where(state.tag % 2, jnp.array([1, 3]), jnp.array([3, 1]))
        reward = -jnp.square(actions - goal).sum(axis=-1) * self.acting(state)
        reached = State(state.tag, jnp.int32(1), state.score + reward.sum())
        outside = ((actions < 0) | (actions > 4)).any(axis=-1)
        return reached, Outcome(reward, jnp.bool_(True), jnp.bool_(False), reward.sum(), outside)

    def observe(self, state, view=None):
        return jnp.tile(jax.nn.one_hot(state.tag % 2, 3), (self.agents, 1))


@dataclasses.dataclass(frozen=True)
class Crane(Constant):
    """One step, which costs the distance to `goal`. Each axis has bounds of its own.

    The first two are closed, the third is open above, and the last is open on both sides.
    """

    length: int = 1

    goal = (0.5, 18.0, 6.0, -1.0)

    @property
    def action_spec(self):
        return Box((4,), jnp.array([-1, 10, 5, -jnp.inf]), [1, 20, jnp.inf, jnp.inf])

    def step(self, key, state, actions):
        actions, spec = jnp.asarray(actions), self.action_spec
        reward = -jnp.abs(actions - jnp.array(self.goal)).sum(axis=-1)
        # An action outside its bounds poisons the score, and whatever learns from it.
        inside = ((actions >= spec.low) & (actions <= spec.high)).all(axis=-1)
        reward = jnp.where(self.acting(state), jnp.where(inside, reward, jnp.nan), 0)
        reached = State(state.tag, jnp.int32(1), state.score + reward.sum())
        nobody = jnp.zeros(self.agents, bool)
        return reached, Outcome(reward, jnp.bool_(True), jnp.bool_(False), reward.sum(), nobody)


@dataclasses.dataclass(frozen=True)
class Unscored(Recall):
    """Its rewards are finite, but its score is NaN."""

    def metrics(self, state):
        return {"score": jnp.float32(jnp.nan)}
