"""IA2C's critic, which values a seat's own action beside those of the others."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.networks import Mlp

from ..core.inputs import network_inputs
from ..core.networks import make_critic
from ..core.spec import LearnerSpec
from ..core.transitions import Observation
from .config import Ia2cConfig


def critic_network(spec: LearnerSpec[Ia2cConfig]) -> Mlp:
    """Return the critic. A pair's has an output for each joint action, the own action first.

    A population's takes the others' shares as inputs, so its size does not depend on their number.
    """
    config, actions = spec.config, spec.network.actions
    return make_critic(
        spec.network,
        inputs=spec.network.inputs + (0 if config.pair else actions),
        actions=actions ** (2 if config.pair else 1),
        hidden=config.hidden,
        layer_norm=config.layer_norm,
        head_gain=config.head_gain,
        has_value=False,
        first_weights=config.first_weights,
    )


def q_values(spec: LearnerSpec[Ia2cConfig], params: Any, seen: Observation, others: Array) -> Array:
    """Return f32[T, N, actions]: Q of each own action, given the others' shares of each action."""
    inputs = network_inputs(spec, seen)[:, :, 0] * spec.network.input_scale
    inputs = inputs if spec.config.pair else jnp.concatenate([inputs, others], axis=-1)
    result: Any = critic_network(spec).apply(params, None, inputs.reshape(-1, inputs.shape[-1]))
    q = result[1].advantage.reshape(*others.shape, -1)
    return jnp.sum(q * others[..., None, :], axis=-1) if spec.config.pair else q[..., 0]
