"""Behaviour cloning: the cross-entropy of the recorded moves, among the legal ones."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.env import Env
from jaxmarl_coop.env.records import Records, replay
from jaxmarl_coop.evaluation import Evaluation, joined
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import legal_argmax, legal_surprise, masked_mean
from jaxmarl_coop.network_policy import NetworkPolicy
from jaxmarl_coop.networks import Outputs

from ..core.assembly import make_spec
from ..core.inputs import forward, legal_actions
from ..core.loss_terms import added_losses
from ..core.recordings import Recordings
from ..core.schedule import Schedule
from ..core.spec import Exploration
from ..core.transitions import Actors, Transition, acted
from .config import CloneConfig
from .dataset import Dataset
from .learner import SupervisedLearner, in_batches


class RecordedMoves(Exploration):
    """Each seat chooses its recorded action, named as it would be under the seat's symmetry."""

    def choose(
        self, spec: Any, schedule: Schedule, keys: Array, actors: Actors, outputs: Outputs
    ) -> tuple[Array, Array]:
        seats, symmetry = actors.observation.seat, actors.draws.symmetry
        action = jnp.take_along_axis(spec.partners.actions(spec, actors), seats, axis=1)
        if symmetry is not None:
            every = jnp.arange(spec.network.actions)
            true = jax.vmap(spec.env.true_action, (0, None))
            own = jax.vmap(lambda of_game, seats: of_game[seats])(symmetry, seats)
            meant = jax.vmap(jax.vmap(functools.partial(true, every)))(own)
            action = jnp.argmax(meant == action[..., None], axis=-1).astype(jnp.int32)
        return action, action


class CloneLearner(SupervisedLearner):
    """This learner is scored in self-play, and also by its accuracy on the held-out games."""

    config: CloneConfig
    data: Dataset
    headline = ("accuracy", "held_out_loss")

    def __init__(
        self, env: Env[Any], config: CloneConfig, axis_name: str | None, data: Dataset
    ) -> None:
        spec = make_spec(
            env, config, axis_name, RecordedMoves(), partners=Recordings(data.training)
        )
        super().__init__(spec, data, config.greedy)

    def loss(
        self, schedule: Schedule, steps: Transition, memory: Array, params: Any
    ) -> tuple[Array, Metrics]:
        seen, counted = steps.observation, acted(steps.observation)
        _, outputs = forward(self.spec, params, memory, seen)
        nll, right = _judge(outputs.advantage, legal_actions(self.spec, seen), steps.action)
        added, metrics = added_losses(self.spec, schedule, outputs, steps)
        loss = masked_mean(nll, counted) + masked_mean(added, seen.valid[..., 0])
        return loss, metrics | {"accuracy": masked_mean(right, counted)}

    def score(self, product: NetworkPolicy, key: Array, games: int) -> Evaluation:
        """A report looks at no more held-out games than it plays."""
        result, records = super().score(product, key, games), self.data.held_out
        if not records.games:
            return result

        def measure(numbers: Any) -> dict[str, Array]:
            return _compare(self.env, product, records.take(numbers))

        sums = joined(in_batches(measure, min(games, records.games)))
        moves = sums.pop("moves").sum()
        shares = {name: float(values.sum() / moves) for name, values in sums.items()}
        return dataclasses.replace(result, metrics=result.metrics | shares)


def _judge(logits: Array, legal: Array, action: Array) -> tuple[Array, Array]:
    """Return each action's negative log-likelihood, and whether it is the likeliest."""
    return legal_surprise(logits, legal, action), legal_argmax(logits, legal) == action


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.vmap, in_axes=(None, None, 0))
def _compare(env: Env[Any], policy: NetworkPolicy, record: Records) -> dict[str, Array]:
    """Return sums over one game's moves, by the policy as it would be seated."""
    states, actions, live = replay(env, record)

    def turn(memory: Array, state: Any) -> tuple[Array, Array]:
        seen = env.observe(state, policy.view), env.acting(state), jnp.arange(env.num_agents)
        return jax.vmap(policy.consider)(memory, *seen)

    memory = jnp.zeros((env.num_agents, policy.network.memory_size))
    _, logits = jax.lax.scan(turn, memory, states)
    nll, right = _judge(logits, jax.vmap(env.legal_actions)(states), actions)
    counted = jax.vmap(env.acting)(states) & live[:, None]
    sums = {"held_out_loss": nll, "accuracy": right, "moves": counted}
    return {name: jnp.sum(values, where=counted) for name, values in sums.items()}
