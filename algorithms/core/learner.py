"""The frame of a learner that trains one network: an update plays, and then learns."""

import abc
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Self, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.capabilities import Shaped
from jaxmarl_coop.env import Tree
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.evaluation import Evaluation
from jaxmarl_coop.learner import Hyper, Learner, Metrics
from jaxmarl_coop.losses import masked_mean
from jaxmarl_coop.network_policy import NetworkPolicy
from jaxmarl_coop.networks import describe_network
from jaxmarl_coop.networks.checks import TRACED_BY, code_digest
from jaxmarl_coop.optimizers import ramp
from jaxmarl_coop.policy import Policy

from .gradient import Model, new_model
from .loss_terms import extra_digest
from .rollout import by_learner, collect, init_actors
from .schedule import Schedule
from .spec import LearnerSpec, Stored
from .transitions import Actors, Trajectory

State = TypeVar("State", bound=Any)
_ONLY_AT_FIRST = ("head_gain", "first_weights", "first_log_std")


class CoreState(NamedTuple):
    """Every learner's state begins with these fields, and goes on with its own."""

    key: Array
    hyper: dict[str, Array]  # f32[] each, the traced settings
    updates: Array  # int32[]; steps are counted on the host, where they cannot wrap
    model: Model  # It leads with a seats axis where each seat has its own network.
    actors: Actors


