"""The settings of beliefs and clones."""

import dataclasses

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import setting
from jaxmarl_coop.settings.conditions import Condition, above, never, one_of, with_conditions

from ..core.config import MINIBATCHES, CoreConfig, MinibatchConfig
from ..core.network_config import ONE_NETWORK, WIDEST

_REWARD_KEYS = (
    *("gamma", "sign_rewards", "reward_scale", "state"),
    *("penalty_start", "penalty_end", "shaping_end"),
)
_NO_REWARD = never("this learner fits games that others play, and learns no reward and no value")
_ONE_LOSS = "a belief is one network with one loss"
_NO_MLP = never("a belief has no mlp", "width")
_NO_ENCODER = never("a belief has networks of its own, which guess slot by slot")
# `build` may be handed the records, so a config that names none keeps the keys that need them.
_RECORDS = Condition("recorded games, from records=", lambda run: run.records, kept=True)
_WATCHES = Condition("a policy to watch, so records=[]", lambda run: not run.records)
_LADDER = _WATCHES, one_of("epsilons", ()).suggesting("epsilons")


@with_conditions(**dict.fromkeys(_REWARD_KEYS, _NO_REWARD), sizes_per_seat=MINIBATCHES)
@dataclasses.dataclass(frozen=True, kw_only=True)
class SupervisedConfig(MinibatchConfig, CoreConfig):
    """These settings belong to every learner that fits moves that others chose."""

    records: tuple[str, ...] = setting(
        (), "Files or folders of recorded games", path="records", common=True
    )
    skip_invalid: bool = setting(False, "Count damaged or illegal games, and go on without them")
    held_out: float = setting(0.1, "Share of the records kept from training", low=0, high=0.9)


@with_conditions(**ONE_NETWORK)
@dataclasses.dataclass(frozen=True, kw_only=True)
class CloneConfig(SupervisedConfig):
    """These settings train a policy that imitates recorded games."""

    family = "clone"

    greedy: bool = setting(True, "The saved policy plays its likeliest action, not a sample")


@with_conditions(
    **dict.fromkeys(("hidden", "linear_width", "head_width"), _NO_MLP),
    **dict.fromkeys(("layer_norm", "head_gain"), _NO_MLP.suggesting()),
    **dict.fromkeys(("net_fields", "channels", "kernel_size", "stride", "memory"), _NO_ENCODER),
    **dict.fromkeys(("sizes_per_seat", "aux_weight", "aux_labels"), never(_ONE_LOSS)),
    **dict.fromkeys(("extra_loss", "extra_weight"), never(_ONE_LOSS)),
    sharing=never(_ONE_LOSS, harmless=("shared",)),
    skip_invalid=_RECORDS,
    held_out=_RECORDS,
)
@dataclasses.dataclass(frozen=True, kw_only=True)
class BeliefConfig(SupervisedConfig):
    """These settings train a model of what a seat cannot see, given how its partners play."""

    family = "belief"
    scored_by = (
        *("policy", "records", "held_out", "epsilon", "epsilon_alpha", "rungs", "epsilons"),
        *("temperature", "stepping"),
    )

    net: str = setting(
        "lstm",
        "The network; ffwd is lstm without a memory",
        choices=("lstm", "ffwd", "equivariant"),
        common=True,
    )
    grounded: bool = setting(True, "Learn only how the truth departs from the grounded belief")
    policy: str | None = setting(
        None,
        "The run, policy file or scripted player to watch; none: records, or random",
        path=True,
        common=True,
    )
    epsilon: float = setting(
        0.0, "Top of the watched policy's epsilon ladder", low=0, high=1, applies=_LADDER
    )
    epsilon_alpha: float = setting(
        7.0,
        "The ladder falls to epsilon^(1 + epsilon_alpha)",
        low=0,
        applies=(*_LADDER, above("epsilon")),
    )
    rungs: int = setting(
        80,
        "Rungs of the ladder",
        low=1,
        high=WIDEST,
        applies=(*_LADDER, above("epsilon"), above("epsilon_alpha")),
    )
    epsilons: tuple[float, ...] = setting(
        (), "A list in place of the ladder", low=0, high=1, applies=_WATCHES
    )
    temperature: float | None = setting(
        None,
        "A trained policy samples at this temperature; none: it plays as saved",
        low=1e-6,
        applies=_WATCHES,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.policy and self.records:
            raise UserError("a belief describes one kind of play: give policy= or records=.")
        if self.independent or self.aux_weight or self.extra_loss:
            raise UserError(f"{_ONE_LOSS}: sharing=shared, aux_weight=0, extra_loss=none.")
