"""Playing many games with a network, and recording what happened."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Box, select
from jaxmarl_coop.env.bits import pack_bits
from jaxmarl_coop.exploration import into_box
from jaxmarl_coop.networks import Outputs

from .company import Result
from .setup import Setup
from .steps import Sight, Step, Trace, Window, unmoved


class Temperament(NamedTuple):
    """What each seat draws for one game; None where a setting is off."""

    rung: Array | None  # int32[seats], on the epsilon ladder
    temperature: Array | None  # f32[seats]
    symmetry: Array | None  # int32[seats, ...]


class Actors(NamedTuple):
    """The games in play, each field but the last with a leading games axis."""

    game: Any
    temperament: Temperament
    sight: Sight
    memory: Array  # f32[games, seats, memory_size]
    cut: Array | None = None  # int32[games], steps until a staggered game is cut; 0: never
    seating: Any = None  # see `Company`
    others: Any = None


# Two keys (or what `draw` made of them), the actors and their [games, S, ...] outputs
# -> the actions, and the greedy ones.
Choose = Callable[[Array, Actors, Outputs], tuple[Array, Array]]
# `think` for all games, given all but its memory, sight and noise.
Thinker = Callable[[Array, Sight, Array | None], tuple[Array, Outputs]]


def init(setup: Setup, key: Array) -> Actors:
    """New games."""
    others = setup.company.init(setup)

    def start(key: Array) -> Actors:
        game_key, temperament_key, cut_key = jax.random.split(key, 3)
        game, seating = setup.company.start(setup, others, game_key)
        temperament = _draw_temperament(setup, temperament_key)
        sight = _look(setup, game, temperament, seating, jnp.bool_(True), jnp.bool_(True))
        memory = jnp.zeros((setup.env.num_agents, setup.network.memory_size))
        cut = jax.random.randint(cut_key, (), 0, setup.env.max_steps)
        staggered = cut if setup.config.stagger else None
        return Actors(game, temperament, sight, memory, staggered, seating)

    return jax.vmap(start)(jax.random.split(key, setup.games))._replace(others=others)


@jax.named_scope("stepping")
def collect(
    setup: Setup,
    thinker: Thinker,
    choose: Choose,
    actors: Actors,
    key: Array,
    draw: Callable[[Array], Array] = lambda keys: keys,
) -> tuple[Actors, Window]:
    """Play `rollout_length` steps of every game. What a learner leaves unread is never computed.

    `draw` runs for all steps at once. With few games, random bits are most of a step's cost.
    """

    @jax.named_scope("acting")
    def consider(actors: Actors, noise: Array | None) -> tuple[Array, Outputs]:
        sight = jax.tree.map(lambda x: x[None], actors.sight)
        memory, outputs = thinker(actors.memory, sight, noise)
        return memory, jax.tree.map(lambda x: x[0], outputs)

    def turn(before: Actors, chance: tuple[Array, Array]) -> tuple[Actors, tuple[Any, Trace]]:
        drawn, keys = chance
        memory, outputs = consider(before, keys[0, 2])
        chosen = jax.named_scope("acting")(choose)(drawn, before, outputs)
        execute = jax.vmap(functools.partial(executed, setup))
        actions, shown = (execute(before.temperament, before.sight.seat, x) for x in chosen)
        moved, result = setup.company.move(setup, keys[1:, 0], before, actions, shown)
        advance = jax.vmap(functools.partial(_advance, setup, moved.others))
        own = moved._replace(memory=memory, others=None)
        after, step = advance(keys[1:, 1:], own, chosen[0], result)
        trace = Trace(before.game, before.temperament, before.memory, memory)
        return after._replace(others=moved.others), ((step, outputs), trace)

    # One split outside the loop is one kernel. Row 0 is for choosing, and the rest for the games.
    keys = jax.random.split(key, (setup.config.rollout_length, 1 + setup.games, 3))
    after, recorded = jax.lax.scan(turn, actors, (jax.vmap(draw)(keys[:, 0, :2]), keys))
    played, trace = recorded
    last = unmoved(setup, after.sight), consider(after, None)[1]
    steps, outputs = jax.tree.map(lambda x, y: jnp.concatenate([x, y[None]]), played, last)
    return after, Window(steps, outputs, actors.memory[None], trace if setup.imagines else None)


def _advance(
    setup: Setup, others: Any, keys: Array, actor: Actors, action: Array, result: Result
) -> tuple[Actors, Step]:
    """Record one game's move, and go on from it.

    A truncated game is not reset at once. It stays for one more step, marked not valid, so that its
    final observation is stored and valued with the right memory, at no cost to other steps.
    """
    sight, (reset_key, temperament_key) = actor.sight, keys
    reward = result.reward[sight.seat] if setup.one_seat and result.reward.ndim else result.reward
    reward, penalty, terminated = (
        jnp.broadcast_to(x, sight.seat.shape) for x in (reward, result.penalty, result.terminated)
    )
    step = unmoved(setup, sight)._replace(
        sight=sight, action=action, reward=reward, penalty=penalty, terminated=terminated
    )

    over, truncated, cut = result.terminated | ~sight.valid[0], result.truncated, actor.cut
    if cut is not None:
        truncated, cut = truncated | (cut == 1), jnp.where(over, 0, jnp.maximum(cut - 1, 0))
    fresh = setup.company.start(setup, others, reset_key)
    game, seating = select(over, fresh, (result.game, actor.seating))
    temperament = select(over, _draw_temperament(setup, temperament_key), actor.temperament)
    sight = _look(setup, game, temperament, seating, over, over | ~truncated)
    return Actors(game, temperament, sight, actor.memory, cut, seating), step


def executed(setup: Setup, temperament: Temperament, seats: Array, action: Array) -> Array:
    """Every seat's action in the real game's terms, from those that int32[S] `seats` named.

    A single seat's fills the ignored entries too.
    """
    if temperament.symmetry is not None:
        symmetry = temperament.symmetry[seats]
        action = jax.vmap(cast(can.Symmetric, setup.env).true_action)(action, symmetry)
    if isinstance(setup.env.action_spec, Box):
        action = into_box(setup.calibration.action(action, seats), setup.env.action_spec)
    return jnp.broadcast_to(action, (setup.env.num_agents, *action.shape[1:]))


def look_from(setup: Setup, game: Any, temperament: Temperament, seat: Array) -> Sight:
    """One seat's sight of a game under way, without the seat axis."""
    env, config, seats = setup.env, setup.config, jnp.arange(setup.env.num_agents)
    seen, legal, labels, state, acting = game, None, None, None, None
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
    if setup.marks_acting:
        acting = env.mover(game) == seat if setup.mover_only else env.acting(game)[seat]
    temperature = None if temperament.temperature is None else temperament.temperature[seat]
    unseen = cast(can.Redraws, env).unseen(seen, seat) if setup.guesses else None
    obs, first, valid = env.observe_packed(seen, seat, setup.view), jnp.bool_(0), jnp.bool_(1)
    return Sight(obs, legal, seat, first, valid, labels, temperature, acting, state, unseen)


@jax.named_scope("observing")
def _look(
    setup: Setup, game: Any, temperament: Temperament, seating: Any, first: Array, valid: Array
) -> Sight:
    def look(seat: Array) -> Sight:
        return look_from(setup, game, temperament, seat)._replace(first=first, valid=valid)

    if not setup.one_seat:
        return jax.vmap(look)(jnp.arange(setup.env.num_agents))
    seat = seating if setup.company.seats_learner else setup.env.mover(game)
    return jax.tree.map(lambda x: x[None], look(seat))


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
