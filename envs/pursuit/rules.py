"""State the rules of Pursuit, for N pursuers and E evaders. All chance comes in as arguments."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from . import views
from .board import ALONG_X, ALONG_Y, GONE, SIDES
from .options import Options


class State(NamedTuple):
    """A state numbers cells as `board` does. `Pursuit.positions` gives their coordinates."""

    pursuers: Array  # int32[N], cells
    evaders: Array  # int32[E], cells; `GONE` once caught
    windows: Array  # uint8[N, 3 * R * R] for side R: the counts on show, and the stale memory
    time: Array  # int32[], steps made
    # The score is worked out from these two and the time: a running sum of rewards would drift.
    tags: Array  # f32[], tag rewards earned by the team
    catches: Array  # int32[], catch rewards earned by the team


def start(game: Options, pursuers: Array, evaders: Array, earlier: Array | None = None) -> State:
    """Return a new game. Cells off the map show the `earlier` windows, or zero without them."""
    windows = views.windows(game, pursuers, evaders, earlier)
    return State(pursuers, evaders, windows, jnp.int32(0), jnp.float32(0), jnp.int32(0))


def advance(
    game: Options, state: State, actions: Array, evader_actions: Array
) -> tuple[State, Array]:
    """Return the state after one step of a running game, and each pursuer's f32[N] reward."""
    board = game.board
    pursuers = board.move(state.pursuers, actions)
    tags = tag_counts(game, state.pursuers, state.evaders).astype(jnp.float32)
    if game.sisl:
        shown = board.move(state.evaders, evader_actions)  # The caught are seen one last time.
        evaders, catchers = capture(game, pursuers, shown)
    else:
        # PettingZoo moves the pursuers in turn, and pays 1/N of the tags after each move.
        waited = jnp.arange(game.n_pursuers) / game.n_pursuers
        tags = waited * tags + (1 - waited) * tag_counts(game, pursuers, state.evaders)
        survivors, catchers = capture(game, pursuers, state.evaders)
        shown = evaders = board.move(survivors, evader_actions)
    reached = State(
        pursuers=pursuers,
        evaders=evaders,
        windows=views.windows(game, pursuers, shown, state.windows),
        time=state.time + 1,
        tags=state.tags + tags.sum(dtype=jnp.float32),
        catches=state.catches + catchers.sum(dtype=jnp.int32),
    )
    return reached, _pay(game, tags, catchers, 1)


def tag_counts(game: Options, pursuers: Array, evaders: Array) -> Array:
    """Count the int32[N] evaders beside each pursuer. Its own cell replaces a side off the map."""
    gap = pursuers[:, None] - evaders
    weight = jnp.where(gap == 0, game.board.borders(pursuers)[:, None], _beside(gap))
    return weight.sum(axis=1, dtype=jnp.int32)


def capture(game: Options, pursuers: Array, evaders: Array) -> tuple[Array, Array]:
    """Return the int32[E] evaders with the caught ones gone, and bool[N], who caught any."""
    if game.surround:
        caught = _surrounded(game, pursuers, evaders)
    else:
        caught = jnp.sum(pursuers[:, None] == evaders, axis=0) >= game.n_catch
    gap = pursuers[:, None] - jnp.where(caught, evaders, GONE)
    involved = _beside(gap) if game.surround else gap == 0
    catchers = involved.sum(axis=1) > 0  # `any` is slower on a CPU.
    return jnp.where(caught, GONE, evaders), catchers


def ending(game: Options, state: State) -> tuple[Array, Array]:
    """Return terminated and truncated. The variants differ if the board clears on the last step."""
    cleared, late = jnp.all(state.evaders == GONE), jnp.asarray(state.time == game.max_steps)
    return (cleared, late & ~cleared) if game.sisl else (cleared & ~late, late)


def is_over(game: Options, state: State) -> Array:
    """Return bool[], true if the game is terminated or truncated."""
    return jnp.logical_or(*ending(game, state))


def score(game: Options, state: State) -> Array:
    """Return the f32[] rewards so far, summed over the pursuers."""
    return _pay(game, state.tags, state.catches, game.n_pursuers * state.time)


def _pay(game: Options, tags: Array, catches: Array, steps: Array | int) -> Array:
    urgency = (game.urgency_reward or 0.0) * steps
    return (game.tag_reward * tags + game.catch_reward * catches + urgency).astype(jnp.float32)


def _beside(gap: Array) -> Array:
    return (jnp.abs(gap) == ALONG_X) | (jnp.abs(gap) == ALONG_Y)


def _surrounded(game: Options, pursuers: Array, evaders: Array) -> Array:
    """Return bool[E], true where every exit holds a pursuer. One bit a side needs one reduction."""
    gap = pursuers[:, None] - evaders
    sides = jnp.zeros_like(gap)
    for action, side in enumerate(SIDES):
        sides = jnp.where(gap == side, 1 << action, sides)
    return jax.lax.reduce(sides, np.int32(0), jax.lax.bitwise_or, (0,)) == game.board.exits(evaders)
