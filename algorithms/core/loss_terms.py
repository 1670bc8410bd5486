"""The terms that can be added to any learner's loss: the game's labels, and a user's own."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Env
from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import masked_mean, slot_cross_entropy
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.networks.checks import explained, program_digest
from jaxmarl_coop.settings import import_name

from .config import CoreConfig
from .inputs import flat_observations, forward, legal_actions
from .rollout import bootstrap_transition
from .schedule import Schedule
from .spec import LearnerSpec, LossTerm, SeatContext
from .transitions import Observation, Transition, acted


class Batch(NamedTuple):
    """A batch holds the moves that an `extra_loss` is given, with the axes [T, N, S, ...].

    T is 1 where a learner shuffles single steps. The seats that a mixer joins lie along S.
    """

    obs: Array  # f32[T, N, S, *observation shape]
    legal: Array  # bool[T, N, S, actions]; empty where actions are continuous
    action: Array  # int32[T, N, S] or f32[T, N, S, k]
    reward: Array  # f32[T, N, S]
    terminated: Array  # bool[T, N, S]
    first: Array  # bool[T, N, S], whether a game begins here
    valid: Array  # bool[T, N, S]; false for padding, which no loss counts
    acted: Array  # bool[T, N, S], whether the step is valid and the seat's action counted
    seat: Array  # int32[T, N, S]


def added_losses(
    spec: LearnerSpec[Any], schedule: Schedule, outputs: Outputs, steps: Transition
) -> tuple[Array, Metrics]:
    """Return f32[T, N], the weighted sum of the added terms on each step, and each term's mean.

    `outputs` are the network's for the [T, N, S, ...] `steps`. A step that is not valid adds 0.
    """
    valid = steps.observation.valid[..., 0]
    total, means = jnp.zeros(valid.shape), {}
    for term in spec.loss_terms:
        loss = jnp.where(valid, term.loss(spec, outputs, steps).mean(axis=-1), 0.0)
        total += term.weight(schedule) * loss
        means[term.name] = masked_mean(loss, valid)
    return total, means


def configured_terms(config: CoreConfig) -> tuple[LossTerm, ...]:
    """Return the terms that the keys `aux_weight` and `extra_loss` ask for."""
    terms = []
    if config.aux_weight:
        terms.append(LossTerm("aux_loss", lambda _: config.aux_weight, _label_loss))
    if function := config.extra_function:
        loss = functools.partial(_extra_loss, function)
        terms.append(LossTerm("extra_loss", lambda now: now.hyper["extra_weight"], loss))
    return tuple(terms)


def extra_digest(spec: LearnerSpec[Any]) -> str:
    """Trace the user's loss on a small batch, which refuses a faulty one, and digest its code."""

    def small_batch(key: Array) -> tuple[Outputs, Transition]:
        env, seat = spec.env, jnp.int32(0)
        obs, no = env.observe_packed(env.reset(key), seat, spec.view), jnp.bool_(False)
        words = -(-getattr(env.action_spec, "n", 0) // 32)
        one = Observation(
            obs, jnp.zeros(words, jnp.uint32) if words else None, seat, no, no, no, {}
        )
        seen = jax.tree.map(lambda x: jnp.broadcast_to(x, (2, 3, spec.joint_seats, *x.shape)), one)
        params = spec.network.init_params(key)
        if spec.joint and spec.config.independent:
            params = jax.tree.map(lambda x: jnp.stack([x] * env.num_agents), params)
        memory = jnp.zeros((3, spec.joint_seats, spec.network.memory_size))
        return forward(spec, params, memory, seen)[1], bootstrap_transition(spec, seen)

    shapes = jax.eval_shape(lambda: small_batch(jax.random.key(0)))
    return program_digest(lambda *x: _extra_loss(spec.config.extra_function, spec, *x), *shapes)


def label_shape(env: Env[Any], config: CoreConfig) -> tuple[int, int]:
    """Return the slots and classes of the head that predicts the game's labels.

    The head exists whenever the game has labels, so that a later run can turn the loss on.
    """
    if not (config.aux_weight or config.aux_labels or isinstance(env, can.Labelled)):
        return 0, 0
    asker = "aux_weight" if config.aux_weight else "aux_labels"
    shapes = can.require(env, can.Labelled, asker).label_shapes()
    kind = config.aux_labels or next(iter(shapes))
    if kind not in shapes:
        raise unknown("aux_labels", kind, shapes)
    return shapes[kind]


def record_labels(spec: LearnerSpec[Any], at: SeatContext) -> Array:
    """Return int16[slots]. This is the recorder of `Observation.extras["labels"]`."""
    labels = cast(can.Labelled, spec.env).labels(at.seen, at.seat, spec.config.aux_labels)
    return labels.astype(jnp.int16)


def _label_loss(spec: LearnerSpec[Any], outputs: Outputs, steps: Transition) -> Array:
    return slot_cross_entropy(cast(Array, outputs.label_logits), steps.observation.extras["labels"])


def _extra_loss(
    function: Callable[..., Any], spec: LearnerSpec[Any], outputs: Outputs, steps: Transition
) -> Array:
    seen, leading = steps.observation, steps.observation.seat.shape
    obs = flat_observations(spec, seen).reshape(*leading, *spec.env.view_spec(spec.view).shape)
    known = steps.action, steps.reward, steps.terminated, seen.first, seen.valid, acted(seen)
    with explained(name := import_name(function), key="extra_loss"):
        loss = function(outputs, Batch(obs, legal_actions(spec, seen), *known, seen.seat))
    if not isinstance(loss, Array) or loss.shape != leading:
        found = f"the shape {loss.shape}" if isinstance(loss, Array) else type(loss).__name__
        raise UserError(
            f"extra_loss={name} must return one loss for each step, in the shape of batch.valid, "
            f"{leading}. It returned {found}."
        )
    return loss.astype(jnp.float32)
