"""Building the network that a learner's keys describe, for one game."""

import dataclasses
import math
from typing import Any, cast

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Env
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.networks import CNN_KEYS, NETWORKS, SIZE_KEYS, Mlp, Network
from jaxmarl_coop.networks.checks import check_network, feature_count
from jaxmarl_coop.networks.encoder import Cnn, Encoder
from jaxmarl_coop.networks.user_modules import SUPPLIED_FIELDS, build_module, module_class

from .network_config import NetworkConfig

_WIDEST_SEAT_LAYER = 256


def network_view(env: Env[Any], config: NetworkConfig, view: str | None) -> str | None:
    """Return the form of `view` that the configured network reads."""
    if config.net == "equivariant":
        if config.slot_width:
            view = _slot_layout(env, view).view
        return can.require(env, can.Grouped, "net=equivariant").feature_groups(view).view
    own = ":" in config.net and getattr(module_class(config.net), "wants_picture", False)
    return env.picture_view(view) if config.net == "cnn" or own else view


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
    net = "mlp" if config.our_heads else config.net
    sizes = network_sizes(env, config, view, net, seat_inputs)
    if ":" in net:
        given = sizes | heads | {"obs_shape": env.view_spec(view).shape}
        supplied = {
            k: x for k, x in _fields_of(module_class(net), given).items() if k in SUPPLIED_FIELDS
        }
        network = build_module(net, dict(config.net_fields), **supplied)
        check_network(network, net, needs_labels=bool(getattr(config, "aux_weight", 0)))
        return network
    sizes["encoder"] = encoder = make_encoder(env, config, view)
    if encoder and config.net != "cnn":
        # Linear heads could only add a bias for each seat, so one layer mixes the seat in.
        hidden = (min(encoder.features, _WIDEST_SEAT_LAYER),) if seat_inputs else ()
        sizes |= {"hidden": hidden, "layer_norm": False, "linear_width": 0}
    return NETWORKS[net](**_fields_of(NETWORKS[net], sizes | heads))


def make_encoder(env: Env[Any], config: NetworkConfig, view: str | None) -> Encoder | None:
    """Return the encoder of `net=cnn` or of a user's feature module, or None for other networks."""
    if config.net == "mlp" or not config.our_heads:
        return None
    shape = tuple(env.view_spec(view).shape)
    if config.net != "cnn":
        module = build_module(config.net, dict(config.net_fields))
    elif len(shape) in (2, 3):
        module = Cnn(**{key: getattr(config, key) for key in CNN_KEYS})
    else:
        raise UserError(
            "net=cnn needs observations that are pictures, [height, width] or [height, width, "
            f"channels], and those of {type(env).__name__} are {list(shape)}. Try net=mlp."
        )
    encoder = Encoder(module, shape, feature_count(module, shape, config.net))
    if config.net != "cnn":
        check_network(Mlp(inputs=math.prod(shape), hidden=(), encoder=encoder), config.net)
    return encoder


def make_critic(actor: Network, **fields: Any) -> Mlp:
    """Return an `Mlp` with `fields`, for inputs that begin with one seat's observation.

    If the actor has an encoder, the critic gets one of the same kind, with weights of its own.
    """
    return Mlp(encoder=actor.encoder if isinstance(actor, Mlp) else None, **fields)


def network_sizes(
    env: Env[Any], config: NetworkConfig, view: str | None, net: str, seat_inputs: int = 0
) -> dict[str, Any]:
    """Return the fields that the settings and the game decide for a network of the kind `net`."""
    sizes = {"net": net, **{name: getattr(config, name) for name in SIZE_KEYS.get(net, ())}}
    sizes["input_scale"] = config.input_scale or env.observation_scale(view)
    sizes["inputs"] = math.prod(env.view_spec(view).shape) + seat_inputs
    if net == "mlp":
        sizes["head_gain"] = config.head_gain
        sizes["memory_width"] = config.memory_width if config.memory == "gru" else 0
    if net == "publ-lstm":
        sizes["public_start"] = can.require(env, can.PublicPart, "net=publ-lstm").public_start(view)
    if net == "equivariant":
        groups = cast(can.Grouped, env).feature_groups(view)
        sizes |= {"row_size": groups.row_size, "row_actions": groups.row_actions}
        if config.slot_width:
            sizes["slot_layout"] = _slot_layout(env, view)[1:]
    return sizes


def _slot_layout(env: Env[Any], view: str | None) -> can.SlotLayout:
    if (layout := can.require(env, can.Slotted, "slot_width").slot_layout(view)) is None:
        raise UserError(f"slot_width needs a view that can show how slots move, not {view}.")
    return layout


def _fields_of(kind: type, values: dict[str, Any]) -> dict[str, Any]:
    """Return those of `values` that are fields of the class `kind`."""
    return {x.name: values[x.name] for x in dataclasses.fields(kind) if x.name in values}
