"""Learning a belief: the likelihood of a seat's true hidden items, one after another."""

import copy
import dataclasses
import functools
from typing import Any, Self, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Env
from jaxmarl_coop.env.records import Records, replay
from jaxmarl_coop.env.unseen import Unseen, grounded_nll
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.evaluation import Evaluation, check_seating, joined, rollout, summarize
from jaxmarl_coop.exploration import Exploring, epsilon_ladder
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import masked_mean
from jaxmarl_coop.network_policy import NetworkPolicy
from jaxmarl_coop.networks import BeliefNetwork, Network, Outputs, build_network
from jaxmarl_coop.networks.belief_model import BeliefModel
from jaxmarl_coop.policy import Policy, as_pytree, from_pytree

from ..core.assembly import make_spec
from ..core.inputs import forward
from ..core.learner import CoreState
from ..core.networks import network_sizes
from ..core.pool import Pool
from ..core.recordings import Recordings
from ..core.schedule import Schedule
from ..core.spec import Exploration, LearnerSpec, SeatContext
from ..core.transitions import Actors, Transition
from .config import BeliefConfig
from .dataset import Dataset
from .learner import SupervisedLearner, in_batches


class NoMoves(Exploration):
    """A learner that only watches names action 0, which nobody plays."""

    def choose(
        self, spec: Any, schedule: Schedule, keys: Array, actors: Actors, outputs: Outputs
    ) -> tuple[Array, Array]:
        return (jnp.zeros_like(actors.observation.seat),) * 2


class BeliefLearner(SupervisedLearner):
    """The score is by how many nats an item the model beats the grounded belief on new games."""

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
        watched: Any = None if isinstance(play, Dataset) else _as_in_training(env, config, play)
        spec = make_spec(
            env,
            config,
            axis_name,
            NoMoves(),
            partners=Recordings(data.training) if data else Pool([watched], (), "policy"),
            recorders={"unseen": _record_unseen},
            make_network=_make_network,
        )
        super().__init__(spec, data)
        self._watched, self._scored = watched, data and _games_to_score(data, selects=False)
        if data is not None and not data.held_out.games:
            self.notes += (
                "It has trained on every game, so its score is measured on those and flatters it. "
                "A new run holds games out.",
            )

    def policy(self, state: CoreState) -> NetworkPolicy:
        raise UserError("belief trains no policy. Its model is `learner.product(state)`.")

    def product(self, state: CoreState) -> BeliefModel:
        return self._model(state.model.params)

    def warm_start(self, state: CoreState, policy: Any) -> CoreState:
        if not isinstance(policy, BeliefModel):
            raise UserError(f"init needs a trained belief, not {type(policy).__name__}.")
        return self._start_from(state, policy)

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
            return _on_play(self.env, product, as_pytree(self._watched), key, numbers)

        count = games if self._scored is None else min(games, self._scored.games)
        return summarize(joined(in_batches(measure, count)))

    def _model(self, params: Any) -> BeliefModel:
        spec = self.spec
        network = cast(BeliefNetwork, spec.network)
        return BeliefModel(params, network, self.env, spec.view, spec.mover_only)

    def loss(
        self, schedule: Schedule, steps: Transition, memory: Array, params: Any
    ) -> tuple[Array, Metrics]:
        seen = steps.observation
        context = forward(self.spec, params, memory, seen)[1].advantage
        losses = per_item(self._model(params), context, seen.extras["unseen"], seen.valid)
        return losses.pop("loss"), losses


def per_item(model: BeliefModel, context: Array, unseen: Unseen, valid: Array) -> Metrics:
    """Return the model's loss and the grounded belief's, over the held slots and valid steps."""
    held = jnp.maximum(jnp.sum(unseen.items >= 0, axis=-1), 1)
    both = {"loss": model.nll(context, unseen), "grounded_loss": grounded_nll(unseen)}
    return {name: masked_mean(jnp.sum(x, axis=-1) / held, valid) for name, x in both.items()}


def _make_network(
    env: Env[Any], config: BeliefConfig, view: str | None, _: int, **heads: Any
) -> Network:
    redraws, net = cast(can.Redraws, env), config.net.replace("ffwd", "lstm")
    unseen = jax.eval_shape(lambda: redraws.unseen(env.reset(jax.random.key(0)), 0))
    own = {"net": f"belief-{net}", "actions": heads["actions"], "grounded": config.grounded}
    own |= {"unseen_shape": unseen.allowed.shape} | ({"layers": 0} if net != config.net else {})
    if net == "equivariant":
        own["item_rows"] = cast(can.Grouped, env).feature_groups(view).item_rows
    return build_network(network_sizes(env, config, view, net) | own)


def _record_unseen(spec: LearnerSpec[Any], at: SeatContext) -> Unseen:
    return cast(can.Redraws, spec.env).unseen(at.seen, at.seat)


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
