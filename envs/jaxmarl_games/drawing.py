"""Frames from JaxMARL's own renderers.

Each function takes JaxMARL's object and its states on the host, and yields a uint8[height, width,
channels] picture for each state. The renderers are imported only when they are needed.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxmarl_coop._extras import check_extra

Frames = Iterator[np.ndarray]


def battle(inner: Any) -> Any:
    """Return SMAX's state of the units, which a game against a built-in enemy holds within."""
    return getattr(inner, "state", inner)


def smax(game: Any, states: Sequence[Any]) -> Frames:
    """Draw the units after each step, with that step's shots halfway to their targets."""
    axes, halfway = _axes(), game.world_steps_per_env_step // 2
    for step, units in enumerate(map(battle, states)):
        shots = dict(zip(game.agent_ids, units.prev_attack_actions, strict=True))
        with jax.disable_jit():  # Otherwise it compiles a `cond` for every unit in every frame.
            image = game.init_render(axes, (None, units, shots), halfway, step)
        yield np.asarray(image.get_array())


def overcooked(game: Any, states: Sequence[Any]) -> Frames:
    """Draw the first Overcooked."""
    from jaxmarl.viz.overcooked_visualizer import OvercookedVisualizer

    margin = game.agent_view_size - 1  # The map is padded by this many cells.
    for state in states:
        # Its public methods only open a window or write a file.
        yield OvercookedVisualizer._render_grid(
            state.maze_map[margin:-margin, margin:-margin],
            agent_dir_idx=state.agent_dir_idx,
            agent_inv=state.agent_inv,
        )


def overcooked_v2(game: Any, states: Sequence[Any]) -> Frames:
    """Draw the second Overcooked, with the cells that the cooks can see lit."""
    check_extra("imageio", "jaxmarl", "JaxMARL's renderer of overcooked_v2")
    from jaxmarl.viz.overcooked_v2_visualizer import OvercookedV2Visualizer

    renderer = OvercookedV2Visualizer()
    for state in states:
        yield np.asarray(renderer._render_state(state, game.agent_view_size))


def mpe(game: Any, states: Sequence[Any]) -> Frames:
    """Draw the particles, and what they say."""
    from jaxmarl.environments.mpe.mpe_visualizer import MPEVisualizer
    from matplotlib import pyplot

    renderer = MPEVisualizer(game, list(states))
    try:
        for step in range(len(states)):
            renderer.update(step)
            yield _pixels(renderer.fig)
    finally:
        pyplot.close(renderer.fig)


def jaxnav(game: Any, states: Sequence[Any]) -> Frames:
    """Draw the map, the robots and their goals."""
    axes = _axes()
    for state in states:
        axes.clear()
        game.init_render(axes, state, lidar=False)
        yield _pixels(axes.figure)


def _axes() -> Any:
    from matplotlib.figure import Figure

    return Figure((5, 5)).subplots()


def _pixels(figure: Any) -> np.ndarray:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())
