"""Playing many games with a network, and recording what happened."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.bits import pack_bits
from jaxmarl_coop.env import Box, select
from jaxmarl_coop.exploration import into_box
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.wrappers import reset_if

from .setup import Setup
from .steps import Sight, Step, Window, think, unmoved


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
    cut: Array | None = None  # int32[games], steps until a staggered game is cut; 0: never


# Two keys, the actors and their [games, S, ...] outputs -> the actions, and the greedy ones.
Choose = Callable[[Array, Actors, Outputs], tuple[Array, Array]]


def init(setup: Setup, key: Array) -> Actors:
    """New games."""

    def start(key: Array) -> Actors:
        game_key, temperament_key, cut_key = jax.random.split(key, 3)
        game, temperament = setup.env.reset(game_key), _draw_temperament(setup, temperament_key)
        sight = _look(setup, game, temperament, jnp.bool_(True), jnp.bool_(True))
        memory = jnp.zeros((setup.env.num_agents, setup.network.memory_size))
        cut = jax.random.randint(cut_key, (), 0, setup.env.max_steps)
        return Actors(game, temperament, sight, memory, cut if setup.config.stagger else None)

    return jax.vmap(start)(jax.random.split(key, setup.games))


def collect(
    setup: Setup, params: Any, choose: Choose, actors: Actors, key: Array
) -> tuple[Actors, Window]:
    """Play `rollout_length` steps of every game. What a learner leaves unread is never computed."""

    def consider(actors: Actors, noise: Array | None) -> tuple[Array, Outputs]:
        sight = jax.tree.map(lambda x: x[None], actors.sight)
        memory, outputs = think(setup, params, actors.memory, sight, noise, table=True)
        return memory, jax.tree.map(lambda x: x[0], outputs)

    def turn(actors: Actors, keys: Array) -> tuple[Actors, tuple[Step, Outputs]]:
        memory, outputs = consider(actors, keys[0, 2])
        action, greedy = choose(keys[0, :2], actors, outputs)
        advance = jax.vmap(functools.partial(_advance, setup))
        actors, step = advance(keys[1:], actors._replace(memory=memory), action, greedy)
        return actors, (step, outputs)

    # One split outside the loop is one kernel. Row 0 is for choosing, and the rest for the games.
    keys = jax.random.split(key, (setup.config.rollout_length, 1 + setup.games, 3))
    after, played = jax.lax.scan(turn, actors, keys)
    last = unmoved(setup, after.sight), consider(after, None)[1]
    steps, outputs = jax.tree.map(lambda x, y: jnp.concatenate([x, y[None]]), played, last)
    return after, Window(steps, outputs, actors.memory[None])


def _advance(
    setup: Setup, keys: Array, actor: Actors, action: Array, greedy: Array
) -> tuple[Actors, Step]:
    """One move of one game.

    A truncated game is not reset at once. It stays for one more step, marked not valid, so that its
    final observation is stored and valued with the right memory, at no cost to other steps.
    """
    env, config, sight = setup.env, setup.config, actor.sight
    step_key, reset_key, temperament_key = keys
    reached, outcome = env.step(step_key, actor.game, _executed(setup, actor, action))
    if setup.shows_greedy:
        shown = _executed(setup, actor, greedy)
        reached = cast(can.ShowsSecondMove, env).show_second_move(actor.game, reached, shown)

    # A value that passes from seat to seat, or joins them, is the team's.
    reward = env.joint_reward(outcome) if setup.mover_only or setup.joint else outcome.reward
    penalty = env.penalty(actor.game, reached) if isinstance(env, can.PhasedPenalty) else 0.0
    paid = [jnp.sign(reward) if config.sign_rewards else reward, penalty]
    results = [*(jnp.float32(x) * config.reward_scale for x in paid), outcome.terminated]
    step = Step(sight, action, *(jnp.broadcast_to(x, sight.seat.shape) for x in results))

    over, truncated, cut = outcome.terminated | ~sight.valid[0], outcome.truncated, actor.cut
    if cut is not None:
        truncated, cut = truncated | (cut == 1), jnp.where(over, 0, jnp.maximum(cut - 1, 0))
    game = reset_if(env, reset_key, reached, over)
    temperament = select(over, _draw_temperament(setup, temperament_key), actor.temperament)
    sight = _look(setup, game, temperament, over, over | ~truncated)
    return Actors(game, temperament, sight, actor.memory, cut), step


def _executed(setup: Setup, actor: Actors, action: Array) -> Array:
    """Every seat's action in the real game's terms. The mover's fills the ignored entries too."""
    if actor.temperament.symmetry is not None:
        symmetry = actor.temperament.symmetry[actor.sight.seat]
        action = jax.vmap(cast(can.Symmetric, setup.env).true_action)(action, symmetry)
    if isinstance(setup.env.action_spec, Box):
        action = into_box(action, setup.env.action_spec)
    return jnp.broadcast_to(action, (setup.env.num_agents, *action.shape[1:]))


def _look(setup: Setup, game: Any, temperament: Temperament, first: Array, valid: Array) -> Sight:
    env, config, seats = setup.env, setup.config, jnp.arange(setup.env.num_agents)

    def look_from(seat: Array) -> Sight:
        seen, legal, labels, state = game, None, None, None
        if temperament.symmetry is not None:
            seen = cast(can.Symmetric, env).relabel(game, temperament.symmetry[seat])
        if not isinstance(env.action_spec, Box):
            legal = pack_bits(env.seat_legal_actions(seen, seat))
        if config.aux_weight:
            labels = cast(can.Labelled, env).labels(seen, seat, config.aux_labels).astype(jnp.int16)
        if setup.global_state:
            state = cast(can.GlobalState, env).global_state_packed(game)
        elif setup.sees_state:
            state = jax.vmap(lambda other: env.observe_packed(game, other, setup.view))(seats)
        temperature = None if temperament.temperature is None else temperament.temperature[seat]
        acting = env.acting(game)[seat] if setup.marks_acting else None
        obs = env.observe_packed(seen, seat, setup.view)
        return Sight(obs, legal, seat, first, valid, labels, temperature, acting, state)

    if setup.mover_only:
        return jax.tree.map(lambda x: x[None], look_from(env.mover(game)))
    return jax.vmap(look_from)(seats)


def _draw_temperament(setup: Setup, key: Array) -> Temperament:
    seats, keys, symmetry = setup.env.num_agents, jax.random.split(key, 4), None
    if setup.config.other_play:
        env = cast(can.Symmetric, setup.env)
        symmetry = jax.vmap(env.draw_symmetry)(jax.random.split(keys[2], seats))
        if setup.joint:
            plain = jnp.arange(seats) == jax.random.randint(keys[3], (), 0, seats)
            identity = jnp.broadcast_to(env.identity_symmetry(), symmetry.shape)
            symmetry = select(plain, identity, symmetry)
    return Temperament(*setup.draw_exploration(keys[:2]), symmetry)
