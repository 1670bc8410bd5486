"""Draw a game as text, with x to the right and y downwards."""

import jax
import numpy as np

from . import rules
from .board import GONE, coordinates
from .options import Options
from .state import State


def render(game: Options, state: State) -> str:
    """Return a heading and the map: `#` building, `P` pursuers, `e` evaders, `*` both."""
    state = jax.device_get(state)
    living = state.evaders[state.evaders != GONE]
    counts = np.zeros((2, game.width, game.height), int)
    for team, cells in zip(counts, (state.pursuers, living), strict=True):
        np.add.at(team, coordinates(cells), 1)
    signs = np.vectorize(_sign)(game.board.free, *counts)
    width = max(2, *map(len, signs.flat))
    heading = (
        f"step {state.time} of {game.max_steps} | evaders {len(living)} of {game.n_evaders} | "
        f"score {rules.score(game, state):.2f}{' | over' if rules.is_over(game, state) else ''}"
    )
    rows = (" ".join(sign.ljust(width) for sign in row).rstrip() for row in signs.T)
    return "\n".join([heading, *rows])


def _sign(free: bool, pursuers: int, evaders: int) -> str:
    if not pursuers + evaders:
        return "." if free else "#"
    letter = "*" if pursuers and evaders else "P" if pursuers else "e"
    return letter if pursuers + evaders == 1 else f"{letter}{pursuers + evaders}"
