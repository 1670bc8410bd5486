"""The frame of every learner: its state, its schedules, and one update as play, then learning."""

import abc
import functools
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.learner import Hyper, Learner, Metrics
from jaxmarl_coop.losses import masked_mean
from jaxmarl_coop.network_policy import NetworkPolicy
from jaxmarl_coop.networks import Outputs, describe_network
from jaxmarl_coop.optimizers import make_optimizer, ramp
from jaxmarl_coop.policy import Policy
from jaxmarl_coop.replay import Replay

from . import actors
from .config import CoreConfig
from .setup import Setup
from .steps import Step, Window, by_learner, think

_ONLY_AT_FIRST = ("head_gain", "first_weights", "first_log_std")


class Model(NamedTuple):
    """A network and what gradient steps change with it. It is the same on every device."""

    params: Any
    target_params: Any  # None without a target network
    optimizer: Any
    gradient_steps: Array  # int32[]

    def moved(self, optimizer: optax.GradientTransformation, grads: Any) -> "Model":
        """After one gradient step."""
        changes, moments = optimizer.update(grads, self.optimizer, self.params)
        params = optax.apply_updates(self.params, changes)
        return Model(params, self.target_params, moments, self.gradient_steps + 1)


class Models(NamedTuple):
    """The network that plays, and any that serves training alone: a mixer or a critic."""

    model: Model
    critic: Model | None

    @property
    def params(self) -> tuple[Any, Any]:
        """What gradients are taken of."""
        return self.model.params, self.critic and self.critic.params

    @property
    def target_params(self) -> tuple[Any, Any]:
        """The same of the target networks."""
        return self.model.target_params, self.critic and self.critic.target_params


class State(NamedTuple):
    """Everything that training depends on. A field is None where a learner has no use for it.

    With independent parameters, `model` and whatever else a seat has to itself lead with seats.
    """

    key: Array
    hyper: dict[str, Array]  # f32[] each
    updates: Array  # int32[]; steps are counted on the host, where they cannot wrap
    model: Model
    actors: actors.Actors
    critic: Model | None = None
    stale: Any = None  # older parameters, where those are the ones that act
    history: Step | None = None  # the episodes under way, where whole ones are stored
    replay: Replay | None = None
    kl_scale: Array | None = None  # f32[], what the adaptive penalty has been multiplied by
    belief: Any = None  # a frozen belief and its memory of the games in play
    filters: Any = None  # each seat's belief about how the others act
    gradient_sum: Any = None  # of all earlier gradients, where they are never cleared
    value_units: Any = None  # of the critic's outputs, where those are standardised

    @property
    def models(self) -> Models:
        """What a gradient step changes."""
        return Models(self.model, self.critic)

    def with_models(self, models: Models) -> "State":
        """This state after gradient steps."""
        return self._replace(model=models.model, critic=models.critic)


