"""Each seat's guess of what the others did. No actor sees it, so it is made after the rollout."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop import belief_filter
from jaxmarl_coop.env import Env, select
from jaxmarl_coop.env.unseen import pick
from jaxmarl_coop.errors import UserError

from ..core.assembly import discrete_actions
from ..core.spec import LearnerSpec
from ..core.transitions import Observation
from .config import Ia2cConfig

Spec = LearnerSpec[Ia2cConfig]


class Filters(NamedTuple):
    """These are the beliefs of every seat in every game, with the models that they weigh."""

    belief: Array  # f32[games, seats, models]; or f32[games, seats, actions], the counts seen
    models: Array | None  # f32[seats, models, actions]


class Guess(NamedTuple):
    """A guess holds the share of the other seats that took each action; one-hot for a pair."""

    predicted: Array  # f32[..., actions]
    true: Array  # f32[..., actions]


def check_game(env: Env[Any], config: Ia2cConfig) -> None:
    """Refuse a game whose seats cannot filter each other's actions under these settings."""
    actions, most = (
        discrete_actions(env, "ia2c"),
        2 if config.pair else belief_filter.MAX_POPULATION,
    )
    if actions < 2:
        raise UserError(f"ia2c needs two or more actions, and {type(env).__name__} has one.")
    if env.turn_based:
        name = type(env).__name__
        raise UserError(f"ia2c needs simultaneous moves, and {name} is turn-based. Try ppo.")
    if not 2 <= env.num_agents <= most:
        needed = "two agents" if config.pair else f"2 to {most} agents"
        raise UserError(f"ia2c with form={config.form} needs {needed}, not {env.num_agents}.")
    if not config.pair and config.noise >= (limit := 1 - 1 / actions) - 1e-9:
        raise UserError(
            f"noise={config.noise} leaves nothing to learn from counts of {actions} "
            f"actions. It must be below {limit:.3g}."
        )
    given_models(config, actions)


def given_models(config: Ia2cConfig, actions: int) -> np.ndarray | None:
    """Return the f32[models, actions] that the settings spell out, if they do."""
    if not config.model_rows and config.models != "paper":
        return None
    if not config.model_rows and actions != len(belief_filter.PAPER_MODELS[0]):
        raise UserError(f"models=paper is for 3 actions, not {actions}. Try models=spanning.")
    rows = np.array(config.model_rows or belief_filter.PAPER_MODELS, np.float32)
    if rows.size % actions or np.any(abs(rows.reshape(-1, actions).sum(axis=1) - 1) > 0.02):
        raise UserError(f"model_rows must be rows of {actions} chances that each sum to 1.")
    return rows.reshape(-1, actions)


def init(spec: Spec, key: Array) -> Filters:
    """Return empty beliefs. Random models are drawn once for each seat."""
    config, seats, models = (
        spec.config,
        spec.env.num_agents,
        given_models(spec.config, spec.network.actions),
    )
    if not spec.config.pair:
        return Filters(jnp.zeros((spec.games, seats, spec.network.actions)), None)
    if models is None and config.models == "random":
        drawn = belief_filter.random_models(key, seats * config.model_count, spec.network.actions)
        each = drawn.reshape(seats, config.model_count, -1)
    else:
        same = belief_filter.spanning_models(spec.network.actions) if models is None else models
        each = jnp.stack([same] * seats)
    return Filters(jnp.zeros((spec.games, *each.shape[:2])), each)


def guess(
    spec: Spec, filters: Filters, key: Array, seen: Observation, action: Array
) -> tuple[Filters, Guess]:
    """Follow int32[T, games, seats] actions. In a population, only those that acted count."""
    acting, first = seen.acting | ~seen.valid, seen.first  # type: ignore[operator]
    made = jax.nn.one_hot(action, spec.network.actions, dtype=jnp.int32)
    if spec.config.pair:
        counts = made[:, :, ::-1]
    else:
        made *= acting[..., None]
        counts = jnp.sum(made, axis=2, keepdims=True) - made
    alone = jnp.sum(counts, axis=-1, keepdims=True) == 0
    true = counts / jnp.maximum(jnp.sum(counts, axis=-1, keepdims=True), 1)
    if spec.config.predictor == "true":
        return filters, Guess(true, true)
    if spec.config.predictor == "uniform" and spec.config.pair:
        drawn = jax.random.randint(key, action.shape, 0, spec.network.actions)
        predicted = jax.nn.one_hot(drawn, spec.network.actions)
    elif spec.config.predictor == "uniform":
        predicted = jnp.full_like(true, 1 / spec.network.actions)
    elif spec.config.pair:
        filters, predicted = _follow_partner(spec, filters, key, action[:, :, ::-1], first)
    else:
        filters, predicted = _follow_population(spec, filters, key, counts, first)
    return filters, Guess(jnp.where(alone, 0.0, predicted), true)


def pair_step(
    spec: Spec, models: Array, belief: Array, seen: Array, first: Array
) -> tuple[Array, Array]:
    """Return the belief to carry on, and the chances from which the partner's action is guessed."""
    config = spec.config

    def carried(belief: Array) -> Array:
        return jnp.round(belief, 2) if config.round_belief else belief

    prior = jnp.broadcast_to(carried(belief_filter.uniform_belief(models)), belief.shape)
    step = belief_filter.update(select(first, prior, belief), models, seen, config.noise)
    chances = step.forecast if config.prediction == "forecast" else step.posterior
    return carried(step.belief), chances


def _follow_partner(
    spec: Spec, filters: Filters, key: Array, theirs: Array, first: Array
) -> tuple[Filters, Array]:
    (noise_key, guess_key), models = jax.random.split(key), jnp.asarray(filters.models)
    if spec.config.corrupt:
        theirs = belief_filter.corrupt(noise_key, theirs, spec.network.actions, spec.config.noise)
    belief, chances = jax.lax.scan(
        lambda belief, given: pair_step(spec, models, belief, *given),
        filters.belief,
        (theirs, first),
    )
    guessed = pick(jax.random.uniform(guess_key, theirs.shape), chances)
    return filters._replace(belief=belief), jax.nn.one_hot(guessed, spec.network.actions)


def _follow_population(
    spec: Spec, filters: Filters, key: Array, counts: Array, first: Array
) -> tuple[Filters, Array]:
    noise = spec.config.noise
    if spec.config.corrupt:
        counts = belief_filter.corrupt_counts(key, counts, noise, spec.env.num_agents - 1)

    def step(totals: Array, given: tuple[Array, Array]) -> tuple[Array, Array]:
        seen, first = given
        after = belief_filter.update_population(totals * ~first[..., None], seen, noise)
        return after.totals, after.shares

    totals, shares = jax.lax.scan(step, filters.belief, (counts, first))
    return filters._replace(belief=totals), shares
