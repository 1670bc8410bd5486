"""The settings of an actor-critic learner beside frozen partners, or beside its own population."""

import dataclasses
from pathlib import Path
from typing import Any, ClassVar

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import Stage, setting
from jaxmarl_coop.settings.conditions import Condition, above, one_of, with_conditions

from ..core.partners_config import PartnersConfig
from .config import ActorCriticConfig

_SNAPSHOTS = 20  # of each member, among which its early and its middle one are found


@with_conditions(
    seat=Condition(
        "frozen partners, from partners=",
        lambda run: run.partners or run.trains_partners,
        harmless=(None,),
        kept=True,  # `build` may be handed the partners.
    )
)
@dataclasses.dataclass(frozen=True, kw_only=True)
class TeamConfig(PartnersConfig, ActorCriticConfig):
    """With these settings one learner plays all seats, or one seat beside `partners`."""

    scored_by: ClassVar[tuple[str, ...]] = ("partners", "seat")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.partners or self.trains_partners:
            self.check_one_seat()

    @property
    def trains_partners(self) -> bool:
        """Say whether the run is a chain whose earlier stages become partners."""
        return False

    def check_one_seat(self) -> None:
        """Refuse the settings that need the learner in every seat."""
        if self.independent or self.needs_all_seats:
            raise UserError(
                "beside frozen partners one network learns one seat, so it needs sharing=shared, "
                "critic=local or central, and critic_actions=false."
            )


@dataclasses.dataclass(frozen=True, kw_only=True)
class CoPlayConfig(TeamConfig):
    """These settings train a population in self-play, and then a best response to its past."""

    scored_by = ("partners", "seat", "population", "population_steps")

    population: int = setting(
        8,
        "Self-play agents to train as partners; 0: none, which leaves a run of ppo",
        low=0,
        high=256,
        common=True,
    )
    population_steps: int | None = setting(
        None,
        "Steps of each of them; none: as many as `steps`, which are the best response's",
        low=1,
        common=True,
        applies=(above("population"), one_of("minutes", None)),
    )

    @property
    def trains_partners(self) -> bool:
        return self.population > 0

    def stages(self, home: Path) -> list[Stage]:
        """Return the population's run, and the response to the snapshots that it has saved."""
        if not self.population:
            return []
        members: dict[str, Any] = {"population": 0, "partners": [], "seat": None, "refresh": False}
        members |= {"reports": _SNAPSHOTS, "snapshot_every": 1, "keep": "last"}
        members |= {"init": None}  # Members that start from one policy would share its conventions.
        members |= {"steps": self.population_steps} if self.population_steps else {}
        return [
            Stage("population", members, population=self.population),
            Stage("response", {"population": 0}, partners_from="population"),
        ]
