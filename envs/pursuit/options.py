"""Declare Pursuit's options, and the defaults that follow from its variant."""

import dataclasses
import functools

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import check_settings, setting
from jaxmarl_coop.settings.conditions import one_of

from .board import MAX_SIDE, Board

MAX_TEAM = 254  # A cell's count is one byte, and 255 marks a cell off the map.
_reward = functools.partial(setting, low=-(10**6), high=10**6)
_VARIANTS = ("sisl", "pettingzoo")
_DEFAULTS = {  # for each of the variants
    "urgency_reward": (0.0, -0.1),
    "shared_reward": (False, True),
    "max_steps": (501, 500),
    "stale_cells": (True, False),
}


@dataclasses.dataclass(frozen=True)
class Options:
    """These are Pursuit's options. Each one left as None takes the variant's default."""

    variant: str = setting(
        "sisl", "whose rules: the parameter-sharing study's, or PettingZoo's", choices=_VARIANTS
    )
    width: int = setting(16, "cells along x", low=2, high=MAX_SIDE)
    height: int = setting(16, "cells along y", low=2, high=MAX_SIDE)
    n_pursuers: int = setting(
        8, "the number of pursuers, which are the agents", low=1, high=MAX_TEAM
    )
    n_evaders: int = setting(30, "evaders at the start", low=1, high=MAX_TEAM)
    obs_range: int = setting(7, "the side of a pursuer's window; odd", low=1, high=2 * MAX_SIDE - 1)
    surround: bool = setting(True, "catch by holding every free side; false: by sharing the cell")
    n_catch: int = setting(
        2,
        "pursuers needed on an evader's cell",
        low=1,
        high=MAX_TEAM,
        applies=one_of("surround", False),
    )
    tag_reward: float = _reward(0.01, "paid for each evader next to a pursuer")
    catch_reward: float = _reward(5.0, "paid to each pursuer that takes part in a capture")
    urgency_reward: float | None = _reward(
        None, "paid to each pursuer on every step; none gives 0 in sisl, -0.1 in pettingzoo"
    )
    shared_reward: bool | None = setting(
        None, "pay every pursuer the mean; none gives false in sisl, true in pettingzoo"
    )
    max_steps: int | None = setting(
        None, "the time limit; none gives 501 in sisl, 500 in pettingzoo", low=1, high=10**6
    )
    stale_cells: bool | None = setting(
        None, "cells off the map keep their last counts; none gives true in sisl alone"
    )

    def __post_init__(self) -> None:
        check_settings(self)
        for name, defaults in _DEFAULTS.items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, defaults[_VARIANTS.index(self.variant)])
        if self.obs_range % 2 == 0:
            raise UserError(
                f"obs_range must be odd, so that a pursuer is in the middle of its window: "
                f"use {self.obs_range - 1} or {self.obs_range + 1}, not {self.obs_range}."
            )
        if not self.surround and self.n_catch > self.n_pursuers:
            raise UserError(
                f"n_catch={self.n_catch} is more than n_pursuers={self.n_pursuers}, so with "
                f"surround=false nothing could be caught."
            )
        if not self.sisl:
            self._check_room()

    @property
    def sisl(self) -> bool:
        """Return whether the rules are the parameter-sharing study's, and not PettingZoo's."""
        return self.variant == "sisl"

    @property
    def board(self) -> Board:
        """Return the map."""
        return Board(self.width, self.height)

    def _check_room(self) -> None:
        """Refuse a team that may not fit, given that each member placed rules out five cells."""
        free = len(self.board.free_cells)
        room = (free + 4) // 5
        for name in ("n_pursuers", "n_evaders"):
            if getattr(self, name) > room:
                raise UserError(
                    f"{name}={getattr(self, name)} may not fit: variant=pettingzoo starts a team's "
                    f"members apart, and the {free} free cells of a {self.width} x {self.height} "
                    f"map are sure to hold only {room}. Use fewer, a larger map, or variant=sisl."
                )
