"""One update of IA2C: play, guess what the others did, fit the critic, then step the actor."""

import functools
from typing import Any, cast

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_coop.env import Env, select
from jaxmarl_coop.env.unseen import pick
from jaxmarl_coop.learner import Hyper, Metrics
from jaxmarl_coop.losses import masked_mean
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.parallel import DeviceAxis

from ..core.actors import Actors
from ..core.learner import CoreLearner, Model, Models, State
from ..core.steps import Sight, Step, Window, legal_actions, moves
from . import filters
from .config import Ia2cConfig
from .loss import actor_loss, critic_loss
from .setup import Ia2cSetup


class Ia2cLearner(CoreLearner):
    """IA2C for a pair, or IA2C++ for a population."""

    config: Ia2cConfig
    setup: Ia2cSetup

    def __init__(self, env: Env[Any], config: Ia2cConfig, axis_name: str | None = None) -> None:
        super().__init__(Ia2cSetup(env, config.for_agents(env.num_agents), DeviceAxis(axis_name)))

    @property
    def _plays_greedily(self) -> bool:
        return self.config.greedy

    def init(self, key: Array, hyper: Hyper | None = None) -> State:
        key, models_key = jax.random.split(key)
        state = super().init(key, hyper)
        total = jax.tree.map(jnp.zeros_like, state.model.params) if self.config.accumulate else None
        return state._replace(filters=filters.init(self.setup, models_key), gradient_sum=total)

    def _init_critic(self, key: Array) -> Any:
        return self.setup.critic.init_params(key)

    def _draw(self, keys: Array) -> Array:
        """f32[games, seats + 1]: one for each seat, and whether they all take the first."""
        return jax.random.uniform(keys[0], (self.setup.games, self.env.num_agents + 1))

    def _choose(
        self, state: State, keys: Array, playing: Actors, outputs: Outputs
    ) -> tuple[Array, Array]:
        action = self._sample(state, keys, playing.sight, outputs)
        return action, action

    def _sample(self, state: State, draws: Array, sight: Sight, outputs: Outputs) -> Array:
        """Each seat follows its own policy exactly. `together` only couples their draws."""
        share, legal = state.hyper["together"], legal_actions(self.setup, sight)
        draw = jnp.where(draws[..., -1:] < share, draws[..., :1], draws[..., :-1])
        return pick(draw, jax.nn.softmax(outputs.advantage, where=legal))

    def _play(self, state: State, key: Array) -> tuple[State, Window]:
        """A cut game's last step has an action that is never played, which its value needs."""
        play_key, reset_key, guess_key, last_key = jax.random.split(key, 4)
        state, window = super()._play(state, play_key)
        steps = moves(window.steps)
        valid = steps.sight.valid
        if self.config.final_observation == "reset":
            sight, outputs = jax.tree.map(lambda x: x[1:], (window.steps.sight, window.outputs))
            draws = jax.vmap(self._draw)(jax.random.split(reset_key, (len(valid), 1)))
            again = self._sample(state, draws, sight, outputs)
            obs, action = select(valid, (steps.sight.obs, steps.action), (sight.obs, again))
            steps = steps._replace(sight=steps.sight._replace(obs=obs), action=action)
        own, guess = self._guess(state.filters, guess_key, steps.sight, steps.action)
        state = state._replace(filters=own)
        last = self._imagine_last(state, window, last_key)
        steps = jax.tree.map(lambda *x: jnp.concatenate(x), steps._replace(guess=guess), last)
        return state, window._replace(steps=steps)

    def _imagine_last(self, state: State, window: Window, key: Array) -> Step:
        """The step after a rollout, [1, games, seats, ...], from which its last move gets a target.

        Its value needs actions and a guess. They are drawn for that alone, and no filter moves.
        """
        action_key, guess_key = jax.random.split(key)
        step, outputs = jax.tree.map(lambda x: x[-1:], (window.steps, window.outputs))
        sight = jax.tree.map(lambda x: x[None], state.actors.sight)
        action = self._sample(state, self._draw(action_key[None])[None], sight, outputs)
        _, guess = self._guess(state.filters, guess_key, sight, action)
        return step._replace(action=action, guess=guess)

    def _guess(
        self, own: filters.Filters, key: Array, sight: Sight, action: Array
    ) -> tuple[filters.Filters, filters.Guess]:
        acting = cast(Array, sight.acting) | ~sight.valid
        return filters.guess(self.setup, own, key, action, acting, sight.first)

    def _learn(self, state: State, window: Window, key: Array) -> tuple[State, Metrics]:
        train = self.setup.each_learner(functools.partial(self._train, state))
        models, total, metrics = train(
            state.models, state.gradient_sum, window.steps, window.memory
        )
        right = jnp.sum(jnp.minimum(*window.steps.guess), axis=-1)
        metrics["prediction_accuracy"] = masked_mean(right, window.steps.sight.valid)
        return state.with_models(models)._replace(gradient_sum=total), metrics

    def _train(
        self, state: State, models: Models, total: Any, steps: Step, memory: Array
    ) -> tuple[Models, Any, Metrics]:
        """One learner's two gradient steps. `total` is the sum of the actor's earlier gradients."""
        setup, hyper, progress = self.setup, state.hyper, self._progress(state)
        objective = hyper | {
            "entropy": self._entropy_weight(state),
            "penalty_share": self._penalty_share(state),
        }
        actor, critic = models.model, cast(Model, models.critic)

        of_critic = functools.partial(critic_loss, setup, steps, objective)
        value_loss, grads = jax.value_and_grad(of_critic)(critic.params)
        optimizer = self._optimizer(hyper | {"lr": hyper["critic_lr"]}, progress)
        critic = critic.moved(optimizer, setup.axis.mean(grads))

        of_actor = functools.partial(actor_loss, setup, steps, memory[0], objective, critic.params)
        (policy_loss, metrics), grads = jax.value_and_grad(of_actor, has_aux=True)(actor.params)
        grads = setup.axis.mean(grads)
        if total is not None:
            grads = total = optax.tree.add(total, grads)
        actor = actor.moved(self._optimizer(hyper, progress), grads)
        metrics |= {"policy_loss": policy_loss, "value_loss": value_loss}
        metrics |= {"loss": policy_loss + value_loss, "grad_norm": optax.tree.norm(grads)}
        return Models(actor, critic), total, metrics
