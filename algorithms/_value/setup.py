"""Fitting a configuration to a game: who steps, through which view, with which network."""

import dataclasses
import math
from typing import Any

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Discrete, Env
from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.networks import Network, build_network
from jaxmarl_coop.parallel import DeviceAxis

from .config import Config


@dataclasses.dataclass(frozen=True)
class Setup:
    """Everything static that acting, storing and learning share."""

    env: Env[Any]
    config: Config
    axis: DeviceAxis
    view: str | None
    network: Network
    mover_only: bool

    @property
    def joint_seats(self) -> int:
        """Seats whose values are learned as one sum."""
        return self.env.num_agents if self.config.method == "vdn" else 1

    @property
    def sequences_per_game(self) -> int:
        """Sequences stored from one stretch of one game."""
        return 1 if self.mover_only else self.env.num_agents // self.joint_seats

    @property
    def games(self) -> int:
        """Games on this device."""
        return self.axis.share("games", self.config.games)

    @property
    def batch_size(self) -> int:
        """Stored sequences in this device's part of a batch."""
        return max(1, self.axis.share("batch_size", self.config.batch_size) // self.joint_seats)

    @property
    def capacity(self) -> int:
        """Stored sequences on this device."""
        return self.config.capacity // (self.axis.size * self.joint_seats)


def fit(env: Env[Any], config: Config, axis_name: str | None) -> Setup:
    """The setup, or a `UserError` that names the setting and what the game lacks."""
    name = type(env).__name__
    if not isinstance(env.action_spec, Discrete):
        raise UserError(f"Q-learning needs discrete actions, and those of {name} are continuous.")
    if config.stepping == "mover" and not env.turn_based:
        raise UserError(f"stepping=mover needs a turn-based game, and {name} is not one.")
    if config.other_play:
        can.require(env, can.Symmetric, "other_play")
    if config.penalty_end > 0:
        can.require(env, can.PhasedPenalty, "penalty_end")
    view = _view(env, config)
    network = _network(env, config, view, env.action_spec.n)
    mover_only = env.turn_based and config.method == "iql" and config.stepping != "all"
    return Setup(env, config, DeviceAxis(axis_name), view, network, mover_only)


def _view(env: Env[Any], config: Config) -> str | None:
    view = env.default_view
    if config.sad:
        view = can.require(env, can.ShowsSecondMove, "sad").view_with_second_move(view)
    if config.hide_action:
        view = can.require(env, can.HidesLastMove, "hide_action").view_without_last_move(view)
    if config.net == "equivariant":
        view = can.require(env, can.Grouped, "net=equivariant").feature_groups(view).view
    return view


def _network(env: Env[Any], config: Config, view: str | None, actions: int) -> Network:
    sizes: dict[str, Any] = {
        "net": config.net,
        "inputs": math.prod(env.view_spec(view).shape),
        "actions": actions,
        "width": config.width,
        "label_shape": _label_shape(env, config),
    }
    if config.net in ("lstm", "publ-lstm"):
        sizes["layers"] = config.layers
    if config.net == "publ-lstm":
        sizes["public_start"] = can.require(env, can.PublicPart, "net=publ-lstm").public_start(view)
    if config.net == "equivariant":
        groups = can.require(env, can.Grouped, "net=equivariant").feature_groups(view)
        sizes |= {"row_size": groups.row_size, "row_actions": groups.row_actions}
        sizes |= {"row_width": config.row_width, "memory_width": config.memory_width}
    return build_network(sizes)


def _label_shape(env: Env[Any], config: Config) -> tuple[int, int]:
    """The head exists whenever the game has labels, so that a later run can turn the loss on."""
    if not (config.aux_weight or config.aux_labels or isinstance(env, can.Labelled)):
        return 0, 0
    asker = "aux_weight" if config.aux_weight else "aux_labels"
    shapes = can.require(env, can.Labelled, asker).label_shapes()
    kind = config.aux_labels or next(iter(shapes))
    if kind not in shapes:
        raise unknown("aux_labels", kind, shapes)
    return shapes[kind]
