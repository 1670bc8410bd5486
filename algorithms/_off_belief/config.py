"""The settings of off-belief learning."""

import dataclasses
from pathlib import Path
from typing import Any

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import Stage, setting, spell
from jaxmarl_coop.settings.conditions import Condition, one_of, with_conditions

from .._q_learning.levels import CHAIN, LevelsConfig, only_values
from ..core.config import MinibatchConfig

_BELIEF_TIME = 0.3  # of a level's
# A policy that can already play needs neither a boost to explore nor a gentle penalty.
_TRAINED: dict[str, Any] = {"epsilon_boost": 0, "penalty_start": 0, "penalty_end": 0}

_COUNTED = CHAIN, one_of("minutes", None)
_REPLAY, _NO_REPLAY = one_of("replay", True), one_of("replay", False)
_REPLAY_KEYS = (
    *("sequences", "capacity", "warmup", "initial_priority", "priority_exponent", "priority_mix"),
    *("importance_exponent", "importance_scale", "double", "target_period", "target_rate"),
    "acting_period",
)
_OFF_BELIEF_NEEDS = {"method": "iql", "n_step": 1, "sad": False, "atoms": 0, "noisy": 0}
_OFF_BELIEF_NEEDS |= {"privileged_width": 0}


@with_conditions(
    **only_values(
        "off-belief learning",
        _OFF_BELIEF_NEEDS,
        mixer_width="method",
        state="method",
        value_min="atoms",
        value_max="atoms",
    ),
    **dict.fromkeys(_REPLAY_KEYS, _REPLAY),
    gradient_steps=_REPLAY.suggesting("epochs"),
    batch_size=_REPLAY.suggesting("minibatch_size"),
    epochs=_NO_REPLAY.suggesting("gradient_steps"),
    minibatch_size=_NO_REPLAY.suggesting("batch_size"),
    sizes_per_seat=Condition(
        "replay=true, or minibatch_size above 0", lambda run: run.replay or run.minibatch_size
    ),
)
@dataclasses.dataclass(frozen=True, kw_only=True)
class OffBeliefConfig(MinibatchConfig, LevelsConfig):
    """These settings learn from fictitious moves, with the hidden part drawn from a belief."""

    family = "obl"

    belief: str | None = setting(
        None, "A run of `belief`; none: the exact grounded belief, which gives level 1", path=True
    )
    samples: int = setting(
        10, "Draws from the belief; a step is left out if none of them fits", low=1, high=256
    )
    fiction_epsilon: float = setting(
        0.0,
        "How often a uniform move is learned from in place of the real one",
        low=0,
        high=1,
        traced=True,
    )
    q_lambda: float = setting(
        0.0, "How much of the seat's later errors is added to a target", low=0, high=1, traced=True
    )
    replay: bool = setting(
        False, "Store the targets for replay, or fit each rollout once, with no target network"
    )
    later_steps: int | None = setting(
        None, "Steps of each level after the first", low=1, applies=_COUNTED
    )
    belief_steps: int | None = setting(
        None, "Steps of each belief in a chain", low=1, applies=_COUNTED
    )
    belief_config: str | None = setting(
        None, "A YAML file of settings for a chain's beliefs", path="settings", applies=CHAIN
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in _OFF_BELIEF_NEEDS.items():
            if getattr(self, name) != value:
                raise UserError(f"off-belief learning needs {name}={spell(value)}.")
        if self.initial_priority == "acting":
            raise UserError(
                "initial_priority=acting reads real rewards, which obl ignores. Try td."
            )

    def stages(self, home: Path) -> list[Stage]:
        """Return the runs of level k, of the belief about its play, and of level k + 1 on that."""
        stages = [Stage("level-1", {"levels": 1})]
        for level in range(1, self.levels):
            policy, belief = home / f"level-{level}", home / f"belief-{level}"
            about = self._play_settings() | {"policy": str(policy), "config": self.belief_config}
            about |= {"init": str(home / f"belief-{level - 1}")} if level > 1 else {}
            about |= {"steps": self.belief_steps} if self.belief_steps else {}
            above = _TRAINED | {"levels": 1, "init": str(policy), "belief": str(belief)}
            above |= {"steps": self.later_steps} if self.later_steps else {}
            stages += [
                Stage(belief.name, about, "belief", _BELIEF_TIME),
                Stage(f"level-{level + 1}", above),
            ]
        return stages if self.levels > 1 else []

    def _play_settings(self) -> dict[str, Any]:
        """A belief describes a level as it last played in training, on the turns that obl needs."""
        values = {name: getattr(self, name) for name in ("epsilon", "epsilon_alpha", "epsilons")}
        heat = self.temperatures or (self.max_temperature, self.min_temperature)
        last = (max(heat) * min(heat)) ** 0.5 * self.temperature_end
        typical = last if self.samples_softmax else None
        stepping = "all" if self.independent else self.stepping
        return values | {"rungs": self.rungs, "temperature": typical, "stepping": stepping}
