"""One update of a modular policy: play with all partners at once, then learn from each in turn."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_coop.capabilities import Conventional
from jaxmarl_coop.env import Discrete, Env
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.evaluation import Evaluation
from jaxmarl_coop.learner import Hyper, Metrics
from jaxmarl_coop.network_policy import NetworkPolicy
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.networks.modular import modules_of
from jaxmarl_coop.policy import Policy

from .._actor_critic.critics import Critic
from .._actor_critic.epochs import TrainCarry, train
from .._actor_critic.estimators import Gae
from .._actor_critic.loss import ActorCritic, Objective, PolicyGradient
from .._actor_critic.policy import SamplePolicy
from ..core.assembly import make_spec
from ..core.gradient import Model
from ..core.inputs import forward
from ..core.learner import CoreLearner, unshared
from ..core.pool import Pool
from ..core.rollout import collect
from ..core.transitions import Actors, Observation, Trajectory
from .config import ModularConfig
from .loss import PartnerLoss
from .policies import distance, for_partner, make_modular


class ModularState(NamedTuple):
    """This is the state of a modular learner. It begins like `CoreState`."""

    key: Array
    hyper: dict[str, Array]
    updates: Array
    model: Model
    actors: Actors
    kl_scale: Array


class ModularLearner(CoreLearner[ModularState]):
    """This learner is PPO beside frozen partners. Game j has partner j modulo their number."""

    config: ModularConfig
    headline = ("distance",)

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
        spec = make_spec(
            env,
            dataclasses.replace(config, games=config.games * len(partners)),
            axis_name,
            SamplePolicy(),
            partners=self.pool,
            make_network=functools.partial(make_modular, len(partners)),
            team_reward=config.team_reward,
        )
        super().__init__(spec, config.greedy)
        self.config = config
        self.ppo = PolicyGradient(spec, Critic(), Gae(spec, standardize=False))

    @property
    def steps_per_update(self) -> int:
        return super().steps_per_update * (2 if self.config.variant == "maml" else 1)

    def init(self, key: Array, hyper: Hyper | None = None) -> ModularState:
        self.spec.axis.share("games", self.config.games)  # Each partner's games must divide.
        return unshared(ModularState(*self.start(key, hyper)[0], jnp.ones(())))

    def score(self, product: NetworkPolicy, key: Array, games: int) -> Evaluation:
        """Score the policy beside each partner, through that partner's own module."""
        env = self.env.standard()
        result = self.pool.score_each(env, functools.partial(for_partner, product), key, games)
        if not isinstance(env, Conventional):
            return result
        return dataclasses.replace(result, metrics=result.metrics | {"distance": distance(product)})

    def play(
        self, state: ModularState, key: Array, shifts: Any = None
    ) -> tuple[ModularState, Trajectory]:
        """Play each partner's games with its own modules, plus any `shifts` of them."""
        numbers = jnp.arange(len(self.pool.partners))
        each = jax.vmap(functools.partial(modules_of, state.model.params))(numbers)
        each = each if shifts is None else jax.tree.map(jnp.add, each, shifts)
        schedule = self.schedule(state)
        actors, trajectory, _ = collect(self.spec, schedule, each, state.actors, key, self._forward)
        return state._replace(actors=actors), trajectory

    def learn(
        self, state: ModularState, trajectory: Trajectory, key: Array
    ) -> tuple[ModularState, Metrics]:
        (key, play_key), shifts = jax.random.split(key), None
        numbers, schedule = jnp.arange(len(self.pool.partners)), self.schedule(state)
        if self.config.variant == "maml":
            # First order: the gradient is taken at the adapted weights, and applied to the common.
            inner_step = jax.vmap(functools.partial(self._inner_step, state))
            shifts = inner_step(numbers, self._split(trajectory))
            state, trajectory = self.play(state, play_key, shifts)

        def with_partner(carry: TrainCarry, given: tuple[Any, ...]) -> tuple[TrainCarry, Metrics]:
            partner, shift, trajectory, key = given
            step = PartnerLoss(self.spec, self.ppo, partner, shift).step
            return train(self.ppo, schedule, None, carry, trajectory, key, step)

        given = numbers, shifts, self._split(trajectory), jax.random.split(key, len(numbers))
        carry = TrainCarry(ActorCritic(state.model), state.kl_scale)
        carry, metrics = jax.lax.scan(with_partner, carry, given)
        return state._replace(model=carry.models.actor, kl_scale=carry.kl_scale), metrics

    def _inner_step(self, state: ModularState, partner: Array, trajectory: Trajectory) -> Any:
        """Return the change of one plain gradient step on a partner's whole rollout."""
        objective = Objective(self.schedule(state), state.hyper["kl_weight"] * state.kl_scale)
        given = objective, self.ppo.prepare(objective, None, trajectory), trajectory.memory[0]
        loss = functools.partial(PartnerLoss(self.spec, self.ppo, partner), *given)
        grads, _ = jax.grad(loss, has_aux=True)(ActorCritic(state.model.params))
        grads, clip = self.spec.axis.mean(grads.actor), state.hyper["grad_clip"]
        size = state.hyper["inner_lr"] * clip / jnp.maximum(optax.tree.norm(grads), clip)
        return jax.tree.map(lambda x: -size * x, grads)

    def _forward(
        self, spec: Any, each: Any, memory: Array, seen: Observation, *_: Any, **__: Any
    ) -> tuple[Array, Outputs]:
        """Run each partner's games through `each` partner's parameters."""
        alone = jax.vmap(functools.partial(forward, spec))
        outputs = alone(each, self._split(memory[None])[:, 0], self._split(seen))[1]
        return memory, jax.tree.map(
            lambda x: jax.lax.collapse(jnp.moveaxis(x, 0, 2), 1, 3), outputs
        )

    def _split(self, tree: Any) -> Any:
        """Turn [T, games, ...] arrays into [partners, T, their games, ...]."""
        count = len(self.pool.partners)

        def split(x: Array) -> Array:
            return jnp.moveaxis(x.reshape(len(x), x.shape[1] // count, count, *x.shape[2:]), 2, 0)

        return jax.tree.map(split, tree)
