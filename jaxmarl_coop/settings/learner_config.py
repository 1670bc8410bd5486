"""The settings of every learner. They import no JAX, so that `--help` answers at once."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from . import check_settings, setting


class Stage(NamedTuple):
    """A Stage is one run in a chain of runs.

    Another learner's stage starts from its own preset, and one of the same learner from all the
    settings of the chain. `values` are keys as on the command line, and win over those.
    """

    name: str  # of its folder
    values: Mapping[str, Any]
    algorithm: str | None = None
    time_share: float = 1.0  # against the other stages', where `minutes` sets the length


@dataclasses.dataclass(frozen=True, kw_only=True)
class LearnerConfig:
    """Every learner's `Config` derives from this class. Its sizes are totals over all devices.

    Attributes:
        presets_of: the name of another learner whose presets this one takes, such as "r2d2".
        fixed: the keys whose defaults this learner's name stands for. Those win over its presets,
            and a run that asks for other values is refused.
    """

    presets_of: ClassVar[str] = ""
    fixed: ClassVar[tuple[str, ...]] = ()

    steps: int = setting(
        1_000_000,
        "Game steps to train for, rounded up to whole updates; schedules span them",
        low=1,
        traced=True,
        common=True,
    )

    def __post_init__(self) -> None:
        check_settings(self)

    def stages(self, home: Path) -> list[Stage]:
        """Return the chain of runs in `home` that these settings ask for, or [] for one run."""
        return []
