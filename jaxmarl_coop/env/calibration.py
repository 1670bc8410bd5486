"""Normalise observations and actions seat by seat, so that one network can serve unlike seats."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

Rows = tuple[tuple[float, ...], ...]  # [seats, ...], hashable and ready for JSON


@dataclasses.dataclass(frozen=True)
class Calibration:
    """A calibration shows a network (obs - centre)·scale, and plays its x as centre + reach·x.

    Actions are in the units in which -1 and 1 are the game's bounds. Empty rows change nothing.
    """

    obs_centre: Rows = ()
    obs_scale: Rows = ()
    action_centre: Rows = ()
    action_reach: Rows = ()
    seats: int = 0  # if not 0, a one-hot code of the seat among so many follows the observation

    @classmethod
    def of(
        cls, obs_centre: Any, obs_scale: Any, action_centre: Any, action_reach: Any, seats: int = 0
    ) -> "Calibration":
        """Build a calibration from arrays or lists with a row for each seat."""
        arrays = obs_centre, obs_scale, action_centre, action_reach
        a, b, c, d = (tuple(map(tuple, np.asarray(x, np.float32).tolist())) for x in arrays)
        return cls(a, b, c, d, seats)

    @property
    def per_seat(self) -> bool:
        """Return whether it fits only games with as many seats as it was made for."""
        return self != Calibration()

    def scaled(self, obs: Array, seat: ArrayLike) -> Array:
        """Return the f32[..., features] observations of int[...] seats, centred and scaled."""
        if not self.obs_centre:
            return obs
        return (obs - _own(self.obs_centre, seat)) * _own(self.obs_scale, seat)

    def inputs(self, obs: Array, seat: ArrayLike) -> Array:
        """Return a network's f32[..., features + seats] inputs: `scaled`, then the seat's code."""
        if not self.seats:
            return self.scaled(obs, seat)
        return jnp.concatenate([self.scaled(obs, seat), jax.nn.one_hot(seat, self.seats)], axis=-1)

    def action(self, drawn: Array, seat: ArrayLike) -> Array:
        """Return the f32[..., k] actions for a network's f32[..., k] samples at int[...] seats."""
        if not self.action_centre:
            return drawn
        return _own(self.action_centre, seat) + _own(self.action_reach, seat) * drawn

    def free_actions(self, seat: ArrayLike) -> Array:
        """Return bool[..., k]: the entries of a sample that `action` does not ignore."""
        return _own(self.action_reach, seat) != 0


def _own(rows: Rows, seat: ArrayLike) -> Array:
    return jnp.asarray(np.array(rows, np.float32))[seat]
