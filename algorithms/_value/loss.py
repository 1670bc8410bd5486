"""The loss of a batch of sequences: dueling, double Q, n-step returns, summed over seats."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop import losses
from jaxmarl_coop.networks import unroll

from .actors import unpack
from .sequences import Sequences
from .setup import Setup


class Objective(NamedTuple):
    """The traced values that define the loss."""

    gamma: ArrayLike
    penalty_share: ArrayLike  # how much of the game's penalty applies
    priority_mix: ArrayLike
    huber_delta: ArrayLike


class Losses(NamedTuple):
    """For B sequences of T moves."""

    loss: Array  # f32[B], summed over time
    aux_loss: Array  # f32[B], the unweighted auxiliary part
    priority: Array  # f32[B]
    td_error: Array  # f32[T, B], 0 where not valid
    valid: Array  # bool[T, B]
    q: Array  # f32[T, B, S, actions]
    chosen_q: Array  # f32[T, B], summed over seats


def sequence_losses(
    setup: Setup, params: Any, target_params: Any, batch: Sequences, objective: Objective
) -> Losses:
    """Losses and priorities. When only the mover steps, a target comes from the next mover."""
    network, config = setup.network, setup.config
    steps = jax.tree.map(lambda x: x.swapaxes(0, 1), batch.steps)
    sight = steps.sight
    obs, legal = unpack(setup, sight)
    first, mover = sight.first[..., 0], sight.seat[..., 0] if setup.mover_only else None
    memory = batch.memory
    if memory is None:
        seats = setup.env.num_agents // setup.sequences_per_game
        memory = jnp.zeros((obs.shape[1], seats, network.memory_size))

    _, online = unroll(network, params, memory, obs, first, mover)
    _, target = unroll(network, target_params, memory, obs, first, mover)
    q = losses.dueling_q(online.value, online.advantage, legal)
    target_q = losses.dueling_q(target.value, target.advantage, legal)
    if sight.temperature is None:
        value = losses.double_q_value(q, target_q, legal)
    else:
        value = losses.boltzmann_value(q, target_q, legal, sight.temperature)

    valid, next_valid = sight.valid[:-1, :, 0], sight.valid[1:, :, 0]
    reward = (steps.reward + (1 - objective.penalty_share) * steps.penalty)[:-1, :, 0]
    discount = jnp.where(steps.terminated[:-1, :, 0], 0.0, objective.gamma)
    next_value = value[1:].sum(axis=-1)
    returns = losses.n_step_returns(reward, discount, next_value, next_valid, config.n_step)
    chosen_q = losses.q_of(q, steps.action)[:-1].sum(axis=-1)
    td_error = jnp.where(valid, returns - chosen_q, 0.0)

    aux_loss = jnp.zeros(valid.shape[1])
    if sight.labels is not None:
        surprise = losses.slot_cross_entropy(online.label_logits, sight.labels)[:-1].mean(axis=-1)
        aux_loss = jnp.sum(surprise, axis=0, where=valid)
    td_loss = optax.huber_loss(td_error, delta=objective.huber_delta).sum(axis=0)
    return Losses(
        loss=td_loss + config.aux_weight * aux_loss,
        aux_loss=aux_loss,
        priority=losses.sequence_priority(td_error, valid, objective.priority_mix),
        td_error=td_error,
        valid=valid,
        q=q[:-1],
        chosen_q=chosen_q,
    )


def weighted_loss(
    params: Any,
    setup: Setup,
    target_params: Any,
    batch: Sequences,
    weight: Array,
    objective: Objective,
) -> tuple[Array, Losses]:
    """The batch mean under f32[B] importance weights: what the gradient is taken of."""
    result = sequence_losses(setup, params, target_params, batch, objective)
    return jnp.mean(weight * result.loss), result
