"""Each seat's accounts in an `Itemised` game: their means, and one game step by step."""

import dataclasses
from collections.abc import Sequence
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop.capabilities import Itemised, require
from jaxmarl_coop.env import Env
from jaxmarl_coop.evaluation.rollouts import Rollout
from jaxmarl_coop.evaluation.scores import (
    Evaluation,
    joined,
    measure_score,
    play_batches,
    summarize,
)
from jaxmarl_coop.policy import Policy

_ITEM = "item: "


@dataclasses.dataclass(frozen=True)
class Accounts:
    """The results of one team."""

    evaluation: Evaluation
    scores: np.ndarray  # float[games]
    by_seat: dict[str, np.ndarray]  # float[agents], the game's summary of a mean game
    episode: dict[str, np.ndarray]  # float[steps, agents], the items of the first game


def audit(
    env: Env[Any], policies: Policy | Sequence[Policy], key: Array, games: int = 1000
) -> Accounts:
    """Play the games that `evaluate` would. Teams that get the same key have the same luck."""
    itemised = require(env, Itemised, "audit")
    batches, totals, episode = [], dict[str, Any](), {}
    for number, batch in enumerate(play_batches(env, policies, key, games, _measure)):
        for name in [name for name in batch if name.startswith(_ITEM)]:
            steps, item = batch.pop(name), name.removeprefix(_ITEM)
            totals[item] = totals.get(item, 0) + steps.sum(axis=(0, 1), dtype=float) / games
            if not number:
                episode[item] = steps[0, : batch["length"][0]].copy()
        batches.append(batch)
    results = joined(batches)
    return Accounts(summarize(results), results["score"], itemised.item_summary(totals), episode)


def _measure(env: Env[Any], game: Rollout) -> dict[str, Array]:
    def after_each_step(before: Array, final: Array) -> Array:
        return jnp.where(game.live[:, None], jnp.concatenate([before[1:], final[None]]), 0)

    items = cast(Itemised, env).items
    steps = jax.tree.map(after_each_step, jax.vmap(items)(game.states), items(game.final))
    return measure_score(env, game) | {_ITEM + name: values for name, values in steps.items()}
