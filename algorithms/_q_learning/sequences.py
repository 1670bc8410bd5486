"""Cutting one learner's windows of play into what replay stores: windows, episodes or rows."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.replay import Replay
from jaxmarl_coop.returns import n_step_returns

from ..core import lockstep
from ..core.steps import Step, Window, moves
from .setup import ReplaySetup


class Sequences(NamedTuple):
    """A batch of N sequences. The last step of each is there for its value alone."""

    steps: Step  # [N, length, S, ...]
    memory: Array | None  # f32[N, seats, memory_size] before the first step; None stands for zeros
    span: Array | None = None  # int16[N], the moves that a row's first step stands for


# Adds to the buffer the sequences that a bool[N] marks.
Store = Callable[[Replay, Sequences, Array], Replay]


def windows(window: Window) -> Sequences:
    """Each rollout as it is, running across the ends of episodes."""
    return Sequences(jax.tree.map(lambda x: x.swapaxes(0, 1), window.steps), window.memory[0])


def rows(window: Window, n: int, gamma: ArrayLike) -> Sequences:
    """T·N sequences of two steps: a move with the rewards of up to `n`, and where those led."""
    steps, played = window.steps, moves(window.steps)
    ended = played.terminated.astype(jnp.float32)

    def add_up(values: Array, discount: ArrayLike) -> Array:
        going, following = (1 - ended) * discount, steps.sight.valid[1:]
        return n_step_returns(values, going, jnp.zeros_like(values), following, n)

    first = played._replace(
        reward=add_up(played.reward, gamma),
        penalty=add_up(played.penalty, gamma),
        terminated=add_up(ended, 1.0) > 0,
    )
    span = add_up(jnp.ones_like(ended), 1.0)[..., 0].astype(jnp.int16)
    time, column = jnp.indices(span.shape)
    last = jax.tree.map(lambda x: x[time + span, column], steps)
    pairs = jax.tree.map(lambda a, b: jnp.stack([a, b], axis=2), first, last)
    return Sequences(
        jax.tree.map(lambda x: x.reshape(span.size, *x.shape[2:]), pairs), None, span.ravel()
    )


def no_history(setup: ReplaySetup, window: Window) -> Step:
    """Room for the episode under way in each column of a window, [max_steps + 1, N, S, ...]."""
    length = setup.env.max_steps + 1
    return jax.tree.map(lambda x: jnp.zeros((length, *x.shape[1:]), x.dtype), window.steps)


def store_episodes(
    setup: ReplaySetup, history: Step, steps: Step, buffer: Replay, store: Store
) -> tuple[Step, Replay]:
    """Store every episode that ended in the [T, N, S, ...] `steps`, and move the history on."""
    length, columns = history.action.shape[:2]
    stream = jax.tree.map(lambda old, new: jnp.concatenate([old, new]), history, steps)
    clock = jnp.arange(len(stream.action))[:, None]
    began = jax.lax.cummax(jnp.where(stream.sight.first[..., 0], clock, 0))
    ended = (steps.terminated | ~steps.sight.valid)[..., 0]
    count, at_once = jnp.sum(ended), setup.batch_size
    (places,) = jnp.nonzero(ended.ravel(), size=ended.size + at_once)

    def store_some(part: Array, buffer: Replay) -> Replay:
        some = jax.lax.dynamic_slice(places, (part * at_once,), (at_once,))
        end, column = jnp.divmod(some[:, None], columns)
        end += length
        times = began[end, column] + jnp.arange(length)
        episodes = jax.tree.map(lambda x: x[jnp.minimum(times, end), column], stream)
        valid = episodes.sight.valid & (times <= end)[..., None]
        episodes = episodes._replace(sight=episodes.sight._replace(valid=valid))
        real = jnp.arange(at_once) < count - part * at_once
        return store(buffer, Sequences(episodes, None), real)

    # How many episodes end is not known in advance, so they are stored in parts of a fixed size.
    # A part beyond this learner's own `count` stores nothing.
    parts = lockstep.largest((count + at_once - 1) // at_once)
    buffer = jax.lax.fori_loop(0, parts, store_some, buffer)
    return jax.tree.map(lambda x: x[-length:], stream), buffer
