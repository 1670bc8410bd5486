"""The whole game, as a central critic or a mixer sees it in training.

That is the game's global state if it has one, and otherwise the observations of all seats.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.capabilities import GlobalState
from jaxmarl_coop.env import Env

from .config import CoreConfig
from .spec import LearnerSpec, SeatContext
from .transitions import Observation


def global_state_of(env: Env[Any], config: CoreConfig) -> GlobalState | None:
    """Return the game, if it has a global state and the settings allow its use."""
    return env if isinstance(env, GlobalState) and config.state != "observations" else None


def record_state(spec: LearnerSpec[Any], at: SeatContext) -> Array:
    """Pack the whole game. This is the recorder of `Observation.extras["state"]`."""
    if game := global_state_of(spec.env, spec.config):
        return game.global_state_packed(at.game)
    seats = jnp.arange(spec.env.num_agents)
    return jax.vmap(lambda seat: spec.env.observe_packed(at.game, seat, spec.view))(seats)


def read_state(spec: LearnerSpec[Any], observation: Observation) -> Array:
    """Unpack what `record_state` recorded, as f32[..., S, state_size]."""
    packed, leading = observation.extras["state"], observation.seat.shape
    if game := global_state_of(spec.env, spec.config):
        state = game.unpack_global_state(packed)
    else:
        seats = jnp.arange(spec.env.num_agents)
        state = spec.env.unpack(packed, spec.view).reshape(*leading, len(seats), -1)
        state = spec.calibration.scaled(state, seats) * spec.network.input_scale
    return state.reshape(*leading, -1).astype(jnp.float32)


def state_size(spec: LearnerSpec[Any]) -> int:
    """Return the number of features that `read_state` gives."""
    game = global_state_of(spec.env, spec.config)
    return math.prod(game.global_state_spec.shape) if game else spec.env.num_agents * spec.features
