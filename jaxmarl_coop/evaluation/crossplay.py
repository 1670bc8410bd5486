"""Cross-play, in which every seating of several policies plays the same deals."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .._io.identity import digest_of_policy
from ..capabilities import Diagnosed
from ..env import Discrete, Env
from ..errors import UserError
from ..policy import Policy
from . import (
    Evaluation,
    Rollout,
    check_seating,
    games_at_once,
    joined,
    measure_score,
    play_batches,
    summarize,
)
from .seating_means import Mean, Seating, mean_of

MAX_SEATINGS = 4096


@dataclasses.dataclass(frozen=True)
class Conventions:
    """Conventions describe which moves one policy makes in self-play."""

    replies: list[list[float]]  # [move][next move], shares; zeros for a move that is never made
    kinds: dict[str, float]  # the shares of the game's kinds of move


@dataclasses.dataclass(frozen=True)
class Played:
    """The result of one seating. Self-play also has conventions, if the game is `Diagnosed`."""

    result: Evaluation
    conventions: Conventions | None


@dataclasses.dataclass(frozen=True)
class Group:
    """A Group holds the seeds of one method, and their means when they play among themselves."""

    name: str
    policies: list[int]  # without those that repeat an earlier one
    self_play: Mean
    cross_play: Mean | None  # over the seatings with two or more of them
    by_distinct: dict[int, float]  # the mean score by the number of distinct policies in a team


@dataclasses.dataclass(frozen=True)
class CrossPlay:
    """The results of `cross_play`."""

    tables: dict[Seating, Evaluation]  # each seating's result, named as in crossplay.json
    matrix: list[list[float]]  # [i][j]: policy i in seat 0, and policy j in every other seat
    same_as: list[int]  # for each policy, the first that has its weights: itself, as a rule
    groups: list[Group]
    between: dict[tuple[str, str], Mean]  # over the seatings of just these two groups
    conventions: list[Conventions]  # for each policy, in a game that offers them

    @property
    def self_play(self) -> Mean | None:
        """The only group's self-play, or None if there are several groups."""
        return None if self.between else self.groups[0].self_play

    @property
    def cross_play(self) -> Mean | None:
        """The only group's cross-play, or None if there are several groups or one policy."""
        return None if self.between else self.groups[0].cross_play

    @property
    def by_distinct(self) -> dict[int, float] | None:
        """The only group's means by the number of distinct policies, or None."""
        return None if self.between else self.groups[0].by_distinct


def cross_play(
    env: Env[Any],
    policies: Sequence[Policy],
    key: Array,
    games: int = 1000,
    every_seating: bool = True,
    progress: Callable[[int, int], None] = lambda done, total: None,
    groups: Sequence[str] | None = None,
    played: dict[Seating, Played] | None = None,
) -> CrossPlay:
    """Play `games` games in every seating. Game i has the same deal and deck in all of them.

    Policies with the same weights are one policy, which is played and counted once.

    Args:
        every_seating: if false, only the matrix is played. For two seats that is all seatings.
        progress: a function that gets the finished seatings and their total before each batch.
        groups: the name of each policy's method. By default they are all seeds of one.
        played: the results of an earlier call, which are reused. New ones are added to it.
    """
    seatings = plan_seatings(env, policies, every_seating)
    if groups is not None and len(groups) != len(policies):
        raise UserError(f"name a group for each of {len(policies)} policies, not {len(groups)}.")
    same_as, played = first_alike(policies), {} if played is None else played
    plain = {seating: tuple(same_as[number] for number in seating) for seating in seatings}
    needed = list(dict.fromkeys(plain.values()))
    play_seatings(env, policies, needed, key, games, progress, played)

    members: dict[str, list[int]] = {}
    for number in dict.fromkeys(same_as):
        members.setdefault(groups[number] if groups else "all", []).append(number)
    names = {number: name for name, own in members.items() for number in own}
    by_groups: dict[frozenset[str], dict[Seating, Evaluation]] = collections.defaultdict(dict)
    for seating in needed:
        by_groups[frozenset(map(names.__getitem__, seating))][seating] = played[seating].result
    results = {seating: played[plain[seating]].result for seating in seatings}
    numbers, rest = range(len(policies)), env.num_agents - 1
    return CrossPlay(
        tables=results,
        matrix=[[results[i, *[j] * rest].score for j in numbers] for i in numbers],
        same_as=same_as,
        groups=[_group(name, own, by_groups[frozenset([name])]) for name, own in members.items()],
        between={
            (a, b): mean_of(by_groups[frozenset([a, b])], [members[a], members[b]])
            for a, b in itertools.combinations(members, 2)
        },
        conventions=[x for i in same_as if (x := played[(i,) * env.num_agents].conventions)],
    )


