"""The settings of a learner that plays one seat beside frozen partners."""

import dataclasses
from pathlib import Path
from typing import Any

from jaxmarl_coop.settings import setting
from jaxmarl_coop.settings.conditions import Condition


def _has_saved_partner(run: Any) -> bool:
    return any(Path(x).expanduser().exists() for x in run.partners)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PartnersConfig:
    """Mix these settings into those of a learner that calls `named_pool`."""

    partners: tuple[str, ...] = setting(
        (),
        "Run folders, policy files or scripted players, which share the games evenly",
        path=True,
        common=True,
    )
    seat: int | None = setting(None, "The learner's seat; none: drawn for each game", low=0)
    refresh: bool = setting(
        False,
        "Read the partners' weights again after every report",
        applies=Condition("a partner that is saved in a file", _has_saved_partner, kept=True),
    )

    @property
    def reread(self) -> tuple[str, ...]:
        return ("partners",) if self.refresh else ()
