"""One update of a value learner: play, store, then learn from replay."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_coop import exploration, replay
from jaxmarl_coop.env import Env
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.learner import Hyper, Learner, Metrics
from jaxmarl_coop.network_policy import NetworkPolicy
from jaxmarl_coop.networks import describe_network
from jaxmarl_coop.optimizers import make_optimizer, ramp
from jaxmarl_coop.policy import Policy

from . import actors, sequences
from .config import Config
from .loss import Objective, sequence_losses, weighted_loss
from .setup import fit


class Model(NamedTuple):
    """What gradient steps change. It is the same on every device."""

    params: Any
    target_params: Any
    optimizer: Any
    gradient_steps: Array  # int32[]


class State(NamedTuple):
    """Everything that training depends on."""

    key: Array
    hyper: dict[str, Array]  # f32[] each
    updates: Array  # int32[]; steps are counted on the host, where they cannot wrap
    model: Model
    actors: actors.Actors
    history: actors.Step | None
    replay: replay.Replay


class ValueLearner(Learner[State]):
    """Recurrent Q-learning from prioritised replay, with one network for all seats."""

    config: Config

    def __init__(self, env: Env[Any], config: Config, axis_name: str | None = None) -> None:
        self.env, self.config = env, config
        self.setup = fit(env, config, axis_name)

    @property
    def steps_per_update(self) -> int:
        return self.config.games * self.config.rollout_length

    @property
    def steady_hyper(self) -> Hyper:
        return {"warmup": 0}

    def init(self, key: Array, hyper: Hyper | None = None) -> State:
        setup, values = self.setup, self.resolve_hyper(hyper)
        self._check_sizes()
        params_key, device_key = jax.random.split(key)
        actors_key, key = jax.random.split(jax.random.fold_in(device_key, setup.axis.index))
        params = setup.network.init_params(params_key)
        optimizer = self._optimizer(values, jnp.zeros(())).init(params)
        playing = actors.init(setup, actors_key)
        state = State(
            key=key,
            hyper=values,
            updates=jnp.int32(0),
            model=Model(params, params, optimizer, jnp.int32(0)),
            actors=playing,
            history=sequences.init_history(setup, playing),
            replay=replay.init(sequences.blank(setup, playing), setup.capacity),
        )
        return jax.tree.map(jnp.copy, state)  # A buffer that stands twice cannot be donated.

    def update(self, state: State) -> tuple[State, Metrics]:
        key, act_key, learn_key = jax.random.split(state.key, 3)
        playing, steps = actors.collect(
            self.setup, state.model.params, self._epsilons(state), state.actors, act_key
        )
        state = self._store(state._replace(key=key), steps, playing)
        state, metrics = self._learn(state, learn_key)
        metrics["reward"] = jnp.mean(steps.reward)
        return state._replace(updates=state.updates + 1), self.setup.axis.mean(metrics)

    def policy(self, state: State) -> NetworkPolicy:
        setup = self.setup
        return NetworkPolicy(
            state.model.params, setup.network, self.env, setup.view, setup.mover_only
        )

    def warm_start(self, state: State, policy: Policy) -> State:
        if not isinstance(policy, NetworkPolicy):
            raise UserError(f"init needs a trained policy, not {type(policy).__name__}.")
        ours = {"view": self.setup.view, **describe_network(self.setup.network)}
        theirs = {"view": policy.view, **describe_network(policy.network)}
        for name in ("net", *ours):
            if ours[name] != theirs.get(name):
                raise UserError(
                    f"the policy given as init has {name}={theirs.get(name)}, "
                    f"but this run has {name}={ours[name]}."
                )
        params, target_params = (jax.tree.map(jnp.array, policy.params) for _ in range(2))
        return state._replace(
            model=state.model._replace(params=params, target_params=target_params)
        )

    def _check_sizes(self) -> None:
        setup = self.setup
        needed = max(sequences.added_at_once(setup), setup.batch_size)
        if setup.capacity < needed:
            least = needed * setup.axis.size * setup.joint_seats
            raise UserError(
                f"capacity={self.config.capacity} cannot hold what one update stores. "
                f"It must be at least {least}."
            )

    def _progress(self, state: State) -> Array:
        return jnp.minimum(state.updates * (float(self.steps_per_update) / state.hyper["steps"]), 1)

    def _epsilons(self, state: State) -> Array:
        config, hyper = self.config, state.hyper
        ladder = exploration.epsilon_ladder(hyper["epsilon"], hyper["epsilon_alpha"], config.levels)
        boost = hyper["epsilon_boost"] * (1 - ramp(self._progress(state), 0, hyper["boost_end"]))
        return (jnp.array(config.epsilons) if config.epsilons else ladder) + boost

    def _objective(self, state: State) -> Objective:
        hyper = state.hyper
        penalty_share = ramp(self._progress(state), hyper["penalty_start"], hyper["penalty_end"])
        return Objective(hyper["gamma"], penalty_share, hyper["priority_mix"], hyper["huber_delta"])

    def _optimizer(self, hyper: dict[str, Array], progress: Array) -> optax.GradientTransformation:
        rate = hyper["lr"] * (1 - progress * (1 - hyper["lr_end"]))
        config = self.config
        return make_optimizer(
            config.optimizer, rate, hyper["grad_clip"], config.adam_eps, hyper["weight_decay"]
        )

    def _store(self, state: State, steps: actors.Step, playing: actors.Actors) -> State:
        store = functools.partial(self._add, state.model, self._objective(state))
        if state.history is None:
            batch = sequences.windows(self.setup, state.actors, steps, playing)
            history, buffer = None, store(state.replay, batch, len(batch.steps.action))
        else:
            history, buffer = sequences.store_episodes(
                self.setup, state.history, steps, state.replay, store
            )
        return state._replace(actors=playing, history=history, replay=buffer)

    def _add(
        self,
        model: Model,
        objective: Objective,
        buffer: replay.Replay,
        batch: sequences.Sequences,
        count: Array | int,
    ) -> replay.Replay:
        if self.config.initial_priority == "td":
            result = sequence_losses(
                self.setup, model.params, model.target_params, batch, objective
            )
            priority = result.priority
        else:
            priority = jnp.full(len(batch.steps.action), replay.largest_priority(buffer))
        return replay.add(buffer, batch, priority, count)

    def _learn(self, state: State, key: Array) -> tuple[State, Metrics]:
        """All gradient steps of an update, once every device has stored its part of `warmup`."""
        setup = self.setup

        def learn() -> tuple[tuple[Model, Array], Metrics]:
            keys = jax.random.split(key, self.config.gradient_steps)
            carry, metrics = jax.lax.scan(functools.partial(self._descend, state), start, keys)
            return carry, jax.tree.map(jnp.mean, metrics)

        def wait() -> tuple[tuple[Model, Array], Metrics]:
            return start, dict.fromkeys(self._metric_names(), jnp.zeros(()))

        # The stored items stay out of the carry, so that no branch can copy them.
        start = (state.model, state.replay.priority)
        needed = state.hyper["warmup"] // (setup.axis.size * setup.joint_seats)
        ready = setup.axis.min(state.replay.size) >= jnp.clip(needed, 1, setup.capacity)
        (model, priority), metrics = jax.lax.cond(ready, learn, wait)
        return state._replace(model=model, replay=state.replay._replace(priority=priority)), metrics

    def _descend(
        self, state: State, carry: tuple[Model, Array], key: Array
    ) -> tuple[tuple[Model, Array], Metrics]:
        """One gradient step, which also renews the priorities of its batch."""
        setup, hyper = self.setup, state.hyper
        model, priority = carry
        buffer = state.replay._replace(priority=priority)
        drawn = replay.sample(
            buffer, key, setup.batch_size, hyper["priority_exponent"], hyper["importance_exponent"]
        )
        due = model.gradient_steps % self.config.target_period == 0
        rate = jnp.where(due, hyper["target_rate"], 0.0)
        target_params = optax.incremental_update(model.params, model.target_params, rate)

        weight = drawn.weight / setup.axis.max(jnp.max(drawn.weight))
        (loss, result), grads = jax.value_and_grad(weighted_loss, has_aux=True)(
            model.params, setup, target_params, drawn.items, weight, self._objective(state)
        )
        grads = setup.axis.mean(grads)
        changes, optimizer = self._optimizer(hyper, self._progress(state)).update(
            grads, model.optimizer, model.params
        )
        params = optax.apply_updates(model.params, changes)

        moves = jnp.maximum(jnp.sum(result.valid), 1)
        metrics = {
            "loss": loss,
            "grad_norm": optax.tree.norm(grads),
            "td_error": jnp.sum(jnp.abs(result.td_error)) / moves,
            "q": jnp.sum(result.chosen_q, where=result.valid) / moves,
            "aux_loss": jnp.sum(result.aux_loss) / moves,
        }
        model = Model(params, target_params, optimizer, model.gradient_steps + 1)
        priority = replay.reprioritize(buffer, drawn.slots, result.priority).priority
        return (model, priority), {name: metrics[name] for name in self._metric_names()}

    def _metric_names(self) -> list[str]:
        return ["loss", "grad_norm", "td_error", "q"] + ["aux_loss"] * (self.config.aux_weight > 0)
