"""Present our games as JaxMARL's `MultiAgentEnv`, and with `wrap` one of those as our `Env`.

In place of `from jaxmarl import make`, write

from jaxmarl_coop.adapters.jaxmarl import make
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from .. import registry
from .._extras import import_jaxmarl
from ..capabilities import GlobalState
from ..env import Box, Discrete, Env, select

_jaxmarl = import_jaxmarl(__name__)
_spaces = _jaxmarl.environments.spaces
_MultiAgentEnv: Any = _jaxmarl.environments.MultiAgentEnv

ByAgent = dict[str, Array]

# For the game that both libraries have: JaxMARL's names of options, and the view that it shows.
_THEIR_NAMES = {
    "num_agents": "players",
    "num_colors": "colors",
    "num_ranks": "ranks",
    "max_info_tokens": "max_information_tokens",
}
_THEIR_DEFAULTS = {"hanabi": {"observation": "v0"}}


def make(env_id: str, **options: Any) -> Any:
    """Return our game of this name as a `MultiAgentEnv`, or else JaxMARL's own game."""
    if env_id not in registry.GAMES and env_id in _jaxmarl.registered_envs:
        return _jaxmarl.make(env_id, **options)
    if env_id in _THEIR_DEFAULTS:
        options = _THEIR_DEFAULTS[env_id] | {_THEIR_NAMES.get(k, k): v for k, v in options.items()}
    return JaxMarlEnv(registry.make(env_id, **options))


def wrap(game: Any, name: str) -> Env[Any]:
    """Return a `MultiAgentEnv` that you have built as an `Env`, under the name `jaxmarl:<name>`.

    Runs and policies record only that name, so wrap the game again before you open them.
    """
    return registry.load(registry.JAXMARL_GAMES).wrap(game, name)


class JaxMarlEnv(_MultiAgentEnv):
    """This wraps `env` in dictionaries by agent. `rewards["__all__"]` is the team's reward."""

    def __init__(self, env: Env[Any]) -> None:
        super().__init__(env.num_agents)
        self.env, self.max_steps = env, env.max_steps
        self.observation_spaces = dict.fromkeys(self.agents, _space(env.observation_spec))
        self.action_spaces = dict.fromkeys(self.agents, _space(env.action_spec))
        if isinstance(env.action_spec, Discrete):
            self.num_moves = self.num_actions = env.action_spec.n

    @property
    def name(self) -> str:
        """Return the name of the game's class, by which JaxMARL's wrappers recognise Hanabi."""
        return type(self.env).__name__

    @property
    def agent_classes(self) -> dict[str, list[str]]:
        """Return a single class that holds every agent, since all are alike."""
        return {"agents": self.agents}

    @functools.partial(jax.jit, static_argnums=0)
    def reset(self, key: Array) -> tuple[ByAgent, Any]:
        """Start a new game, and return its observations and its state."""
        state = self.env.reset(key)
        return self.get_obs(state), state

    @functools.partial(jax.jit, static_argnums=0)
    def step(
        self, key: Array, state: Any, actions: ByAgent, reset_state: Any = None
    ) -> tuple[ByAgent, Any, ByAgent, ByAgent, ByAgent]:
        """Do `step_env`, and return the observations and state of a new game if this one ended."""
        step_key, reset_key = jax.random.split(key)
        _, reached, rewards, dones, info = self.step_env(step_key, state, actions)
        fresh = self.env.reset(reset_key) if reset_state is None else reset_state
        state = select(dones["__all__"], fresh, reached)
        return self.get_obs(state), state, rewards, dones, info

    @functools.partial(jax.jit, static_argnums=0)
    def step_env(
        self, key: Array, state: Any, actions: ByAgent
    ) -> tuple[ByAgent, Any, ByAgent, ByAgent, ByAgent]:
        """Play one step, and return the observations, state, rewards, dones and an empty info."""
        shape = getattr(self.env.action_spec, "shape", ())
        stacked = jnp.stack([jnp.reshape(actions[name], shape) for name in self.agents])
        state, outcome = self.env.step(key, state, stacked)
        rewards = self._by_agent(outcome.reward) | {"__all__": outcome.team_reward}
        dones = dict.fromkeys([*self.agents, "__all__"], outcome.done)
        return self.get_obs(state), state, rewards, dones, {}

    def get_obs(self, state: Any) -> ByAgent:
        """Return each agent's observation in the game's default view."""
        return self._by_agent(self.env.observe(state))

    def get_avail_actions(self, state: Any) -> ByAgent:
        """Return each agent's bool[actions] mask of legal actions."""
        return self._by_agent(self.env.legal_actions(state))

    def get_legal_moves(self, state: Any) -> ByAgent:
        """Return `get_avail_actions` as floats, as JaxMARL's Hanabi does."""
        return self._by_agent(self.env.legal_actions(state).astype(jnp.float32))

    def get_world_state(self, state: Any) -> Array:
        """Return the game's global state, or else all observations, as one vector."""
        if isinstance(self.env, GlobalState):
            return self.env.global_state(state).ravel()
        return self.env.observe(state).ravel()

    def render(self, state: Any) -> None:
        """Print the state."""
        print(self.env.render(state))

    def _by_agent(self, values: Array) -> ByAgent:
        return dict(zip(self.agents, values, strict=True))


def _space(spec: Box | Discrete) -> Any:
    if isinstance(spec, Discrete):
        return _spaces.Discrete(spec.n)
    return _spaces.Box(spec.low, spec.high, spec.shape)
