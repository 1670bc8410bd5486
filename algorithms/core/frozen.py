"""Weights that a run takes from other runs and never changes: its partners, or a belief."""

from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxmarl_coop.errors import UserError


def check_unchanged(key: str, loaded: Any, stored: Mapping[str, np.ndarray]) -> None:
    """Refuse to resume unless the weights `loaded` for the setting `key` are the `stored` ones.

    Training would go on with the checkpoint's weights, while scores were made with the new ones.
    """
    for path, leaf in jax.tree.leaves_with_path(loaded):
        name = jax.tree_util.keystr(path, simple=True, separator="/")
        # A watched policy's epsilons come from the settings, and are no weights.
        if not name.endswith("epsilons") and not np.array_equal(leaf, stored.get(name, ())):
            raise UserError(
                f"{key}= no longer holds the weights that this run trained with. Put those back, "
                "or start a new run with init=."
            )
