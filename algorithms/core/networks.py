"""Building the network that a learner's keys describe, for one game."""

import dataclasses
import math
from typing import Any, cast

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Env
from jaxmarl_coop.networks import NETWORKS, SIZE_KEYS, Network, build_network

from .network_config import NetworkConfig


def network_view(env: Env[Any], config: NetworkConfig, view: str | None) -> str | None:
    """Return the form of `view` that the configured network reads."""
    if config.net == "equivariant":
        return can.require(env, can.Grouped, "net=equivariant").feature_groups(view).view
    return view


def make_network(
    env: Env[Any], config: NetworkConfig, view: str | None, seat_inputs: int = 0, **heads: Any
) -> Network:
    """Return the network that `config` names, for observations in `view`.

    Args:
        env: the game.
        config: the learner's settings.
        view: the view of the game that the network reads.
        seat_inputs: the length of the one-hot seat that follows each observation.
        heads: the number of `actions`, the `label_shape`, and any other fields of the network.
            A field that this kind of network lacks is left out.
    """
    fields = {field.name for field in dataclasses.fields(NETWORKS[config.net])}
    sizes = network_sizes(env, config, view, config.net, seat_inputs)
    return build_network(sizes | {name: x for name, x in heads.items() if name in fields})


def network_sizes(
    env: Env[Any], config: NetworkConfig, view: str | None, net: str, seat_inputs: int = 0
) -> dict[str, Any]:
    """Return the fields that the settings and the game decide for a network of the kind `net`."""
    sizes = {"net": net, **{name: getattr(config, name) for name in SIZE_KEYS[net]}}
    sizes["input_scale"] = config.input_scale or env.observation_scale(view)
    sizes["inputs"] = math.prod(env.view_spec(view).shape) + seat_inputs
    if net == "mlp":
        sizes["head_gain"] = config.head_gain
    if net == "publ-lstm":
        sizes["public_start"] = can.require(env, can.PublicPart, "net=publ-lstm").public_start(view)
    if net == "equivariant":
        groups = cast(can.Grouped, env).feature_groups(view)
        sizes |= {"row_size": groups.row_size, "row_actions": groups.row_actions}
    return sizes
