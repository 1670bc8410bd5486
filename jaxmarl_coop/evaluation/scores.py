"""Scoring policies over many games, which are played a batch at a time."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..env import Env
from ..errors import UserError
from ..policy import Policy, as_pytree, from_pytree
from ..precision import in_32_bits
from ..statistics import standard_error
from .rollouts import Rollout, rollout

_BATCH = 250  # Games played at once on a CPU: they stay in its cache.
_ACCELERATOR_BATCH = 5000


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """An Evaluation holds the mean score and the mean metrics over fresh games."""

    score: float
    error: float  # the standard error of `score`
    games: int
    metrics: dict[str, float]  # the game's other metrics, and "length"

    def __post_init__(self) -> None:
        """Check the values here too, since a learner may build an evaluation of its own."""
        for name, value in {"score": self.score, **self.metrics}.items():
            if not math.isfinite(value):
                raise NotFinite(name, f": it is {value}")


class NotFinite(UserError):
    """The error for a score or a metric that is NaN or infinite. `what` names it in words."""

    def __init__(self, name: str, detail: str = "") -> None:
        super().__init__(name, detail)
        self.what = "the score" if name == "score" else f"the metric {name!r}"

    def __str__(self) -> str:
        return f"{self.what} is not finite{self.args[1]}."


# A Measure returns the pytree to keep of one game. It is static, so reuse the same function.
Measure = Callable[[Env[Any], Rollout], Any]


def evaluate(
    env: Env[Any], policies: Policy | Sequence[Policy], key: Array, games: int = 1000
) -> Evaluation:
    """Score policies over `games` games of `env`. Game i depends on `key` and i alone."""
    return summarize(joined(play_batches(env, policies, key, games)))


def measure_score(env: Env[Any], game: Rollout) -> dict[str, Array]:
    """Return a finished game's metrics, and its "length"."""
    return {**game.metrics, "length": game.length}


def play_batches(
    env: Env[Any],
    policies: Policy | Sequence[Policy],
    key: Array,
    games: int,
    measure: Measure = measure_score,
    common_deck: bool = False,
) -> Iterator[Any]:
    """Play `games` games, and yield what `measure` returns for them, a batch at a time."""
    if games < 1:
        raise UserError(f"games must be at least 1, not {games}.")
    team = [policies] if isinstance(policies, Policy) else list(policies)
    traceable, batch = tuple(map(as_pytree, team)), games_at_once()
    for first in range(0, games, batch):
        results = _play(env, batch, measure, common_deck, traceable, key, first)
        yield jax.tree.map(lambda x, left=games - first: np.asarray(x)[:left], results)


def joined(batches: Iterable[Mapping[str, Any]]) -> dict[str, np.ndarray]:
    """Concatenate batches of results into one float[games] array for each name."""
    return jax.tree.map(lambda *x: np.concatenate(x, dtype=float), *batches)


def summarize(results: Mapping[str, np.ndarray]) -> Evaluation:
    """Return the means of float[games] results, which must be finite and include "score"."""
    scores, games = results["score"], len(results["score"])
    for name in sorted(results, key=lambda name: name != "score"):
        if len(wrong := np.flatnonzero(~np.isfinite(results[name]))):
            raise NotFinite(
                name,
                f" in {len(wrong)} of {games} games; it is {results[name][wrong[0]]} in game "
                f"{wrong[0]}. The policy may have diverged, or the game's rules have a fault",
            )
    error = standard_error(scores) if games > 1 else 0.0
    means = {name: float(values.mean()) for name, values in results.items() if name != "score"}
    return Evaluation(float(scores.mean()), error, games, means)


def games_at_once() -> int:
    """Return the size of `evaluate`'s batches. It is fixed, so that they compile only once."""
    return _BATCH if jax.default_backend() == "cpu" else _ACCELERATOR_BATCH


@in_32_bits
@functools.partial(jax.jit, static_argnums=(0, 1, 2, 3))
def _play(
    env: Env[Any],
    games: int,
    measure: Measure,
    common_deck: bool,
    team: Sequence[Any],
    key: Array,
    first: int,
) -> Any:
    policies = list(map(from_pytree, team))

    def play(number: Array) -> Any:
        return measure(env, rollout(env, policies, jax.random.fold_in(key, number), common_deck))

    return jax.vmap(play)(first + jnp.arange(games))
