"""Learning a belief: the likelihood of a seat's true hidden items, one after another."""

import copy
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Discrete, Env
from jaxmarl_coop.env.records import Records, replay
from jaxmarl_coop.env.unseen import Unseen, grounded_nll
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.evaluation import Evaluation, check_seating, joined, rollout, summarize
from jaxmarl_coop.exploration import Exploring, epsilon_ladder
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import masked_mean
from jaxmarl_coop.network_policy import NetworkPolicy
from jaxmarl_coop.networks import BeliefNetwork, Network, build_network
from jaxmarl_coop.networks.belief_model import BeliefModel
from jaxmarl_coop.parallel import DeviceAxis
from jaxmarl_coop.policy import Policy, as_pytree, from_pytree

from ..core.learner import State
from ..core.networks import network_sizes
from ..core.pool import Pool
from ..core.recordings import Recordings
from ..core.setup import Setup
from ..core.steps import Step, think
from .config import BeliefConfig
from .dataset import Dataset
from .learner import SupervisedLearner, in_batches


@dataclasses.dataclass(frozen=True)
class BeliefSetup(Setup):
    """Its network is a `BeliefNetwork`."""

    config: BeliefConfig

    @property
    def guesses(self) -> bool:
        return True

    @functools.cached_property
    def network(self) -> Network:
        env, config = self.env, self.config
        redraws, net = can.require(env, can.Redraws, "belief"), config.net.replace("ffwd", "lstm")
        unseen = jax.eval_shape(lambda: redraws.unseen(env.reset(jax.random.key(0)), 0))
        own = {
            "net": f"belief-{net}",
            "actions": cast(Discrete, env.action_spec).n,
            "label_shape": (0, 0),
            "unseen_shape": unseen.allowed.shape,
            "grounded": config.grounded,
        }
        own |= {"layers": 0} if net != config.net else {}
        return build_network(network_sizes(env, config, self.view, net) | own)


class BeliefLearner(SupervisedLearner):
    """Its score is the nats an item by which it beats the grounded belief, on games new to it."""

    config: BeliefConfig
    product_kind = "belief"
    headline = ("loss", "grounded_loss")

    def __init__(
        self, env: Env[Any], config: BeliefConfig, axis_name: str | None, play: Policy | Dataset
    ) -> None:
        can.require(env, can.Redraws, "belief")
        data = play if isinstance(play, Dataset) else None
        if data is not None and not (data.held_out.games or data.inherited):
            raise UserError(
                "a belief is scored on held-out games: give two or more different games, and "
                "held_out above 0."
            )
        self._watched = None if isinstance(play, Dataset) else _as_in_training(env, config, play)
        company = Recordings(data.training) if data else Pool([cast(Policy, self._watched)], ())
        super().__init__(BeliefSetup(env, config, DeviceAxis(axis_name), company), data)
        self._scored = data and _games_to_score(data, selects=False)
        if data is not None and not data.held_out.games:
            self.notes += (
                "It has trained on every game, so its score is measured on those and flatters it. "
                "A new run holds games out.",
            )

    def policy(self, state: State) -> NetworkPolicy:
        raise UserError("belief trains no policy. Its model is `learner.product(state)`.")

    def product(self, state: State) -> BeliefModel:
        return self._model(state.model.params)

    def warm_start(self, state: State, policy: Any) -> State:
        if not isinstance(policy, BeliefModel):
            raise UserError(f"init needs a trained belief, not {type(policy).__name__}.")
        return self._start_from(state, policy)

    def resumed(self, stored: Callable[[str], dict[str, Any]]) -> Self:
        if isinstance(self.setup.company, Pool):
            self.setup.company.check_stored("policy", stored)
        return super().resumed(stored)

    def for_selection(self) -> Self:
        if self.data is None:
            return self
        other = copy.copy(self)
        other._scored = _games_to_score(self.data, selects=True)
        return other

    def score(self, product: BeliefModel, key: Array, games: int) -> Evaluation:
        def measure(numbers: Any) -> dict[str, Array]:
            if self._scored is not None:
                return _on_records(self.env, product, self._scored.take(numbers))
            return _on_play(self.env, product, as_pytree(cast(Policy, self._watched)), key, numbers)

        count = games if self._scored is None else min(games, self._scored.games)
        return summarize(joined(in_batches(measure, count)))

    def _model(self, params: Any) -> BeliefModel:
        setup = self.setup
        network = cast(BeliefNetwork, setup.network)
        return BeliefModel(params, network, self.env, setup.view, setup.mover_only)

    def _loss(self, steps: Step, memory: Array, params: tuple[Any, Any]) -> tuple[Array, Metrics]:
        _, outputs = think(self.setup, params[0], memory, steps.sight)
        unseen = cast(Unseen, steps.sight.unseen)
        losses = per_item(self._model(params[0]), outputs.advantage, unseen, steps.sight.valid)
        return losses.pop("loss"), losses


def per_item(model: BeliefModel, context: Array, unseen: Unseen, valid: Array) -> Metrics:
    """The model's loss and the grounded belief's: means over held slots, then over valid steps."""
    held = jnp.maximum(jnp.sum(unseen.items >= 0, axis=-1), 1)
    both = {"loss": model.nll(context, unseen), "grounded_loss": grounded_nll(unseen)}
    return {name: masked_mean(jnp.sum(x, axis=-1) / held, valid) for name, x in both.items()}


def _games_to_score(data: Dataset, selects: bool) -> Records:
    """Every other held-out game `selects` among beliefs, and the rest score the chosen one.

    Where that leaves no game, the training games stand in.
    """
    half = data.held_out.take(slice(int(selects), None, 2))
    return half if half.games else data.training


def _as_in_training(env: Env[Any], config: BeliefConfig, policy: Policy) -> Policy:
    check_seating(env, [policy])
    if config.temperature is not None and isinstance(policy, NetworkPolicy):
        policy = dataclasses.replace(policy, greedy=False, temperature=config.temperature)
    if not (config.epsilon or config.epsilons):
        return policy
    ladder = epsilon_ladder(config.epsilon, config.epsilon_alpha, config.rungs)
    return Exploring(as_pytree(policy), jnp.array(config.epsilons) if config.epsilons else ladder)


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.vmap, in_axes=(None, None, None, None, 0))
def _on_play(env: Env[Any], model: BeliefModel, policy: Any, key: Array, number: Array) -> Metrics:
    game = rollout(env, from_pytree(policy), jax.random.fold_in(key, number))
    return _on_game(env, model, game.states, game.live)


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.vmap, in_axes=(None, None, 0))
def _on_records(env: Env[Any], model: BeliefModel, record: Records) -> Metrics:
    states, _, live = replay(env, record)
    return _on_game(env, model, states, live)


def _on_game(env: Env[Any], model: BeliefModel, states: Any, live: Array) -> Metrics:
    alone, first = jax.tree.map(lambda x: x[:, None], states), jnp.zeros((len(live), 1), bool)
    _, seats, context = model.read(model.init_memory(1), alone, first)
    unseen = jax.vmap(jax.vmap(cast(can.Redraws, env).unseen, (None, 0)))(states, seats[:, 0])
    losses = per_item(
        model, context[:, 0], unseen, jnp.broadcast_to(live[:, None], seats[:, 0].shape)
    )
    return losses | {"score": losses["grounded_loss"] - losses["loss"]}
