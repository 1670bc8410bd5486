"""Lay out the map. A cell is one integer, `256 * x + y`, so neighbours differ by a constant."""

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
    """Return the cells that have these coordinates."""
    return x * ALONG_X + y


def coordinates(cells: Cells) -> tuple[Cells, Cells]:
    """Return the x and y of cells. A step off the map gives a negative x, or too large a value."""
    return cells >> 8, cells & 255


@dataclasses.dataclass(frozen=True)
class Board:
    """A board is a rectangle with one building near its middle."""

    width: int
    height: int

    @property
    def free(self) -> np.ndarray:
        """Return bool[width, height], true outside the building."""
        return self.is_free(cell_at(*np.indices((self.width, self.height))))

    @property
    def free_cells(self) -> np.ndarray:
        """Return the int32[free] cells outside the building, in rising order."""
        return cell_at(*np.nonzero(self.free)).astype(np.int32)

    def is_free(self, cells: np.ndarray) -> np.ndarray:
        """Return bool[...], true for cells on the map and outside the building."""
        x, y = coordinates(cells)
        across, down = x / self.width, y / self.height  # Fractions, to round as the originals do.
        building = (across > 0.3) & (across < 0.7) & (down > 0.2) & (down < 0.8)
        return (x >= 0) & (x < self.width) & (y < self.height) & ~building

    def borders(self, cells: Array) -> Array:
        """Return int32[...], how many of each cell's four sides lie on the map's edge."""
        x, y = coordinates(cells)
        on_x, on_y = (x == 0) | (x == self.width - 1), (y == 0) | (y == self.height - 1)
        return on_x.astype(jnp.int32) + on_y

    # These use lookup tables, since XLA would repeat arithmetic for every pursuer and evader pair.

    def exits(self, cells: Array) -> Array:
        """Return int32[...] words in which bit a is set if action a leads to a free cell."""
        open_sides = self.is_free(self._every_cell + np.array(SIDES)) << np.arange(len(SIDES))
        return look_up(open_sides.sum(axis=1), cells)

    def move(self, cells: Array, actions: Array) -> Array:
        """Return the int32[...] cells that actions lead to. A blocked or unknown move stays."""
        targets = self._every_cell + np.array([*SIDES, 0])
        reached = np.where(self.is_free(targets), targets, self._every_cell)
        known = jnp.where((actions < 0) | (actions > STAY), STAY, actions)
        return look_up(reached.ravel(), cells * (STAY + 1) + known)

    @property
    def _every_cell(self) -> np.ndarray:
        """Return int[cells, 1], all cell numbers, including those off the map."""
        return np.arange(self.width * ALONG_X)[:, None]


def look_up(table: np.ndarray, index: Array) -> Array:
    """Return `table[index]` as int32[...], for indices that are known to be in range."""
    entries = jnp.asarray(table, jnp.int32)
    return entries.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)
