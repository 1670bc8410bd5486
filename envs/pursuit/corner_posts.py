"""Provide a scripted player that stands beside a corner of the map and lets evaders wander in."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from .._shared.scripted import Scripted
from .board import SIDES, STAY, Board, cell_at, coordinates
from .game import Pursuit
from .views import POSITION


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class CornerPosts(Scripted):
    """Each seat walks to one of the eight cells beside a corner, and stays there.

    It reads its own position, which a learner's window does not give. Seat i takes post i % 8.
    """

    env: Pursuit
    view: str = dataclasses.field(default=POSITION, init=False)
    plays = Pursuit

    def choose(self, obs: Array, legal: Array, seat: ArrayLike) -> Array:
        board = self.env.board
        routes = jnp.asarray(np.stack([_route(board, post) for post in _posts(board)]))
        x, y = jnp.asarray(obs).astype(jnp.int32)
        return routes[jnp.mod(seat, len(routes)), x, y]


def _posts(board: Board) -> list[int]:
    right, bottom = board.width - 1, board.height - 1
    x = np.array([1, 0, right - 1, right, 1, 0, right - 1, right])
    y = np.array([0, 1, 0, 1, bottom, bottom - 1, bottom, bottom - 1])
    return cell_at(x, y).tolist()


def _route(board: Board, post: int) -> np.ndarray:
    """Return int32[width, height], each cell's lowest action on a shortest way to `post`."""
    actions = np.full((board.width, board.height), STAY, np.int32)
    unseen = set(board.free_cells.tolist())
    front = unseen & {post}  # On a tiny map the building may cover a post; its seat then stays.
    while front:
        unseen -= front
        behind: set[int] = set()
        for action, side in enumerate(SIDES):
            found = ({cell - side for cell in front} & unseen) - behind
            actions[coordinates(np.array([*found], int))] = action
            behind |= found
        front = behind
    return actions
