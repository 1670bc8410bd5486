"""Cross-play: every seating of several policies, on the same deals."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .capabilities import Diagnosed
from .env import Discrete, Env
from .errors import UserError
from .evaluation import (
    Evaluation,
    Rollout,
    check_seating,
    joined,
    measure_score,
    play_batches,
    summarize,
)
from .policy import Policy
from .statistics import interval, jackknife_error

MAX_TABLES = 4096
_REPLIES, _KIND = "replies", "kind: "

Seating = tuple[int, ...]  # the policy in each seat, by its number


@dataclasses.dataclass(frozen=True)
class Mean:
    """Over tables. The error is over policies, taken as independent training seeds."""

    score: float
    error: float | None  # None with too few policies: 2 are needed for self-play, 3 for cross-play
    interval: tuple[float, float] | None  # 95%
    metrics: dict[str, float]


@dataclasses.dataclass(frozen=True)
class Conventions:
    """One policy's habits in self-play."""

    replies: list[list[float]]  # [move][next move], shares; zeros for a move that is never made
    kinds: dict[str, float]  # the shares of the game's kinds of move


@dataclasses.dataclass(frozen=True)
class CrossPlay:
    """The results of `cross_play`."""

    tables: dict[Seating, Evaluation]
    matrix: list[list[float]]  # [i][j]: policy i in seat 0, and policy j in every other seat
    self_play: Mean
    cross_play: Mean  # over the tables with two or more distinct policies
    by_distinct: dict[int, float]  # the mean score by the number of distinct policies at a table
    conventions: list[Conventions]  # for each policy, in a game that offers them


def cross_play(
    env: Env[Any],
    policies: Sequence[Policy],
    key: Array,
    games: int = 1000,
    every_seating: bool = True,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> CrossPlay:
    """Play `games` games at every table. Game i has the same deal and deck at all of them.

    Without `every_seating`, only the tables of the matrix are played. For two seats that is all.
    """
    seatings = plan_seatings(env, policies, every_seating)
    tables, conventions = {}, []
    for done, seating in enumerate(seatings):
        progress(done, len(seatings))
        table = [policies[number] for number in seating]
        # Every table is measured alike, so that one compiled program serves them all.
        batches = []
        counts: dict[str, Any] = {}
        for batch in play_batches(env, table, key, games, _measure, common_deck=True):
            for name in [name for name in batch if name == _REPLIES or name.startswith(_KIND)]:
                counts[name] = counts.get(name, 0) + batch.pop(name).sum(axis=0, dtype=np.int64)
            batches.append(batch)
        tables[seating] = summarize(joined(batches))
        if counts and len(set(seating)) == 1:
            conventions.append(_conventions(counts))

    numbers, rest = range(len(policies)), env.num_agents - 1
    distinct = {seating: len(set(seating)) for seating in tables}
    return CrossPlay(
        tables=tables,
        matrix=[[tables[i, *[j] * rest].score for j in numbers] for i in numbers],
        self_play=_mean({s: tables[s] for s in tables if distinct[s] == 1}, len(policies)),
        cross_play=_mean({s: tables[s] for s in tables if distinct[s] > 1}, len(policies)),
        by_distinct={
            count: float(np.mean([tables[s].score for s in tables if distinct[s] == count]))
            for count in sorted(set(distinct.values()))
        },
        conventions=conventions,
    )


def plan_seatings(env: Env[Any], policies: Sequence[Policy], every_seating: bool) -> list[Seating]:
    """The tables that `cross_play` plays, or the error that it would raise."""
    count, seats = len(policies), env.num_agents
    if count < 2 or seats < 2:
        raise UserError(
            f"cross-play needs two policies and two seats or more, not {count} and {seats}. "
            "Try eval."
        )
    for policy in policies:
        check_seating(env, [policy])
    if (tables := count ** (seats if every_seating else 2)) > MAX_TABLES:
        way = "Set seatings=matrix" if count**2 <= MAX_TABLES else "Name fewer"
        raise UserError(
            f"{count} policies in {seats} seats make {tables:,} tables, and the limit is "
            f"{MAX_TABLES:,}. {way}."
        )
    if every_seating:
        return list(itertools.product(range(count), repeat=seats))
    return [(i, *[j] * (seats - 1)) for i in range(count) for j in range(count)]


def _measure(env: Env[Any], game: Rollout) -> dict[str, Array]:
    results = measure_score(env, game)
    if isinstance(env, Diagnosed) and isinstance(env.action_spec, Discrete) and env.turn_based:
        movers = jax.vmap(env.mover)(game.states)
        moves = jnp.take_along_axis(game.actions, movers[:, None], axis=1)[:, 0]
        made = jax.nn.one_hot(moves, env.action_spec.n) * game.live[:, None]
        results[_REPLIES] = (made[:-1].T @ made[1:]).astype(jnp.int32)
        for name, happened in jax.vmap(env.diagnose)(game.states, game.actions).items():
            results[_KIND + name] = jnp.sum(happened & game.live)
    return results


def _conventions(counts: dict[str, Any]) -> Conventions:
    replies = counts.pop(_REPLIES)
    total = max(sum(counts.values()), 1)
    return Conventions(
        replies=(replies / np.maximum(replies.sum(axis=1, keepdims=True), 1)).tolist(),
        kinds={name.removeprefix(_KIND): float(count / total) for name, count in counts.items()},
    )


def _mean(tables: dict[Seating, Evaluation], policies: int) -> Mean:
    """Tables that share a policy are not independent, so the error leaves one policy out at a time.

    For self-play that is the plain standard error over policies.
    """
    results = list(tables.values())
    score = float(np.mean([result.score for result in results]))
    metrics = {k: float(np.mean([r.metrics[k] for r in results])) for k in results[0].metrics}
    without = [[r.score for s, r in tables.items() if one not in s] for one in range(policies)]
    if not all(without):
        return Mean(score, None, None, metrics)
    error = jackknife_error([float(np.mean(scores)) for scores in without])
    return Mean(score, error, interval(score, error, policies), metrics)
