"""Compare moves by rollouts, in which every seat follows the blueprint."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from .beliefs import Particles
from .blueprint import Blueprint, repeated
from .config import SearchConfig
from .record import Record

_DECISIVE = 1.5  # Standard errors beyond which a move gets no more rollouts.


class Worlds(NamedTuple):
    """Worlds are N whole states of one turn, each with what every seat remembers."""

    states: Any  # [N, ...]
    seats: Array  # int32[agents], whose memories they are
    memories: Any  # [N, agents, ...], once they have seen the state


class Comparison(NamedTuple):
    """A Comparison says how many points each action is expected to gain on one given action."""

    gains: Array  # f32[actions], 0 for an action that was not tried
    errors: Array  # f32[actions], standard errors over the worlds
    rollouts: Array  # int32[actions]

    def merits(self, config: SearchConfig, handicaps: Array) -> Array:
        """Return f32[actions]. An action is clearly better than the usual one if this is over 0."""
        return self.gains - config.caution * self.errors - handicaps


class _Rollout(NamedTuple):
    state: Any
    memories: Any
    estimate: Array  # f32[], of the final score, as of the last turn considered
    carried: Array  # f32[], what that turn adds to the next estimate


class _Race(NamedTuple):
    totals: Array  # f32[actions, N], each world's summed gains
    rounds: Array  # int32[actions]
    running: Array  # bool[actions]


@jax.jit
def imagine(blueprint: Blueprint, record: Record, particles: Particles) -> Worlds:
    """Return the present state of a record under each particle."""
    redraw = jax.vmap(blueprint.env.with_unseen, (None, None, 0))
    own = repeated(repeated(record.memory, 1), len(particles.items))
    memories = jax.tree.map(lambda *x: jnp.concatenate(x, axis=1), own, particles.now.memories)
    seats = jnp.append(record.seat, record.partners)
    return Worlds(redraw(record.state, record.seat, particles.items), seats, memories)


@jax.jit
def plan(
    blueprint: Blueprint, record: Record, config: SearchConfig, usable: Array
) -> tuple[Array, Array, Array]:
    """Return the `handicaps`, the `rounds` and the `horizon` that the settings give `compare`."""
    gaps = record.gaps
    ranked = jnp.argsort(jnp.argsort(gaps)) < config.moves
    # A scripted player ranks nothing, so all its other moves tie and each has the same claim.
    tried = (ranked | (blueprint.readout is None)) & (gaps <= config.reach) & usable
    handicaps = jnp.where(tried, config.threshold + config.anchor * gaps, jnp.inf)
    rounds = jnp.array([1, -(-config.rollouts // config.particles)], jnp.int32)
    to_the_end = config.horizon is None or blueprint.readout is None
    return handicaps, rounds, jnp.int32(blueprint.env.max_steps if to_the_end else config.horizon)


@jax.jit
def compare(
    blueprint: Blueprint,
    worlds: Worlds,
    base: Array,
    handicaps: Array,
    rounds: Array,
    horizon: Array,
    key: Array,
) -> Comparison:
    """Race the actions with finite f32[actions] `handicaps` against the action `base`.

    A round plays each of them once in every world, all with the same draws. An action leaves the
    race when its gain less its handicap is clearly not the best, or clearly is. `rounds` is
    int32[2]: the least and the most that an action gets.
    """
    count = len(jax.tree.leaves(worlds.states)[0])
    is_base = jnp.arange(len(handicaps)) == base

    def play_round(race: _Race) -> _Race:
        keys = jax.random.split(jax.random.fold_in(key, race.rounds[base]), count)
        playing = race.running | is_base
        order = jnp.argsort(~playing)

        def play(place: Array, scores: Array) -> Array:
            action = order[place]
            return scores.at[action].set(play_out(blueprint, worlds, action, horizon, keys))

        scores = jax.lax.fori_loop(0, jnp.sum(playing), play, jnp.zeros_like(race.totals))
        totals = race.totals + playing[:, None] * (scores - scores[base])
        race = _Race(totals, race.rounds + playing, race.running)
        undecided = _undecided(race, handicaps) | (race.rounds < rounds[0])
        return race._replace(running=race.running & undecided & (race.rounds < rounds[1]))

    zeros = jnp.zeros((len(handicaps), count)), jnp.zeros(len(handicaps), jnp.int32)
    start = _Race(*zeros, jnp.isfinite(handicaps) & ~is_base)
    return _standing(jax.lax.while_loop(lambda race: jnp.any(race.running), play_round, start))


def play_out(
    blueprint: Blueprint, worlds: Worlds, action: Array, horizon: Array, keys: Array
) -> Array:
    """Return the f32[N] final scores to expect if the mover plays `action`, and all play on."""

    def turn(time: Array, key: Array, rollout: _Rollout) -> _Rollout:
        state = rollout.state
        memories, opinion = blueprint.take_turn(state, worlds.seats, rollout.memories)
        now, later = jnp.zeros(2)
        if blueprint.readout is not None:
            now, later = jnp.matmul(blueprint.readout, opinion.features, precision="highest")
        to_come = jnp.where(blueprint.over(state), 0.0, now + rollout.carried)
        reached = blueprint.step(key, time, state, opinion.choice)
        return _Rollout(reached, memories, blueprint.score(state) + to_come, later)

    def all_over(rollouts: _Rollout) -> Array:
        return jnp.all(jax.vmap(blueprint.over)(rollouts.state))

    states = jax.vmap(blueprint.step, (0, None, 0, None))(keys, 0, worlds.states, action)
    _, ended = jax.lax.while_loop(
        lambda carry: (carry[0] <= horizon) & ~all_over(carry[1]),
        lambda carry: (carry[0] + 1, jax.vmap(turn, (None, 0, 0))(carry[0], keys, carry[1])),
        (jnp.int32(1), _Rollout(states, worlds.memories, *jnp.zeros((2, len(keys))))),
    )
    return jnp.where(all_over(ended), jax.vmap(blueprint.score)(ended.state), ended.estimate)


def _standing(race: _Race) -> Comparison:
    means, count = race.totals / jnp.maximum(race.rounds, 1)[:, None], race.totals.shape[1]
    errors = jnp.std(means, axis=1, ddof=1) / count**0.5
    return Comparison(jnp.mean(means, axis=1), errors, race.rounds * count)


def _undecided(race: _Race, handicaps: Array) -> Array:
    """Return bool[actions]: those that may be the best, unless one alone may."""
    gains, errors, _ = _standing(race)
    low, high = (gains - handicaps + sign * _DECISIVE * errors for sign in (-1, 1))
    assured = jnp.max(jnp.where(race.running, low, 0.0), initial=0.0)
    hopeful = race.running & (high > assured)
    return hopeful & ((jnp.sum(hopeful) > 1) | (assured <= 0))
