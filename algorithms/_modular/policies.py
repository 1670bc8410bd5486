"""Making a modular network, and reading a trained one."""

import dataclasses
import math
from typing import Any

import jax
import numpy as np
from jax.typing import ArrayLike

from jaxmarl_coop.capabilities import Conventional, require
from jaxmarl_coop.env import Env
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.network_policy import NetworkPolicy
from jaxmarl_coop.networks import Modular
from jaxmarl_coop.networks.modular import modules_of

from ..core.networks import make_encoder
from .config import ModularConfig


def make_modular(
    partners: int, env: Env[Any], config: ModularConfig, view: str | None, _: int, **heads: Any
) -> Modular:
    """Return the network for so many `partners`. The other arguments are `make_network`'s."""
    return Modular(
        inputs=math.prod(env.view_spec(view).shape),
        actions=heads["actions"],
        input_scale=config.input_scale or env.observation_scale(view),
        partners=1 if config.one_module else partners,
        width=config.width,
        latent_width=config.latent_width or config.width,
        main=config.variant != "no-main",
        encoder=make_encoder(env, config, view),
    )


def for_partner(policy: NetworkPolicy, partner: ArrayLike) -> NetworkPolicy:
    """Return the policy that plays through the module of one training partner, by its number."""
    network = modular_network(policy)
    if isinstance(partner, int) and network.partners > 1 and not 0 <= partner < network.partners:
        raise UserError(f"partner must be from 0 to {network.partners - 1}, not {partner}.")
    own = modules_of(policy.params, partner)
    return dataclasses.replace(policy, params=own, network=network.clone(partners=1))


def distance(policy: NetworkPolicy) -> float:
    """Return the mean L1 distance, from 0 to 2, between the task policy and the true marginal."""
    obs, chances = require(policy.env, Conventional, "distance").marginal()
    ours = _task_policy(modular_network(policy), policy.params, obs)
    return float(np.abs(np.asarray(ours) - chances).sum(axis=-1).mean())


def modular_network(policy: Any) -> Modular:
    """Return a policy's network, or refuse it if it is not modular."""
    if not isinstance(network := getattr(policy, "network", None), Modular):
        raise UserError("this needs a policy that was trained by modular.")
    return network


def _softmax_of_task(network: Modular, params: Any, obs: Any) -> jax.Array:
    parts: Any = network.apply(params, obs * network.input_scale, method="parts")
    return jax.nn.softmax(parts.task_logits)


_task_policy = jax.jit(_softmax_of_task, static_argnums=0)
