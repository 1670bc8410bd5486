"""Present the rules of Org as an `Env`."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.capabilities import Solved
from jaxmarl_coop.env import Box, Discrete, Draws, Env, Outcome, check_draws, select, shaped
from jaxmarl_coop.settings import check_settings, setting

from . import rules, solver
from .rules import State


@dataclasses.dataclass(frozen=True)
class Org(Env[State], Solved):
    """Each agent works for itself, for the group, or in balance (He et al., arXiv:2010.08030).

    Selfishness pays, and costs health. A step that leaves the health at 0 pays -100.

    Observation: f32[6], the level of health before the last step and after it, one-hot; the same
        for all. In `many-agent`, f32[1]: the level.
    Action: self, balance, group. Any other number is flagged, and played as balance.
    Reward: shared, plus a tenth of the previous reward. In `many-agent` that tenth is left out, and
        each agent gets 4, 1 or 0 more for its own action. The score sums the agents' mean reward.
    Ending: truncated after 30 steps.
    Metrics: `score` and `health`.

    Example:
        >>> round(Org(agents=20).optimum(), 2)
        176.48
    """

    scripted_players: ClassVar = {
        "always-balance": "envs.org.players:AlwaysBalance",
        "optimal": "envs.org.players:Optimal",
    }

    agents: int = setting(2, "the number of agents", low=2, high=1000)
    variant: str = setting(
        "default",
        "default: the two-agent game, extended to any number; many-agent: that paper's own game",
        choices=("default", "many-agent"),
    )

    action_spec = Discrete(len(rules.ACTIONS))
    max_steps = rules.STEPS

    def __post_init__(self) -> None:
        check_settings(self)

    @property
    def many(self) -> bool:
        """Return whether this is the `many-agent` variant."""
        return self.variant == "many-agent"

    @property
    def num_agents(self) -> int:
        return self.agents

    @property
    def observation_spec(self) -> Box:
        return Box((1,), 0.0, rules.LEVELS - 1.0) if self.many else Box((6,), 0.0, 1.0)

    def reset(self, key: Array) -> State:
        return self.reset_with({})

    def reset_with(self, draws: Draws) -> State:
        check_draws(draws, ())
        health, zero = jnp.int32(rules.FIRST_HEALTH), jnp.float32(0)
        return State(health, rules.level(health), zero, jnp.int32(0), zero)

    def step(self, key: Array, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        return self.step_with({}, state, actions)

    def step_with(self, draws: Draws, state: State, actions: ArrayLike) -> tuple[State, Outcome]:
        check_draws(draws, ())
        actions = shaped("actions", actions, jnp.int32, (self.agents,))
        illegal, over = (actions < 0) | (actions > rules.GROUP), state.step >= rules.STEPS
        actions = jnp.where(illegal, rules.BALANCE, actions)
        counts = jnp.sum(actions == rules.SELF), jnp.sum(actions == rules.GROUP)
        change = rules.change(*counts, self.agents, self.many)
        health = jnp.clip(state.health + change, 0, rules.HEALTHS - 1).astype(jnp.int32)
        base = jnp.where(health == 0, rules.COLLAPSE, rules.payoff(*counts, self.agents, self.many))
        if self.many:
            reward = jnp.float32(base) + jnp.asarray(rules.OWN_BONUS, jnp.float32)[actions]
            team = jnp.mean(reward)
        else:
            team = jnp.float32(base) + rules.ECHO * state.last_reward
            reward = jnp.full(self.agents, team)
        moved = State(health, rules.level(state.health), team, state.step + 1, state.score + team)
        reached = select(over, state, moved)
        return reached, Outcome(
            reward=jnp.where(over, 0, reward),
            terminated=jnp.bool_(False),
            truncated=reached.step >= rules.STEPS,
            team_reward=jnp.where(over, 0, team),
            illegal=illegal & ~over,
        )

    def observe(self, state: State, view: str | None = None) -> Array:
        return jnp.tile(self.observe_packed(state, 0, view), (self.agents, 1))

    def observe_packed(self, state: State, seat: ArrayLike, view: str | None = None) -> Array:
        self.view_spec(view)
        now = rules.level(state.health)
        if self.many:
            return jnp.float32(now)[None]
        levels = jnp.stack([state.last_level, now])
        return jax.nn.one_hot(levels, rules.LEVELS, dtype=jnp.float32).ravel()

    def seat_legal_actions(self, state: State, seat: ArrayLike) -> Array:
        return jnp.ones(len(rules.ACTIONS), bool)

    def acting(self, state: State) -> Array:
        return jnp.full(self.agents, state.step < rules.STEPS)

    def metrics(self, state: State) -> dict[str, Array]:
        return {"score": state.score, "health": jnp.float32(state.health)}

    def render(self, state: State) -> str:
        health, _, reward, step, score = map(np.asarray, state)
        return (
            f"step {step}/{rules.STEPS} | health {health} (level {rules.level(health)}) | "
            f"reward {reward:g} | score {score:g}"
        )

    def optimum(self) -> float:
        return solver.solve(self.agents, self.many)[0]
