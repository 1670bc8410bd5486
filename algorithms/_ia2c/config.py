"""The settings of IA2C."""

import dataclasses
from typing import Self

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import setting
from jaxmarl_coop.settings.conditions import Condition, above, never, one_of, with_conditions

from ..core.config import CoreConfig

_FILTER = one_of("predictor", "filter")
_PAIR = Condition(
    "form=pair, which form=auto is for two agents",
    lambda run: run.for_agents(run.env.num_agents).pair,
)
# A pair's state holds its models even where no filter reads them.
_MODELS = _PAIR, dataclasses.replace(_FILTER, kept=True)
_NO_ROWS = one_of("model_rows", ()).suggesting("model_rows")
_NO_AUX = never("ia2c has no auxiliary loss")


@with_conditions(
    sizes_per_seat=never("ia2c learns from each whole rollout at once"),
    stepping=never(
        "ia2c plays simultaneous games, in which all seats step", harmless=("auto", "all")
    ),
    head_gain=one_of("first_weights", "glorot"),
    state=never("the critic of ia2c sees the seat's own observation"),
    other_play=never("ia2c has no other-play"),
    aux_weight=_NO_AUX,
    aux_labels=dataclasses.replace(_NO_AUX, kept=True),
)
@dataclasses.dataclass(frozen=True, kw_only=True)
class Ia2cConfig(CoreConfig):
    """The defaults are the corrected learner's. Each fault of the original is a switch."""

    family = "ia2c"

    form: str = setting(
        "auto",
        "Filter one partner over models, or all the others by their counts (IA2C++); "
        "auto: pair for two agents",
        choices=("auto", "pair", "population"),
    )
    sharing: str = setting(
        "auto",
        "One actor and critic for all seats, or one each; auto: independent for a pair",
        choices=("auto", "shared", "independent"),
    )
    first_weights: str = setting(
        "glorot", "How weights start; uniform: as in PyTorch", choices=("glorot", "uniform")
    )
    critic_lr: float = setting(
        1e-2, "The critic's learning rate at the start", low=0, traced=True, common=True
    )
    entropy: float = setting(0.01, "Weight of the entropy bonus at the start", low=0, traced=True)
    entropy_end: float = setting(
        1.0,
        "The share of entropy left at the end of a linear fall",
        low=0,
        high=1,
        traced=True,
        applies=above("entropy"),
    )
    greedy: bool = setting(False, "The saved policy plays its likeliest action, not a sample")

    predictor: str = setting(
        "filter",
        "Where the others' actions come from; the last two are ablations",
        choices=("filter", "uniform", "true"),
    )
    noise: float = setting(
        0.2,
        "The chance that an action is seen as another",
        low=0,
        high=1,
        applies=_FILTER,
        common=True,
    )
    models: str = setting(
        "spanning",
        "The partner's models: one for each action and a uniform one, random ones, or the paper's",
        choices=("spanning", "random", "paper"),
        applies=(*_MODELS, _NO_ROWS),
    )
    model_count: int = setting(
        5,
        "How many random models there are",
        low=1,
        high=1024,
        applies=(*_MODELS, _NO_ROWS, one_of("models", "random")),
    )
    model_rows: tuple[float, ...] = setting(
        (),
        "Your own models' chances, row after row, in place of `models`",
        low=0,
        high=1,
        applies=_MODELS,
    )

    baseline: str = setting(
        "mean",
        "What an advantage subtracts: Q's mean over own actions, Q of the action taken (the "
        "original), or a value of the observation alone",
        choices=("mean", "taken", "state"),
    )
    together: float = setting(
        0.0, "Share of steps on which all seats sample with one number", low=0, high=1, traced=True
    )

    corrupt: bool = setting(
        True,
        "Observed actions really have the noise that the filter assumes",
        applies=(_FILTER, above("noise")),
    )
    prediction: str = setting(
        "posterior",
        "Guess the action just seen by its posterior, or by the models' forecast",
        choices=("posterior", "forecast"),
        applies=(_PAIR, _FILTER),
    )
    round_belief: bool = setting(
        False, "Round the belief to two decimals at every step", applies=(_PAIR, _FILTER)
    )
    fit_at: str = setting(
        "predicted",
        "The others' actions at which the critic is fitted",
        choices=("predicted", "true"),
        applies=one_of("predictor", "filter", "uniform"),
    )
    residual: bool = setting(False, "The critic's gradient also flows through its target")
    accumulate: bool = setting(False, "The actor's gradients are added up and never cleared")
    final_observation: str = setting(
        "final",
        "What a time limit bootstraps from: the game's last observation, or the next game's first",
        choices=("final", "reset"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.aux_weight or self.other_play:
            raise UserError("ia2c has no auxiliary loss and no other-play: leave those keys out.")

    @property
    def pair(self) -> bool:
        """Say whether there is one partner, which is filtered over models."""
        return self.form == "pair"

    def for_agents(self, agents: int) -> Self:
        """Return these settings with every `auto` decided."""
        form = self.form.replace("auto", "pair" if agents == 2 else "population")
        sharing = self.sharing.replace("auto", "independent" if form == "pair" else "shared")
        return dataclasses.replace(self, form=form, sharing=sharing)
