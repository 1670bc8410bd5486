"""The fixed description of a learner on one game, and the interfaces of its parts."""

import abc
import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, Generic, NamedTuple, TypeVar

import jax
from jax import Array

from jaxmarl_coop.env import Env
from jaxmarl_coop.env.calibration import Calibration
from jaxmarl_coop.evaluation import Evaluation, evaluate
from jaxmarl_coop.networks import Network, Outputs
from jaxmarl_coop.parallel import DeviceAxis
from jaxmarl_coop.policy import Policy

from .config import CoreConfig
from .schedule import Schedule
from .transitions import Actors, EpisodeDraws, StepResult, Transition

C_co = TypeVar("C_co", bound=CoreConfig, covariant=True)
F = TypeVar("F", bound=Callable[..., Any])
Stored = Callable[[str], dict[str, Any]]  # It reads a checkpoint, as in `Learner.resumed`.


class SeatContext(NamedTuple):
    """This is one seat's situation in one game, from which a recorder takes what it needs."""

    game: Any
    seen: Any  # the game under the seat's symmetry
    seat: Array  # int32[]
    draws: EpisodeDraws


Recorder = Callable[["LearnerSpec[Any]", SeatContext], Any]


class LossTerm(NamedTuple):
    """A term is added to a learner's own loss, and logged under its `name`."""

    name: str
    weight: Callable[[Schedule], Any]
    loss: Callable[["LearnerSpec[Any]", Outputs, Transition], Array]  # -> f32[T, N, S]


class Exploration(abc.ABC):
    """An exploration strategy chooses the actions during training."""

    @abc.abstractmethod
    def choose(
        self,
        spec: "LearnerSpec[Any]",
        schedule: Schedule,
        keys: Array,
        actors: Actors,
        outputs: Outputs,
    ) -> tuple[Array, Array]:
        """Return the [games, S, ...] actions, and what they would be without exploring.

        `keys` holds two random keys, and `outputs` are the network's for `actors.observation`.
        """

    def draw_episode(self, spec: "LearnerSpec[Any]", keys: Array) -> Any:
        """Draw what stays fixed for one game, such as each seat's epsilon, from two keys."""
        return None

    def draw_step(self, spec: "LearnerSpec[Any]", keys: Array) -> Array:
        """Turn one step's two keys into what `choose` gets in their place.

        This runs for all steps at once, which is faster where the games are few.
        """
        return keys


class Partners(abc.ABC):
    """Partners deal the games and make the moves that the learner does not choose."""

    seats_learner = False  # Whether the learner has one seat only, which `Actors.seating` holds.
    refreshes = False  # Whether `refresh` is called after each report.

    def init(self, spec: "LearnerSpec[Any]") -> Any:
        """Return the first `Actors.partners`, the state that outlasts a game."""
        return None

    def start(self, spec: "LearnerSpec[Any]", partners: Any, key: Array) -> tuple[Any, Any]:
        """Return one new game and its `Actors.seating`, the state that ends with it."""
        return spec.env.reset(key), None

    @abc.abstractmethod
    def move(
        self, spec: "LearnerSpec[Any]", keys: Array, actors: Actors, actions: Array, greedy: Array
    ) -> tuple[Actors, StepResult]:
        """Move every game on, given the learner's [games, seats, ...] actions and its greedy ones.

        The actors come back with only `seating` and `partners` changed.
        """

    def score(self, env: Env[Any], policy: Policy, key: Array, games: int) -> Evaluation:
        """Score a trained policy, by default in self-play."""
        return evaluate(env, policy, key, games)

    def refresh(self, partners: Any) -> Any:
        """Return `Actors.partners`, with any leading axes, after reading their files again."""
        return partners

    def check_resumed(self, stored: Stored) -> None:  # noqa: B027
        """Refuse to go on from a checkpoint that was trained with other partners."""


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class LearnerSpec(Generic[C_co]):
    """A spec holds everything static that acting and learning share. `make_spec` builds one."""

    env: Env[Any]
    config: C_co
    axis: DeviceAxis
    view: str | None
    network: Network  # of one seat
    calibration: Calibration
    exploration: Exploration
    partners: Partners
    recorders: Mapping[str, Recorder]
    loss_terms: tuple[LossTerm, ...]
    joint: bool  # whether the seats' values are learned as one
    team_reward: bool  # whether every seat learns from the team's reward, in place of its own
    mover_only: bool  # whether only the seat on turn runs the network

    @property
    def games(self) -> int:
        """Return the number of games on this device."""
        return self.axis.share("games", self.config.games)

    @property
    def one_seat(self) -> bool:
        """Say whether one seat of each game runs the network: the mover, or the learner's own."""
        return self.mover_only or self.partners.seats_learner

    @property
    def moves_per_turn(self) -> int:
        """Return the game steps for each run of the network, which partners' turns do not need."""
        return self.env.num_agents if self.mover_only and self.partners.seats_learner else 1

    @property
    def joint_seats(self) -> int:
        """Return S, the number of seats side by side in a sequence that is learned from."""
        return self.env.num_agents if self.joint else 1

    @property
    def separate(self) -> bool:
        """Say whether each seat is a learner of its own, with its own data."""
        return self.config.independent and not self.joint

    @property
    def size_divisor(self) -> int:
        """Return what divides a configured size, to give one learner's sequences on one device."""
        learners = self.env.num_agents if self.separate and not self.config.sizes_per_seat else 1
        return self.axis.size * self.joint_seats * learners

    @property
    def features(self) -> int:
        """Return the number of entries in one seat's observation."""
        return math.prod(self.env.view_spec(self.view).shape)

    def each_learner(self, function: F) -> F:
        """Map a function of one learner's model and data over the seats, if they learn apart."""
        return jax.vmap(function) if self.separate else function

    def learner_keys(self, key: Array) -> Array:
        """Split a key as `each_learner` takes it."""
        return jax.random.split(key, self.env.num_agents) if self.separate else key