class CoreLearner(Learner[State]):
    """A subclass gives `init` and `learn`. Playing, saving, scoring and `init=` come with it.

    Its state is a named tuple that begins with `key`, `hyper`, `updates`, `model` and `actors`.
    It keeps its `LearnerSpec` as `self.spec`. `greedy` says whether the trained policy plays its
    best action, or samples from the softmax.
    """

    def __init__(self, spec: LearnerSpec[Any], greedy: bool = True) -> None:
        self.env, self.config, self.spec, self.greedy = spec.env, spec.config, spec, greedy
        self.refreshes = spec.partners.refreshes
        self._code = {"extra_loss": extra_digest(spec)} if spec.config.extra_loss else {}

    @property
    def steps_per_update(self) -> int:
        return self.spec.config.games * self.spec.config.rollout_length * self.spec.moves_per_turn

    def start(self, key: Array, hyper: Hyper | None = None) -> tuple[CoreState, Array]:
        """Return a new network and new games, with which `init` begins, and a key to spare."""
        spec, values = self.spec, self.resolve_hyper(hyper)
        params_key, device_key, spare_key = jax.random.split(key, 3)
        actors_key, key = jax.random.split(jax.random.fold_in(device_key, spec.axis.index))

        def fresh(key: Array) -> Model:
            return new_model(spec, Schedule(values), spec.network.init_params(key))

        if spec.config.independent:
            fresh, params_key = jax.vmap(fresh), jax.random.split(params_key, self.env.num_agents)
        model, actors = fresh(params_key), init_actors(spec, actors_key)
        return CoreState(key, values, jnp.int32(0), model, actors), spare_key

    def second_model(
        self, key: Array, hyper: Hyper, init_params: Callable[[Array], Any]
    ) -> Model | None:
        """Return each learner's model of a critic or a mixer."""
        spec, schedule = self.spec, Schedule(hyper)
        fresh = spec.each_learner(lambda key: new_model(spec, schedule, init_params(key)))
        return fresh(spec.learner_keys(key))

    def update(self, state: State) -> tuple[State, Metrics]:
        key, play_key, learn_key = jax.random.split(state.key, 3)
        played, trajectory = self.play(state._replace(key=key), play_key)
        with jax.named_scope("sampling"):
            learned, metrics = self.learn(played, by_learner(self.spec, trajectory), learn_key)
        for term in (x.name for x in self.spec.loss_terms if x.name not in metrics):
            raise UserError(
                f"{type(self).__name__} leaves {term} out of its loss. In `learn`, add the losses "
                "of `core.added_losses`, and return its metrics."
            )
        steps = trajectory.steps
        metrics["reward"] = masked_mean(steps.reward, steps.observation.valid)
        metrics = self.spec.axis.mean(jax.tree.map(jnp.mean, metrics))
        return learned._replace(updates=state.updates + 1), metrics

    def play(self, state: State, key: Array) -> tuple[State, Trajectory]:
        """Collect one rollout with the current parameters."""
        params, schedule = state.model.params, self.schedule(state)
        actors, trajectory, _ = collect(self.spec, schedule, params, state.actors, key)
        return state._replace(actors=actors), trajectory

    @abc.abstractmethod
    def learn(self, state: State, trajectory: Trajectory, key: Array) -> tuple[State, Metrics]:
        """Learn from a rollout. The metrics may have any shape, and their means are logged.

        Where seats learn apart, the trajectory leads with a seats axis for `spec.each_learner`.
        """

    def schedule(self, state: State) -> Schedule:
        """Return the traced settings, and how far `state` has come."""
        hyper = state.hyper
        progress = jnp.minimum(state.updates * (float(self.steps_per_update) / hyper["steps"]), 1)
        if isinstance(self.env, Shaped):
            share = ramp(progress, 0.0, hyper["shaping_end"])
        else:
            share = ramp(progress, hyper["penalty_start"], hyper["penalty_end"])
        return Schedule(hyper, state.updates, progress, share)

    def policy(self, state: State) -> NetworkPolicy:
        spec = self.spec
        return NetworkPolicy(
            state.model.params,
            spec.network,
            self.env,
            spec.view,
            own_turns_only=spec.mover_only,
            greedy=self.greedy,
            independent=spec.config.independent,
            calibration=spec.calibration,
        )

    def score(self, product: Any, key: Array, games: int) -> Evaluation:
        return self.spec.partners.score(self.env.standard(), product, key, games)

    def code_digests(self) -> dict[str, str]:
        if ":" in self.spec.config.net and "net" not in self._code:
            self._code["net"] = code_digest(self.spec.network)
        return self._code | {"traced_by": TRACED_BY} if self._code else {}

    def refresh(self, state: State) -> State:
        partners = self.spec.partners.refresh(state.actors.partners)
        return state._replace(actors=state.actors._replace(partners=partners))

    def resumed(self, stored: Stored) -> Self:
        self.spec.partners.check_resumed(stored)
        return self

    def warm_start(self, state: State, policy: Policy) -> State:
        """Start from a trained policy. Independent seats may all start from one shared policy."""
        if not isinstance(policy, NetworkPolicy):
            raise UserError(f"init needs a trained policy, not {type(policy).__name__}.")
        if policy.calibration != self.spec.calibration:
            raise UserError(
                "the policy given as init has other units for its seats: it differs from this run "
                "in calibrate, in seat_ids, or in the game that it was calibrated on."
            )
        return self._start_from(state, policy, policy.independent)

    def with_params(self, state: State, params: Any) -> State:
        """Give a fresh state other parameters. A learner that keeps copies renews those too."""
        return state._replace(model=state.model._replace(params=params))

    def _start_from(self, state: State, saved: Any, independent: bool = False) -> State:
        """Take the parameters of a trained policy or belief, if its network is this learner's."""
        spec = self.spec
        ours = {"view": spec.view, **describe_network(spec.network)}
        theirs = {"view": saved.view, **describe_network(saved.network)}
        if independent:
            ours["sharing"], theirs["sharing"] = spec.config.sharing, "independent"
        for name in ("net", *ours):
            if ours[name] != theirs.get(name) and name not in _ONLY_AT_FIRST:
                raise UserError(
                    f"the {self.product_kind} given as init has {name}={theirs.get(name)}, "
                    f"but this run has {name}={ours[name]}."
                )
        if saved.own_turns_only != spec.mover_only and saved.network.memory_size:
            warnings.warn(
                f"the {self.product_kind} given as init was trained with another stepping, so its "
                "memory now moves on other turns than it is used to, and it does worse at first.",
                stacklevel=4,
            )
        like = state.model.params
        params = jax.tree.map(lambda x, old: jnp.broadcast_to(x, old.shape), saved.params, like)
        return self.with_params(state, unshared(params))


def unshared(tree: Tree) -> Tree:
    """Copy each array. The runner donates a state's buffers, so none may stand in it twice."""
    return jax.tree.map(jnp.copy, tree)
