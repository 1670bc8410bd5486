"""Playing whole games with any policies, and scoring them."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .env import Discrete, Env, Outcome
from .errors import UserError
from .policy import Policy

_BATCH = 250  # Games played at once on a CPU: they stay in its cache.
_ACCELERATOR_BATCH = 5000


class Rollout(NamedTuple):
    """One game, padded to T = `env.max_steps`."""

    states: Any  # [T, ...], before each step
    actions: Array  # [T, agents, ...]
    outcomes: Outcome  # [T, ...]
    live: Array  # bool[T], false on the padding after the end
    final: Any  # the last state
    metrics: dict[str, Array]  # f32[], of the last state

    @property
    def score(self) -> Array:
        """f32[]."""
        return self.metrics["score"]

    @property
    def length(self) -> Array:
        """int32[]: the number of steps played."""
        return jnp.sum(self.live, axis=-1)


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """Means over fresh games."""

    score: float
    error: float  # the standard error of `score`
    games: int
    metrics: dict[str, float]  # the game's other metrics, and "length"


def rollout(env: Env[Any], policies: Policy | Sequence[Policy], key: Array) -> Rollout:
    """Play one game with one policy for all seats, or one a seat. Pure: vmap it over keys."""
    seated = _seat(env, policies)

    def turn(carry: tuple[Any, Any, Array], key: Array) -> tuple[Any, Any]:
        state, memories, live = carry
        step_key, act_key = jax.random.split(key)
        memories, actions = _act(env, seated, act_key, state, memories)
        reached, outcome = env.step(step_key, state, actions)
        return (reached, memories, live & ~outcome.done), (state, actions, outcome, live)

    reset_key, play_key = jax.random.split(key)
    memories = [
        jax.vmap(lambda _, policy=policy: policy.init_memory())(seats) for policy, seats in seated
    ]
    start = (env.reset(reset_key), memories, jnp.bool_(True))
    (final, _, _), steps = jax.lax.scan(turn, start, jax.random.split(play_key, env.max_steps))
    states, actions, outcomes, live = steps
    return Rollout(states, actions, outcomes, live, final, env.metrics(final))


def evaluate(
    env: Env[Any], policies: Policy | Sequence[Policy], key: Array, games: int = 1000
) -> Evaluation:
    """Score policies over `games` games of `env`. Game i depends on `key` and i alone."""
    if games < 1:
        raise UserError(f"games must be at least 1, not {games}.")
    table = [policies] if isinstance(policies, Policy) else list(policies)
    # A user's scripted player need not be a pytree.
    traceable = tuple(_Static(p) if jax.tree.leaves(p) == [p] else p for p in table)
    batch = games_at_once()
    parts = [_play(env, batch, traceable, key, first) for first in range(0, games, batch)]
    results = jax.tree.map(lambda *x: np.concatenate(x, dtype=float)[:games], *parts)
    scores = results.pop("score")
    error = float(scores.std(ddof=1)) / math.sqrt(games) if games > 1 else 0.0
    means = {name: float(values.mean()) for name, values in results.items()}
    return Evaluation(float(scores.mean()), error, games, means)


def games_at_once() -> int:
    """The batch that `evaluate` plays, whatever it is asked for, so that it compiles once."""
    return _BATCH if jax.default_backend() == "cpu" else _ACCELERATOR_BATCH


def check_seating(env: Env[Any], policies: Sequence[Policy]) -> None:
    """Refuse a table whose policies do not fit the game."""
    if len(policies) not in (1, env.num_agents):
        raise UserError(
            f"give one policy for all seats or one for each of the {env.num_agents}, "
            f"not {len(policies)}."
        )
    for policy in policies:
        own = getattr(policy, "env", env)
        fits = isinstance(env, type(own)) or isinstance(own, type(env))
        fits = fits and own.action_spec == env.action_spec
        if getattr(policy, "independent", False):  # It has parameters for so many seats.
            fits = fits and own.num_agents == env.num_agents
        if not fits or own.view_spec(policy.view) != env.view_spec(policy.view):
            raise UserError(f"a policy made for {own} cannot play {env}.")


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, eq=False)
class _Static:
    policy: Policy


@functools.partial(jax.jit, static_argnums=(0, 1))
def _play(
    env: Env[Any], games: int, table: Sequence[Any], key: Array, first: int
) -> dict[str, Array]:
    policies = [entry.policy if isinstance(entry, _Static) else entry for entry in table]

    def play(number: Array) -> dict[str, Array]:
        game = rollout(env, policies, jax.random.fold_in(key, number))
        return {**game.metrics, "length": game.length}

    return jax.vmap(play)(first + jnp.arange(games))


def _seat(env: Env[Any], policies: Policy | Sequence[Policy]) -> list[tuple[Policy, np.ndarray]]:
    """Each policy with the seats that it plays."""
    table = [policies] if isinstance(policies, Policy) else list(policies)
    check_seating(env, table)
    seats = np.arange(env.num_agents, dtype=np.int32).reshape(len(table), -1)
    return list(zip(table, seats, strict=True))


def _act(
    env: Env[Any],
    seated: Sequence[tuple[Policy, np.ndarray]],
    key: Array,
    state: Any,
    memories: Sequence[Any],
) -> tuple[list[Any], Array]:
    discrete = isinstance(env.action_spec, Discrete)
    legal = env.legal_actions(state) if discrete else jnp.ones((env.num_agents, 0), bool)
    acting = env.acting(state)
    moves = []
    for (policy, seats), memory in zip(seated, memories, strict=True):
        own = slice(seats[0], seats[-1] + 1)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, seats)
        obs = env.observe(state, policy.view)[own]
        moves.append(jax.vmap(policy.act)(keys, memory, obs, legal[own], acting[own], seats))
    return [memory for memory, _ in moves], jnp.concatenate([action for _, action in moves])
