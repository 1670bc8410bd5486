"""Networks for one seat, by name."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from ..errors import unknown
from .base import Network as Network
from .base import Outputs as Outputs
from .base import unroll as unroll
from .belief import BeliefNetwork as BeliefNetwork
from .belief import EquivariantBelief, LstmBelief
from .equivariant import Equivariant
from .lstm import FeedForward, Lstm, PublicLstm
from .mlp import Mlp
from .modular import Modular as Modular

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

# The networks that the key `net` may name, with the keys that set their sizes.
SIZE_KEYS = {
    "mlp": ("hidden", "layer_norm", "linear_width", "head_width"),
    "lstm": ("width", "layers"),
    "publ-lstm": ("width", "layers"),
    "ffwd": ("width",),
    "equivariant": ("width", "row_width", "memory_width"),
}


def describe_network(network: Network) -> dict[str, Any]:
    """Plain data from which `build_network` makes the same network."""
    kinds = {kind: name for name, kind in NETWORKS.items()}
    names = [f.name for f in dataclasses.fields(network) if f.name not in ("parent", "name")]
    return {"net": kinds[type(network)], **{name: getattr(network, name) for name in names}}


def build_network(description: Mapping[str, Any]) -> Network:
    """The inverse of `describe_network`, also after a round trip through JSON."""
    sizes = {name: _frozen(value) for name, value in description.items() if name != "net"}
    if description["net"] not in NETWORKS:
        raise unknown("network", description["net"], NETWORKS)
    return NETWORKS[description["net"]](**sizes)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
