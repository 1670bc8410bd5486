"""Each seat's accounts over many games and through one, for a game that is `Itemised`."""

import dataclasses
from collections.abc import Sequence
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .capabilities import Itemised, require
from .env import Env
from .evaluation import Evaluation, Rollout, joined, measure_score, play_batches, summarize
from .policy import Policy

_ITEM = "item: "


@dataclasses.dataclass(frozen=True)
class Accounts:
    """One table's results."""

    evaluation: Evaluation
    scores: np.ndarray  # float[games]
    by_seat: dict[str, np.ndarray]  # float[agents], the game's summary of a mean game
    episode: dict[str, np.ndarray]  # float[steps, agents], the items of the first game


def audit(
    env: Env[Any], policies: Policy | Sequence[Policy], key: Array, games: int = 1000
) -> Accounts:
    """Play the games that `evaluate` would. Tables with one key meet the same chance."""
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
