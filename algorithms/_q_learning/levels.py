"""What the Q-learners share that come in levels, each built on the one below."""

import dataclasses
from typing import Any

from jaxmarl_coop.settings import setting, spell
from jaxmarl_coop.settings.conditions import Condition, above, never

from ..core.network_config import WIDEST
from .config import SOME_LADDER, ReplayConfig

CHAIN = above("levels", 1)


def only_values(learner: str, needs: dict[str, Any], **dependent: str) -> dict[str, Condition]:
    """Return the conditions of keys that can have one value only, and of keys that need another."""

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
