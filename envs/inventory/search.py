"""The classical baseline: a search for the best static (s, S) levels, wholly on the device."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .flows import first_levels, flows

_CANDIDATES, _EPISODES, _FINAL_EPISODES = 48, 8, 512
_STARTS, _SCOUTING = 4, 0.1  # Each start gets this share of the rounds; the best one goes on.
_LEAST_SPREAD = 0.15  # of a node's first spread; under half a unit, rounding would hide a change


def best_levels(env: Any, key: Array, rounds: int) -> np.ndarray:
    """Return the best int[nodes, 2] levels (s, S) of about `rounds` rounds of evolution strategy.

    The candidates of a round all meet the same demand, so a few episodes rank them. Every round
    has fresh demand, so the result fits no particular draw.
    """
    capacity = env.supply.of_nodes("capacity", np.float32)[:, None]
    guess, spread = first_levels(env.supply)[:, None], flows(env.supply).spread[:, None]
    if env.model == "reference":
        guess, spread = capacity / 2, capacity / 3
    first = np.float32(guess + spread * (1, 0)), np.float32(spread * (1, 1))
    least = np.float32(np.maximum(_LEAST_SPREAD * np.minimum(spread, guess / 4), 0.5))
    *keys, last_key, judge_key = jax.random.split(key, _STARTS + 2)

    def best_of(means: Array) -> int:
        return int(np.argmax(_profits(env, jnp.round(means), judge_key, _FINAL_EPISODES)))

    scouting = max(round(rounds * _SCOUTING), 1)
    scouts = [_evolve(env, *first, least, own, scouting)[:2] for own in keys]
    mean, sd = scouts[best_of(jnp.stack([mean for mean, _ in scouts]))]
    finalists = []
    for own in jax.random.split(last_key, _STARTS):
        mean, sd, average = _evolve(env, mean, sd, least, own, max(rounds // _STARTS - scouting, 1))
        finalists.append(average)
    levels = np.round(finalists[best_of(jnp.stack(finalists))]).astype(int)
    # Below s the order is S minus the position, so an s above S changes nothing.
    return np.minimum(levels, levels[:, 1:])


@functools.partial(jax.jit, static_argnums=0)
def _evolve(
    env: Any, mean: Array, sd: Array, least: Array, key: Array, rounds: int
) -> tuple[Array, Array, Array]:
    """Return the mean and the spread after `rounds` rounds, and a running average of the mean."""
    capacity = env.supply.of_nodes("capacity", np.float32)[:, None]
    weights = np.maximum(np.log(_CANDIDATES / 2 + 0.5) - np.log(np.arange(_CANDIDATES) + 1), 0)
    weights = (weights / weights.sum()).astype(np.float32)[:, None, None]

    def improve(number: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        mean, sd, average = carry
        noise_key, demand_key = jax.random.split(jax.random.fold_in(key, number))
        noise = jax.random.normal(noise_key, (_CANDIDATES // 2, *mean.shape))
        noise = jnp.concatenate([noise, -noise])
        profits = _profits(env, jnp.round(mean + sd * noise), demand_key, _EPISODES)
        ranked = noise[jnp.argsort(-profits)]
        mean = jnp.clip(mean + sd * jnp.sum(weights * ranked, axis=0), 0, capacity)
        sd = jnp.maximum(sd * jnp.exp(0.1 * jnp.sum(weights * (ranked**2 - 1), axis=0)), least)
        return mean, sd, average + (mean - average) / (1 + number / 2)

    return jax.lax.fori_loop(0, rounds, improve, (mean, sd, mean))


@functools.partial(jax.jit, static_argnums=(0, 3))
def _profits(env: Any, levels: Array, key: Array, episodes: int) -> Array:
    """Return the f32[candidates] mean profit of [candidates, nodes, 2] levels, on equal demand."""

    def play(actions: Array, key: Array) -> Array:
        keys = jax.random.split(key, env.max_steps + 1)
        first = env.reset(keys[0])
        final, _ = jax.lax.scan(lambda state, key: env.step(key, state, actions), first, keys[1:])
        return final.totals.profit

    every = jax.vmap(jax.vmap(play, (None, 0)), (0, None))
    return jnp.mean(every(env.actions_for(levels), jax.random.split(key, episodes)), axis=1)
