"""What is recorded of play, and how a network reads it.

S is the number of seats side by side: 1 for a seat on its own, or for one learner's own steps.
"""

import functools
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Box, Tree
from jaxmarl_coop.env.bits import unpack_bits
from jaxmarl_coop.env.unseen import Unseen
from jaxmarl_coop.losses import slot_cross_entropy
from jaxmarl_coop.networks import Outputs, unroll
from jaxmarl_coop.precision import products_in

from .setup import Setup


class Sight(NamedTuple):
    """What is known before a move. A field is None where no setting needs it."""

    obs: Array  # [S, ...], packed by the game
    legal: Array | None  # uint32[S, words]
    seat: Array  # int32[S]
    first: Array  # bool[S], the game has just begun
    valid: Array  # bool[S]; false if it is shown only for its value, with no move to learn from
    labels: Array | None  # int16[S, slots]
    temperature: Array | None  # f32[S]
    acting: Array | None = None  # bool[S]
    state: Array | None = None  # [S, ...], the whole game, packed; for training only
    unseen: Unseen | None = None  # [S, ...], for a belief to learn from


class Step(NamedTuple):
    """One move. Every field has the seat axis, so that a sequence can be split by seat."""

    sight: Sight
    action: Array  # int32[S] or f32[S, k], as the seat named it
    reward: Array  # f32[S]
    penalty: Array  # f32[S], the part taken from `reward` that training may phase in
    terminated: Array  # bool[S]
    target: Array | None = None  # f32[S], fixed when acting; it stands in for the real return
    usable: Array | None = None  # bool[S], whether `target` could be made
    guess: Any = None  # [S, ...], what the seat takes the others to have done


class Trace(NamedTuple):
    """The [T, games, ...] situations behind a window, from which other moves can be imagined."""

    game: Any
    temperament: Any
    memory_before: Array  # f32[T, games, seats, memory_size], not yet cleared for a new game
    memory_after: Array


class Window(NamedTuple):
    """T steps of N sequences as they were played, and one more that is there for its value."""

    steps: Step  # [T + 1, N, S, ...]
    outputs: Outputs  # [T + 1, N, S, ...], of the parameters that acted
    memory: Array  # f32[1, N, seats, memory_size], before the first step
    trace: Trace | None = None


def unmoved(setup: Setup, sight: Sight) -> Step:
    """A step that only shows `sight`, for its value."""
    zeros = jnp.zeros(sight.seat.shape)
    action = zeros.astype(jnp.int32)
    if isinstance(setup.env.action_spec, Box):
        action = jnp.zeros((*zeros.shape, setup.network.actions // 2))
    no = zeros.astype(bool)
    imagined = (zeros, no) if setup.imagines else (None, None)
    return Step(sight._replace(valid=no), action, zeros, zeros, no, *imagined)


def by_learner(setup: Setup, tree: Tree) -> Tree:
    """[T, games, S, ...] arrays as `Setup.each_learner` takes them.

    Seats that step together but are valued alone get a sequence each: [T, games·S, 1, ...] for one
    shared learner, and [S, T, games, 1, ...] for separate ones.
    """
    if setup.joint or setup.one_seat:
        return tree
    if setup.separate:
        return jax.tree.map(lambda x: jnp.moveaxis(x, 2, 0)[:, :, :, None], tree)
    return jax.tree.map(lambda x: x.reshape(len(x), x.shape[1] * x.shape[2], 1, *x.shape[3:]), tree)


def by_game(setup: Setup, tree: Tree) -> Tree:
    """The inverse of `by_learner`, for seats that step together but are valued alone."""
    if setup.separate:
        return jax.tree.map(lambda x: jnp.moveaxis(x[:, :, :, 0], 0, 2), tree)
    seats = setup.env.num_agents
    return jax.tree.map(lambda x: x.reshape(len(x), x.shape[1] // seats, seats, *x.shape[3:]), tree)


def moves(tree: Tree) -> Tree:
    """All steps of a window but the last."""
    return jax.tree.map(lambda x: x[:-1], tree)


def rewards(steps: Step, gamma: ArrayLike, penalty_share: ArrayLike) -> tuple[Array, Array]:
    """The reward that is learned from and the discount after it, without the seat axis."""
    reward = steps.reward + (1 - penalty_share) * steps.penalty
    return reward[..., 0], jnp.where(steps.terminated[..., 0], 0.0, gamma)


def chose(sight: Sight) -> Array:
    """bool[...], without the seat axis: the steps on which the seat's action counted."""
    return (sight.valid if sight.acting is None else sight.valid & sight.acting)[..., 0]


def observations(setup: Setup, sight: Sight) -> Array:
    """f32[..., S, inputs]: what the network is given."""
    return setup.calibration.inputs(raw_observations(setup, sight), sight.seat)


@jax.named_scope("observing")
def raw_observations(setup: Setup, sight: Sight) -> Array:
    """f32[..., S, features]."""
    obs = setup.env.unpack(sight.obs, setup.view)
    return obs.reshape(*sight.seat.shape, -1).astype(jnp.float32)


def legal_actions(setup: Setup, sight: Sight) -> Array:
    """bool[..., S, actions]; empty where actions are continuous."""
    if sight.legal is None:
        return jnp.ones((*sight.seat.shape, 0), bool)
    return unpack_bits(sight.legal, setup.network.actions, bool)


def whole_game(setup: Setup, sight: Sight) -> Array:
    """f32[..., S, state_size]."""
    packed = cast(Array, sight.state)
    if setup.global_state:
        state = cast(can.GlobalState, setup.env).unpack_global_state(packed)
    else:
        seats = jnp.arange(setup.env.num_agents)
        state = setup.env.unpack(packed, setup.view).reshape(*sight.seat.shape, len(seats), -1)
        state = setup.calibration.scaled(state, seats) * setup.network.input_scale
    return state.reshape(*sight.seat.shape, -1).astype(jnp.float32)


def think(
    setup: Setup,
    params: Any,
    memory: Array,
    sight: Sight,
    noise: Array | None = None,
    table: bool = False,
) -> tuple[Array, Outputs]:
    """Run the network over [T, N, S, ...] sights, from f32[N, seats, memory_size].

    Acting and learning both come here, so they cannot differ. `table` says that `params` are those
    of all seats, not of one learner.
    """
    obs, first = observations(setup, sight), sight.first[..., 0]
    run = products_in(setup.config.precision)(functools.partial(unroll, setup.network))
    if not (setup.config.independent and (table or setup.joint)):
        mover = sight.seat[..., 0] if setup.one_seat else None
        if setup.mover_only and sight.acting is not None:
            mover = jnp.where(sight.acting, sight.seat, -1)[..., 0]
        return run(params, memory, obs, first, mover, noise)
    keys = None if noise is None else jax.random.split(noise, setup.env.num_agents)
    alone = jax.vmap(run, (0, 1, 2, None, None, 0), (1, 2))
    memory, outputs = alone(params, memory[:, :, None], obs[:, :, :, None], first, None, keys)
    return memory[:, :, 0], jax.tree.map(lambda x: x[:, :, :, 0], outputs)


def aux_loss(outputs: Outputs, sight: Sight) -> Array:
    """f32[T, N]: the cross-entropy of the game's labels; 0 where not valid, or if it is off."""
    if sight.labels is None or outputs.label_logits is None:
        return jnp.zeros(sight.valid.shape[:-1])
    surprise = slot_cross_entropy(outputs.label_logits, sight.labels).mean(axis=-1)
    return jnp.where(sight.valid[..., 0], surprise, 0.0)
