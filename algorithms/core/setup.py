"""Fitting a configuration to a game: who steps, through which view, with which network."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
from jax import Array

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Env
from jaxmarl_coop.env.calibration import Calibration
from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.networks import Network
from jaxmarl_coop.parallel import DeviceAxis

from .company import SELF_PLAY, Company
from .config import CoreConfig
from .networks import make_network, network_view

F = TypeVar("F", bound=Callable[..., Any])


@dataclasses.dataclass(frozen=True)
class Setup:
    """Everything static that acting and learning share. Each core adds its own choices."""

    env: Env[Any]
    config: CoreConfig
    axis: DeviceAxis
    company: Company = SELF_PLAY

    # What a core may override.

    @property
    def joint(self) -> bool:
        """Whether the seats' values are learned as one."""
        return False

    @property
    def sees_state(self) -> bool:
        """Whether training looks at the whole game."""
        return False

    @property
    def shows_greedy(self) -> bool:
        """Whether the seats see the greedy move beside the executed one."""
        return False

    @property
    def marks_acting(self) -> bool:
        """Whether a step records which of its seats acted."""
        return self.company.seats_learner

    @property
    def imagines(self) -> bool:
        """Whether targets come from imagined moves, and are stored with the real ones."""
        return False

    @property
    def guesses(self) -> bool:
        """Whether a step records what its seats could not see."""
        return False

    @property
    def team_reward(self) -> bool:
        """Whether every seat learns from the team's reward, in place of its own."""
        return self.joint

    @property
    def calibration(self) -> Calibration:
        """Each seat's own units of observations and actions."""
        return Calibration()

    def network_options(self) -> dict[str, Any]:
        """The number of `actions`, and whatever else the core asks of its network."""
        raise NotImplementedError

    def init_params(self, key: Array) -> Any:
        """Fresh parameters of `network`."""
        return self.network.init_params(key)

    def draw_exploration(self, keys: Array) -> tuple[Array | None, Array | None]:
        """The seats' epsilon rungs and temperatures for one game, from two keys."""
        return None, None

    # What follows from those.

    @property
    def games(self) -> int:
        """Games on this device."""
        return self.axis.share("games", self.config.games)

    @property
    def mover_only(self) -> bool:
        """Whether only the mover runs the network."""
        alone = self.config.stepping != "all" and not (self.joint or self.config.independent)
        return self.env.turn_based and alone

    @property
    def one_seat(self) -> bool:
        """Whether a single seat of each game runs the network: the mover, or the learner's own."""
        return self.mover_only or self.company.seats_learner

    @property
    def moves_per_turn(self) -> int:
        """Game steps for each run of the network. Partners' moves between its turns need none."""
        return self.env.num_agents if self.mover_only and self.company.seats_learner else 1

    @property
    def joint_seats(self) -> int:
        """Seats side by side in a learner's sequence."""
        return self.env.num_agents if self.joint else 1

    @property
    def separate(self) -> bool:
        """Whether each seat is a learner of its own, with its own data."""
        return self.config.independent and not self.joint

    @property
    def size_divisor(self) -> int:
        """A size in the configuration counts single seats' data, over all learners and devices.

        This many of those make one sequence of one learner on one device.
        """
        learners = self.env.num_agents if self.separate and not self.config.sizes_per_seat else 1
        return self.axis.size * self.joint_seats * learners

    @property
    def global_state(self) -> bool:
        """Whether the whole game is seen through its global state, or else its observations."""
        offered = isinstance(self.env, can.GlobalState)
        return self.sees_state and offered and self.config.state != "observations"

    @property
    def state_size(self) -> int:
        """Features of the whole game."""
        if self.global_state:
            return math.prod(cast(can.GlobalState, self.env).global_state_spec.shape)
        return self.env.num_agents * self.features

    @property
    def features(self) -> int:
        """Entries of one seat's observation."""
        return math.prod(self.env.view_spec(self.view).shape)

    def each_learner(self, function: F) -> F:
        """`function` for one learner's data and model, mapped over seats that learn apart."""
        return jax.vmap(function) if self.separate else function

    def learner_keys(self, key: Array) -> Array:
        """One key for each learner."""
        return jax.random.split(key, self.env.num_agents) if self.separate else key

    @functools.cached_property
    def view(self) -> str | None:
        """What the seats observe."""
        env, config, view = self.env, self.config, self.env.default_view
        if self.shows_greedy:
            view = can.require(env, can.ShowsSecondMove, "sad").view_with_second_move(view)
        if config.hide_action:
            view = can.require(env, can.HidesLastMove, "hide_action").view_without_last_move(view)
        return network_view(env, config, view)

    @functools.cached_property
    def network(self) -> Network:
        """One seat's network."""
        heads = {"label_shape": self._label_shape(), **self.network_options()}
        return make_network(self.env, self.config, self.view, self.calibration.seats, **heads)

    def __post_init__(self) -> None:
        """Refuse, by name, a setting that needs what the game lacks."""
        env, config = self.env, self.config
        if config.stepping == "mover" and not env.turn_based:
            name = type(env).__name__
            raise UserError(f"stepping=mover needs a turn-based game, and {name} is not one.")
        if self.company.seats_learner and (self.joint or config.independent or self.shows_greedy):
            raise UserError(
                "beside frozen partners one network learns one seat, so it needs sharing=shared, "
                "method=iql and sad=false."
            )
        if config.other_play:
            can.require(env, can.Symmetric, "other_play")
        if config.penalty_end > 0:
            can.require(env, can.PhasedPenalty, "penalty_end")
        if config.state == "global":
            can.require(env, can.GlobalState, "state=global")
        _ = self.network

    def _label_shape(self) -> tuple[int, int]:
        """The head exists whenever the game has labels, so a later run can turn the loss on."""
        env, config = self.env, self.config
        if not (config.aux_weight or config.aux_labels or isinstance(env, can.Labelled)):
            return 0, 0
        asker = "aux_weight" if config.aux_weight else "aux_labels"
        shapes = can.require(env, can.Labelled, asker).label_shapes()
        kind = config.aux_labels or next(iter(shapes))
        if kind not in shapes:
            raise unknown("aux_labels", kind, shapes)
        return shapes[kind]
