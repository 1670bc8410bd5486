"""The networks of one seat, and the descriptions of them that policy files hold."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ..errors import UserError, unknown
from .base import Network, Outputs, unroll
from .belief import BeliefNetwork, EquivariantBelief, LstmBelief
from .encoder import Cnn, Encoder
from .equivariant import Equivariant
from .lstm import FeedForward, Lstm, PublicLstm
from .mlp import Mlp
from .modular import Modular
from .user_modules import SUPPLIED_FIELDS, build_module, describe_module, module_class

__all__ = ["BeliefNetwork", "Mlp", "Modular", "Network", "Outputs", "unroll"]

NETWORKS: dict[str, type[Network]] = {
    "mlp": Mlp,
    "lstm": Lstm,
    "publ-lstm": PublicLstm,
    "ffwd": FeedForward,
    "equivariant": Equivariant,
    "modular": Modular,
    "belief-lstm": LstmBelief,
    "belief-equivariant": EquivariantBelief,
}

# The keys that set the sizes of each network that a learner builds, and of `net=cnn`'s encoder.
SIZE_KEYS = {
    "mlp": ("hidden", "layer_norm", "linear_width", "head_width", "memory_width"),
    "lstm": ("width", "layers"),
    "publ-lstm": ("width", "layers"),
    "ffwd": ("width",),
    "equivariant": ("width", "row_width", "memory_width", "slot_width"),
}
CNN_KEYS = ("channels", "kernel_size", "stride")


def describe_network(network: Network) -> dict[str, Any]:
    """Return plain data from which `build_network` makes the same network.

    "net" and the `net.<field>` entries are spelt as the keys of a run. Where "net" names an
    encoder, "heads" names the network of ours that reads its features.
    """
    fields = {x.name: getattr(network, x.name) for x in dataclasses.fields(network)}
    kind = next((name for name, ours in NETWORKS.items() if type(network) is ours), None)
    if kind is None:
        return _module_keys(network) | {k: x for k, x in fields.items() if k in SUPPLIED_FIELDS}
    encoder = fields.get("encoder")
    fields = {k: x for k, x in fields.items() if k not in ("parent", "name", "encoder")}
    if encoder is None:
        return {"net": kind, **fields}
    sizes = {"heads": kind, "obs_shape": encoder.obs_shape, "features": encoder.features}
    return _module_keys(encoder.module) | sizes | fields


def build_network(description: Mapping[str, Any]) -> Network:
    """Return the network that `describe_network` has described, also after a trip through JSON.

    It imports a user's module that "net" names, so the caller checks that this is trusted.
    """
    fields = {k: _as_tuples(x) for k, x in description.items() if not k.startswith("net.")}
    own = {k.removeprefix("net."): x for k, x in description.items() if k not in fields}
    kind = name = fields.pop("net")
    if "heads" in fields:
        cnn = {key: fields.pop(key) for key in CNN_KEYS if key in fields}
        module = Cnn(**cnn) if name == "cnn" else build_module(name, own)
        fields["encoder"] = Encoder(module, fields.pop("obs_shape"), fields.pop("features"))
        kind = fields.pop("heads")
    elif ":" in name:
        if not issubclass(module_class(name), Network):
            raise UserError(f"{name} is no longer a subclass of Network, as it was when saved.")
        return build_module(name, own, **fields)
    if kind not in NETWORKS:
        raise unknown("network", kind, NETWORKS)
    return NETWORKS[kind](**fields)


def _module_keys(module: Any) -> dict[str, Any]:
    if type(module) is Cnn:
        return {"net": "cnn", **{key: getattr(module, key) for key in CNN_KEYS}}
    name, fields = describe_module(module)
    return {"net": name, **{f"net.{key}": value for key, value in fields.items()}}


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
