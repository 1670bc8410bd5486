"""Scoring policies beside held-out partners, in every seat and on the same deals."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import Array

from ..env import Env
from ..errors import UserError
from ..policy import Policy
from ..statistics import error_of_games
from . import Evaluation, check_seating
from .crossplay import MAX_SEATINGS, Played, Seating, first_alike, play_seatings
from .seating_means import Mean, mean_of, over_policies


@dataclasses.dataclass(frozen=True)
class HeldOut:
    """The results of `held_out_play`. The policies are numbered first, and then the partners."""

    tables: dict[Seating, Evaluation]
    matrix: list[list[float]]  # [i][j]: policy i beside partner j, as the mean over its seats
    same_as: list[int]  # for each policy and partner, the first that has its weights
    means: dict[tuple[str, str], Mean]  # by the group of the policies and that of the partners
    differences: dict[tuple[str, str, str], Mean]  # one group minus another, beside a third


def held_out_play(
    env: Env[Any],
    policies: Sequence[Policy],
    partners: Sequence[Policy],
    key: Array,
    games: int = 1000,
    progress: Callable[[int, int], None] = lambda done, total: None,
    groups: Sequence[str] | None = None,
    played: dict[Seating, Played] | None = None,
) -> HeldOut:
    """Play each policy in each seat, with one partner in all the other seats.

    The arguments are those of `cross_play`. `groups` names the policies' and then the partners'.
    """
    check_held_out(env, policies, partners)
    everyone, count = [*policies, *partners], len(policies)
    groups = groups or ["policies"] * count + ["partners"] * len(partners)
    if len(groups) != len(everyone):
        raise UserError(f"name a group for each of {len(everyone)} policies, not {len(groups)}.")
    same_as = first_alike(everyone)

    def seatings(own: Sequence[int], others: Sequence[int]) -> list[Seating]:
        seats = range(env.num_agents)
        trios = itertools.product(own, others, seats)
        return [tuple(i if place == seat else j for place in seats) for i, j, seat in trios]

    def by_group(numbers: Sequence[int]) -> dict[str, list[int]]:
        distinct = list(dict.fromkeys(numbers))
        return {groups[i]: [j for j in distinct if groups[j] == groups[i]] for i in distinct}

    needed = list(dict.fromkeys(seatings(same_as[:count], same_as[count:])))
    tables = play_seatings(env, everyone, needed, key, games, progress, played)
    ours, theirs = by_group(same_as[:count]), by_group(same_as[count:])

    def of(own: Sequence[int], others: Sequence[int]) -> dict[Seating, Evaluation]:
        return {seating: tables[seating] for seating in seatings(own, others)}

    return HeldOut(
        tables=tables,
        matrix=[
            [mean_of(of([i], [j]), []).score for j in same_as[count:]] for i in same_as[:count]
        ],
        same_as=same_as,
        means={
            (a, b): mean_of(of(ours[a], theirs[b]), [ours[a], theirs[b]])
            for a, b in itertools.product(ours, theirs)
        },
        differences={
            (a, b, c): _difference(
                of(ours[a], theirs[c]), of(ours[b], theirs[c]), [ours[a], ours[b], theirs[c]]
            )
            for (a, b), c in itertools.product(itertools.combinations(ours, 2), theirs)
        },
    )


def check_held_out(
    env: Env[Any],
    policies: Sequence[Policy],
    partners: Sequence[Policy],
    names: Sequence[str] | None = None,
) -> None:
    """Raise the error that `held_out_play` would. `names` are the policies' and the partners'."""
    everyone, count = [*policies, *partners], len(policies)
    if not (policies and partners) or env.num_agents < 2:
        raise UserError("held-out play needs a policy, a partner, and a game with a seat for each.")
    for policy in everyone:
        check_seating(env, [policy])
    if (total := count * len(partners) * env.num_agents) > MAX_SEATINGS:
        raise UserError(
            f"{count} policies beside {len(partners)} partners make {total:,} tables, and the "
            f"limit is {MAX_SEATINGS:,}. Name fewer."
        )
    names = names or [f"policy {number}" for number in range(len(everyone))]
    for name, first in zip(names[count:], first_alike(everyone)[count:], strict=True):
        if first < count:
            raise UserError(
                f"the partner {name} is the same policy as {names[first]}, so it is not held out. "
                "Leave it out, or train the partners with another seed=."
            )


def _difference(
    first: dict[Seating, Evaluation],
    second: dict[Seating, Evaluation],
    groups: Sequence[Sequence[int]],
) -> Mean:
    """Return one mean minus another. A partner is left out of both at once, which pairs them."""

    def without(number: int | None) -> float:
        a, b = ([x.score for s, x in own.items() if number not in s] for own in (first, second))
        return float(np.mean(a) - np.mean(b))

    errors = (error_of_games([x.error for x in own.values()]) for own in (first, second))
    size = max(abs(x.score) for x in (first | second).values())
    a, b = (mean_of(own, []).metrics for own in (first, second))
    spread = over_policies(without, groups, size, math.hypot(*errors))
    return Mean(without(None), *spread, {name: a[name] - b[name] for name in a})
