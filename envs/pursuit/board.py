"""The map. A cell is one integer, `256 * x + y`, so neighbours differ by a constant."""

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
GONE = 2 * MAX_SIDE  # A caught evader's cell: too far off the map to move, or to have a neighbour.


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

    def is_free(self, cells: np.ndarray) -> np.ndarray:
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

    # Tables, and not arithmetic: XLA would repeat that for every pair of a pursuer and an evader.

    def exits(self, cells: Array) -> Array:
        """int32[...]: bit a is set if action a leads to a free cell."""
        open_sides = self.is_free(self._every_cell + np.array(SIDES)) << np.arange(len(SIDES))
        return look_up(open_sides.sum(axis=1), cells)

    def move(self, cells: Array, actions: Array) -> Array:
        """int32[...]: where the actions lead. A blocked move or an unknown action stays."""
        targets = self._every_cell + np.array([*SIDES, 0])
        reached = np.where(self.is_free(targets), targets, self._every_cell)
        known = jnp.where((actions < 0) | (actions > STAY), STAY, actions)
        return look_up(reached.ravel(), cells * (STAY + 1) + known)

    @property
    def _every_cell(self) -> np.ndarray:
        """int[cells, 1], those off the map included."""
        return np.arange(self.width * ALONG_X)[:, None]


def look_up(table: np.ndarray, index: Array) -> Array:
    """int32[...]: `table[index]` for indices known to be in range."""
    entries = jnp.asarray(table, jnp.int32)
    return entries.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _between(low: float, high: float, size: int) -> range:
    """The coordinates strictly between two fractions of a side, in the originals' float64."""
    inside = [i for i in range(size) if low < i / size < high]
    return range(inside[0], inside[-1] + 1)
