"""Cutting the stream of steps into the sequences that replay stores: windows or whole episodes."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.replay import Replay

from .actors import Actors, Step, unmoved
from .setup import Setup


class Sequences(NamedTuple):
    """A batch of N sequences. The last step of each is there for its value alone."""

    steps: Step  # [N, length, S, ...]
    memory: Array | None  # f32[N, seats, memory_size] before the first step; None stands for zeros


# Adds the first `count` sequences to the buffer.
Store = Callable[[Replay, Sequences, Array | int], Replay]


def init_history(setup: Setup, actors: Actors) -> Step | None:
    """Room for the episode under way in each game, [max_steps + 1, games, S, ...], if needed."""
    if setup.config.sequences == "windows":
        return None
    length = setup.env.max_steps + 1
    return jax.tree.map(lambda x: jnp.zeros((length, *x.shape), x.dtype), unmoved(actors.sight))


def blank(setup: Setup, actors: Actors) -> Sequences:
    """One sequence without its batch axis, for its shapes and dtypes."""
    windows = setup.config.sequences == "windows"
    length = 1 + (setup.config.rollout_length if windows else setup.env.max_steps)
    steps = jax.tree.map(
        lambda x: jnp.zeros((1, length, *x.shape[1:]), x.dtype), unmoved(actors.sight)
    )
    batch = _by_seat(setup, Sequences(steps, actors.memory[:1] if windows else None))
    return jax.tree.map(lambda x: x[0], batch)


def added_at_once(setup: Setup) -> int:
    """The most sequences that one call of a `Store` is given."""
    games = setup.games if setup.config.sequences == "windows" else _episodes_at_once(setup)
    return games * setup.sequences_per_game


def windows(setup: Setup, before: Actors, steps: Step, after: Actors) -> Sequences:
    """Each game's [T, games, ...] rollout as it is, running across the ends of episodes."""
    steps = jax.tree.map(
        lambda x, last: jnp.concatenate([x, last[None]]).swapaxes(0, 1), steps, unmoved(after.sight)
    )
    return _by_seat(setup, Sequences(steps, before.memory))


def store_episodes(
    setup: Setup, history: Step, steps: Step, buffer: Replay, store: Store
) -> tuple[Step, Replay]:
    """Store every episode that ended in the [T, games, ...] `steps`, and move the history on."""
    length, games = history.action.shape[:2]
    stream = jax.tree.map(lambda old, new: jnp.concatenate([old, new]), history, steps)
    clock = jnp.arange(len(stream.action))[:, None]
    began = jax.lax.cummax(jnp.where(stream.sight.first[..., 0], clock, 0))
    ended = (steps.terminated | ~steps.sight.valid)[..., 0]
    count, at_once = jnp.sum(ended), _episodes_at_once(setup)
    (places,) = jnp.nonzero(ended.ravel(), size=ended.size + at_once)

    def store_some(part: Array, buffer: Replay) -> Replay:
        end, game = jnp.divmod(jax.lax.dynamic_slice(places, (part * at_once,), (at_once,)), games)
        end, game = end[:, None] + length, game[:, None]
        times = began[end, game] + jnp.arange(length)
        episodes = jax.tree.map(lambda x: x[jnp.minimum(times, end), game], stream)
        valid = episodes.sight.valid & (times <= end)[..., None]
        episodes = episodes._replace(sight=episodes.sight._replace(valid=valid))
        real = jnp.minimum(count - part * at_once, at_once) * setup.sequences_per_game
        return store(buffer, _by_seat(setup, Sequences(episodes, None)), real)

    # How many episodes end is not known in advance, so they are stored in parts of a fixed size.
    buffer = jax.lax.fori_loop(0, (count + at_once - 1) // at_once, store_some, buffer)
    return jax.tree.map(lambda x: x[-length:], stream), buffer


def _episodes_at_once(setup: Setup) -> int:
    return max(1, setup.batch_size // setup.sequences_per_game)


def _by_seat(setup: Setup, batch: Sequences) -> Sequences:
    """Give each seat a sequence of its own, where seats step together but learn alone."""
    if setup.sequences_per_game == 1:
        return batch
    count = len(batch.steps.action) * setup.sequences_per_game
    steps = jax.tree.map(
        lambda x: x.swapaxes(1, 2).reshape(count, x.shape[1], 1, *x.shape[3:]), batch.steps
    )
    if batch.memory is None:
        return Sequences(steps, None)
    return Sequences(steps, batch.memory.reshape(count, 1, setup.network.memory_size))
