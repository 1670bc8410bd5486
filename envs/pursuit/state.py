"""Hold the state of a game of Pursuit, with N pursuers, E evaders and windows of side R."""

from typing import NamedTuple

from jax import Array


class State(NamedTuple):
    """A state numbers cells as `board` does. `Pursuit.positions` gives their coordinates."""

    pursuers: Array  # int32[N], cells
    evaders: Array  # int32[E], cells; `GONE` once caught
    windows: Array  # uint8[N, 3 * R * R], the counts on show, which are also the stale memory
    time: Array  # int32[], steps made
    # The score is worked out from these two and the time: a running sum of rewards would drift.
    tags: Array  # f32[], tag rewards earned by the team
    catches: Array  # int32[], catch rewards earned by the team
