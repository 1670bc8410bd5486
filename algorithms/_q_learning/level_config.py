"""The settings of the value learners that come in levels, each built on the one below."""

import dataclasses
from pathlib import Path
from typing import Any

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import setting, spell
from jaxmarl_coop.settings.conditions import Condition, above, never, one_of, with_conditions
from jaxmarl_coop.settings.learner_config import Stage

from ..core.config import PassesConfig
from ..core.network_config import WIDEST
from .config import SOME_LADDER, ReplayConfig

_BELIEF_TIME = 0.3  # of a level's
# A policy that can already play needs neither a boost to explore nor a gentle penalty.
_TRAINED: dict[str, Any] = {"epsilon_boost": 0, "penalty_start": 0, "penalty_end": 0}

_SAVED_PARTNER = Condition(
    "a partner that is saved in a file",
    lambda run: run.levels > 1 or any(Path(name).expanduser().exists() for name in run.partners),
    kept=True,
)
_CHAIN = above("levels", 1)
_COUNTED = _CHAIN, one_of("minutes", None)
_REPLAY, _NO_REPLAY = one_of("replay", True), one_of("replay", False)
_REPLAY_KEYS = (
    *("sequences", "capacity", "warmup", "initial_priority", "priority_exponent", "priority_mix"),
    *("importance_exponent", "importance_scale", "double", "target_period", "target_rate"),
    "acting_period",
)
_OFF_BELIEF_NEEDS = {"method": "iql", "n_step": 1, "sad": False, "atoms": 0, "noisy": 0}
_RESPONSE_NEEDS = {"sharing": "shared", "method": "iql", "sad": False}


def _fixed(learner: str, needs: dict[str, Any], **dependent: str) -> dict[str, Condition]:
    """The conditions of keys that can have one value only, and of keys that need another one."""

    def why(key: str) -> str:
        return f"{learner} needs {key}={spell(needs[key])}"

    fixed = {key: never(why(key), harmless=(value,)) for key, value in needs.items()}
    return fixed | {key: never(why(cause)) for key, cause in dependent.items()}


@dataclasses.dataclass(frozen=True, kw_only=True)
class LevelsConfig(ReplayConfig):
    """Here `levels` counts policies, so the ladders' length has another name."""

    levels: int = setting(
        1, "Policies to train, each on top of the one before", low=1, high=64, common=True
    )
    rungs: int = setting(
        80, "Rungs of the epsilon and temperature ladders", low=1, high=WIDEST, applies=SOME_LADDER
    )

    @property
    def ladder_rungs(self) -> int:
        return self.rungs


@with_conditions(
    **_fixed(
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
class OffBeliefConfig(PassesConfig, LevelsConfig):
    """Q-learning from imagined moves, in games whose hidden part is drawn from a belief."""

    learner = "_q_learning.off_belief:OffBelief"

    belief: str | None = setting(
        None, "A run of `belief`; none: the exact grounded belief, which gives level 1", path=True
    )
    samples: int = setting(
        10, "Draws from the belief; a step is left out if none of them fits", low=1, high=256
    )
    fiction_epsilon: float = setting(
        0.0,
        "How often a uniform move is imagined and learned in place of the real one",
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
        None, "A YAML file of settings for a chain's beliefs", path=True, applies=_CHAIN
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
        """Level k, the belief about its play, then level k + 1 on that belief."""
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
        """A belief describes a level as it played in training, on the turns that obl needs."""
        values = {name: getattr(self, name) for name in ("epsilon", "epsilon_alpha", "epsilons")}
        heat = self.temperatures or (self.max_temperature, self.min_temperature)
        typical = (max(heat) * min(heat)) ** 0.5 if self.samples_softmax else None
        stepping = "all" if self.independent else self.stepping
        return values | {"rungs": self.rungs, "temperature": typical, "stepping": stepping}


@with_conditions(
    **_fixed(
        "a best response",
        _RESPONSE_NEEDS,
        sizes_per_seat="sharing",
        mixer_width="method",
        state="method",
    )
)
@dataclasses.dataclass(frozen=True, kw_only=True)
class ResponseConfig(LevelsConfig):
    """Q-learning in one seat, beside frozen partners."""

    learner = "_q_learning.response:ResponseLearner"

    partners: tuple[str, ...] = setting(
        ("random",),
        "Run folders, policy files or scripted players; one for each game",
        path=True,
        common=True,
    )
    seat: int | None = setting(None, "The learner's seat; none: drawn for each game", low=0)
    refresh: bool = setting(
        False, "Read the partners' weights again after every report", applies=_SAVED_PARTNER
    )
    hierarchy: str = setting(
        "k-level",
        "Each level answers the one below it, or all below it and the partners (cognitive)",
        choices=("k-level", "cognitive"),
        applies=_CHAIN,
    )

    def stages(self, home: Path) -> list[Stage]:
        """Level 1 answers `partners`, which are level 0."""
        stages, below = [Stage("level-1", {"levels": 1})], list(self.partners)
        for level in range(1, self.levels):
            last = home / f"level-{level}"
            below = [*(below if self.hierarchy == "cognitive" else []), str(last)]
            stages.append(Stage(f"level-{level + 1}", {"levels": 1, "partners": below}))
        return stages if self.levels > 1 else []
