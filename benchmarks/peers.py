"""Other libraries' versions of our games, to race against. Each is imported only when asked for."""

import importlib.metadata
import importlib.util
import sys
from typing import Any, NamedTuple
from unittest import mock

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.hanabi import Hanabi
from jaxmarl_coop.env import Env
from jaxmarl_coop.policy import random_legal


class JaxMarlHanabi(NamedTuple):
    """Random legal play through JaxMARL's public functions. Its `step` resets by itself."""

    game: Any
    name: str
    view: str = "v0"  # What its observations hold.

    def reset(self, key: Array) -> tuple[Any, Any]:
        """A state and its observations."""
        obs, state = self.game.reset(key)
        return state, obs

    def step(self, act_key: Array, step_key: Array, state: Any) -> tuple[Any, Any, Array]:
        """The next state, its observations and the reward."""
        masks = self.game.get_legal_moves(state)
        legal = jnp.stack([masks[name] for name in self.game.agents]) > 0
        mover = jnp.argmin(legal[:, -1])  # The others have the no-op, and their actions are unused.
        actions = dict.fromkeys(self.game.agents, random_legal(act_key, legal[mover]))
        obs, state, rewards, _, _ = self.game.step(step_key, state, actions)
        return state, obs, rewards["__all__"]


def peer_of(env: Env[Any]) -> JaxMarlHanabi | None:
    """The same game in another library, if one that has it is installed."""
    if not isinstance(env, Hanabi) or importlib.util.find_spec("jaxmarl") is None:
        return None
    if env != env.standard() or env.undealt == 0 or env.max_information_tokens == 0:
        return None  # JaxMARL does not have these rules.
    # As it loads, it points the streams back at the originals and prints.
    with mock.patch.multiple(sys, stdout=sys.stderr, __stdout__=sys.stderr, stderr=sys.stderr):
        from jaxmarl.environments.hanabi.hanabi import HanabiEnv

    game = HanabiEnv(
        num_agents=env.players,
        num_colors=env.colors,
        num_ranks=env.ranks,
        hand_size=env.slots,
        max_info_tokens=env.max_information_tokens,
        max_life_tokens=env.max_life_tokens,
        num_cards_of_rank=np.array(env.copies),
    )
    return JaxMarlHanabi(game, f"JaxMARL {importlib.metadata.version('jaxmarl')}")
