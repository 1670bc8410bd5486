"""Playing many games with a network, and recording what happened."""

import functools
from collections.abc import Callable
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.capabilities import Symmetric
from jaxmarl_coop.env import Box, Tree, select
from jaxmarl_coop.env.bits import pack_bits
from jaxmarl_coop.exploration import into_box
from jaxmarl_coop.networks import Outputs

from .inputs import forward
from .restarts import restart
from .schedule import Schedule
from .spec import LearnerSpec, SeatContext
from .transitions import (
    Actors,
    EpisodeDraws,
    Observation,
    StateTrace,
    StepResult,
    Trajectory,
    Transition,
)


def init_actors(spec: LearnerSpec[Any], key: Array) -> Actors:
    """Deal this device's first games."""
    partners = spec.partners.init(spec)

    def start(key: Array) -> Actors:
        game_key, draws_key, cut_key = jax.random.split(key, 3)
        game, seating = spec.partners.start(spec, partners, game_key)
        draws = _draw_episode(spec, draws_key)
        observation = _observe(spec, game, draws, seating, jnp.bool_(True), jnp.bool_(True))
        memory = jnp.zeros((spec.env.num_agents, spec.network.memory_size))
        cut = jax.random.randint(cut_key, (), 0, spec.env.max_steps)
        staggered = cut if spec.config.stagger else None
        return Actors(game, draws, observation, memory, staggered, seating)

    return jax.vmap(start)(jax.random.split(key, spec.games))._replace(partners=partners)


@jax.named_scope("stepping")
def collect(
    spec: LearnerSpec[Any],
    schedule: Schedule,
    params: Any,
    actors: Actors,
    key: Array,
    forward: Callable[..., tuple[Array, Outputs]] = forward,
) -> tuple[Actors, Trajectory, StateTrace]:
    """Play `rollout_length` steps of every game with the network's `params`.

    The results are laid out [T, games, seats, ...]. What a learner leaves unread is never computed.
    """

    @jax.named_scope("acting")
    def run_network(actors: Actors, noise: Array | None) -> tuple[Array, Outputs]:
        observation = jax.tree.map(lambda x: x[None], actors.observation)
        memory, outputs = forward(spec, params, actors.memory, observation, noise, all_seats=True)
        return memory, jax.tree.map(lambda x: x[0], outputs)

    def turn(before: Actors, chance: tuple[Array, Array]) -> tuple[Actors, tuple[Any, StateTrace]]:
        drawn, keys = chance
        memory, outputs = run_network(before, keys[0, 2])
        with jax.named_scope("acting"):
            chosen = spec.exploration.choose(spec, schedule, drawn, before, outputs)
        execute = jax.vmap(functools.partial(game_actions, spec))
        actions, greedy = (execute(before.draws, before.observation.seat, x) for x in chosen)
        moved, result = spec.partners.move(spec, keys[1:, 0], before, actions, greedy)
        over = result.terminated | ~moved.observation.valid[:, 0]
        start = jax.vmap(functools.partial(spec.partners.start, spec, moved.partners))
        game, seating = restart(spec.env, start, keys[1:, 1], over, (result.game, moved.seating))
        own = moved._replace(game=game, seating=seating, memory=memory, partners=None)
        advance = jax.vmap(functools.partial(_advance, spec))
        after, step = advance(keys[1:, 2], own, chosen[0], result, over)
        trace = StateTrace(before.game, before.draws, before.memory, memory)
        return after._replace(partners=moved.partners), ((step, outputs), trace)

    # One split outside the loop is one kernel. Row 0 is for choosing, and the rest for the games.
    keys = jax.random.split(key, (spec.config.rollout_length, 1 + spec.games, 3))
    drawn = jax.vmap(functools.partial(spec.exploration.draw_step, spec))(keys[:, 0, :2])
    after, recorded = jax.lax.scan(turn, actors, (drawn, keys))
    played, trace = recorded
    last = bootstrap_transition(spec, after.observation), run_network(after, None)[1]
    steps, outputs = jax.tree.map(lambda x, y: jnp.concatenate([x, y[None]]), played, last)
    return after, Trajectory(steps, outputs, actors.memory[None]), trace


