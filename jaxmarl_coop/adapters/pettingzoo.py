"""Present our games through PettingZoo's two interfaces, one game at a time on the host."""

import functools
import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from .. import registry
from .._extras import check_extra
from ..capabilities import GlobalState
from ..env import Box, Discrete, Env
from ..errors import UserError, unknown

check_extra("pettingzoo", "pettingzoo", __name__)

from gymnasium import spaces  # noqa: E402
from pettingzoo import AECEnv, ParallelEnv  # noqa: E402
from pettingzoo.utils.conversions import parallel_to_aec  # noqa: E402
from pettingzoo.utils.wrappers import OrderEnforcingWrapper  # noqa: E402

_RENDER_MODES = ["ansi", "human"]


def parallel_env(name: str, render_mode: str | None = None, **options: Any) -> "Parallel":
    """Return the game `name` as a `ParallelEnv`, in which all agents act at once."""
    return Parallel(registry.make(name, **options), render_mode)


def aec_env(name: str, render_mode: str | None = None, **options: Any) -> Any:
    """Return the game `name` as an `AECEnv`. A turn-based game asks only the agent on turn."""
    game = parallel_env(name, render_mode, **options)
    return OrderEnforcingWrapper(Turns(game)) if game.env.turn_based else parallel_to_aec(game)


class _Snapshot(NamedTuple):
    obs: Any  # f32[agents, ...]
    legal: Any  # bool[agents, actions], or None
    acting: Any  # bool[agents]
    metrics: dict[str, Any]


class _Spaces:
    """PettingZoo wants the same space objects on every call, so they are built once."""

    observation_spaces: dict[str, Any]
    action_spaces: dict[str, Any]

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]


