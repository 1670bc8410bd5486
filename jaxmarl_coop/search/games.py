"""Score a search: play the same deals with it and without.

The work of a decision varies widely and is a large batch already, so each device plays one game at
a time and no game waits for another.
"""

import dataclasses
import functools
import queue
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..env import Env
from ..errors import UserError
from ..evaluation import Evaluation, summarize
from ..policy import Policy
from ..precision import in_32_bits
from ..statistics import standard_error
from .beliefs import Belief
from .blueprint import Blueprint, repeated
from .config import SearchConfig
from .particles import particle_belief
from .record import Record
from .rollouts import Worlds, play_out
from .searcher import Team
from .survey import make_blueprint

Game = dict[str, float]


@dataclasses.dataclass(frozen=True)
class SearchEvaluation:
    """A SearchEvaluation compares searched games with the blueprint's games on the same deals.

    The errors are standard errors, and None after one game.
    """

    searched: Evaluation
    blueprint_score: float
    gain: float  # the mean difference of the two scores
    gain_error: float | None
    audited_gain: float | None  # the same quantity, from the audit's rollouts
    audited_gain_error: float | None
    departures: float  # moves in a game that were not the blueprint's
    seconds_per_game: float  # on the clock, without compiling
    cpu_seconds_per_game: float


def evaluate_search(
    env: Env[Any],
    policy: Policy,
    key: Array,
    games: int = 200,
    config: SearchConfig | None = None,
    *,
    seats: Sequence[int] = (0,),
    belief: Belief = particle_belief,
    audit: int = 0,
    devices: int = 1,
    report: Callable[[Sequence[Game]], None] = lambda _: None,
) -> SearchEvaluation:
    """Score `policy` with the `seats` searching. Game i depends on `key` and i alone.

    Args:
        env: the game.
        policy: the blueprint of every seat.
        key: decides the deals and the searches.
        games: the number of deals.
        config: the settings of each search.
        seats: those that search.
        belief: as for `search`.
        audit: rollouts from the true state that value each departure. Their sum over a game
            estimates the gain with less noise than the scores do. No player sees them.
        devices: how many of JAX's devices play at once.
        report: is given the games so far, after each one.
    """
    if games < 1:
        raise UserError(f"games must be at least 1, not {games}.")
    team = make_team(env, policy, seats, config, belief)
    free: queue.SimpleQueue[Any] = queue.SimpleQueue()
    own = jax.local_devices()[: min(devices, games)]

    def play(number: int) -> Game:
        device, placed = free.get()
        try:
            with jax.default_device(device):
                return _play_both(placed, jax.random.fold_in(key, number), audit)
        finally:
            free.put((device, placed))

    played: list[Game] = []
    pool = ThreadPoolExecutor(len(own))
    try:
        for ready in pool.map(functools.partial(_prepare, team, audit), own):
            free.put(ready)
        clock, cpu = time.monotonic(), time.process_time()
        for game in pool.map(play, range(games)):
            played.append(game)
            report(played)
    finally:
        pool.shutdown(cancel_futures=True)
    return _summary(played, audit > 0, time.monotonic() - clock, time.process_time() - cpu)


def make_team(
    env: Env[Any], policy: Policy, seats: Sequence[int], config: SearchConfig | None, belief: Belief
) -> Team:
    """Return the team in which `seats` search, and refuse any seat that the game lacks."""
    for seat in seats:
        if not 0 <= seat < env.num_agents:
            raise UserError(f"a searching seat must be from 0 to {env.num_agents - 1}, not {seat}.")
    return Team(make_blueprint(env, policy), tuple(seats), config or SearchConfig(), belief)


@in_32_bits
def _prepare(team: Team, audit: int, device: Any) -> tuple[Any, Team]:
    """Copy the team to `device`, and compile all that it needs on an opening move."""
    with jax.default_device(device):
        blueprint = jax.tree.map(jnp.asarray, jax.device_get(team.blueprint))
        team, key = dataclasses.replace(team, blueprint=blueprint), jax.random.key(0)
        state = _reset(blueprint, key)
        players = [team.seat(seat, state) for seat in range(blueprint.env.num_agents)]
        mover = players[int(_on_turn(blueprint, state))]
        action = dataclasses.replace(mover, searches=True).choose(key)
        _step(blueprint, key, 0, state, action)
        if audit:
            _advantage(blueprint, state, [x.record for x in players], action, key, audit)
    return device, team


