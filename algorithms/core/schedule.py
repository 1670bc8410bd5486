"""The values that change over a run, or between the members of a sweep."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


class Schedule(NamedTuple):
    """A schedule holds the traced settings and how far the run has come, for one update."""

    hyper: Mapping[str, Any]  # f32[] each
    updates: ArrayLike = 0  # int32[], those before this one
    progress: Any = 0.0  # f32[], from 0 to 1
    penalty_share: ArrayLike = 1.0  # f32[], how far a penalty has come in, or shaping has faded

    def annealed(self, name: str, span: float = 1.0) -> Array:
        """Return the setting `name`, as it falls linearly to the share `<name>_end` of itself.

        The fall takes the share `span` of the run.
        """
        return self.hyper[name] * self.share_left(name, span)

    def share_left(self, name: str, span: float = 1.0) -> Array:
        """Return the factor by which `annealed` multiplies."""
        fallen = jnp.minimum(self.progress / span, 1)
        return 1 - fallen * (1 - self.hyper[f"{name}_end"])
