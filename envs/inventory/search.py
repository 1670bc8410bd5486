"""The search for the best levels of each baseline, by an evolution strategy on the device."""

import functools
import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .baselines import Rule
from .flows import echelons, first_echelon_levels, first_levels, flows, lot_sizes, times_to_sell
from .forecast import RATES
from .network import Network
from .observations import PLAN

_CANDIDATES, _EPISODES, _FINAL_EPISODES = 48, 8, 512
_STARTS, _SCOUTING = 4, 0.1  # Each start gets this share of the rounds; the best one goes on.
_LEAST_SPREAD = 0.15  # of a node's first spread; under half a unit, rounding would hide a change
_POINT, _LEVEL, _COVER, _STOP = range(4)


class _Space(NamedTuple):
    """A _Space holds a Gaussian over f32[nodes, 4] candidates: s, S, cover and stop.

    Here s and S are the levels at the mean demand, so that a change of cover leaves those alone.
    """

    mean: Any
    sd: Any  # 0 for what the rule does not use
    least_sd: Any
    high: Any
    echelon: Any  # as in `Rule`
    smoothing: Any


def useful_rules(network: Network) -> list[str]:
    """Return the rules that can differ on this network.

    An echelon needs a node that supplies another, and independent draws leave nothing to forecast.
    """
    has_echelons = (network.of_links("supplier") >= 0).any()
    has_order = any(source.sample == "window" for source in network.sampler.sources)
    return ["static", *["echelon"] * bool(has_echelons), *["forecast"] * has_order]


