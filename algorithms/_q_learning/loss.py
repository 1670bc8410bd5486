"""The loss of a batch from replay: dueling, double Q, n-step returns, mixed or categorical."""

from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_coop import losses
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.returns import n_step_returns

from ..core.inputs import forward, legal_actions
from ..core.loss_terms import added_losses
from ..core.schedule import Schedule
from ..core.spec import LearnerSpec
from ..core.transitions import Observation, reward_and_discount, without_first, without_last
from .collector import attached_targets
from .config import ReplayConfig
from .q_function import QFunction, QNetworks, state_value
from .storage import Sequences


class Losses(NamedTuple):
    """These are the losses of N sequences of T moves, with what they were made of."""

    loss: Array  # f32[N], summed over time
    priority: Array  # f32[N]
    td_error: Array  # f32[T, N], 0 where not valid
    q: Array  # f32[T, N, S, actions]
    metrics: Metrics


def sequence_losses(
    q: QFunction,
    schedule: Schedule,
    params: QNetworks,
    target_params: QNetworks,
    batch: Sequences,
    noise: Array | None = None,
) -> Losses:
    """Return losses and priorities. When only the mover steps, a target comes from the next one."""
    spec, config, hyper = q.spec, q.spec.config, schedule.hyper
    steps = jax.tree.map(lambda x: x.swapaxes(0, 1), batch.steps)
    played, after = without_last(steps), without_first(steps.observation)
    networks = params.network, target_params.network
    now, online, target = _outputs(spec, *networks, batch, steps.observation, noise)
    next_legal = legal_actions(spec, after)
    now_q = q.values(now, legal_actions(spec, played.observation))
    target_q = q.values(target, next_legal)
    choosing_q = q.values(online, next_legal) if config.double else target_q

    reward, discount = reward_and_discount(played, schedule)
    discount = discount if batch.span is None else jnp.power(discount, batch.span)
    valid, next_valid = played.observation.valid[..., 0], after.valid[..., 0]
    next_value = state_value(schedule, choosing_q, target_q, next_legal, after)
    next_value = q.mix(target_params, next_value, target, after)
    returns = n_step_returns(reward, discount, next_value, next_valid, config.n_step)
    chosen_q = q.mix(params, losses.q_of(now_q, played.action), now, played.observation)
    returns, usable = attached_targets(played) or (returns, valid)
    td_error = jnp.where(usable, returns - chosen_q, 0.0)

    error, td_loss = td_error, optax.huber_loss(td_error, delta=hyper["huber_delta"])
    if now.atom_logits is not None:
        masses = jax.nn.softmax(cast(Array, target.atom_logits))
        of_state = jax.vmap(state_value, (None, None, -1, None, None), -1)
        masses = of_state(schedule, choosing_q, masses, next_legal, after)[..., 0, :]
        wanted = _categorical_target(config, reward, discount, masses, next_valid)
        logits = jax.vmap(losses.q_of, (-1, None), -1)(now.atom_logits, played.action)[..., 0, :]
        error = td_loss = jnp.where(valid, optax.softmax_cross_entropy(logits, wanted), 0.0)

    added, metrics = added_losses(spec, schedule, now, played)
    return Losses(
        loss=jnp.sum(td_loss + added, axis=0),
        priority=losses.sequence_priority(error, valid, hyper["priority_mix"]),
        td_error=td_error,
        q=now_q,
        metrics=metrics | td_metrics(td_error, chosen_q, valid),
    )


def td_metrics(td_error: Array, chosen_q: Array, valid: Array) -> Metrics:
    """Return the mean size of the TD errors and the mean Q-value, over the valid moves."""
    error = losses.masked_mean(jnp.abs(td_error), valid)
    return {"td_error": error, "q": losses.masked_mean(chosen_q, valid)}


def _outputs(
    spec: LearnerSpec[Any],
    params: Any,
    target_params: Any,
    batch: Sequences,
    seen: Observation,
    noise: Array | None,
) -> tuple[Outputs, Outputs, Outputs]:
    """Return the online network's outputs before and after each move, and the target's after it."""
    memory = batch.memory
    if memory is None:
        seats = spec.env.num_agents if spec.one_seat else spec.joint_seats
        memory = jnp.zeros((seen.seat.shape[1], seats, spec.network.memory_size))
    keys = [None] * 3 if noise is None else list(jax.random.split(noise, 3))

    def run(params: Any, seen: Observation) -> Outputs:
        return forward(spec, params, memory, seen, keys.pop())[1]

    if batch.span is None:
        online = run(params, seen)
        return without_last(online), without_first(online), without_first(run(target_params, seen))
    # Half of a row is never differentiated, and the target network has no use for the other half.
    after, fixed = without_first(seen), jax.lax.stop_gradient(params)
    return run(params, without_last(seen)), run(fixed, after), run(target_params, after)


def _categorical_target(
    config: ReplayConfig, reward: Array, discount: Array, next_masses: Array, next_valid: Array
) -> Array:
    """Return f32[T, N, atoms]. A return is linear, so its rewards and bootstrap add up apart."""
    zeros = jnp.zeros_like(next_masses)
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
