"""Playing one game and showing it, as an animation or as plots over time, and as text."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from PIL import Image, ImageDraw, ImageFont

from ..capabilities import Drawn, Itemised, Sketch, Sketched
from ..env import Env
from ..evaluation import Rollout, rollout
from ..policy import Policy
from . import plots

_COLOURS = {"floor": "#f1efe8", "wall": "#59636e", "red": "#d1362f", "blue": "#2166c4"}
_SIDE = 320  # Pixels of a board's longer side.
_CAPTION = 22  # Pixels above the board.
_MOST_STEPS = 5000  # The text shows no more than these.


def show(
    env: Env[Any], policies: Sequence[Policy], key: Array, frames: int = 600
) -> tuple[float, dict[str, bytes]]:
    """Play one game, and return its score and its files by name, with the picture first."""
    game, after = jax.device_get(jax.jit(lambda key: _played(env, policies, key))(key))
    length = int(game.live.sum())
    states = [jax.tree.map(lambda x: x[0], game.states)]
    for step in range(min(length, _MOST_STEPS)):
        states.append(jax.tree.map(lambda x, step=step: x[step], after["state"]))
    over_time = jax.tree.map(lambda x: x[:length], after | {"actions": game.actions})
    shown = states[: frames + 1]
    if isinstance(env, Sketched):
        files = {"game.gif": animation([env.sketch(state) for state in shown])}
    elif isinstance(env, Drawn):
        scores = (float(env.metrics(state)["score"]) for state in shown)
        captions = (f"step {i}, score {score:.4g}" for i, score in enumerate(scores))
        files = {"game.gif": _gif(map(_captioned, env.frames(shown), captions), pace=150)}
    elif isinstance(env, Itemised):
        files = {"game.png": plots.seat_panels({"policy": over_time["items"]}, env.seat_names())}
    else:
        acted = np.asarray(over_time["acting"])
        files = {"game.png": plots.time_panels(over_time["series"], over_time["actions"], acted)}
    text = "\n\n".join(f"step {i}\n{env.render(state)}" for i, state in enumerate(states))
    return float(game.score), files | {"game.txt": (text + "\n").encode()}


def animation(sketches: Sequence[Sketch]) -> bytes:
    """Return a looping GIF, which plays a short game slowly and pauses on the last frame."""
    return _gif(map(_draw, sketches), pace=60 if len(sketches) > 40 else 800)


def _gif(images: Iterable[Image.Image], pace: int) -> bytes:
    """Return a GIF that shows each image for `pace` milliseconds, and the last one for longer."""
    (first, *rest), file = images, io.BytesIO()
    duration = [pace] * len(rest) + [2000] if rest else 2000
    first.save(file, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
    return file.getvalue()


def _played(env: Env[Any], policies: Sequence[Policy], key: Array) -> tuple[Rollout, Any]:
    """Return a game, and the state and the plotted values after each of its steps."""
    game = rollout(env, policies, key)
    reached = jax.tree.map(lambda x, end: jnp.append(x[1:], end[None], 0), game.states, game.final)
    series = {"reward": game.outcomes.team_reward, **jax.vmap(env.metrics)(reached)}
    after = {"state": reached, "series": series, "acting": jax.vmap(env.acting)(game.states)}
    if isinstance(env, Itemised):
        items = jax.vmap(env.items)(reached)
        after["items"] = {name: items[name] for name in env.plotted_items()}
    return game, after


def _sheet(mode: str, width: int, height: int, caption: str) -> Image.Image:
    """Return a white image with a caption, and room for a picture of this size below it."""
    image, font = Image.new(mode, (width, height + _CAPTION), "white"), ImageFont.load_default(14)
    ImageDraw.Draw(image).text((4, _CAPTION // 2), caption, "black", font, "lm")
    return image


def _captioned(pixels: np.ndarray, caption: str) -> Image.Image:
    """Return a game's own picture under a caption, enlarged by a whole factor if it is small."""
    zoom = -(-_SIDE // max(pixels.shape[:2]))
    picture = Image.fromarray(pixels[..., :3].repeat(zoom, axis=0).repeat(zoom, axis=1))
    image = _sheet("RGB", *picture.size, caption)
    image.paste(picture, (0, _CAPTION))
    return image.quantize(method=Image.Quantize.FASTOCTREE)  # A third of the memory.


def _draw(sketch: Sketch) -> Image.Image:
    cell = max(_SIDE // max(sketch.walls.shape), 8)
    width, height = (cell * side for side in sketch.walls.shape)
    image = _sheet("P", width, height, sketch.caption)
    pen = ImageDraw.Draw(image)

    def box(x: int, y: int, margin: int) -> tuple[int, ...]:
        left, top = x * cell + margin, y * cell + margin + _CAPTION
        return left, top, left + cell - 2 * margin - 1, top + cell - 2 * margin - 1

    for (x, y), wall in np.ndenumerate(sketch.walls):
        fill, outline = (_COLOURS["wall"], None) if wall else (_COLOURS["floor"], "white")
        pen.rectangle(box(x, y, 0), fill, outline)
    font = ImageFont.load_default(cell * 0.6)
    for x, y, colour, label in sketch.pieces:
        # The shape follows the colour, so that neither is needed to tell the pieces apart.
        shape, margin = (pen.ellipse, cell // 6) if colour == "red" else (pen.rectangle, cell // 12)
        shape(box(x, y, margin), _COLOURS[colour])
        pen.text(((x + 0.5) * cell, (y + 0.5) * cell + _CAPTION), label, "white", font, "mm")
    return image
