"""One seat's record of a game. It is all that a search is given, and holds nothing hidden."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from ..env.unseen import Unseen, draw_grounded, first_fitting
from ..precision import in_32_bits
from .blueprint import Blueprint, at, repeated

_TRIES = 4


class Record(NamedTuple):
    """A Record holds what one seat has seen of a game, padded to T = `env.max_steps + 1` states."""

    seat: Array  # int32[]
    time: Array  # int32[], the moves made so far, and so the index of the present state
    states: Any  # [T, ...], with stand-ins for the seat's hidden items
    actions: Array  # int32[T], the move made in each state
    fates: Array  # int32[T, slots]: each item's slot now; `slots` plus its class once shown; or -1
    doubt: Array  # f32[agents], the chance that a seat's move is not the blueprint's
    memory: Any  # the seat's own, once it has seen the present state
    gaps: Array  # f32[actions], how far below its own choice the blueprint ranks each action now

    @property
    def state(self) -> Any:
        """The present state, with stand-ins for the seat's hidden items."""
        return at(self.states, self.time)

    @property
    def choice(self) -> Array:
        """The int32[] action that the blueprint would play now."""
        return jnp.argmin(self.gaps).astype(jnp.int32)

    @property
    def partners(self) -> Array:
        """The int32[agents - 1] other seats, in playing order."""
        return (self.seat + jnp.arange(1, len(self.doubt))) % len(self.doubt)

    @property
    def since(self) -> Array:
        """The int32[slots] time at which each item came; `time + 1` for an empty slot."""
        held = jnp.any(self.fates[..., None] == jnp.arange(self.fates.shape[1]), axis=1)
        return jnp.where(jnp.any(held, axis=0), jnp.argmax(held, axis=0), self.time + 1)

    def items_at(self, time: Array, items: Array) -> Array:
        """Return the seat's int32[slots] items at `time`, supposing that it holds `items` now."""
        fates, slots = self.fates[time], len(items)
        kept = jnp.sum(jnp.where(fates[:, None] == jnp.arange(slots), items, 0), axis=-1)
        return jnp.select([fates < 0, fates < slots], [-1, kept], fates - slots)


@in_32_bits
def start_record(
    blueprint: Blueprint, state: Any, seat: ArrayLike, doubt: ArrayLike = 0.0
) -> Record:
    """Return the record of `seat` at the start of a game.

    `doubt` is the chance that a move is not the blueprint's, for all seats or as f32[agents]. It is
    above 0 for a partner who searches too, and for a person.
    """
    doubts = jnp.broadcast_to(jnp.asarray(doubt, jnp.float32), blueprint.env.num_agents)
    return extend_record(blueprint, _blank(blueprint, state, seat, doubts), jnp.int32(0), state)


@in_32_bits
@jax.jit
def extend_record(blueprint: Blueprint, record: Record, action: ArrayLike, state: Any) -> Record:
    """Return the record after anyone's move `action`, which has led to `state`.

    The seat's hidden items are dropped here, so the result is the same whatever they are.
    """
    env, seat, time = blueprint.env, record.seat, record.time + 1
    unseen = blind(env.unseen(state, seat))
    stand_ins, _ = first_fitting(
        lambda key: draw_grounded(key, unseen), jax.random.key(0), unseen, _TRIES
    )
    state = env.with_unseen(state, seat, stand_ins)
    memory, opinion = blueprint.consider(state, seat, record.memory)

    moved, slots = env.moved_unseen(state, seat), len(stand_ins)
    onward = jnp.where(moved.shown >= 0, slots + moved.shown, moved.slots)
    held = (record.fates >= 0) & (record.fates < slots)
    fates = jnp.where(held, onward[jnp.clip(record.fates, 0, slots - 1)], record.fates)
    return record._replace(
        time=time,
        states=jax.tree.map(lambda past, now: past.at[time].set(now), record.states, state),
        actions=record.actions.at[record.time].set(action),
        fates=fates.at[time].set(jnp.where(unseen.items >= 0, jnp.arange(slots), -1)),
        memory=memory,
        gaps=opinion.gaps,
    )


def blind(unseen: Unseen) -> Unseen:
    """Return `unseen` with class 0 for every item, so that it tells only which slots are held."""
    return unseen._replace(items=jnp.minimum(unseen.items, 0))


def unseen_at(blueprint: Blueprint, record: Record, time: Array) -> Unseen:
    """Return what the rules told the seat of its items at `time`."""
    return blind(blueprint.env.unseen(at(record.states, time), record.seat))


@jax.jit
def _blank(blueprint: Blueprint, state: Any, seat: ArrayLike, doubt: Array) -> Record:
    env, length = blueprint.env, blueprint.env.max_steps + 1
    return Record(
        seat=jnp.asarray(seat, jnp.int32),
        time=jnp.int32(-1),
        states=repeated(jax.tree.map(jnp.zeros_like, state), length),
        actions=jnp.zeros(length, jnp.int32),
        fates=jnp.full((length, len(env.unseen(state, seat).items)), -1, jnp.int32),
        doubt=doubt,
        memory=at(blueprint.init_memories(1), 0),
        gaps=jnp.zeros(env.action_spec.n),
    )