def bootstrap_transition(spec: LearnerSpec[Any], observation: Observation) -> Transition:
    """Return the padding transition that ends a trajectory.

    It carries the last observation, so that returns can bootstrap from it. No loss counts it.
    """
    zeros = jnp.zeros(observation.seat.shape)
    action, no = zeros.astype(jnp.int32), zeros.astype(bool)
    if isinstance(spec.env.action_spec, Box):
        action = jnp.zeros((*zeros.shape, spec.network.actions // 2))
    return Transition(observation._replace(valid=no), action, zeros, zeros, no)


def blank_trajectory(spec: LearnerSpec[Any], actors: Actors) -> Trajectory:
    """Return zeros in the shapes of what `learn` gets, to size a buffer by. It has no outputs."""
    step, length = bootstrap_transition(spec, actors.observation), spec.config.rollout_length + 1
    steps = jax.tree.map(lambda x: jnp.zeros((length, *x.shape), x.dtype), step)
    return by_learner(spec, Trajectory(steps, cast(Any, None), actors.memory[None]))


def by_learner(spec: LearnerSpec[Any], tree: Tree) -> Tree:
    """Lay [T, games, seats, ...] arrays out as `LearnerSpec.each_learner` takes them.

    Seats that step together but are valued alone get a sequence each: [T, games·seats, 1, ...] for
    one shared learner, and [seats, T, games, 1, ...] for separate ones.
    """
    if spec.joint or spec.one_seat:
        return tree
    if spec.separate:
        return jax.tree.map(lambda x: jnp.moveaxis(x, 2, 0)[:, :, :, None], tree)
    return jax.tree.map(lambda x: x.reshape(len(x), x.shape[1] * x.shape[2], 1, *x.shape[3:]), tree)


def by_game(spec: LearnerSpec[Any], tree: Tree) -> Tree:
    """Undo `by_learner`, for seats that step together but are valued alone."""
    if spec.separate:
        return jax.tree.map(lambda x: jnp.moveaxis(x[:, :, :, 0], 0, 2), tree)
    seats = spec.env.num_agents
    return jax.tree.map(lambda x: x.reshape(len(x), x.shape[1] // seats, seats, *x.shape[3:]), tree)


def game_actions(spec: LearnerSpec[Any], draws: EpisodeDraws, seats: Array, action: Array) -> Array:
    """Translate the actions that int32[S] `seats` named into one for every seat of the real game.

    A single seat's action also fills the entries that the game ignores.
    """
    if draws.symmetry is not None:
        action = jax.vmap(cast(Symmetric, spec.env).true_action)(action, draws.symmetry[seats])
    if isinstance(spec.env.action_spec, Box):
        action = into_box(spec.calibration.action(action, seats), spec.env.action_spec)
    return jnp.broadcast_to(action, (spec.env.num_agents, *action.shape[1:]))


def observe_seat(
    spec: LearnerSpec[Any], game: Any, draws: EpisodeDraws, seat: Array
) -> Observation:
    """Return one seat's observation of a game under way, without the seat axis."""
    env, seen, legal, acting = spec.env, game, None, None
    if draws.symmetry is not None:
        seen = cast(Symmetric, env).relabel(game, draws.symmetry[seat])
    if not isinstance(env.action_spec, Box):
        legal = pack_bits(env.seat_legal_actions(seen, seat))
    if not spec.mover_only:
        acting = env.acting(game)[seat]
    elif spec.partners.seats_learner:
        acting = env.mover(game) == seat
    at = SeatContext(game, seen, seat, draws)
    extras = {name: record(spec, at) for name, record in spec.recorders.items()}
    obs = env.observe_packed(seen, seat, spec.view)
    return Observation(obs, legal, seat, jnp.bool_(False), jnp.bool_(True), acting, extras)


def _advance(
    spec: LearnerSpec[Any],
    key: Array,
    actor: Actors,
    action: Array,
    result: StepResult,
    over: Array,
) -> tuple[Actors, Transition]:
    """Record one game's move, and go on from `actor.game`, which is new if the last was `over`.

    A truncated game is not reset at once. It stays for one more step, marked not valid, so that its
    final observation is stored and valued with the right memory, at no cost to other steps.
    """
    seen, game, seating = actor.observation, actor.game, actor.seating
    outcome = result.reward, result.penalty, result.terminated
    own = (x[seen.seat] if spec.one_seat and x.ndim else x for x in outcome)
    reward, penalty, terminated = (jnp.broadcast_to(x, seen.seat.shape) for x in own)
    step = Transition(seen, action, reward, penalty, terminated)

    truncated, cut = result.truncated, actor.cut
    if cut is not None:
        truncated, cut = truncated | (cut == 1), jnp.where(over, 0, jnp.maximum(cut - 1, 0))
    draws = select(over, _draw_episode(spec, key), actor.draws)
    seen = _observe(spec, game, draws, seating, over, over | ~truncated)
    return Actors(game, draws, seen, actor.memory, cut, seating), step


@jax.named_scope("observing")
def _observe(
    spec: LearnerSpec[Any], game: Any, draws: EpisodeDraws, seating: Any, first: Array, valid: Array
) -> Observation:
    def observe(seat: Array) -> Observation:
        return observe_seat(spec, game, draws, seat)._replace(first=first, valid=valid)

    if not spec.one_seat:
        return jax.vmap(observe)(jnp.arange(spec.env.num_agents))
    seat = seating if spec.partners.seats_learner else spec.env.mover(game)
    return jax.tree.map(lambda x: x[None], observe(seat))


def _draw_episode(spec: LearnerSpec[Any], key: Array) -> EpisodeDraws:
    seats, keys, symmetry = spec.env.num_agents, jax.random.split(key, 4), None
    if spec.config.other_play:
        env = cast(Symmetric, spec.env)
        symmetry = jax.vmap(env.draw_symmetry)(jax.random.split(keys[2], seats))
        if spec.joint:
            plain = jnp.arange(seats) == jax.random.randint(keys[3], (), 0, seats)
            identity = jnp.broadcast_to(env.identity_symmetry(), symmetry.shape)
            symmetry = select(plain, identity, symmetry)
    return EpisodeDraws(spec.exploration.draw_episode(spec, keys[:2]), symmetry)
