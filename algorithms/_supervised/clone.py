"""Behaviour cloning: the cross-entropy of the recorded moves, among the legal ones."""

import dataclasses
import functools
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Discrete, Env
from jaxmarl_coop.env.records import Records, replay
from jaxmarl_coop.evaluation import Evaluation, joined
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import legal_argmax, legal_surprise, masked_mean
from jaxmarl_coop.network_policy import NetworkPolicy
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.parallel import DeviceAxis

from ..core.actors import Actors
from ..core.learner import State
from ..core.recordings import Recordings
from ..core.setup import Setup
from ..core.steps import Step, aux_loss, chose, legal_actions, think
from .config import CloneConfig
from .dataset import Dataset
from .learner import SupervisedLearner, in_batches


@dataclasses.dataclass(frozen=True)
class CloneSetup(Setup):
    """The network's `advantage` head gives the logits."""

    @property
    def marks_acting(self) -> bool:
        return not self.mover_only

    def network_options(self) -> dict[str, Any]:
        return {"actions": cast(Discrete, self.env.action_spec).n}


class CloneLearner(SupervisedLearner):
    """Its score is that of self-play, with its accuracy on the held-out games among the metrics."""

    config: CloneConfig
    data: Dataset
    headline = ("accuracy", "held_out_loss")

    def __init__(
        self, env: Env[Any], config: CloneConfig, axis_name: str | None, data: Dataset
    ) -> None:
        self._recordings = Recordings(data.training)
        super().__init__(CloneSetup(env, config, DeviceAxis(axis_name), self._recordings), data)

    @property
    def _plays_greedily(self) -> bool:
        return self.config.greedy

    def _choose(
        self, state: State, keys: Array, playing: Actors, outputs: Outputs
    ) -> tuple[Array, Array]:
        """The recorded actions, as the seats would name them."""
        seats, symmetry = playing.sight.seat, playing.temperament.symmetry
        action = jnp.take_along_axis(self._recordings.actions(self.setup, playing), seats, axis=1)
        if symmetry is not None:
            every = jnp.arange(self.setup.network.actions)
            true = jax.vmap(cast(can.Symmetric, self.env).true_action, (0, None))
            own = jax.vmap(lambda of_table, seats: of_table[seats])(symmetry, seats)
            meant = jax.vmap(jax.vmap(functools.partial(true, every)))(own)
            action = jnp.argmax(meant == action[..., None], axis=-1).astype(jnp.int32)
        return action, action

    def _loss(self, steps: Step, memory: Array, params: tuple[Any, Any]) -> tuple[Array, Metrics]:
        sight, counted = steps.sight, chose(steps.sight)
        _, outputs = think(self.setup, params[0], memory, sight)
        surprise, right = _judge(outputs.advantage, legal_actions(self.setup, sight), steps.action)
        aux = masked_mean(aux_loss(outputs, sight), sight.valid[..., 0])
        loss = masked_mean(surprise[..., 0], counted) + self.config.aux_weight * aux
        return loss, {"accuracy": masked_mean(right[..., 0], counted), "aux_loss": aux}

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
    """Each action's surprise, and whether it is the likeliest."""
    return legal_surprise(logits, legal, action), legal_argmax(logits, legal) == action


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.vmap, in_axes=(None, None, 0))
def _compare(env: Env[Any], policy: NetworkPolicy, record: Records) -> dict[str, Array]:
    """Sums over one game's moves, by the policy as it would be seated."""
    states, actions, live = replay(env, record)

    def turn(memory: Array, state: Any) -> tuple[Array, Array]:
        seen = env.observe(state, policy.view), env.acting(state), jnp.arange(env.num_agents)
        return jax.vmap(policy.consider)(memory, *seen)

    memory = jnp.zeros((env.num_agents, policy.network.memory_size))
    _, logits = jax.lax.scan(turn, memory, states)
    surprise, right = _judge(logits, jax.vmap(env.legal_actions)(states), actions)
    counted = jax.vmap(env.acting)(states) & live[:, None]
    sums = {"held_out_loss": surprise, "accuracy": right, "moves": counted}
    return {name: jnp.sum(values, where=counted) for name, values in sums.items()}
