"""The fictitious transitions of off-belief learning (arXiv:2103.04000).

A scene is one seat's situation on one real step, with what it cannot see drawn anew. All functions
take a flat batch of n scenes, so a whole rollout is imagined in a few large products.
"""

import functools
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop.env import select
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.returns import add_backwards

from ..core.actors import Temperament, executed, look_from
from ..core.company import Result, play
from ..core.steps import Sight, legal_actions, think
from .config import ReplayConfig
from .learner import explore
from .setup import ValueSetup
from .values import q_values, state_value


class Scenes(NamedTuple):
    """[n, ...] each."""

    game: Any  # redrawn
    temperament: Temperament
    epsilon: Array  # f32[n, seats]
    seat: Array  # int32[n]
    action: Array  # int32[n], as the seat named it
    memory: Array  # f32[n, seats, size]: the seat's own after this step, the others' before it


def imagine(
    setup: ValueSetup,
    networks: tuple[Any, Any],
    scenes: Scenes,
    key: Array,
    gamma: ArrayLike,
    penalty_share: ArrayLike,
) -> tuple[Array, Array]:
    """f32[n] each: the target of each scene's action, by the online and target `networks`, and the
    discount on the value that it ends with.

    Where every seat steps, one move is imagined, and the seat's own value follows it. Where only
    the mover does, a whole round is: its move, the others' replies without epsilon, its next turn.
    """
    game, memory, mover_of = scenes.game, scenes.memory, jax.vmap(setup.env.mover)
    total, weight = jnp.zeros(len(scenes.seat)), jnp.ones(len(scenes.seat))
    for move, keys in enumerate(jax.random.split(key, (backup_length(setup), 3))):
        mover, action = mover_of(game), scenes.action
        if move or not setup.mover_only:
            sight = _look(setup, game, scenes.temperament, mover)
            moved, outputs = _consider(setup, networks[0], memory, sight)
            epsilon = jnp.take_along_axis(scenes.epsilon, sight.seat, axis=1)
            exploring, greedy = (x[:, 0] for x in explore(setup, keys[:2], sight, outputs, epsilon))
            if setup.mover_only:
                action, memory = greedy, moved
            else:
                action = jnp.where(mover == scenes.seat, action, exploring)
        step = jax.vmap(functools.partial(_step, setup))
        result = step(jax.random.split(keys[2], len(mover)), game, scenes, mover, action)
        total += weight * (result.reward + (1 - penalty_share) * result.penalty)
        game, weight = result.game, jnp.where(result.terminated, 0.0, weight * gamma)
    viewer = mover_of(game) if setup.mover_only else scenes.seat
    sight = _look(setup, game, scenes.temperament, viewer)
    return total + weight * next_value(setup, networks, memory, sight), weight


def backup_length(setup: ValueSetup) -> int:
    """The moves in one fiction."""
    return setup.env.num_agents if setup.mover_only else 1


def later_errors(error: Array, carried: Array, first: Array, stride: int) -> Array:
    """What λ adds to a target: x_t = carried_t·(error_{t+stride} + x_{t+stride}), within a game.

    A fiction is not played on, so the errors of the fictions along the real game stand in for those
    that would follow it. Each has mean 0 once the values are right, so they leave that fixed point
    where it is, and only carry news back faster. All arrays are [T, ...].
    """
    length, game = len(error), jnp.cumsum(first, axis=0)

    def by_round(x: Array) -> Array:
        padded = jnp.pad(x, [(0, -length % stride + stride)] + [(0, 0)] * (x.ndim - 1))
        return padded.reshape(-1, stride, *x.shape[1:])

    error, carried, game = map(by_round, (error, carried, game))
    carried = jnp.where(game[1:] == game[:-1], carried[:-1], 0.0)
    added = add_backwards(carried * error[1:], carried, jnp.zeros_like(carried[0]))
    return jax.lax.collapse(added, 0, 2)[:length]


def next_value(setup: ValueSetup, networks: tuple[Any, Any], memory: Array, sight: Sight) -> Array:
    """f32[n]: the target network's value of the online one's choice, both from the same memory.

    `sight` is [n, 1, ...]. Without a target network the online one values its own choice.
    """
    legal = legal_actions(setup, sight)
    q = [
        q_values(setup, _consider(setup, params, memory, sight)[1], legal)
        for params in networks
        if params is not None
    ]
    choosing = q[0] if cast(ReplayConfig, setup.config).double else q[-1]
    return state_value(choosing, q[-1], legal, sight)[:, 0]


def scene_memory(before: Array, after: Array, first: Array, seat: Array) -> Array:
    """`Scenes.memory`, from f32[n, seats, size] memories and bool[n], whether the game is new."""
    own = jnp.arange(before.shape[1]) == seat[:, None]
    return select(own, after, select(first, jnp.zeros_like(before), before))


def _step(
    setup: ValueSetup, key: Array, game: Any, scene: Scenes, mover: Array, action: Array
) -> Result:
    actions = executed(setup, scene.temperament, mover[None], action[None])
    result = play(setup, key, game, actions)
    return result._replace(reward=result.reward[scene.seat]) if result.reward.ndim else result


def _look(setup: ValueSetup, game: Any, temperament: Temperament, seat: Array) -> Sight:
    """[n, 1, ...]."""
    sight = jax.vmap(functools.partial(look_from, setup))(game, temperament, seat)
    return jax.tree.map(lambda x: x[:, None], sight)


def _consider(setup: ValueSetup, params: Any, memory: Array, sight: Sight) -> tuple[Array, Outputs]:
    """One seat of each table: the table's memory if only movers step, and [n, 1, ...] outputs."""
    seen = jax.tree.map(lambda x: x[None], sight)
    if setup.mover_only:
        memory, outputs = think(setup, params, memory, seen)
        return memory, jax.tree.map(lambda x: x[0], outputs)
    own = jnp.arange(len(memory))[:, None], sight.seat
    if not setup.config.independent:
        return memory, jax.tree.map(lambda x: x[0], think(setup, params, memory[own], seen)[1])
    seen = jax.tree.map(lambda x: jnp.repeat(x, memory.shape[1], axis=2), seen)
    _, outputs = think(setup, params, memory, seen, table=True)
    return memory, jax.tree.map(lambda x: x[0][own], outputs)