def best_rule(env: Any, name: str, key: Array, rounds: int, stops: bool) -> tuple[Rule, float]:
    """Return the best rule of one kind after about `rounds` rounds, and its profit in `env`.

    The candidates of a round all meet the same demand, so a few episodes rank them. Every round
    has fresh demand, so the result fits no particular draw. Rules that are searched with one key
    are scored on the same episodes. With `stops`, a node may stop ordering before the end.
    """
    scout_key, last_key, judge_key = jax.random.split(key, 3)

    def best_of(spaces: list[_Space]) -> tuple[_Space, float]:
        profits = [float(_judge(env, space, judge_key)) for space in spaces]
        return spaces[np.argmax(profits)], max(profits)

    starts, scouting = _starts(env, name, stops), max(round(rounds * _SCOUTING), 1)
    keys = jax.random.split(scout_key, len(starts))
    space, _ = best_of(
        [_evolve(env, x, own, scouting) for x, own in zip(starts, keys, strict=True)]
    )
    finalists = []
    for own in jax.random.split(last_key, _STARTS):
        finalists.append(space := _evolve(env, space, own, max(rounds // _STARTS - scouting, 1)))
    space, profit = best_of(finalists)
    return jax.device_get(_rule(env, space, space.mean)), profit


def _starts(env: Any, name: str, stops: bool) -> list[_Space]:
    """Return where the scouts begin. Those of a forecast try each rate on both positions."""
    if name != "forecast":
        return [_first_space(env, name, name == "echelon", 0, stops)] * _STARTS
    positions = (False, True) if "echelon" in useful_rules(env.supply) else (False,)
    choices = itertools.product(positions, range(1, len(RATES)))
    return [_first_space(env, name, echelon, rate, stops) for echelon, rate in choices]


def _first_space(env: Any, name: str, echelon: bool, rate: int, stops: bool) -> _Space:
    network = env.supply
    flow, lot, capacity = flows(network), lot_sizes(network), network.of_nodes("capacity", float)
    guess, spread = first_levels(network), flow.spread
    if env.model == "reference":
        guess, spread = capacity / 2, capacity / 3
    least = np.maximum(_LEAST_SPREAD * np.minimum(spread, guess / 4), 0.5)
    if echelon:
        guess, capacity = first_echelon_levels(network), echelons(network) @ capacity
        guess += (echelons(network) @ lot - lot) / 2
    mean, sd, least_sd, high = np.zeros((4, len(guess), 4), np.float32)

    def vary(column: int, *values: Any) -> None:
        mean[:, column], sd[:, column], least_sd[:, column], high[:, column] = values

    vary(_LEVEL, guess + lot, np.hypot(spread, lot / 4), least, capacity)
    vary(_POINT, np.where(lot > 0, guess - flow.mean / 2, guess + spread), spread, least, capacity)
    if name != "static":  # Without a fixed cost these order in every period, so s is S.
        mean[lot == 0, _POINT], sd[lot == 0, _POINT] = capacity[lot == 0], 0
    if name == "forecast":
        demand = np.maximum(flow.mean, 1)
        vary(_COVER, guess / demand, spread / demand, 0.05, 2 * capacity / demand)
    if stops:
        vary(_STOP, times_to_sell(network), 1.5, 0.4, network.horizon)
    smoothing = np.eye(len(RATES), dtype=np.float32)[rate]
    return _Space(mean, sd, least_sd * (sd > 0), high, np.float32(echelon), smoothing)


def _rule(env: Any, space: _Space, candidate: Array) -> Rule:
    """Return a candidate as a rule, in the round numbers that a table shows."""
    point, level, cover, stop = candidate.T
    cover = jnp.round(cover, 2)
    usual = cover * np.float32(flows(env.supply).mean)
    # Below s the order is S minus the position, so an s above S changes nothing.
    point, level = jnp.round(jnp.minimum(point, level) - usual), jnp.round(level - usual)
    stop = jnp.maximum(jnp.round(stop), 0)
    return Rule(point, level, cover, stop, space.echelon, space.smoothing)


@functools.partial(jax.jit, static_argnums=0)
def _evolve(env: Any, space: _Space, key: Array, rounds: int) -> _Space:
    """Return the space after `rounds` rounds, centred on a running average of its means."""
    weights = np.maximum(np.log(_CANDIDATES / 2 + 0.5) - np.log(np.arange(_CANDIDATES) + 1), 0)
    weights = (weights / weights.sum()).astype(np.float32)[:, None, None]
    profits_of = jax.vmap(functools.partial(_profit, env, space), (0, None))

    def improve(number: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        mean, sd, average = carry
        noise_key, demand_key = jax.random.split(jax.random.fold_in(key, number))
        noise = jax.random.normal(noise_key, (_CANDIDATES // 2, *mean.shape))
        noise = jnp.concatenate([noise, -noise])
        profits = profits_of(mean + sd * noise, jax.random.split(demand_key, _EPISODES))
        ranked = noise[jnp.argsort(-profits)]
        mean = jnp.clip(mean + sd * jnp.sum(weights * ranked, axis=0), 0, space.high)
        sd *= jnp.exp(0.1 * jnp.sum(weights * (ranked**2 - 1), axis=0))
        return mean, jnp.maximum(sd, space.least_sd), average + (mean - average) / (1 + number / 2)

    _, sd, average = jax.lax.fori_loop(0, rounds, improve, (space.mean, space.sd, space.mean))
    return space._replace(mean=average, sd=sd)


@functools.partial(jax.jit, static_argnums=0)
def _judge(env: Any, space: _Space, key: Array) -> Array:
    return _profit(env, space, space.mean, jax.random.split(key, _FINAL_EPISODES))


def _profit(env: Any, space: _Space, candidate: Array, keys: Array) -> Array:
    """Return a candidate's f32[] mean of the game's `objective`, over an episode for each key."""
    rule = _rule(env, space, candidate)

    def period(state: Any, key: Array) -> tuple[Any, None]:
        levels = jnp.column_stack([rule.point, rule.level])
        if env.model != "reference":
            levels = rule.levels(env.observe(state, PLAN))
        return env.step(key, state, env.actions_for(levels))[0], None

    def episode(key: Array) -> Array:
        keys = jax.random.split(key, env.max_steps + 1)
        return env.metrics(jax.lax.scan(period, env.reset(keys[0]), keys[1:])[0])[env.objective]

    return jnp.mean(jax.vmap(episode)(keys))
