"""Munchausen DQN (arXiv:2007.14430), a learner made from the public parts of jaxmarl_coop.

From this folder: jaxmarl-coop train munchausen:Munchausen env=levers steps=1e5
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from algorithms import core
from jaxmarl_coop import Env, exploration, losses, replay
from jaxmarl_coop.settings import setting


class State(NamedTuple):
    key: Array  # These five fields begin the state of every learner.
    hyper: dict[str, Array]
    updates: Array
    model: core.Model
    actors: core.Actors
    target: Any
    buffer: replay.Replay


class EpsilonGreedy(core.Exploration):
    def choose(self, spec: Any, schedule: Any, keys: Array, actors: Any, outputs: Any) -> Any:
        legal = core.legal_actions(spec, actors.observation)
        greedy = losses.legal_argmax(outputs.advantage, legal)
        return exploration.epsilon_greedy(keys[0], greedy, legal, schedule.hyper["epsilon"]), greedy


class Munchausen(core.CoreLearner[State]):
    """This soft Q-learner adds the log-probability of each action to its reward."""

    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Config(core.SingleNetworkConfig):
        tau: float = setting(0.03, "Temperature of the soft targets", low=1e-6, traced=True)
        alpha: float = setting(0.9, "Weight of the log-probability", low=0, high=1, traced=True)
        epsilon: float = setting(0.2, "Chance of a random action", low=0, high=1, traced=True)
        target_rate: float = setting(0.1, "How far the target moves", low=0, high=1, traced=True)
        capacity: int = setting(4096, "Sequences kept for replay", low=1)
        batch_size: int = setting(64, "Sequences in a batch", low=1)

    def __init__(self, env: Env[Any], config: Config, axis_name: str | None = None) -> None:
        super().__init__(core.make_spec(env, config, axis_name, EpsilonGreedy()))

    def init(self, key: Array, hyper: Any = None) -> State:
        start, _ = self.start(key, hyper)
        one = jax.tree.map(
            lambda x: x[0], sequences(core.blank_trajectory(self.spec, start.actors))
        )
        buffer = replay.init(one, self.spec.axis.share("capacity", self.spec.config.capacity))
        return core.unshared(State(*start, start.model.params, buffer))

    def with_params(self, state: State, params: Any) -> State:  # for init=
        return super().with_params(state, params)._replace(target=core.unshared(params))

    def learn(self, state: State, trajectory: core.Trajectory, key: Array) -> tuple[State, Any]:
        spec, schedule, new = self.spec, self.schedule(state), sequences(trajectory)
        buffer = replay.add(state.buffer, new, jnp.ones(len(new[1])))
        size = spec.axis.share("batch_size", spec.config.batch_size)  # this device's part
        steps, memory = replay.sample(buffer, key, size, alpha=0, beta=0).items
        steps = jax.tree.map(lambda x: x.swapaxes(0, 1), steps)
        target = munchausen_targets(spec, schedule, state.target, memory, steps)
        moves = core.without_last(steps)

        def loss(params: Any) -> tuple[Array, Any]:
            _, outputs = core.forward(spec, params, memory, moves.observation)
            error = target - losses.q_of(outputs.advantage, moves.action)[..., 0]
            added, metrics = core.added_losses(spec, schedule, outputs, moves)
            valid = moves.observation.valid[..., 0]
            return losses.masked_mean(optax.huber_loss(error) + added, valid), metrics

        model, metrics, terms = core.gradient_step(spec, schedule, state.model, loss)
        slow = optax.incremental_update(model.params, state.target, state.hyper["target_rate"])
        return state._replace(model=model, target=slow, buffer=buffer), metrics | terms


def sequences(trajectory: core.Trajectory) -> tuple[core.Transition, Array]:
    """Put the sequence axis first, as the buffer wants it, and keep each one's first memory."""
    return jax.tree.map(lambda x: x.swapaxes(0, 1), trajectory.steps), trajectory.memory[0]


def munchausen_targets(
    spec: Any, schedule: core.Schedule, params: Any, memory: Array, steps: core.Transition
) -> Array:
    """Return r + alpha·clip(tau·log π(a|s), -1, 0) + gamma·V(s'), with the soft value V."""
    tau, legal = schedule.hyper["tau"], core.legal_actions(spec, steps.observation)[:, :, 0]
    q = core.forward(spec, params, memory, steps.observation)[1].advantage[:, :, 0]
    value = tau * jax.nn.logsumexp(losses.legal_logits(q / tau, legal), axis=-1)
    bonus = jnp.clip(losses.q_of(q, steps.action[..., 0]) - value, -1, 0)
    reward, discount = core.reward_and_discount(core.without_last(steps), schedule)
    following = jnp.where(discount > 0, discount * value[1:], 0.0)
    return reward + schedule.hyper["alpha"] * bonus[:-1] + following
