"""Playing many games with the current network, and recording what happened."""

import functools
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import capabilities as can
from jaxmarl_coop import exploration
from jaxmarl_coop.bits import pack_bits, unpack_bits
from jaxmarl_coop.env import select
from jaxmarl_coop.losses import legal_argmax
from jaxmarl_coop.networks import unroll
from jaxmarl_coop.wrappers import reset_if

from .setup import Setup


class Sight(NamedTuple):
    """What the stepping seats know before a move. S is 1 (the mover) or the number of seats."""

    obs: Array  # [S, ...], packed by the game
    legal: Array  # uint32[S, words]
    seat: Array  # int32[S]
    first: Array  # bool[S], the game has just begun
    valid: Array  # bool[S]; false if it is shown only for its value, with no move to learn from
    labels: Array | None  # int16[S, slots]
    temperature: Array | None  # f32[S]


class Step(NamedTuple):
    """One move. Every field has the seat axis, so that a sequence can be split by seat."""

    sight: Sight
    action: Array  # int32[S], as the seat named it
    reward: Array  # f32[S]
    penalty: Array  # f32[S], the part taken from `reward` that training may phase in
    terminated: Array  # bool[S]


class Temperament(NamedTuple):
    """What each seat draws for one game; None where a setting is off."""

    rung: Array | None  # int32[seats], on the epsilon ladder
    temperature: Array | None  # f32[seats]
    symmetry: Array | None  # int32[seats, ...]


class Actors(NamedTuple):
    """The games in play, each field with a leading games axis."""

    game: Any
    temperament: Temperament
    sight: Sight
    memory: Array  # f32[games, seats, memory_size]


def init(setup: Setup, key: Array) -> Actors:
    """New games."""

    def start(key: Array) -> Actors:
        game_key, temperament_key = jax.random.split(key)
        game, temperament = setup.env.reset(game_key), _draw_temperament(setup, temperament_key)
        sight = _look(setup, game, temperament, jnp.bool_(True), jnp.bool_(True))
        memory = jnp.zeros((setup.env.num_agents, setup.network.memory_size))
        return Actors(game, temperament, sight, memory)

    return jax.vmap(start)(jax.random.split(key, setup.games))


def collect(
    setup: Setup, params: Any, epsilons: Array, actors: Actors, key: Array
) -> tuple[Actors, Step]:
    """Play `rollout_length` steps with the f32[rungs] ladder. The steps are [T, games, S, ...]."""

    def turn(actors: Actors, keys: Array) -> tuple[Actors, Step]:
        memory, action, greedy = _choose(setup, params, epsilons, actors, keys[0])
        advance = jax.vmap(functools.partial(_advance, setup))
        return advance(keys[1:], actors._replace(memory=memory), action, greedy)

    # One split outside the loop is one kernel. Row 0 is for choosing, and the rest for the games.
    keys = jax.random.split(key, (setup.config.rollout_length, 1 + setup.games, 3))
    return jax.lax.scan(turn, actors, keys)


def unpack(setup: Setup, sight: Sight) -> tuple[Array, Array]:
    """The network's f32[..., S, inputs] and the bool[..., S, actions] mask."""
    obs = setup.env.unpack(sight.obs, setup.view).reshape(*sight.seat.shape, -1)
    return obs.astype(jnp.float32), unpack_bits(sight.legal, setup.network.actions, bool)


def unmoved(sight: Sight) -> Step:
    """A step that only shows `sight`, for its value."""
    zeros = jnp.zeros(sight.seat.shape)
    shown = sight._replace(valid=zeros.astype(bool))
    return Step(shown, zeros.astype(jnp.int32), zeros, zeros, zeros.astype(bool))


def _choose(
    setup: Setup, params: Any, epsilons: Array, actors: Actors, keys: Array
) -> tuple[Array, Array, Array]:
    """The next memory, and int32[games, S] actions with and without epsilon."""
    sight = actors.sight
    obs, legal = unpack(setup, sight)
    mover = sight.seat.T if setup.mover_only else None
    first = sight.first[None, :, 0]
    memory, outputs = unroll(setup.network, params, actors.memory, obs[None], first, mover)
    softmax_key, epsilon_key, _ = keys
    if sight.temperature is None:
        greedy = legal_argmax(outputs.advantage[0], legal)
    else:
        greedy = exploration.boltzmann(softmax_key, outputs.advantage[0], legal, sight.temperature)
    epsilon = epsilons[_rungs(setup, actors, len(epsilons))]
    return memory, exploration.epsilon_greedy(epsilon_key, greedy, legal, epsilon), greedy


