"""Make a blueprint: check that search can use a policy, and measure its play.

A learner's own value is no use to a rollout. It may be in other units, or describe exploring play
under training aids, or be only one part of a critic. So a value is fitted to the blueprint's own
games, as a linear function of its network's last layer, by LSTD(λ) (Boyan, 2002).
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..capabilities import Redraws, require
from ..env import Discrete, Env
from ..errors import UserError
from ..evaluation import check_seating
from ..policy import Policy, as_pytree, from_pytree
from ..precision import in_32_bits
from .blueprint import Blueprint

_BATCH, _LAMBDA, _RIDGE = 128, 0.9, 1e-5
_SURVEY = 2**31 - 1  # Its games come from a key of their own.


class _Turn(NamedTuple):
    live: Array  # bool[]
    features: Array  # f32[features]
    reward: Array  # f32[]
    gap: Array  # f32[], of the second choice
    tracked: Array  # bool[], whether the hidden items went where the game says
    steady: Array  # bool[], whether another key gives the same move


@in_32_bits
def make_blueprint(env: Env[Any], policy: Policy, games: int = 2048) -> Blueprint:
    """Return `policy` as a blueprint, after measuring it in about `games` games of its own.

    It runs on the host, and refuses a game or a policy that cannot be searched.
    """
    check_searchable(env, policy)
    blueprint = Blueprint(jax.device_put(as_pytree(policy)), jnp.float32(1), None, env)
    gaps, system = [], 0.0
    for batch in range(max(games // _BATCH, 1)):
        turns, own = _survey(blueprint, jax.random.fold_in(jax.random.key(_SURVEY), batch))
        _check_turns(env, turns := jax.device_get(turns))
        gaps.append(turns.gap[turns.live & np.isfinite(turns.gap) & (turns.gap > 0)])
        if not own.size:
            break
        system += np.asarray(own, float)
    found = np.concatenate(gaps)
    typical_gap = jnp.float32(np.median(found) if len(found) else 1)
    readout = _solve(np.asarray(system)) if own.size else None
    return dataclasses.replace(blueprint, typical_gap=typical_gap, readout=readout)


def check_searchable(env: Env[Any], policy: Policy) -> None:
    """Refuse a game or a policy that cannot be searched, as far as shows without playing."""
    game = require(env, Redraws, "search")
    if not (env.turn_based and isinstance(env.action_spec, Discrete)):
        raise UserError(
            f"search needs a turn-based game with discrete actions, which {type(env).__name__} is "
            "not: it reads each partner's move as it is made."
        )
    if env.num_agents < 2:
        raise UserError(
            "search learns what is hidden from a partner's moves, so it needs two seats."
        )
    check_seating(env, [policy])
    if not game.hides_unseen(policy.view):
        raise UserError("this policy's view shows what is hidden, so search has nothing to guess.")
    if not getattr(policy, "greedy", True):
        raise UserError("search needs a policy that plays its best move. Add greedy=true.")


def _check_turns(env: Env[Any], turns: _Turn) -> None:
    if not turns.tracked[turns.live].all():
        raise UserError(
            f"the hidden items of {type(env).__name__} change during a game, and search can follow "
            "them only if the game's `moved_unseen` says how."
        )
    if not turns.steady[turns.live].all():
        raise UserError("search needs a policy that draws nothing, and this one moves at random.")


def _solve(system: np.ndarray) -> Array:
    """Return the f32[2, features] solution of the float[n, n + 1] equations of LSTD."""
    matrix, target = system[:, :-1], system[:, -1]
    ridge = _RIDGE * np.abs(np.diag(matrix)).mean() * np.eye(len(matrix))
    return jnp.asarray(np.linalg.solve(matrix + ridge, target).reshape(2, -1), jnp.float32)


@jax.jit
def _survey(blueprint: Blueprint, key: Array) -> tuple[_Turn, Array]:
    """Play a batch of games, and return their turns and their terms of LSTD's equations."""
    turns = jax.vmap(_play, (None, 0), 1)(blueprint, jax.random.split(key, _BATCH))
    before = jnp.concatenate([turns.features[:1], turns.features[:-1]])
    inputs = jnp.where(turns.live[..., None], jnp.concatenate([turns.features, before], -1), 0.0)
    traces = jax.lax.scan(lambda z, x: (_LAMBDA * z + x,) * 2, 0 * inputs[0], inputs)[1]
    change = inputs - jnp.concatenate([inputs[1:], 0 * inputs[:1]])
    terms = jnp.concatenate([change, turns.reward[..., None]], axis=-1)
    system = jnp.einsum("tgi,tgj->ij", traces, terms, precision="highest")
    return turns._replace(features=turns.features[..., :0]), system


def _play(blueprint: Blueprint, key: Array) -> _Turn:
    env, seats = blueprint.env, jnp.arange(blueprint.env.num_agents)
    reset_key, play_key = jax.random.split(key)

    def turn(carry: tuple[Any, Any], time: Array) -> tuple[Any, _Turn]:
        state, memories = carry
        moved, opinion = blueprint.take_turn(state, seats, memories)
        reached = blueprint.step(play_key, time, state, opinion.choice)
        others = jnp.where(jnp.arange(env.action_spec.n) == opinion.choice, jnp.inf, opinion.gaps)
        return (reached, moved), _Turn(
            live=~blueprint.over(state),
            features=opinion.features,
            reward=blueprint.score(reached) - blueprint.score(state),
            gap=jnp.min(others),
            tracked=_tracked(env, state, reached, time % len(seats)),
            steady=_steady(blueprint, play_key, state, memories, opinion.choice),
        )

    start = env.reset(reset_key), blueprint.init_memories(len(seats))
    return jax.lax.scan(turn, start, jnp.arange(env.max_steps))[1]


def _tracked(env: Any, state: Any, reached: Any, seat: Array) -> Array:
    before, after = (env.unseen(x, seat).items for x in (state, reached))
    moved = env.moved_unseen(reached, seat)
    found = jnp.where(moved.shown >= 0, moved.shown, after[moved.slots])
    return jnp.all((before < 0) | (found == before))


def _steady(blueprint: Blueprint, key: Array, state: Any, memories: Any, choice: Array) -> Array:
    env, policy = blueprint.env, from_pytree(blueprint.policy)
    if hasattr(policy, "outputs"):
        return jnp.bool_(True)
    seat = env.mover(state)
    seen = env.observe(state, policy.view)[seat], env.seat_legal_actions(state, seat)
    memory = jax.tree.map(lambda x: x[seat], memories)
    return policy.act(key, memory, *seen, jnp.bool_(True), seat)[1] == choice
