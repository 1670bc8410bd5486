"""One update: play with all partners at once, and then learn from each in turn."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Self, cast

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_coop.capabilities import Conventional
from jaxmarl_coop.env import Discrete, Env
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.evaluation import Evaluation
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.network_policy import NetworkPolicy
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.networks.modular import modules_of
from jaxmarl_coop.parallel import DeviceAxis
from jaxmarl_coop.policy import Policy

from .._actor_critic.learner import ActorCriticLearner, Own
from .._actor_critic.loss import prepare
from ..core import actors
from ..core.learner import CoreLearner, Models, State
from ..core.pool import Pool
from ..core.steps import Sight, Window, think
from .config import ModularConfig
from .loss import loss
from .policies import distance, for_partner
from .setup import ModularSetup


class ModularLearner(ActorCriticLearner):
    """Its score is what it earns with its partners, each through its own module."""

    config: ModularConfig
    setup: ModularSetup
    headline = ("distance",)
    _loss = staticmethod(loss)  # type: ignore[assignment]

    def __init__(
        self,
        env: Env[Any],
        config: ModularConfig,
        axis_name: str | None,
        partners: Sequence[Policy],
    ) -> None:
        if env.num_agents != 2 or not isinstance(env.action_spec, Discrete):
            raise UserError(f"modular needs a game with two seats and discrete actions, not {env}.")
        self.pool = Pool(partners, (0, 1) if config.seat is None else (config.seat,))
        CoreLearner.__init__(self, ModularSetup(env, config, DeviceAxis(axis_name), self.pool))

    @property
    def steps_per_update(self) -> int:
        rollouts = 2 if self.config.variant == "maml" else 1
        return super().steps_per_update * self.setup.partners * rollouts

    def resumed(self, stored: Callable[[str], dict[str, Any]]) -> Self:
        self.pool.check_stored("partners", stored)
        return self

    def score(self, product: NetworkPolicy, key: Array, games: int) -> Evaluation:
        env, beside = self.env.standard(), functools.partial(for_partner, product)
        result = self.pool.score(env, beside, key, games)
        if not isinstance(env, Conventional):
            return result
        return dataclasses.replace(result, metrics=result.metrics | {"distance": distance(product)})

    def _play(self, state: State, key: Array, shifts: Any = None) -> tuple[State, Window]:
        setup, numbers = self.setup, jnp.arange(self.setup.partners)
        each = jax.vmap(functools.partial(modules_of, state.model.params))(numbers)
        each = each if shifts is None else jax.tree.map(jnp.add, each, shifts)

        def with_own_modules(memory: Array, sight: Sight, _: Any) -> tuple[Array, Outputs]:
            alone = functools.partial(think, setup)
            _, outputs = jax.vmap(alone)(each, self._split(memory[None])[:, 0], self._split(sight))
            return memory, jax.tree.map(_interleaved, outputs)

        choose = functools.partial(self._choose, state)
        playing, window = actors.collect(setup, with_own_modules, choose, state.actors, key)
        return state._replace(actors=playing), window

    def _learn(self, state: State, window: Window, key: Array) -> tuple[State, Metrics]:
        (key, play_key), shifts = jax.random.split(key), None
        numbers = jnp.arange(self.setup.partners)
        if self.config.variant == "maml":
            # First order: the gradient is taken at the adapted weights, and applied to the common.
            shifts = jax.vmap(functools.partial(self._inner_step, state))(
                numbers, self._split(window)
            )
            state, window = self._play(state, play_key, shifts)

        def with_partner(own: Own, given: tuple[Any, ...]) -> tuple[Own, Metrics]:
            partner, shift, window, key = given
            return self._train(state, None, own, window, key, partner=partner, shift=shift)

        given = numbers, shifts, self._split(window), jax.random.split(key, len(numbers))
        own = Own(state.models, cast(Array, state.kl_scale), None)
        own, metrics = jax.lax.scan(with_partner, own, given)
        return state.with_models(own.models)._replace(kl_scale=own.kl_scale), metrics

    def _inner_step(self, state: State, partner: Array, window: Window) -> Any:
        """The change of one plain gradient step on a partner's whole rollout."""
        objective = {**self._objective(state, cast(Array, state.kl_scale)), "partner": partner}
        samples = prepare(self.setup, None, window, objective)
        of_params = functools.partial(loss, self.setup, samples, window.memory[0], objective)
        grads = self.setup.axis.mean(jax.grad(of_params, has_aux=True)(state.models.params)[0][0])
        clip = state.hyper["grad_clip"]
        size = state.hyper["inner_lr"] * clip / jnp.maximum(optax.tree.norm(grads), clip)
        return jax.tree.map(lambda x: -size * x, grads)

    def _descend(self, state: State, models: Models, loss: Any) -> tuple[Models, Metrics, Any]:
        moved, metrics, beside = super()._descend(state, models, loss)
        if (frozen := self.config.freeze) != "none":  # Weight decay needs no gradient to move it.
            modules = moved.model.params["params"] | {frozen: models.model.params["params"][frozen]}
            moved = moved._replace(model=moved.model._replace(params={"params": modules}))
        return moved, metrics, beside

    def _split(self, tree: Any) -> Any:
        """[T, games, ...] -> [partners, T, their games, ...]."""
        count = self.setup.partners

        def split(x: Array) -> Array:
            return jnp.moveaxis(x.reshape(len(x), x.shape[1] // count, count, *x.shape[2:]), 2, 0)

        return jax.tree.map(split, tree)


def _interleaved(x: Array) -> Array:
    """The inverse of `ModularLearner._split`."""
    partners, length, games, *rest = x.shape
    return jnp.moveaxis(x, 0, 2).reshape(length, games * partners, *rest)
