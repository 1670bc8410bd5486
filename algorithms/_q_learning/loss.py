"""The loss of a batch from replay: dueling, double Q, n-step returns, mixed or categorical."""

from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxmarl_coop import losses
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.returns import n_step_returns

from ..core.steps import Sight, aux_loss, legal_actions, moves, rewards, think
from .sequences import Sequences
from .setup import ReplaySetup
from .values import imagined_targets, mix, q_values, state_value

Params = tuple[Any, Any]  # of the network, and of the mixer or None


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
    chosen_q: Array  # f32[T, B], mixed over seats


def sequence_losses(
    setup: ReplaySetup,
    params: Params,
    target_params: Params,
    batch: Sequences,
    objective: Objective,
    noise: Array | None = None,
) -> Losses:
    """Losses and priorities. When only the mover steps, a target comes from the next mover."""
    config = setup.config
    steps = jax.tree.map(lambda x: x.swapaxes(0, 1), batch.steps)
    played, after = moves(steps), _later(steps.sight)
    now, online, target = _outputs(setup, params[0], target_params[0], batch, steps.sight, noise)
    next_legal = legal_actions(setup, after)
    q = q_values(setup, now, legal_actions(setup, played.sight))
    target_q = q_values(setup, target, next_legal)
    choosing_q = q_values(setup, online, next_legal) if config.double else target_q

    gamma = objective.gamma if batch.span is None else jnp.power(objective.gamma, batch.span)
    reward, discount = rewards(played, gamma, objective.penalty_share)
    valid, next_valid = played.sight.valid[..., 0], after.valid[..., 0]
    value = state_value(choosing_q, target_q, next_legal, after)
    next_value = mix(setup, target_params[1], value, after)
    returns = n_step_returns(reward, discount, next_value, next_valid, config.n_step)
    chosen_q = mix(setup, params[1], losses.q_of(q, played.action), played.sight)
    returns, usable = imagined_targets(played) or (returns, valid)
    td_error = jnp.where(usable, returns - chosen_q, 0.0)

    error, td_loss = td_error, optax.huber_loss(td_error, delta=objective.huber_delta)
    if now.atom_logits is not None:
        masses = jax.nn.softmax(cast(Array, target.atom_logits))
        of_state = jax.vmap(state_value, (None, -1, None, None), -1)
        masses = of_state(choosing_q, masses, next_legal, after)[..., 0, :]
        wanted = _categorical_target(setup, reward, discount, masses, next_valid)
        logits = jax.vmap(losses.q_of, (-1, None), -1)(now.atom_logits, played.action)[..., 0, :]
        error = td_loss = jnp.where(valid, optax.softmax_cross_entropy(logits, wanted), 0.0)

    aux = aux_loss(now, played.sight).sum(axis=0)
    return Losses(
        loss=td_loss.sum(axis=0) + config.aux_weight * aux,
        aux_loss=aux,
        priority=losses.sequence_priority(error, valid, objective.priority_mix),
        td_error=td_error,
        valid=valid,
        q=q,
        chosen_q=chosen_q,
    )


def weighted_loss(
    params: Params,
    setup: ReplaySetup,
    target_params: Params,
    batch: Sequences,
    weight: Array,
    objective: Objective,
    noise: Array | None = None,
) -> tuple[Array, Losses]:
    """The batch mean under f32[B] importance weights: what the gradient is taken of."""
    result = sequence_losses(setup, params, target_params, batch, objective, noise)
    return jnp.mean(weight * result.loss), result


def _outputs(
    setup: ReplaySetup,
    params: Any,
    target_params: Any,
    batch: Sequences,
    sight: Sight,
    noise: Array | None,
) -> tuple[Outputs, Outputs, Outputs]:
    """The online network's outputs before each move and after it, and the target's after it."""
    memory = batch.memory
    if memory is None:
        seats = setup.env.num_agents if setup.one_seat else setup.joint_seats
        memory = jnp.zeros((sight.seat.shape[1], seats, setup.network.memory_size))
    keys = [None] * 3 if noise is None else list(jax.random.split(noise, 3))

    def run(params: Any, sight: Sight) -> Outputs:
        return think(setup, params, memory, sight, keys.pop())[1]

    if batch.span is None:
        online = run(params, sight)
        return moves(online), _later(online), _later(run(target_params, sight))
    # Half of a row is never differentiated, and the target network has no use for the other half.
    after, fixed = _later(sight), jax.lax.stop_gradient(params)
    return run(params, moves(sight)), run(fixed, after), run(target_params, after)


def _categorical_target(
    setup: ReplaySetup, reward: Array, discount: Array, next_masses: Array, next_valid: Array
) -> Array:
    """f32[T, B, atoms]. A return is linear, so its rewards and its bootstrap are added up apart."""
    config, zeros = setup.config, jnp.zeros_like(next_masses)
    paid = n_step_returns(reward, discount, zeros[..., 0], next_valid, config.n_step)
    discount, next_valid = (
        jnp.broadcast_to(x[..., None], zeros.shape) for x in (discount, next_valid)
    )
    discounted = n_step_returns(zeros, discount, next_masses, next_valid, config.n_step)
    scale = jnp.sum(discounted, axis=-1, keepdims=True)
    masses = jnp.where(scale > 0, discounted / jnp.maximum(scale, 1e-30), 1 / config.atoms)
    atoms = jnp.linspace(config.value_min, config.value_max, config.atoms)
    values = paid[..., None] + scale * atoms
    return losses.project_distribution(masses, values, config.value_min, config.value_max)


def _later(tree: Any) -> Any:
    return jax.tree.map(lambda x: x[1:], tree)
