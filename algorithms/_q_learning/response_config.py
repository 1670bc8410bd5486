"""The settings of a best response."""

import dataclasses
from pathlib import Path

from jaxmarl_coop.settings import Stage, setting
from jaxmarl_coop.settings.conditions import with_conditions

from ..core.partners_config import PartnersConfig
from .levels import CHAIN, LevelsConfig, only_values

_RESPONSE_NEEDS = {"sharing": "shared", "method": "iql", "sad": False}


@with_conditions(
    **only_values(
        "a best response",
        _RESPONSE_NEEDS,
        sizes_per_seat="sharing",
        mixer_width="method",
        state="method",
    )
)
@dataclasses.dataclass(frozen=True, kw_only=True)
class ResponseConfig(PartnersConfig, LevelsConfig):
    """These are the settings of Q-learning in one seat, beside frozen partners."""

    family = "best_response"
    scored_by = ("partners", "seat", "levels", "hierarchy")

    hierarchy: str = setting(
        "k-level",
        "Each level answers the one below it, or all below it and the partners (cognitive)",
        choices=("k-level", "cognitive"),
        applies=CHAIN,
    )

    def stages(self, home: Path) -> list[Stage]:
        """Return a run for each level. Level 1 answers `partners`, which are level 0."""
        stages, below = [Stage("level-1", {"levels": 1})], list(self.partners)
        for level in range(1, self.levels):
            last = home / f"level-{level}"
            below = [*(below if self.hierarchy == "cognitive" else []), str(last)]
            stages.append(Stage(f"level-{level + 1}", {"levels": 1, "partners": below}))
        return stages if self.levels > 1 else []