class Parallel(_Spaces, ParallelEnv):
    """This wraps `env` as a PettingZoo `ParallelEnv`.

    With discrete actions an observation is `{"observation", "action_mask"}`. An agent that is not
    acting may be left out of a step's actions. An action that is missing, malformed or illegal is a
    `UserError`, and the game stays as it was.
    """

    def __init__(self, env: Env[Any], render_mode: str | None = None) -> None:
        if render_mode not in (None, *_RENDER_MODES):
            raise unknown("render_mode", render_mode, _RENDER_MODES)
        self.env, self.render_mode = env, render_mode
        name = registry.describe(env)[0]
        self.metadata = {"name": name, "render_modes": _RENDER_MODES, "is_parallelizable": True}
        self.possible_agents = [f"agent_{seat}" for seat in range(env.num_agents)]
        self.agents: list[str] = []
        self.observation_spaces = {x: _observation_space(env) for x in self.possible_agents}
        self.action_spaces = {x: _space(env.action_spec) for x in self.possible_agents}
        self.state_space = _space(_state_spec(env))
        self._key = jax.random.key(secrets.randbits(31))
        self._state: Any = None

    def reset(
        self, seed: int | None = None, options: Any = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Start a game, and return observations and infos. A seed restarts the random keys."""
        key = self._key if seed is None else jax.random.key(int(seed) % 2**32)
        self._key, self._state, now = _reset(self.env, key)
        self.agents = list(self.possible_agents)
        return self._observe(now)

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        """Play a step, and return observations, rewards, terminations, truncations and infos."""
        if not self.agents:
            raise UserError("no game is under way: call reset().")
        stacked = self._checked(actions)
        self._key, self._state, outcome, now = _step(self.env, self._key, self._state, stacked)
        (obs, infos), outcome = self._observe(now), jax.device_get(outcome)
        rewards = dict(zip(self.agents, outcome.reward.tolist(), strict=True))
        flags = (dict.fromkeys(obs, bool(x)) for x in (outcome.terminated, outcome.truncated))
        self.agents = [] if outcome.done else self.agents
        return obs, rewards, *flags, infos

    def state(self) -> np.ndarray:
        """Return the game's global state, or else all observations."""
        if isinstance(self.env, GlobalState):
            return np.array(self.env.global_state(self._state))
        return np.array(self._now.obs)

    def render(self) -> str | None:
        """Return the state as text in the mode `ansi`, or print it in the mode `human`."""
        text = self.env.render(self._state) if self.render_mode else None
        if self.render_mode == "human":
            print(text)
        return text if self.render_mode == "ansi" else None

    def _observe(self, now: _Snapshot) -> tuple[dict[str, Any], dict[str, Any]]:
        self._now = now = jax.device_get(now)
        obs, infos, metrics = {}, {}, {name: float(x) for name, x in now.metrics.items()}
        for seat, agent in enumerate(self.possible_agents):
            obs[agent] = np.array(now.obs[seat])
            infos[agent] = metrics | {"acting": bool(now.acting[seat])}
            if now.legal is not None:
                mask = now.legal[seat].astype(np.int8)
                obs[agent] = {"observation": obs[agent], "action_mask": mask}  # type: ignore[assignment]
        return obs, infos

    def _checked(self, actions: Mapping[str, Any]) -> np.ndarray:
        """Stack the actions, and refuse a bad one, which JAX would clamp or carry on silently."""
        for agent in actions.keys() - set(self.agents):
            raise unknown("agent", agent, self.agents)
        spec = self.env.action_spec
        shape, dtype = (spec.shape, np.float32) if isinstance(spec, Box) else ((), np.int32)
        stacked = np.zeros((len(self.agents), *shape), dtype)
        for seat in np.flatnonzero(self._now.acting):
            agent = self.agents[seat]
            action = np.asarray(given := actions.get(agent))
            if isinstance(spec, Box):
                wanted = f"finite numbers of shape {shape}"
                valid = action.dtype.kind in "iuf" and np.isfinite(action).all()
            else:
                legal = np.flatnonzero(self._now.legal[seat]).tolist()
                wanted = f"one of {legal}"
                valid = action.dtype.kind in "iu" and np.isin(action, legal).all()
            if not valid or action.size != stacked[seat].size:
                raise UserError(f"the action of {agent} must be {wanted}, not {given!r}.")
            stacked[seat] = action.reshape(shape)
        return stacked


class Turns(_Spaces, AECEnv):
    """This wraps a turn-based game as a PettingZoo `AECEnv`, in which each `step` is one move."""

    def __init__(self, game: Parallel) -> None:
        self.game, self.render_mode, self.state_space = game, game.render_mode, game.state_space
        self.metadata = game.metadata | {"is_parallelizable": False}
        self.possible_agents = game.possible_agents
        self.observation_spaces, self.action_spaces = game.observation_spaces, game.action_spaces

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        """Start a new game."""
        self._obs, self.infos = self.game.reset(seed, options)
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self._cumulative_rewards, self.truncations = dict(self.rewards), dict(self.terminations)
        self._select_agent()

    def step(self, action: Any) -> None:
        """Play the move of `agent_selection`, which must be None once the game is over."""
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        results = self.game.step({agent: action})
        self._obs, self.rewards, self.terminations, self.truncations, self.infos = results
        self._cumulative_rewards[agent] = 0.0
        self._accumulate_rewards()
        self._select_agent()

    def observe(self, agent: str) -> Any:
        """Return the observation of any agent, on turn or not."""
        return self._obs[agent]

    def state(self) -> np.ndarray:
        """Return the game's global state, or else all observations."""
        return self.game.state()

    def render(self) -> str | None:
        """Return the state as text in the mode `ansi`, or print it in the mode `human`."""
        return self.game.render()

    def close(self) -> None:
        """Do nothing, since the game holds no resources."""

    def _select_agent(self) -> None:
        self.agent_selection = max(self.agents, key=lambda agent: self.infos[agent]["acting"])


def _space(spec: Box | Discrete) -> Any:
    if isinstance(spec, Discrete):
        return spaces.Discrete(spec.n)
    return spaces.Box(spec.low, spec.high, spec.shape, np.float32)


def _observation_space(env: Env[Any]) -> Any:
    if not isinstance(env.action_spec, Discrete):
        return _space(env.observation_spec)
    mask = spaces.Box(0, 1, (env.action_spec.n,), np.int8)
    return spaces.Dict({"observation": _space(env.observation_spec), "action_mask": mask})


def _state_spec(env: Env[Any]) -> Box:
    if isinstance(env, GlobalState):
        return env.global_state_spec
    own = env.observation_spec
    return Box((env.num_agents, *own.shape), own.low, own.high)


def _snapshot(env: Env[Any], state: Any) -> _Snapshot:
    legal = env.legal_actions(state) if isinstance(env.action_spec, Discrete) else None
    return _Snapshot(env.observe(state), legal, env.acting(state), env.metrics(state))


@functools.partial(jax.jit, static_argnums=0)
def _reset(env: Env[Any], key: Array) -> tuple[Array, Any, _Snapshot]:
    key, own = jax.random.split(key)
    return key, (state := env.reset(own)), _snapshot(env, state)


@functools.partial(jax.jit, static_argnums=0)
def _step(
    env: Env[Any], key: Array, state: Any, actions: Array
) -> tuple[Array, Any, Any, _Snapshot]:
    key, own = jax.random.split(key)
    state, outcome = env.step(own, state, actions)
    return key, state, outcome, _snapshot(env, state)
