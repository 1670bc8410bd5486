"""From a network's outputs to Q-values, and from the seats' values to the team's."""

from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import losses
from jaxmarl_coop.networks import Outputs

from ..core.steps import Sight, Step, Window, legal_actions, moves, whole_game
from .setup import ValueSetup


def q_values(setup: ValueSetup, outputs: Outputs, legal: Array) -> Array:
    """f32[..., actions]."""
    if setup.config.dueling and outputs.atom_logits is None:
        return losses.dueling_q(outputs.value, outputs.advantage, legal)
    return outputs.advantage


def state_value(choosing_q: Array, valuing_q: Array, legal: Array, sight: Sight) -> Array:
    """f32[..., S]: by `valuing_q`, the value of playing on `choosing_q` without epsilon."""
    if sight.temperature is None:
        return losses.double_q_value(choosing_q, valuing_q, legal)
    return losses.boltzmann_value(choosing_q, valuing_q, legal, sight.temperature)


def mix(setup: ValueSetup, mixer_params: Any, values: Array, sight: Sight) -> Array:
    """f32[..., S] -> f32[...]. Without a mixer S is 1."""
    if mixer_params is None:
        return jnp.sum(values, axis=-1)
    one_seat = jax.tree.map(lambda x: x[:, :, :1], sight)
    state = whole_game(setup, one_seat)[..., 0, :]
    return cast(Array, setup.mixer.apply(mixer_params, values, state))


def imagined_targets(steps: Step) -> tuple[Array, Array] | None:
    """The f32[...] targets stored with moves, if any are, and the bool[...] moves that have one."""
    if steps.target is None or steps.usable is None:
        return None
    return steps.target[..., 0], (steps.usable & steps.sight.valid)[..., 0]


def acting_values(setup: ValueSetup, mixer_params: Any, window: Window) -> tuple[Array, Array]:
    """f32[T, N] each, as seen in play: the value of each move, and of the state that it led to."""
    sight = window.steps.sight
    legal = legal_actions(setup, sight)
    q = q_values(setup, window.outputs, legal)
    chosen = mix(setup, mixer_params, losses.q_of(q, window.steps.action)[:-1], moves(sight))
    return chosen, mix(setup, mixer_params, state_value(q, q, legal, sight), sight)[1:]