def _rungs(setup: Setup, actors: Actors, rungs: int) -> Array:
    if actors.temperament.rung is not None:
        return jnp.take_along_axis(actors.temperament.rung, actors.sight.seat, axis=1)
    # Games are dealt to devices in turn, so that each device holds the whole ladder.
    game = jnp.arange(setup.games) * setup.axis.size + setup.axis.index
    return jnp.round(game * ((rungs - 1) / max(setup.config.games - 1, 1))).astype(int)[:, None]


def _advance(
    setup: Setup, keys: Array, actor: Actors, action: Array, greedy: Array
) -> tuple[Actors, Step]:
    """One move of one game.

    A truncated game is not reset at once. It stays for one more step, marked not valid, so that its
    final observation is stored and valued with the right memory, at no cost to other steps.
    """
    env, sight = setup.env, actor.sight
    step_key, reset_key, temperament_key = keys
    reached, outcome = env.step(step_key, actor.game, _executed(setup, actor, action))
    if setup.config.sad:
        shown = _executed(setup, actor, greedy)
        reached = cast(can.ShowsSecondMove, env).show_second_move(actor.game, reached, shown)

    # A value that passes from seat to seat, or sums over them, is the team's.
    shared = setup.mover_only or setup.config.method == "vdn"
    reward = env.joint_reward(outcome) if shared else outcome.reward
    penalty = env.penalty(actor.game, reached) if isinstance(env, can.PhasedPenalty) else 0.0
    results = (jnp.float32(reward), jnp.float32(penalty), outcome.terminated)
    step = Step(sight, action, *(jnp.broadcast_to(x, action.shape) for x in results))

    over = outcome.terminated | ~sight.valid[0]
    game = reset_if(env, reset_key, reached, over)
    temperament = select(over, _draw_temperament(setup, temperament_key), actor.temperament)
    sight = _look(setup, game, temperament, over, over | ~outcome.truncated)
    return Actors(game, temperament, sight, actor.memory), step


def _executed(setup: Setup, actor: Actors, action: Array) -> Array:
    """int32[seats] in the real game's terms. The mover's action fills the ignored entries too."""
    if actor.temperament.symmetry is not None:
        symmetry = actor.temperament.symmetry[actor.sight.seat]
        action = jax.vmap(cast(can.Symmetric, setup.env).true_action)(action, symmetry)
    return jnp.broadcast_to(action, setup.env.num_agents)


def _look(setup: Setup, game: Any, temperament: Temperament, first: Array, valid: Array) -> Sight:
    env, config = setup.env, setup.config

    def look_from(seat: Array) -> Sight:
        seen, labels = game, None
        if temperament.symmetry is not None:
            seen = cast(can.Symmetric, env).relabel(game, temperament.symmetry[seat])
        if config.aux_weight:
            labels = cast(can.Labelled, env).labels(seen, seat, config.aux_labels).astype(jnp.int16)
        temperature = None if temperament.temperature is None else temperament.temperature[seat]
        obs = env.observe_packed(seen, seat, setup.view)
        legal = pack_bits(env.seat_legal_actions(seen, seat))
        return Sight(obs, legal, seat, first, valid, labels, temperature)

    if setup.mover_only:
        return jax.tree.map(lambda x: x[None], look_from(env.mover(game)))
    return jax.vmap(look_from)(jnp.arange(env.num_agents))


def _draw_temperament(setup: Setup, key: Array) -> Temperament:
    config, seats = setup.config, setup.env.num_agents
    rung_key, temperature_key, symmetry_key, plain_key = jax.random.split(key, 4)
    rung = temperature = symmetry = None
    if config.epsilon_per == "seat":
        rung = jax.random.randint(rung_key, (seats,), 0, len(config.epsilons) or config.levels)
    if config.samples_softmax:
        ladder = exploration.temperature_ladder(
            config.max_temperature, config.min_temperature, config.levels
        )
        choices = jnp.array(config.temperatures) if config.temperatures else ladder
        temperature = jax.random.choice(temperature_key, choices, (seats,))
    if config.other_play:
        env = cast(can.Symmetric, setup.env)
        symmetry = jax.vmap(env.draw_symmetry)(jax.random.split(symmetry_key, seats))
        if config.method == "vdn":
            plain = jnp.arange(seats) == jax.random.randint(plain_key, (), 0, seats)
            identity = jnp.broadcast_to(env.identity_symmetry(), symmetry.shape)
            symmetry = select(plain, identity, symmetry)
    return Temperament(rung, temperature, symmetry)
