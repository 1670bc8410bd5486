"""The map. A cell is one integer, `256 * x + y`, so a move is an addition and a few comparisons."""

import dataclasses
from typing import TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array

Cells = TypeVar("Cells", Array, np.ndarray)

MAX_SIDE = 64
ALONG_X, ALONG_Y = 256, 1
SIDES = (-ALONG_X, ALONG_X, ALONG_Y, -ALONG_Y)  # What actions 0 to 3 add to a cell.
STAY = len(SIDES)
GONE = -(2**14)  # A caught evader's cell: too far off the map to move, or to be anyone's neighbour.


def cell_at(x: Cells, y: Cells) -> Cells:
    """The cells with these coordinates."""
    return x * ALONG_X + y


def coordinates(cells: Cells) -> tuple[Cells, Cells]:
    """x and y. A step off the map gives a negative x, or an x or y past the far edge."""
    return cells >> 8, cells & 255


@dataclasses.dataclass(frozen=True)
class Board:
    """A rectangle with one building near its middle."""

    width: int
    height: int

    @property
    def free(self) -> np.ndarray:
        """bool[width, height]: outside the building."""
        return self.is_free(cell_at(*np.indices((self.width, self.height))))

    @property
    def free_cells(self) -> np.ndarray:
        """int32[free], in rising order."""
        return cell_at(*np.nonzero(self.free)).astype(np.int32)

    def is_free(self, cells: Cells) -> Cells:
        """bool[...]: on the map and outside the building."""
        x, y = coordinates(cells)
        xs, ys = _between(0.3, 0.7, self.width), _between(0.2, 0.8, self.height)
        building = (x >= xs.start) & (x < xs.stop) & (y >= ys.start) & (y < ys.stop)
        return (x >= 0) & (x < self.width) & (y < self.height) & ~building

    def borders(self, cells: Array) -> Array:
        """int32[...]: how many of a cell's four sides are the map's edge."""
        x, y = coordinates(cells)
        on_x, on_y = (x == 0) | (x == self.width - 1), (y == 0) | (y == self.height - 1)
        return on_x.astype(jnp.int32) + on_y

    def move(self, cells: Array, actions: Array) -> Array:
        """int32[...]: where the actions lead. A blocked move or an unknown action stays."""
        target = cells + sum((actions == action) * side for action, side in enumerate(SIDES))
        return jnp.where(self.is_free(target), target, cells)


def _between(low: float, high: float, size: int) -> range:
    """The coordinates strictly between two fractions of a side, in the originals' float64."""
    inside = [i for i in range(size) if low < i / size < high]
    return range(inside[0], inside[-1] + 1)
