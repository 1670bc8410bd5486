"""Fixed actions as a policy that can be saved and seated like a trained one."""

import math
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np

from .env import Box, Env
from .env.calibration import Calibration
from .network_policy import NetworkPolicy
from .networks import Mlp
from .networks.distributions import output_size


def fixed_policy(env: Env[Any], actions: np.ndarray) -> NetworkPolicy:
    """The policy that plays f32[agents, k] `actions` on every step.

    They are its calibration's centres, and the reach is 0, so its network has no say.
    """
    box, inputs = cast(Box, env.action_spec), math.prod(env.observation_spec.shape)
    centre, radius = (x.ravel() for x in box.units)
    actions = (actions - centre) / np.where(radius > 0, radius, 1)
    network = Mlp(inputs=inputs, actions=output_size(box), hidden=(), has_value=False)
    shapes = jax.eval_shape(network.init_params, jax.random.key(0))
    params = jax.tree.map(lambda x: jnp.zeros(x.shape), shapes)
    calibration = Calibration.of((), (), actions, np.zeros_like(actions))
    return NetworkPolicy(params, network, env, env.default_view, calibration=calibration)