@in_32_bits
def _play_both(team: Team, key: Array, audit: int) -> Game:
    plain = _play(dataclasses.replace(team, seats=()), key, 0)
    return _play(team, key, audit) | {"blueprint_score": plain["score"]}


def _play(team: Team, key: Array, audit: int) -> Game:
    """Play one game. The keys of the deal and of the searches are apart, so a search knows none."""
    blueprint, (deal_key, deck_key, search_key, audit_key) = (
        team.blueprint,
        jax.random.split(key, 4),
    )
    state, moves, departures, audited = _reset(blueprint, deal_key), 0, 0, 0.0
    players = [team.seat(seat, state) for seat in range(blueprint.env.num_agents)]
    while (mover := int(_on_turn(blueprint, state))) >= 0:
        action = players[mover].choose(jax.random.fold_in(search_key, moves))
        if action != int(players[mover].record.choice):
            departures += 1
            if audit:
                records, own_key = [x.record for x in players], jax.random.fold_in(audit_key, moves)
                audited += float(_advantage(blueprint, state, records, action, own_key, audit))
        state, moves = _step(blueprint, deck_key, moves, state, action), moves + 1
        for player in players:
            player.see(np.int32(action), state)
    metrics = {name: float(x) for name, x in _metrics(blueprint, state).items()}
    return metrics | {"length": moves, "departures": departures, "audited_gain": audited}


def _summary(played: Sequence[Game], audited: bool, seconds: float, cpu: float) -> SearchEvaluation:
    columns = {name: np.array([game[name] for game in played], float) for name in played[0]}
    plain, departures, audits = map(columns.pop, ("blueprint_score", "departures", "audited_gain"))

    def with_error(values: np.ndarray) -> tuple[float, float | None]:
        return float(values.mean()), standard_error(values) if len(values) > 1 else None

    gain, gain_error = with_error(columns["score"] - plain)
    audited_gain, audited_gain_error = with_error(audits) if audited else (None, None)
    return SearchEvaluation(
        searched=summarize(columns),
        blueprint_score=float(plain.mean()),
        gain=gain,
        gain_error=gain_error,
        audited_gain=audited_gain,
        audited_gain_error=audited_gain_error,
        departures=float(departures.mean()),
        seconds_per_game=seconds / len(played),
        cpu_seconds_per_game=cpu / len(played),
    )


_reset = jax.jit(lambda blueprint, key: blueprint.env.reset(key))
_metrics = jax.jit(lambda blueprint, state: blueprint.env.metrics(state))
_step = jax.jit(Blueprint.step)


@jax.jit
def _on_turn(blueprint: Blueprint, state: Any) -> Array:
    """Return the int32[] mover, or -1 once the game is over."""
    return jnp.where(blueprint.over(state), -1, blueprint.env.mover(state))


@functools.partial(jax.jit, static_argnums=5)
def _advantage(
    blueprint: Blueprint, state: Any, records: list[Record], action: int, key: Array, count: int
) -> Array:
    """Return the f32[] points that `action` gains on the blueprint's move in the true state.

    Summed over a game, its mean is the search's gain (the performance difference lemma).
    """
    env = blueprint.env
    memories = jax.tree.map(lambda *x: jnp.stack(x), *(record.memory for record in records))
    worlds = Worlds(repeated(state, count), jnp.arange(len(records)), repeated(memories, count))
    usual = jnp.stack([record.choice for record in records])[env.mover(state)]
    keys, horizon = jax.random.split(key, count), jnp.int32(env.max_steps)
    made, plain = jax.lax.map(
        lambda move: play_out(blueprint, worlds, move, horizon, keys), jnp.stack([action, usual])
    )
    return jnp.mean(made - plain)
