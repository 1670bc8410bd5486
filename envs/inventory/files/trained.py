"""The network that a run trained on, as the run's own policy records it."""

import contextlib
import json
from pathlib import Path

from jaxmarl_coop.errors import UserError

from ..network import Network
from .network_file import from_data

_ANY_VERSION = 2**31  # Opening the policy itself refuses one that is too new.


def trained_network(run: Path) -> Network | None:
    """Return the network of a policy in the folder `run`, if it has one with a sales history.

    A policy of format 1 holds the sales, and a later one their digests.
    """
    from jaxmarl_coop._io.tensor_file import load_header  # Not above: a game imports this module.

    for pattern in ("*.safetensors", "seed-*/*.safetensors"):
        for file in sorted(run.glob(pattern), key=lambda file: file.stem != "policy"):
            with contextlib.suppress(UserError, LookupError, TypeError, ValueError):
                text = load_header(file, "policy", _ANY_VERSION)["options"]["network"]
                network, _ = from_data(json.loads(text), None)
                return network if network.sampler.sources else None
    return None
