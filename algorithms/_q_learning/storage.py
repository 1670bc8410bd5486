"""What replay stores of one learner's trajectories: windows, single rows or whole episodes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop import replay
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.losses import sequence_priority
from jaxmarl_coop.replay import Replay
from jaxmarl_coop.returns import n_step_returns

from ..core import lockstep
from ..core.schedule import Schedule
from ..core.spec import LearnerSpec
from ..core.transitions import Trajectory, Transition, without_last
from .config import ReplayConfig


class Sequences(NamedTuple):
    """This is a batch of N sequences. The last step of each is there for its value alone."""

    steps: Transition  # [N, length, S, ...]
    memory: Array | None  # f32[N, seats, memory_size] before the first step; None stands for zeros
    span: Array | None = None  # int16[N], the moves that a row's first step stands for


# It adds sequences to the buffer: all of them, or those that a bool[N] marks.
Add = Callable[[Replay, Sequences, Array | None], Replay]


class Storage:
    """Each rollout is stored as one window, across the ends of episodes, with its first memory.

    The sizes are one learner's, on one device. A subclass cuts the rollouts in another way.
    """

    def __init__(self, spec: LearnerSpec[ReplayConfig]) -> None:
        self.spec, self.config = spec, spec.config

    @property
    def batch_size(self) -> int:
        """Return the number of stored sequences in a batch."""
        whole = self.spec.axis.share("batch_size", self.config.batch_size) * self.spec.axis.size
        return max(1, whole // self.spec.size_divisor)

    @property
    def capacity(self) -> int:
        """Return the most sequences that are stored."""
        return self.config.capacity // self.spec.size_divisor

    def init(self, schedule: Schedule, blank: Trajectory) -> tuple[Any, Replay]:
        """Return what is kept from one rollout to the next, if anything, and an empty buffer."""
        batch = self.cut(schedule, blank)
        return None, self._empty_buffer(batch, added_at_once=len(batch.steps.action))

    def cut(self, schedule: Schedule, trajectory: Trajectory) -> Sequences:
        """Return the sequences of a trajectory."""
        steps = jax.tree.map(lambda x: x.swapaxes(0, 1), trajectory.steps)
        return Sequences(steps, trajectory.memory[0])

    def store(
        self, schedule: Schedule, trajectory: Trajectory, history: Any, buffer: Replay, add: Add
    ) -> tuple[Any, Replay]:
        """Add a trajectory's sequences to the buffer, and move the history on."""
        batch = self.cut(schedule, trajectory)
        real = None if batch.span is None else batch.steps.observation.valid[:, 0, 0]
        return history, add(buffer, batch, real)

    def priority(self, schedule: Schedule, td_error: Array, valid: Array) -> Array:
        """Return the priority of each sequence of `cut`, from the f32[T, N] errors of the moves."""
        return sequence_priority(td_error, valid, schedule.hyper["priority_mix"])

    def _empty_buffer(self, like: Sequences, added_at_once: int = 0) -> Replay:
        if self.capacity < (needed := max(added_at_once, self.batch_size)):
            raise UserError(
                f"capacity={self.config.capacity} cannot hold what one update stores. "
                f"It must be at least {needed * self.spec.size_divisor}."
            )
        return replay.init(jax.tree.map(lambda x: x[0], like), self.capacity)


class Rows(Storage):
    """Each move is stored as two steps: itself with up to `n_step` rewards, and where those led."""

    def __init__(self, spec: LearnerSpec[ReplayConfig]) -> None:
        if spec.network.memory_size:
            raise UserError(
                f"net={spec.config.net} has a memory here, which single rows cannot train. "
                "Set sequences=windows, or train r2d2."
            )
        super().__init__(spec)

    def cut(self, schedule: Schedule, trajectory: Trajectory) -> Sequences:
        steps, played = trajectory.steps, without_last(trajectory.steps)
        ended, gamma = played.terminated.astype(jnp.float32), schedule.hyper["gamma"]

        def add_up(values: Array, discount: ArrayLike) -> Array:
            going, following = (1 - ended) * discount, steps.observation.valid[1:]
            zeros = jnp.zeros_like(values)
            return n_step_returns(values, going, zeros, following, self.config.n_step)

        first = played._replace(
            reward=add_up(played.reward, gamma),
            penalty=add_up(played.penalty, gamma),
            terminated=add_up(ended, 1.0) > 0,
        )
        span = add_up(jnp.ones_like(ended), 1.0)[..., 0].astype(jnp.int16)
        time, column = jnp.indices(span.shape)
        last = jax.tree.map(lambda x: x[time + span, column], steps)
        pairs = jax.tree.map(lambda a, b: jnp.stack([a, b], axis=2), first, last)
        rows = jax.tree.map(lambda x: x.reshape(span.size, *x.shape[2:]), pairs)
        return Sequences(rows, None, span.ravel())

    def priority(self, schedule: Schedule, td_error: Array, valid: Array) -> Array:
        return jnp.abs(td_error).ravel()


class Episodes(Storage):
    """Each episode is stored whole and padded. The history holds the episodes under way."""

    def init(self, schedule: Schedule, blank: Trajectory) -> tuple[Transition, Replay]:
        length = self.spec.env.max_steps + 1
        history = jax.tree.map(lambda x: jnp.zeros((length, *x.shape[1:]), x.dtype), blank.steps)
        episodes = self.cut(schedule, blank._replace(steps=history))._replace(memory=None)
        return history, self._empty_buffer(episodes)

    def store(
        self, schedule: Schedule, trajectory: Trajectory, history: Any, buffer: Replay, add: Add
    ) -> tuple[Transition, Replay]:
        steps, (length, columns) = without_last(trajectory.steps), history.action.shape[:2]
        stream = jax.tree.map(lambda old, new: jnp.concatenate([old, new]), history, steps)
        clock = jnp.arange(len(stream.action))[:, None]
        began = jax.lax.cummax(jnp.where(stream.observation.first[..., 0], clock, 0))
        ended = (steps.terminated | ~steps.observation.valid)[..., 0]
        count, at_once = jnp.sum(ended), self.batch_size
        (places,) = jnp.nonzero(ended.ravel(), size=ended.size + at_once)

        def store_some(part: Array, buffer: Replay) -> Replay:
            some = jax.lax.dynamic_slice(places, (part * at_once,), (at_once,))
            end, column = jnp.divmod(some[:, None], columns)
            end += length
            times = began[end, column] + jnp.arange(length)
            episodes = jax.tree.map(lambda x: x[jnp.minimum(times, end), column], stream)
            valid = episodes.observation.valid & (times <= end)[..., None]
            episodes = episodes._replace(observation=episodes.observation._replace(valid=valid))
            real = jnp.arange(at_once) < count - part * at_once
            return add(buffer, Sequences(episodes, None), real)

        # How many episodes end is not known in advance, so they are stored in parts of one size.
        # A part beyond this learner's own `count` stores nothing.
        parts = lockstep.largest((count + at_once - 1) // at_once)
        buffer = jax.lax.fori_loop(0, parts, store_some, buffer)
        return jax.tree.map(lambda x: x[-length:], stream), buffer


STORAGES: dict[str, type[Storage]] = {"windows": Storage, "rows": Rows, "episodes": Episodes}
