"""One update of IA2C: play, guess what the others did, fit the critic, then step the actor."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_coop.env import select
from jaxmarl_coop.env.unseen import pick
from jaxmarl_coop.learner import Hyper, Metrics
from jaxmarl_coop.losses import masked_mean
from jaxmarl_coop.networks import Outputs

from ..core.gradient import Model, optimizer_of
from ..core.inputs import legal_actions
from ..core.learner import CoreLearner, unshared
from ..core.schedule import Schedule
from ..core.spec import Exploration
from ..core.transitions import Actors, Observation, Trajectory, without_first, without_last
from . import filters
from .critic import critic_network
from .filters import Filters, Spec
from .loss import actor_loss, critic_loss


class Ia2cState(NamedTuple):
    """This is the state of IA2C. It begins like `CoreState`."""

    key: Array
    hyper: dict[str, Array]
    updates: Array
    model: Model
    actors: Actors
    critic: Any
    filters: Filters
    gradient_sum: Any  # of all the actor's earlier gradients, with `accumulate`


class CoupledSampling(Exploration):
    """Each seat samples from its own policy, but on some steps all use one random number."""

    def draw_step(self, spec: Spec, keys: Array) -> Array:
        """Return f32[games, seats + 1]: one for each seat, and whether they all take the first."""
        return jax.random.uniform(keys[0], (spec.games, spec.env.num_agents + 1))

    def choose(
        self, spec: Spec, schedule: Schedule, keys: Array, actors: Actors, outputs: Outputs
    ) -> tuple[Array, Array]:
        action = _sample(spec, schedule, keys, actors.observation, outputs)
        return action, action


class Ia2cLearner(CoreLearner[Ia2cState]):
    """This learner is IA2C for a pair, or IA2C++ for a population."""

    spec: Spec

    def init(self, key: Array, hyper: Hyper | None = None) -> Ia2cState:
        spec, (key, models_key) = self.spec, jax.random.split(key)
        start, key = self.start(key, hyper)
        critic = self.second_model(key, start.hyper, critic_network(spec).init_params)
        total = optax.tree.zeros_like(start.model.params) if spec.config.accumulate else None
        return unshared(Ia2cState(*start, critic, filters.init(spec, models_key), total))

    def play(self, state: Ia2cState, key: Array) -> tuple[Ia2cState, Trajectory]:
        """Play, and attach to each step what its seat guesses of the others' actions."""
        play_key, reset_key, guess_key, last_key = jax.random.split(key, 4)
        state, trajectory = super().play(state, play_key)
        spec, schedule, steps = self.spec, self.schedule(state), without_last(trajectory.steps)
        seen = steps.observation
        if spec.config.final_observation == "reset":
            # A cut game's last step has an action that is never played, which its value needs.
            following, outputs = without_first((trajectory.steps.observation, trajectory.outputs))
            keys = jax.random.split(reset_key, (len(seen.valid), 1))
            draws = jax.vmap(functools.partial(spec.exploration.draw_step, spec))(keys)
            again = following.obs, _sample(spec, schedule, draws, following, outputs)
            obs, action = select(seen.valid, (seen.obs, steps.action), again)
            steps = steps._replace(observation=seen._replace(obs=obs), action=action)
        moved, guess = filters.guess(
            spec, state.filters, guess_key, steps.observation, steps.action
        )

        # The step after the rollout gives the last move its target. No filter moves for it.
        action_key, guess_key = jax.random.split(last_key)
        last, outputs = jax.tree.map(lambda x: x[-1:], (trajectory.steps, trajectory.outputs))
        seen = jax.tree.map(lambda x: x[None], state.actors.observation)
        draws = spec.exploration.draw_step(spec, action_key[None])[None]
        action = _sample(spec, schedule, draws, seen, outputs)
        last_guess = filters.guess(spec, moved, guess_key, seen, action)[1]
        both = steps._replace(extras=guess), last._replace(action=action, extras=last_guess)
        steps = jax.tree.map(lambda *x: jnp.concatenate(x), *both)
        return state._replace(filters=moved), trajectory._replace(steps=steps)

    def learn(
        self, state: Ia2cState, trajectory: Trajectory, key: Array
    ) -> tuple[Ia2cState, Metrics]:
        train = self.spec.each_learner(functools.partial(self._train, self.schedule(state)))
        (model, critic, total), metrics = train(
            state.model, state.critic, state.gradient_sum, trajectory
        )
        right = jnp.sum(jnp.minimum(*trajectory.steps.extras), axis=-1)
        metrics["prediction_accuracy"] = masked_mean(right, trajectory.steps.observation.valid)
        return state._replace(model=model, critic=critic, gradient_sum=total), metrics

    def _train(
        self, schedule: Schedule, actor: Model, critic: Model, total: Any, trajectory: Trajectory
    ) -> tuple[tuple[Model, Model, Any], Metrics]:
        """Take one learner's two gradient steps. `total` sums the actor's earlier gradients."""
        spec, steps, memory = self.spec, trajectory.steps, trajectory.memory[0]
        of_critic = functools.partial(critic_loss, spec, schedule, steps)
        value_loss, grads = jax.value_and_grad(of_critic)(critic.params)
        own_rate = schedule._replace(hyper={**schedule.hyper, "lr": schedule.hyper["critic_lr"]})
        critic = critic.apply_gradients(optimizer_of(spec, own_rate), spec.axis.mean(grads))

        of_actor = functools.partial(actor_loss, spec, schedule, steps, memory, critic.params)
        (policy_loss, metrics), grads = jax.value_and_grad(of_actor, has_aux=True)(actor.params)
        grads = spec.axis.mean(grads)
        if total is not None:
            grads = total = optax.tree.add(total, grads)
        actor = actor.apply_gradients(optimizer_of(spec, schedule), grads)
        metrics |= {"policy_loss": policy_loss, "value_loss": value_loss}
        metrics |= {"loss": policy_loss + value_loss, "grad_norm": optax.tree.norm(grads)}
        return (actor, critic, total), metrics


def _sample(
    spec: Spec, schedule: Schedule, draws: Array, seen: Observation, outputs: Outputs
) -> Array:
    draw = jnp.where(draws[..., -1:] < schedule.hyper["together"], draws[..., :1], draws[..., :-1])
    return pick(draw, jax.nn.softmax(outputs.advantage, where=legal_actions(spec, seen)))
