"""Fitting a learner's settings and parts to a game."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Discrete, Env
from jaxmarl_coop.env.calibration import Calibration
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.networks import Network
from jaxmarl_coop.parallel import DeviceAxis

from . import networks
from .config import CoreConfig
from .loss_terms import configured_terms, label_shape, record_labels
from .partners import SelfPlay
from .spec import Exploration, LearnerSpec, Partners, Recorder

C = TypeVar("C", bound=CoreConfig)


def make_spec(
    env: Env[Any],
    config: C,
    axis_name: str | None,
    exploration: Exploration,
    *,
    partners: Partners | None = None,
    recorders: Mapping[str, Recorder] = {},
    heads: Mapping[str, Any] = {},
    make_network: Callable[..., Network] = networks.make_network,
    view: str | None = None,
    calibration: Calibration | None = None,
    joint: bool = False,
    every_seat: bool = False,
    team_reward: bool = False,
) -> LearnerSpec[C]:
    """Return the spec of a learner on `env`, or refuse a setting that the game cannot meet.

    Args:
        env: the game.
        config: the learner's settings, which choose the network and any added loss terms.
        axis_name: the device axis, if the learner will run under `shard_map`.
        exploration: chooses the actions.
        partners: play the other seats; by default the learner plays them all.
        recorders: each adds an entry to `Observation.extras`, from one seat's `SeatContext`.
        heads: fields of the network. Unless they set `actions`, it has an output for each action.
        make_network: builds the network, where the keys of `config` do not describe it.
        view: the view to observe; by default the game's.
        calibration: each seat's own units of observations and actions.
        joint: whether the seats stay side by side, so that their values can be mixed.
        every_seat: whether all seats run the network on every step, even in a turn-based game.
        team_reward: whether every seat learns from the team's reward.
    """
    partners, calibration = partners or SelfPlay(), calibration or Calibration()
    _check_game(env, config)
    if partners.seats_learner and (joint or config.independent):
        raise UserError(
            "beside frozen partners one network learns one seat, so it needs sharing=shared and "
            "no mixer."
        )
    view = _chosen_view(env, config, view or env.default_view)
    if "actions" not in heads:
        heads = {"actions": discrete_actions(env, "this learner"), **heads}
    heads = {"label_shape": label_shape(env, config), **heads}
    every_seat = every_seat or joint or config.independent or config.stepping == "all"
    return LearnerSpec(
        env=env,
        config=config,
        axis=DeviceAxis(axis_name),
        view=view,
        network=make_network(env, config, view, calibration.seats, **heads),
        calibration=calibration,
        exploration=exploration,
        partners=partners,
        recorders={"labels": record_labels, **recorders} if config.aux_weight else recorders,
        loss_terms=configured_terms(config),
        joint=joint,
        team_reward=team_reward or joint,
        mover_only=env.turn_based and not every_seat,
    )


def discrete_actions(env: Env[Any], asker: str) -> int:
    """Return the number of the game's actions, or refuse continuous ones in the name of `asker`."""
    if not isinstance(env.action_spec, Discrete):
        raise UserError(
            f"{asker} needs discrete actions, and those of {type(env).__name__} are continuous. "
            "Try ppo."
        )
    return env.action_spec.n


def _chosen_view(env: Env[Any], config: CoreConfig, view: str | None) -> str | None:
    """Return the form of `view` that the keys and the network ask for."""
    if config.digest:
        view = can.require(env, can.Digested, "digest").digest_view()
    if config.hide_action:
        view = can.require(env, can.HidesLastMove, "hide_action").view_without_last_move(view)
    read = networks.network_view(env, config, view)
    if isinstance(env, can.Digested) and read != view:
        if config.digest and read == env.default_view:
            raise UserError(f"net={config.net} reads pictures, so it needs digest=false.")
        if not config.digest and read == env.digest_view():
            raise UserError(f"net={config.net} reads this game's digest, so it needs digest=true.")
    return read


def _check_game(env: Env[Any], config: CoreConfig) -> None:
    if config.stepping == "mover" and not env.turn_based:
        name = type(env).__name__
        raise UserError(f"stepping=mover needs a turn-based game, and {name} is not one.")
    if config.other_play:
        can.require(env, can.Symmetric, "other_play")
    if config.penalty_end > 0:
        can.require(env, can.PhasedPenalty, "penalty_end")
    if config.shaping_end > 0:
        can.require(env, can.Shaped, "shaping_end")
    if isinstance(env, can.Shaped) and isinstance(env, can.PhasedPenalty):
        name = type(env).__name__
        raise UserError(f"{name} is both Shaped and PhasedPenalty, and a run can phase only one.")
    if config.state == "global":
        can.require(env, can.GlobalState, "state=global")