class CoreLearner(Learner[State]):
    """A core says how to choose an action and how to learn from a window of play."""

    config: CoreConfig
    setup: Setup
    has_target = False

    def __init__(self, setup: Setup) -> None:
        self.env, self.config, self.setup = setup.env, setup.config, setup

    @abc.abstractmethod
    def _choose(
        self, state: State, keys: Array, playing: actors.Actors, outputs: Outputs
    ) -> tuple[Array, Array]:
        """See `actors.Choose`."""

    @abc.abstractmethod
    def _learn(self, state: State, window: Window, key: Array) -> tuple[State, Metrics]:
        """Learn from a window laid out `by_learner`. The metrics may have any shape."""

    def _init_critic(self, key: Array) -> Any:
        """The parameters of one learner's second network, if it has one."""
        return None

    def _complete(self, state: State) -> State:
        """A fresh state with the fields that this core adds."""
        return state

    def _stale(self, models: Models) -> Any:
        """`State.stale` at the start."""
        return None

    def _acting_params(self, state: State) -> Any:
        return state.model.params

    def _draw(self, keys: Array) -> Array:
        """What `_choose` gets for one step's two keys."""
        return keys

    def _play(self, state: State, key: Array) -> tuple[State, Window]:
        thinker = functools.partial(think, self.setup, self._acting_params(state), table=True)
        choose = functools.partial(self._choose, state)
        playing, window = actors.collect(self.setup, thinker, choose, state.actors, key, self._draw)
        return state._replace(actors=playing), window

    @property
    def _plays_greedily(self) -> bool:
        return True

    @property
    def steps_per_update(self) -> int:
        return self.config.games * self.config.rollout_length * self.setup.moves_per_turn

    def init(self, key: Array, hyper: Hyper | None = None) -> State:
        setup, values = self.setup, self.resolve_hyper(hyper)
        params_key, device_key, critic_key = jax.random.split(key, 3)
        actors_key, key = jax.random.split(jax.random.fold_in(device_key, setup.axis.index))
        optimizer = self._optimizer(values, jnp.zeros(()))

        def fresh(params: Any) -> Any:
            target = params if self.has_target else None
            return params and Model(params, target, optimizer.init(params), jnp.int32(0))

        if self.config.independent:
            params_key = jax.random.split(params_key, self.env.num_agents)
        model = self._each_network(lambda key: fresh(setup.init_params(key)))(params_key)
        critic_keys = setup.learner_keys(critic_key)
        critic = setup.each_learner(lambda key: fresh(self._init_critic(key)))(critic_keys)
        playing, stale = actors.init(setup, actors_key), self._stale(Models(model, critic))
        state = self._complete(State(key, values, jnp.int32(0), model, playing, critic, stale))
        return jax.tree.map(jnp.copy, state)  # A buffer that stands twice cannot be donated.

    def update(self, state: State) -> tuple[State, Metrics]:
        setup, (key, act_key, learn_key) = self.setup, jax.random.split(state.key, 3)
        played, window = self._play(state._replace(key=key), act_key)
        with jax.named_scope("sampling"):
            learned, metrics = self._learn(played, by_learner(setup, window), learn_key)
        metrics["reward"] = masked_mean(window.steps.reward, window.steps.sight.valid)
        metrics = jax.tree.map(jnp.mean, metrics)
        if not self.config.aux_weight:
            metrics.pop("aux_loss", None)
        return learned._replace(updates=state.updates + 1), setup.axis.mean(metrics)

    def policy(self, state: State) -> NetworkPolicy:
        setup = self.setup
        return NetworkPolicy(
            state.model.params,
            setup.network,
            self.env,
            setup.view,
            own_turns_only=setup.mover_only,
            greedy=self._plays_greedily,
            independent=self.config.independent,
            calibration=setup.calibration,
        )

    def warm_start(self, state: State, policy: Policy) -> State:
        """Independent seats may all start from one shared policy."""
        if not isinstance(policy, NetworkPolicy):
            raise UserError(f"init needs a trained policy, not {type(policy).__name__}.")
        if policy.calibration != self.setup.calibration:
            raise UserError(
                "the policy given as init has other units for its seats: it differs from this run "
                "in calibrate, in seat_ids, or in the game that it was calibrated on."
            )
        return self._start_from(state, policy, policy.independent)

    def _start_from(self, state: State, saved: Any, independent: bool = False) -> State:
        """`saved` is a trained policy or belief."""
        ours = {"view": self.setup.view, **describe_network(self.setup.network)}
        theirs = {"view": saved.view, **describe_network(saved.network)}
        if independent:
            ours["sharing"], theirs["sharing"] = self.config.sharing, "independent"
        for name in ("net", *ours):
            if ours[name] != theirs.get(name) and name not in _ONLY_AT_FIRST:
                raise UserError(
                    f"the {self.product_kind} given as init has {name}={theirs.get(name)}, "
                    f"but this run has {name}={ours[name]}."
                )
        if saved.own_turns_only != self.setup.mover_only and saved.network.memory_size:
            warnings.warn(
                f"the {self.product_kind} given as init was trained with another stepping, so its "
                "memory now moves on other turns than it is used to, and it does worse at first.",
                stacklevel=4,
            )
        like = state.model.params
        params = jax.tree.map(lambda x, old: jnp.broadcast_to(x, old.shape), saved.params, like)
        model = state.model._replace(
            params=params, target_params=params if self.has_target else None
        )
        model, stale = jax.tree.map(jnp.copy, (model, self._stale(Models(model, state.critic))))
        return state._replace(model=model, stale=stale)

    def _progress(self, state: State) -> Array:
        return jnp.minimum(state.updates * (float(self.steps_per_update) / state.hyper["steps"]), 1)

    def _penalty_share(self, state: State) -> Array:
        return ramp(self._progress(state), state.hyper["penalty_start"], state.hyper["penalty_end"])

    def _entropy_weight(self, state: State) -> Array:
        """For the learners that have an entropy bonus."""
        hyper = state.hyper
        return hyper["entropy"] * (1 - self._progress(state) * (1 - hyper["entropy_end"]))

    def _optimizer(self, hyper: dict[str, Array], progress: Array) -> optax.GradientTransformation:
        config = self.config
        fallen = jnp.minimum(progress / config.lr_span, 1)
        return make_optimizer(
            config.optimizer,
            hyper["lr"] * (1 - fallen * (1 - hyper["lr_end"])),
            hyper["grad_clip"],
            config.adam_eps,
            hyper["weight_decay"],
            config.clip_each,
            self.setup.axis,
        )

    def _descend(
        self,
        state: State,
        models: Models,
        loss: Callable[[tuple[Any, Any]], tuple[Array, Any]],
    ) -> tuple[Models, Metrics, Any]:
        """One learner's gradient step on `loss(models.params)`, and what that returns beside."""
        optimizer = self._optimizer(state.hyper, self._progress(state))

        @jax.named_scope("optimiser")
        def move(model: Model, grads: Any) -> Model:
            return model.moved(optimizer, grads)

        with jax.named_scope("gradient"):
            (value, beside), grads = jax.value_and_grad(loss, has_aux=True)(models.params)
        grads = self.setup.axis.mean(grads)
        # Under a mixer, one learner holds the networks of all seats.
        move_network = self._each_network(move) if self.setup.joint else move
        critic = models.critic and move(models.critic, grads[1])
        metrics = {"loss": value, "grad_norm": optax.tree.norm(grads)}
        return Models(move_network(models.model, grads[0]), critic), metrics, beside

    def _each_network(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return jax.vmap(function) if self.config.independent else function
