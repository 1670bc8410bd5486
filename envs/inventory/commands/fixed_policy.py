"""Fixed actions and ordering rules as policies that are saved and seated like trained ones."""

import math
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np

from jaxmarl_coop.env import Box, Env
from jaxmarl_coop.env.calibration import Calibration
from jaxmarl_coop.network_policy import NetworkPolicy
from jaxmarl_coop.networks import Mlp
from jaxmarl_coop.networks.distributions import output_size

from ..baselines import Rule
from ..game import Inventory
from ..observations import PLAN, PLAN_FEATURES

_OFF = 1e10  # More than any level, so that subtracting it stops a node.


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


def rule_policy(env: Inventory, rule: Rule) -> NetworkPolicy:
    """Return the policy that follows `rule`, written as a tiny network for each node.

    Its three hidden units are s, S and the periods since the node has stopped ordering.
    """
    nodes, network = (
        env.num_agents,
        Mlp(inputs=PLAN_FEATURES, actions=4, hidden=(3,), has_value=False),
    )
    first, last = np.zeros((nodes, PLAN_FEATURES, 3)), np.zeros((nodes, 3, 4))
    first[:, :-1, :2], first[:, -1, 2] = rule.slopes()[..., None], -1
    last[:, :2, :2], last[:, 2, :2] = np.eye(2), -_OFF
    bias = np.column_stack([rule.point - 0.5, rule.level, rule.stop + 1])  # s is compared strictly.
    layers = {
        "trunk_0": {"kernel": first, "bias": bias},
        "advantage_0": {"kernel": last, "bias": np.zeros((nodes, 4))},
    }
    reach = np.tile(2 / env.supply.of_nodes("capacity", float)[:, None], 2)
    calibration = Calibration.of((), (), -np.ones((nodes, 2)), reach)
    params = jax.tree.map(jnp.float32, {"params": layers})
    return NetworkPolicy(params, network, env, PLAN, independent=True, calibration=calibration)