def plan_seatings(env: Env[Any], policies: Sequence[Policy], every_seating: bool) -> list[Seating]:
    """Return the seatings that `cross_play` would play, or raise the error that it would."""
    count, seats = len(policies), env.num_agents
    if count < 2 or seats < 2:
        raise UserError(
            f"cross-play needs two policies and two seats or more, not {count} and {seats}. "
            "Try eval."
        )
    for policy in policies:
        check_seating(env, [policy])
    if (total := count ** (seats if every_seating else 2)) > MAX_SEATINGS:
        way = "Set seatings=matrix" if count**2 <= MAX_SEATINGS else "Name fewer"
        raise UserError(
            f"{count} policies in {seats} seats make {total:,} tables, and the limit is "
            f"{MAX_SEATINGS:,}. {way}."
        )
    if every_seating:
        return list(itertools.product(range(count), repeat=seats))
    return [(i, *[j] * (seats - 1)) for i in range(count) for j in range(count)]


def first_alike(policies: Sequence[Policy]) -> list[int]:
    """Return for each policy the number of the first one that has its weights."""
    contents = [(type(policy), digest_of_policy(policy)) for policy in policies]
    return list(map(contents.index, contents))


def play_seatings(
    env: Env[Any],
    policies: Sequence[Policy],
    seatings: Sequence[Seating],
    key: Array,
    games: int,
    progress: Callable[[int, int], None],
    played: dict[Seating, Played] | None,
) -> dict[Seating, Evaluation]:
    """Return the result of each seating. Those that `played` lacks are played and added to it."""
    played = {} if played is None else played
    left = [seating for seating in seatings if seating not in played]
    for done, seating in enumerate(left, len(seatings) - len(left)):
        tell = functools.partial(progress, done, len(seatings))
        played[seating] = _play(env, [policies[number] for number in seating], key, games, tell)
    return {seating: played[seating].result for seating in seatings}


def _play(
    env: Env[Any], team: Sequence[Policy], key: Array, games: int, before_batch: Callable[[], None]
) -> Played:
    # Every seating is measured alike, so that one compiled program serves them all.
    coming = play_batches(env, team, key, games, _measure, common_deck=True)
    scores, counts = [], []
    for _ in range(0, max(games, 1), games_at_once()):
        before_batch()
        batch, moves = next(coming)
        scores.append(batch)
        counts.append(jax.tree.map(lambda x: x.sum(axis=0, dtype=np.int64), moves))
    totals = jax.tree.map(lambda *x: sum(x), *counts)
    self_play = all(policy is team[0] for policy in team)
    conventions = _conventions(*totals) if totals and self_play else None
    return Played(summarize(joined(scores)), conventions)


def _measure(env: Env[Any], game: Rollout) -> tuple[dict[str, Array], Any]:
    """Return a game's metrics, and its counts of replies and of kinds of move if it has those."""
    spec = env.action_spec
    if not (isinstance(env, Diagnosed) and isinstance(spec, Discrete) and env.turn_based):
        return measure_score(env, game), None
    movers = jax.vmap(env.mover)(game.states)
    moves = jnp.take_along_axis(game.actions, movers[:, None], axis=1)[:, 0]
    made = jax.nn.one_hot(moves, spec.n) * game.live[:, None]
    kinds = jax.vmap(env.diagnose)(game.states, game.actions)
    counts = {name: jnp.sum(happened & game.live) for name, happened in kinds.items()}
    return measure_score(env, game), ((made[:-1].T @ made[1:]).astype(jnp.int32), counts)


def _conventions(replies: np.ndarray, kinds: dict[str, int]) -> Conventions:
    total = max(sum(kinds.values()), 1)
    return Conventions(
        replies=(replies / np.maximum(replies.sum(axis=1, keepdims=True), 1)).tolist(),
        kinds={name: float(count / total) for name, count in kinds.items()},
    )


def _group(name: str, policies: list[int], by_seating: dict[Seating, Evaluation]) -> Group:
    by_count: dict[int, dict[Seating, Evaluation]] = collections.defaultdict(dict)
    for seating, result in by_seating.items():
        by_count[len(set(seating))][seating] = result
    mixed = {seats: result for seats, result in by_seating.items() if len(set(seats)) > 1}
    return Group(
        name=name,
        policies=policies,
        self_play=mean_of(by_count[1], [policies]),
        cross_play=mean_of(mixed, [policies]) if mixed else None,
        by_distinct={count: mean_of(by_count[count], []).score for count in sorted(by_count)},
    )
