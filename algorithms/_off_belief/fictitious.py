"""The fictitious transitions of off-belief learning (arXiv:2103.04000).

A fictitious state is one seat's situation on one real step, with what it cannot see drawn anew. All
functions take a flat batch of n of them, so a whole rollout needs only a few large products.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.env import select
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.returns import add_backwards

from .._q_learning.exploration import explore
from .._q_learning.q_function import QFunction, state_value
from ..core.inputs import forward, legal_actions
from ..core.partners import step_game
from ..core.rollout import game_actions, observe_seat
from ..core.schedule import Schedule
from ..core.spec import LearnerSpec
from ..core.transitions import EpisodeDraws, Observation, StepResult

Spec = LearnerSpec[Any]


class FictitiousStates(NamedTuple):
    """These are n fictitious states, each with the action whose target is wanted."""

    game: Any  # [n, ...], redrawn
    draws: EpisodeDraws
    epsilon: Array  # f32[n, seats]
    seat: Array  # int32[n]
    action: Array  # int32[n], as the seat named it
    memory: Array  # f32[n, seats, size]: the seat's own after this step, the others' before it


def fictitious_targets(
    q: QFunction, schedule: Schedule, online: Any, target: Any, states: FictitiousStates, key: Array
) -> tuple[Array, Array]:
    """Return each action's f32[n] target, and the discount on the value that the target ends with.

    Where every seat steps, one move is played, and the seat's own value follows it. Where only the
    mover does, a whole round is: its move, the others' replies without epsilon, and its next turn.
    """
    spec, game, memory = q.spec, states.game, states.memory
    mover_of, step = jax.vmap(spec.env.mover), jax.vmap(functools.partial(_step, spec))
    total, weight = jnp.zeros(len(states.seat)), jnp.ones(len(states.seat))
    for move, keys in enumerate(jax.random.split(key, (backup_length(spec), 3))):
        mover, action = mover_of(game), states.action
        if move or not spec.mover_only:
            seen = _observe(spec, game, states.draws, mover)
            moved, outputs = _forward_one(spec, online, memory, seen)
            epsilon = jnp.take_along_axis(states.epsilon, seen.seat, axis=1)
            chosen = explore(spec, schedule, keys[:2], seen, outputs, epsilon)
            exploring, greedy = (x[:, 0] for x in chosen)
            if spec.mover_only:
                action, memory = greedy, moved
            else:
                action = jnp.where(mover == states.seat, action, exploring)
        result = step(jax.random.split(keys[2], len(mover)), game, states, mover, action)
        total += weight * (result.reward + (1 - schedule.penalty_share) * result.penalty)
        game = result.game
        weight = jnp.where(result.terminated, 0.0, weight * schedule.hyper["gamma"])
    seen = _observe(spec, game, states.draws, mover_of(game) if spec.mover_only else states.seat)
    return total + weight * next_value(q, schedule, online, target, memory, seen), weight


def backup_length(spec: Spec) -> int:
    """Return the number of fictitious moves behind one target."""
    return spec.env.num_agents if spec.mover_only else 1


def later_errors(error: Array, carried: Array, first: Array, stride: int) -> Array:
    """Return what λ adds to a target: x_t = carried_t·(error_{t+stride} + x_{t+stride}), in a game.

    A fictitious game is not played on, so the errors along the real game stand in for those that
    would follow it. Each has mean 0 once the values are right, so they leave that fixed point where
    it is, and only carry news back faster. All arrays are [T, ...].
    """
    length, game = len(error), jnp.cumsum(first, axis=0)

    def by_round(x: Array) -> Array:
        padded = jnp.pad(x, [(0, -length % stride + stride)] + [(0, 0)] * (x.ndim - 1))
        return padded.reshape(-1, stride, *x.shape[1:])

    error, carried, game = map(by_round, (error, carried, game))
    carried = jnp.where(game[1:] == game[:-1], carried[:-1], 0.0)
    added = add_backwards(carried * error[1:], carried, jnp.zeros_like(carried[0]))
    return jax.lax.collapse(added, 0, 2)[:length]


def next_value(
    q: QFunction, schedule: Schedule, online: Any, target: Any, memory: Array, seen: Observation
) -> Array:
    """Return f32[n]: the target network's value of the online one's choice, from the same memory.

    `seen` is [n, 1, ...]. Without a target network the online one values its own choice.
    """
    legal, networks = legal_actions(q.spec, seen), [x for x in (online, target) if x is not None]
    values = [q.values(_forward_one(q.spec, x, memory, seen)[1], legal) for x in networks]
    choosing = values[0] if q.spec.config.double else values[-1]
    return state_value(schedule, choosing, values[-1], legal, seen)[:, 0]


def fictitious_memory(before: Array, after: Array, first: Array, seat: Array) -> Array:
    """Return `FictitiousStates.memory`, given whether each game is at its `first` step."""
    own = jnp.arange(before.shape[1]) == seat[:, None]
    return select(own, after, select(first, jnp.zeros_like(before), before))


def _step(
    spec: Spec, key: Array, game: Any, state: FictitiousStates, mover: Array, action: Array
) -> StepResult:
    result = step_game(spec, key, game, game_actions(spec, state.draws, mover[None], action[None]))
    reward, penalty = (x[state.seat] if x.ndim else x for x in (result.reward, result.penalty))
    return result._replace(reward=reward, penalty=penalty)


def _observe(spec: Spec, game: Any, draws: EpisodeDraws, seat: Array) -> Observation:
    seen = jax.vmap(functools.partial(observe_seat, spec))(game, draws, seat)
    return jax.tree.map(lambda x: x[:, None], seen)


def _forward_one(
    spec: Spec, params: Any, memory: Array, observation: Observation
) -> tuple[Array, Outputs]:
    """Run one seat of each game to [n, 1, ...] outputs. The memory moves if only movers step."""
    seen = jax.tree.map(lambda x: x[None], observation)
    if spec.mover_only:
        memory, outputs = forward(spec, params, memory, seen)
        return memory, jax.tree.map(lambda x: x[0], outputs)
    own = jnp.arange(len(memory))[:, None], observation.seat
    if not spec.config.independent:
        return memory, jax.tree.map(lambda x: x[0], forward(spec, params, memory[own], seen)[1])
    seen = jax.tree.map(lambda x: jnp.repeat(x, memory.shape[1], axis=2), seen)
    _, outputs = forward(spec, params, memory, seen, all_seats=True)
    return memory, jax.tree.map(lambda x: x[0][own], outputs)
