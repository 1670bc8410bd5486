"""Fixed actions as a policy that can be saved and seated like a trained one."""

import math
from typing import Any, TextIO, cast

import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl_coop.capabilities import Searched
from jaxmarl_coop.env import Box, Env
from jaxmarl_coop.env.calibration import Calibration
from jaxmarl_coop.network_policy import NetworkPolicy
from jaxmarl_coop.networks import Mlp
from jaxmarl_coop.networks.distributions import output_size
from jaxmarl_coop.runner.program import SEARCH, seed_key


def search_baseline(
    env: Env[Any], seed: int, rounds: int, stream: TextIO
) -> tuple[NetworkPolicy, dict[str, list[int]]]:
    """Return the best fixed actions that the game finds, as a policy and as a table's columns."""
    print(f"Searching for the best fixed actions, in {rounds} rounds...", file=stream)
    found = cast(Searched, env).search(seed_key(seed, SEARCH), rounds)
    return fixed_policy(env, found.actions), found.columns


def fixed_policy(env: Env[Any], actions: np.ndarray) -> NetworkPolicy:
    """Return the policy that plays f32[agents, k] `actions` on every step.

    Its calibration centres on these actions with a range of 0, so its network has no effect.
    """
    box, inputs = cast(Box, env.action_spec), math.prod(env.observation_spec.shape)
    centre, radius = (x.ravel() for x in box.units)
    actions = (actions - centre) / np.where(radius > 0, radius, 1)
    network = Mlp(inputs=inputs, actions=output_size(box), hidden=(), has_value=False)
    shapes = jax.eval_shape(network.init_params, jax.random.key(0))
    params = jax.tree.map(lambda x: jnp.zeros(x.shape), shapes)
    calibration = Calibration.of((), (), actions, np.zeros_like(actions))
    return NetworkPolicy(params, network, env, env.default_view, calibration=calibration)
