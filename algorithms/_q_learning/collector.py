"""Where a Q-learner's experience comes from, and with it its targets."""

from typing import Any, NamedTuple

from jax import Array

from jaxmarl_coop.learner import Metrics

from ..core.rollout import blank_trajectory, collect
from ..core.schedule import Schedule
from ..core.spec import Stored
from ..core.transitions import Actors, Trajectory, Transition
from .q_function import QFunction


class Targets(NamedTuple):
    """A collector may attach these as `Transition.extras`, to stand in for the real returns."""

    target: Array  # f32[S]
    usable: Array  # bool[S], whether a target could be made


class Collector:
    """This collector plays real games, and leaves the targets to the loss."""

    def __init__(self, q: QFunction) -> None:
        self.q = q

    def init(self) -> Any:
        """Return the collector's own first state."""
        return None

    def collect(
        self, schedule: Schedule, online: Any, target: Any, actors: Actors, own: Any, key: Array
    ) -> tuple[Actors, Any, Trajectory]:
        """Play one rollout with the `online` parameters. `target` is None if there are none."""
        actors, trajectory, _ = collect(self.q.spec, schedule, online, actors, key)
        return actors, own, trajectory

    def blank(self, actors: Actors) -> Trajectory:
        """Return zeros in the shapes of what is learned from."""
        return blank_trajectory(self.q.spec, actors)

    def metrics(self, trajectory: Trajectory) -> Metrics:
        """Return what is logged of a rollout."""
        return {}

    def check_resumed(self, stored: Stored) -> None:
        """Refuse to go on from a checkpoint that was collected with other frozen weights."""


def attached_targets(steps: Transition) -> tuple[Array, Array] | None:
    """Return the f32[T, N] targets attached to moves, if any, and the bool[T, N] usable ones."""
    if steps.extras is None:
        return None
    return steps.extras.target[..., 0], (steps.extras.usable & steps.observation.valid)[..., 0]
