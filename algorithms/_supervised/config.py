"""The settings of the supervised core."""

import dataclasses

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import setting

from .._core.config import WIDEST, PassesConfig


@dataclasses.dataclass(frozen=True, kw_only=True)
class SupervisedConfig(PassesConfig):
    """Learning from moves that others chose."""

    records: tuple[str, ...] = setting((), "Files or folders of recorded games", path=True)
    skip_invalid: bool = setting(False, "Count damaged or illegal games, and go on without them")
    held_out: float = setting(0.1, "Share of the records kept from training", low=0, high=0.9)


@dataclasses.dataclass(frozen=True, kw_only=True)
class CloneConfig(SupervisedConfig):
    """A policy that imitates recorded games."""

    greedy: bool = setting(True, "The saved policy plays its likeliest action, not a sample")


@dataclasses.dataclass(frozen=True, kw_only=True)
class BeliefConfig(SupervisedConfig):
    """A model of what a seat cannot see, given how its partners play."""

    net: str = setting(
        "lstm",
        "The network; ffwd is lstm without a memory",
        choices=("lstm", "ffwd", "equivariant"),
    )
    grounded: bool = setting(True, "Learn only how the truth departs from the grounded belief")
    policy: str | None = setting(
        None,
        "The run, policy file or scripted player to watch; none: records, or random",
        path=True,
    )
    epsilon: float = setting(0.0, "Top of that policy's epsilon ladder", low=0, high=1)
    epsilon_alpha: float = setting(7.0, "The ladder falls to epsilon^(1 + epsilon_alpha)", low=0)
    rungs: int = setting(80, "Rungs of the ladder", low=1, high=WIDEST)
    epsilons: tuple[float, ...] = setting((), "A list in place of the ladder", low=0, high=1)
    temperature: float | None = setting(
        None, "A trained policy samples at this temperature; none: it plays as saved", low=1e-6
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.policy and self.records:
            raise UserError("a belief describes one kind of play: give policy= or records=.")
        if self.independent or self.aux_weight:
            raise UserError("a belief is one network with one loss: sharing=shared, aux_weight=0.")
