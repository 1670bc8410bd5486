"""Wraps other libraries' versions of our games for a race. Each is imported only when needed."""

import dataclasses
import importlib.metadata
import importlib.util
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.hanabi import Hanabi
from envs.pursuit import Pursuit
from jaxmarl_coop._extras import import_jaxmarl
from jaxmarl_coop.env import Env
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.policy import random_legal


class JaxMarlHanabi(NamedTuple):
    """This plays JaxMARL's Hanabi with random legal moves. Its `step` resets by itself."""

    game: Any
    name: str
    view: str = "v0"  # What its observations hold.

    def reset(self, key: Array) -> tuple[Any, Any]:
        """Return a new state and its observations."""
        obs, state = self.game.reset(key)
        return state, obs

    def step(self, act_key: Array, step_key: Array, state: Any) -> tuple[Any, Any, Array]:
        """Make a random move, and return the next state, its observations and the reward."""
        masks = self.game.get_legal_moves(state)
        legal = jnp.stack([masks[name] for name in self.game.agents]) > 0
        mover = jnp.argmin(legal[:, -1])  # The others have the no-op, and their actions are unused.
        actions = dict.fromkeys(self.game.agents, random_legal(act_key, legal[mover]))
        obs, state, rewards, _, _ = self.game.step(step_key, state, actions)
        return state, obs, rewards["__all__"]


class PettingZooPursuit(NamedTuple):
    """This plays one game of PettingZoo's Pursuit at random, on the host."""

    game: Any
    name: str
    rng: np.random.Generator
    view: str = "window"

    def play(self, steps: int) -> None:
        """Take so many steps, and start a new game whenever one has ended."""
        for actions in self.rng.integers(5, size=(steps, self.game.max_num_agents)).tolist():
            if not self.game.agents:
                self.game.reset()
            self.game.step(dict(zip(self.game.agents, actions, strict=True)))


def peer_of(env: Env[Any]) -> JaxMarlHanabi | PettingZooPursuit | None:
    """Return the same game in another library, if one that has it is installed."""
    if isinstance(env, Hanabi) and importlib.util.find_spec("jaxmarl"):
        return _jaxmarl_hanabi(env)
    if isinstance(env, Pursuit) and all(map(importlib.util.find_spec, ("pettingzoo", "pygame"))):
        return _pettingzoo_pursuit(env)
    return None


def _pettingzoo_pursuit(env: Pursuit) -> PettingZooPursuit | None:
    """Return PettingZoo's game, also for the `sisl` variant, which no package publishes."""
    try:
        dataclasses.replace(env, variant="pettingzoo")
    except UserError:  # PettingZoo might look for room for ever.
        return None
    names = ("n_pursuers", "n_evaders", "obs_range", "surround", "n_catch", "shared_reward")
    names_of_rewards = ("tag_reward", "catch_reward", "urgency_reward")
    game = importlib.import_module("pettingzoo.sisl.pursuit.pursuit").parallel_env(
        x_size=env.width,
        y_size=env.height,
        max_cycles=env.max_steps,
        **{name: getattr(env, name) for name in (*names, *names_of_rewards)},
    )
    game.reset(seed=0)
    name = f"PettingZoo {importlib.metadata.version('pettingzoo')}"
    return PettingZooPursuit(game, name, np.random.default_rng(0))


def _jaxmarl_hanabi(env: Hanabi) -> JaxMarlHanabi | None:
    if env != env.standard() or env.undealt == 0 or env.max_information_tokens == 0:
        return None  # JaxMARL does not have these rules.
    game = import_jaxmarl("the race").make(
        "hanabi",
        num_agents=env.players,
        num_colors=env.colors,
        num_ranks=env.ranks,
        hand_size=env.slots,
        max_info_tokens=env.max_information_tokens,
        max_life_tokens=env.max_life_tokens,
        num_cards_of_rank=np.array(env.copies),
    )
    return JaxMarlHanabi(game, f"JaxMARL {importlib.metadata.version('jaxmarl')}")
