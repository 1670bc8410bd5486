"""Each seat's guess of what the others did. No actor sees it, so it is made after the rollout."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import belief_filter
from jaxmarl_coop.env import select
from jaxmarl_coop.env.unseen import pick

from .setup import Ia2cSetup


class Filters(NamedTuple):
    """Of every seat in every game."""

    belief: Array  # f32[games, seats, models]; or f32[games, seats, actions], the counts seen
    models: Array | None  # f32[seats, models, actions]


class Guess(NamedTuple):
    """The share of the other seats that took each action: one-hot where there is one partner."""

    predicted: Array  # f32[..., actions]
    true: Array  # f32[..., actions]


def init(setup: Ia2cSetup, key: Array) -> Filters:
    """Random models are drawn once for each seat."""
    config, seats, models = setup.config, setup.env.num_agents, setup.given_models
    if not setup.pair:
        return Filters(jnp.zeros((setup.games, seats, setup.actions)), None)
    if models is None and config.models == "random":
        drawn = belief_filter.random_models(key, seats * config.model_count, setup.actions)
        each = drawn.reshape(seats, config.model_count, -1)
    else:
        same = belief_filter.spanning_models(setup.actions) if models is None else models
        each = jnp.stack([same] * seats)
    return Filters(jnp.zeros((setup.games, *each.shape[:2])), each)


def guess(
    setup: Ia2cSetup, filters: Filters, key: Array, action: Array, acting: Array, first: Array
) -> tuple[Filters, Guess]:
    """Follow int32[T, games, seats] actions. Only those that are `acting` count in a population."""
    made = jax.nn.one_hot(action, setup.actions, dtype=jnp.int32)
    if setup.pair:
        counts = made[:, :, ::-1]
    else:
        made *= acting[..., None]
        counts = jnp.sum(made, axis=2, keepdims=True) - made
    alone = jnp.sum(counts, axis=-1, keepdims=True) == 0
    true = counts / jnp.maximum(jnp.sum(counts, axis=-1, keepdims=True), 1)
    if setup.config.predictor == "true":
        return filters, Guess(true, true)
    if setup.config.predictor == "uniform" and setup.pair:
        drawn = jax.random.randint(key, action.shape, 0, setup.actions)
        predicted = jax.nn.one_hot(drawn, setup.actions)
    elif setup.config.predictor == "uniform":
        predicted = jnp.full_like(true, 1 / setup.actions)
    elif setup.pair:
        filters, predicted = _follow_partner(setup, filters, key, action[:, :, ::-1], first)
    else:
        filters, predicted = _follow_population(setup, filters, key, counts, first)
    return filters, Guess(jnp.where(alone, 0.0, predicted), true)


def pair_step(
    setup: Ia2cSetup, models: Array, belief: Array, seen: Array, first: Array
) -> tuple[Array, Array]:
    """The belief to carry on, and the chances from which the partner's action is guessed."""
    config = setup.config

    def carried(belief: Array) -> Array:
        return jnp.round(belief, 2) if config.round_belief else belief

    prior = jnp.broadcast_to(carried(belief_filter.uniform_belief(models)), belief.shape)
    step = belief_filter.update(select(first, prior, belief), models, seen, config.noise)
    chances = step.forecast if config.prediction == "forecast" else step.posterior
    return carried(step.belief), chances


def _follow_partner(
    setup: Ia2cSetup, filters: Filters, key: Array, theirs: Array, first: Array
) -> tuple[Filters, Array]:
    (sight_key, guess_key), models = jax.random.split(key), jnp.asarray(filters.models)
    if setup.config.corrupt:
        theirs = belief_filter.corrupt(sight_key, theirs, setup.actions, setup.config.noise)
    belief, chances = jax.lax.scan(
        lambda belief, given: pair_step(setup, models, belief, *given),
        filters.belief,
        (theirs, first),
    )
    guessed = pick(jax.random.uniform(guess_key, theirs.shape), chances)
    return filters._replace(belief=belief), jax.nn.one_hot(guessed, setup.actions)


def _follow_population(
    setup: Ia2cSetup, filters: Filters, key: Array, counts: Array, first: Array
) -> tuple[Filters, Array]:
    noise = setup.config.noise
    if setup.config.corrupt:
        counts = belief_filter.corrupt_counts(key, counts, noise, setup.env.num_agents - 1)

    def step(totals: Array, given: tuple[Array, Array]) -> tuple[Array, Array]:
        seen, first = given
        after = belief_filter.update_population(totals * ~first[..., None], seen, noise)
        return after.totals, after.shares

    totals, shares = jax.lax.scan(step, filters.belief, (counts, first))
    return filters._replace(belief=totals), shares
