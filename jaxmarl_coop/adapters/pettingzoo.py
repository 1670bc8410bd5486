"""Our games behind PettingZoo's two interfaces, one game at a time on the host."""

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
    """The game `name`, in which all agents act at once."""
    return Parallel(registry.make(name, **options), render_mode)


def aec_env(name: str, render_mode: str | None = None, **options: Any) -> Any:
    """The game `name`, in which agents act in turn. A turn-based one asks only its mover."""
    game = parallel_env(name, render_mode, **options)
    return OrderEnforcingWrapper(Turns(game)) if game.env.turn_based else parallel_to_aec(game)


class _Seen(NamedTuple):
    obs: Any  # f32[agents, ...]
    legal: Any  # bool[agents, actions], or None
    acting: Any  # bool[agents]
    metrics: dict[str, Any]


class Parallel(ParallelEnv):
    """With discrete actions an observation is `{"observation", "action_mask"}`.

    An agent that is not acting may be left out of a step's actions. An action that is missing,
    malformed or illegal is a `UserError`, and the game stays as it was.
    """

    def __init__(self, env: Env[Any], render_mode: str | None = None) -> None:
        if render_mode not in (None, *_RENDER_MODES):
            raise unknown("render_mode", render_mode, _RENDER_MODES)
        self.env, self.render_mode = env, render_mode
        name, whole = registry.describe(env)[0], isinstance(env, GlobalState)
        self.metadata = {"name": name, "render_modes": _RENDER_MODES, "is_parallelizable": True}
        self.possible_agents = [f"agent_{seat}" for seat in range(env.num_agents)]
        self.agents: list[str] = []
        self.observation_spaces = {x: _observation_space(env) for x in self.possible_agents}
        self.action_spaces = {x: _space(env.action_spec) for x in self.possible_agents}
        self.state_space = _space(env.global_state_spec if whole else _all_observations(env))  # type: ignore[attr-defined]
        self._key = jax.random.key(secrets.randbits(31))
        self._state: Any = None

    def observation_space(self, agent: str) -> Any:
        """The same object on every call."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        """The same object on every call."""
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Any = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """A new game. Without a seed, the stream of the last one goes on."""
        key = self._key if seed is None else jax.random.key(int(seed) % 2**32)
        self._key, self._state, seen = _reset(self.env, key)
        self.agents = list(self.possible_agents)
        return self._show(seen)

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        """Observations, rewards, terminations, truncations and infos."""
        if not self.agents:
            raise UserError("no game is under way: call reset().")
        stacked = self._checked(actions)
        self._key, self._state, outcome, seen = _step(self.env, self._key, self._state, stacked)
        (obs, infos), outcome = self._show(seen), jax.device_get(outcome)
        rewards = dict(zip(self.agents, outcome.reward.tolist(), strict=True))
        flags = (dict.fromkeys(obs, bool(x)) for x in (outcome.terminated, outcome.truncated))
        self.agents = [] if outcome.done else self.agents
        return obs, rewards, *flags, infos

    def state(self) -> np.ndarray:
        """The game's global state, or else all observations."""
        if isinstance(self.env, GlobalState):
            return np.array(self.env.global_state(self._state))
        return np.array(self._seen.obs)

    def render(self) -> str | None:
        """The state as text: returned for `ansi`, and printed for `human`."""
        text = self.env.render(self._state) if self.render_mode else None
        if self.render_mode == "human":
            print(text)
        return text if self.render_mode == "ansi" else None

    def _show(self, seen: _Seen) -> tuple[dict[str, Any], dict[str, Any]]:
        self._seen = seen = jax.device_get(seen)
        obs, infos, metrics = {}, {}, {name: float(x) for name, x in seen.metrics.items()}
        for seat, agent in enumerate(self.possible_agents):
            obs[agent] = np.array(seen.obs[seat])
            infos[agent] = metrics | {"acting": bool(seen.acting[seat])}
            if seen.legal is not None:
                mask = seen.legal[seat].astype(np.int8)
                obs[agent] = {"observation": obs[agent], "action_mask": mask}  # type: ignore[assignment]
        return obs, infos

    def _checked(self, actions: Mapping[str, Any]) -> np.ndarray:
        """JAX would clamp an index out of range and carry a NaN on, without a word."""
        for agent in actions.keys() - set(self.agents):
            raise unknown("agent", agent, self.agents)
        spec, seen = self.env.action_spec, self._seen
        box = isinstance(spec, Box)
        stacked = np.zeros((len(self.agents), *getattr(spec, "shape", ())), "f4" if box else "i4")
        for seat in np.flatnonzero(seen.acting):
            agent = self.agents[seat]
            action = np.asarray(given := actions.get(agent))
            fits = action.size == stacked[seat].size and action.dtype.kind in "iu" + "f" * box
            if box and not (fits and np.isfinite(action).all()):
                wanted = f"finite numbers of shape {stacked[seat].shape}"
                raise UserError(f"the action of {agent} must be {wanted}, not {given!r}.")
            legal = [] if box else np.flatnonzero(seen.legal[seat]).tolist()
            if not box and not (fits and action.item() in legal):
                raise UserError(f"the action of {agent} must be one of {legal}, not {given!r}.")
            stacked[seat] = action.reshape(stacked[seat].shape)
        return stacked


class Turns(AECEnv):
    """A turn-based game, in which each `step` is one move."""

    def __init__(self, game: Parallel) -> None:
        self.game, self.render_mode, self.state_space = game, game.render_mode, game.state_space
        self.metadata = game.metadata | {"is_parallelizable": False}
        self.possible_agents = game.possible_agents
        self.observation_spaces, self.action_spaces = game.observation_spaces, game.action_spaces

    def observation_space(self, agent: str) -> Any:
        """The same object on every call."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        """The same object on every call."""
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        """A new game."""
        self._obs, self.infos = self.game.reset(seed, options)
        self.agents = list(self.possible_agents)
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0.0) for _ in "ab")
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in "ab")
        self._select()

    def step(self, action: Any) -> None:
        """The move of `agent_selection`; None once the game is over."""
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        results = self.game.step({agent: action})
        self._obs, self.rewards, self.terminations, self.truncations, self.infos = results
        self._cumulative_rewards[agent] = 0.0
        self._accumulate_rewards()
        self._select()

    def observe(self, agent: str) -> Any:
        """Of any agent, on turn or not."""
        return self._obs[agent]

    def state(self) -> np.ndarray:
        """As in `Parallel`."""
        return self.game.state()

    def render(self) -> str | None:
        """As in `Parallel`."""
        return self.game.render()

    def close(self) -> None:
        """It holds nothing."""

    def _select(self) -> None:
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


def _all_observations(env: Env[Any]) -> Box:
    own = env.observation_spec
    return Box((env.num_agents, *own.shape), own.low, own.high)


def _look(env: Env[Any], state: Any) -> _Seen:
    legal = env.legal_actions(state) if isinstance(env.action_spec, Discrete) else None
    return _Seen(env.observe(state), legal, env.acting(state), env.metrics(state))


@functools.partial(jax.jit, static_argnums=0)
def _reset(env: Env[Any], key: Array) -> tuple[Array, Any, _Seen]:
    key, own = jax.random.split(key)
    return key, (state := env.reset(own)), _look(env, state)


@functools.partial(jax.jit, static_argnums=0)
def _step(env: Env[Any], key: Array, state: Any, actions: Array) -> tuple[Array, Any, Any, _Seen]:
    key, own = jax.random.split(key)
    state, outcome = env.step(own, state, actions)
    return key, state, outcome, _look(env, state)
