"""A Q-function: the network's outputs as Q-values, and the seats' values as the team's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from jax import Array

from jaxmarl_coop import losses
from jaxmarl_coop.capabilities import ShowsSecondMove, require
from jaxmarl_coop.env import Env
from jaxmarl_coop.networks import Outputs

from ..core.assembly import discrete_actions, make_spec
from ..core.inputs import legal_actions
from ..core.schedule import Schedule
from ..core.spec import Exploration, LearnerSpec, Partners
from ..core.transitions import Observation, Trajectory
from .config import QConfig
from .exploration import record_temperature, temperature_of
from .mixers import Mixer


class QNetworks(NamedTuple):
    """This pair holds the models, or the parameters, of the seats' network and of the mixer."""

    network: Any
    mixer: Any = None


class QFunction(NamedTuple):
    """A Q-function is the network of a spec, with the mixer of its seats."""

    spec: LearnerSpec[Any]
    mixer: Mixer

    def values(self, outputs: Outputs, legal: Array) -> Array:
        """Return the Q-values f32[..., actions]."""
        if self.spec.config.dueling and outputs.atom_logits is None:
            return losses.dueling_q(outputs.value, outputs.advantage, legal)
        return outputs.advantage

    def mix(self, params: QNetworks, values: Array, outputs: Outputs, seen: Observation) -> Array:
        """Mix the seats' values f32[T, N, S] into f32[T, N]."""
        return self.mixer(self.spec, params.mixer, values, outputs, seen)

    def as_played(
        self, schedule: Schedule, params: QNetworks, trajectory: Trajectory
    ) -> tuple[Array, Array]:
        """Return the f32[T, N] values seen in play: of each move, and of the state it led to."""
        seen = trajectory.steps.observation
        legal = legal_actions(self.spec, seen)
        q = self.values(trajectory.outputs, legal)
        both = losses.q_of(q, trajectory.steps.action), state_value(schedule, q, q, legal, seen)
        chosen, best = (self.mix(params, values, trajectory.outputs, seen) for values in both)
        return chosen[:-1], best[1:]


def make_q_function(
    env: Env[Any],
    config: QConfig,
    axis_name: str | None,
    exploration: Exploration,
    mixer: Mixer,
    partners: Partners | None = None,
    heads: Mapping[str, Any] = {},
) -> QFunction:
    """Fit a Q-learner's parts to a game. The arguments are those of `make_spec`."""
    view = env.default_view
    if config.sad:
        view = require(env, ShowsSecondMove, "sad").view_with_second_move(view)
    temperature = {"temperature": record_temperature} if config.samples_softmax else {}
    spec = make_spec(
        env,
        config,
        axis_name,
        exploration,
        partners=partners,
        recorders={**temperature, **mixer.recorders},
        heads={
            "actions": discrete_actions(env, "Q-learning"),
            "has_value": config.dueling,
            **heads,
        },
        view=view,
        joint=mixer.joint,
    )
    return QFunction(spec, mixer)


def state_value(
    schedule: Schedule, choosing_q: Array, valuing_q: Array, legal: Array, seen: Observation
) -> Array:
    """Return f32[..., S]: what `valuing_q` makes of playing by `choosing_q` without epsilon."""
    if (temperature := temperature_of(schedule, seen)) is None:
        return losses.double_q_value(choosing_q, valuing_q, legal)
    return losses.boltzmann_value(choosing_q, valuing_q, legal, temperature)
