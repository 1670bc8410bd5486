"""The settings that all learners share."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

from jaxmarl_coop import registry
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import setting, spell
from jaxmarl_coop.settings.conditions import (
    Condition,
    above,
    capability,
    never,
    one_of,
    with_conditions,
)

from .network_config import ONE_NETWORK, WIDEST, NetworkConfig

MOST = 2**30  # Sizes index with 32-bit integers.

GLOBAL_STATE = dataclasses.replace(
    capability("GlobalState", "a global state"), harmless=("auto", "observations")
)
MINIBATCHES = above("minibatch_size")
_ONE_FOR_ALL = "this learner has one network for all seats"
_LABELS = capability("Labelled", "labels for an auxiliary loss")
_PENALTY = capability("PhasedPenalty", "a penalty to phase in")


@dataclasses.dataclass(frozen=True, kw_only=True)
class CoreConfig(NetworkConfig):
    """These are the settings of every learner, with general defaults that presets refine.

    A subclass says when `hidden`, `layer_norm`, `head_gain` and `state` apply, since that depends
    on its critic or mixer.
    """

    family: ClassVar[str] = ""  # Learners of one family take each other's settings.

    sharing: str = setting(
        "shared",
        "One network for all seats, or one each, with its own optimiser and statistics",
        choices=("shared", "independent"),
    )
    sizes_per_seat: bool = setting(
        False,
        "Each independent seat gets a whole batch and buffer, not a share",
        applies=one_of("sharing", "independent"),
    )
    stepping: str = setting(
        "auto",
        "Who runs the network on a turn; auto: the mover alone wherever that is possible",
        choices=("auto", "mover", "all"),
        applies=Condition(
            "a turn-based game",
            lambda run: run.env.turn_based,
            harmless=("auto", "all"),
            of_game=True,
        ),
    )

    state: str = setting(
        "auto",
        "What a central critic or QMIX sees; auto: the global state if the game has one",
        choices=("auto", "global", "observations"),
    )

    games: int = setting(64, "Games played side by side", low=1, high=MOST, common=True)
    rollout_length: int = setting(16, "Steps of each game in one update", low=1, high=WIDEST)
    stagger: bool = setting(False, "Cut each first game at random, so that games are out of phase")

    gamma: float = setting(0.99, "Discount per step", low=0, high=1, traced=True, common=True)
    sign_rewards: bool = setting(False, "Learn from the sign of each reward")
    reward_scale: float = setting(1.0, "Multiplies the rewards that are learned from", low=1e-12)
    penalty_start: float = setting(
        0.0,
        "Share of the run before the game's penalty begins",
        low=0,
        high=1,
        traced=True,
        applies=_PENALTY,
    )
    penalty_end: float = setting(
        0.0,
        "Share of the run from which the penalty is in full",
        low=0,
        high=1,
        traced=True,
        applies=_PENALTY,
    )
    shaping_end: float = setting(
        0.0,
        "Share of the run over which the game's shaped reward fades out; 0: it is not used",
        low=0,
        high=1,
        traced=True,
        applies=capability("Shaped", "a shaped reward"),
    )

    optimizer: str = setting("adam", "The optimiser", choices=("adam", "muon"))
    lr: float = setting(2e-3, "Learning rate at the start", low=0, traced=True, common=True)
    lr_end: float = setting(
        0.01, "The share of lr left at the end of a linear fall", low=0, high=1, traced=True
    )
    lr_span: float = setting(
        1.0,
        "Share of the run that lr's fall takes",
        low=1e-6,
        high=1,
        applies=Condition("lr_end below 1", lambda run: run.lr_end < 1),
    )
    adam_eps: float = setting(1e-8, "Adam's epsilon", low=1e-30)
    weight_decay: float = setting(0.0, "Decoupled weight decay", low=0, traced=True)
    grad_clip: float = setting(1.0, "Largest gradient norm", low=1e-12, traced=True)
    clip_each: bool = setting(False, "Clip each array's gradient on its own, not all as one")

    digest: bool = setting(
        False,
        "The network reads a digest of each observation, from which it learns sooner",
        applies=(
            capability("Digested", "a digest of its observations"),
            Condition("a network that reads no picture", lambda run: run.net != "cnn"),
        ),
    )
    hide_action: bool = setting(
        False,
        "Leave the last move out of the observation",
        applies=capability("HidesLastMove", "a view without the last move"),
    )
    other_play: bool = setting(
        False,
        "Each seat sees each game through a random symmetry",
        applies=capability("Symmetric", "a symmetry"),
    )
    aux_weight: float = setting(
        0.0, "Weight of the auxiliary loss on the game's labels", low=0, applies=_LABELS
    )
    aux_labels: str | None = setting(
        None,
        "Which kind of label; none: the game's first",
        applies=(
            _LABELS,
            Condition(
                "aux_weight above 0, or a policy to start from",
                lambda run: run.aux_weight or run.init,
                kept=True,
            ),
        ),
    )
    extra_loss: str | Callable[..., Any] | None = setting(  # noqa: RUF009
        None,
        "A loss term of your own, as package.module:function of (outputs, batch)",
        imports=True,
    )
    extra_weight: float = setting(
        1.0,
        "Weight of that term",
        low=0,
        traced=True,
        applies=Condition("a function as extra_loss=", lambda run: run.extra_loss),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_order("penalty_start", "penalty_end")
        if self.sign_rewards and self.penalty_end:
            raise UserError("sign_rewards=true leaves no penalty to phase in. Set penalty_end=0.")
        if self.sign_rewards and self.shaping_end:
            raise UserError("sign_rewards=true leaves no shaping to fade out. Set shaping_end=0.")
        if self.independent and self.stepping == "mover":
            raise UserError(
                "with sharing=independent a seat cannot take its target from the next mover's "
                "network, so it needs stepping=all."
            )

    @property
    def independent(self) -> bool:
        """Say whether each seat has its own network."""
        return self.sharing == "independent"

    @property
    def extra_function(self) -> Callable[..., Any] | None:
        """Return the function that `extra_loss` is or names, if any."""
        if (function := self.extra_loss) is None:
            return None
        if isinstance(function, str):
            function = registry.load_users(function, "extra_loss")
        if not callable(function) or isinstance(function, type):
            raise UserError(
                f"extra_loss={spell(self.extra_loss)} is not a function of (outputs, batch)."
            )
        return function

    def _check_order(self, smaller: str, larger: str) -> None:
        low, high = getattr(self, smaller), getattr(self, larger)
        if low > high:
            raise UserError(f"{smaller}={low} must not exceed {larger}={high}.")


@with_conditions(
    **ONE_NETWORK,
    state=never("this learner has no central critic and no mixer"),
    sharing=never(_ONE_FOR_ALL, harmless=("shared",)),
    sizes_per_seat=never(_ONE_FOR_ALL),
)
@dataclasses.dataclass(frozen=True, kw_only=True)
class SingleNetworkConfig(CoreConfig):
    """Subclass these settings for a learner of your own, whose seats share its only network."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.independent:
            raise UserError(f"{_ONE_FOR_ALL}, so it needs sharing=shared.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class MinibatchConfig:
    """Mix these settings into those of a learner that calls `run_epochs`."""

    epochs: int = setting(1, "Passes over each rollout", low=1, high=1024)
    minibatch_size: int = setting(
        256, "Seats' steps in one gradient step; 0: the whole rollout", low=0, high=MOST
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class PrivilegedConfig:
    """This setting belongs to the learners whose value can see what a seat cannot."""

    privileged_width: int = setting(
        0,
        "Units of a training-only layer that corrects the value by what the seat cannot see",
        low=0,
        high=WIDEST,
        applies=capability("Privileged", "privileged features"),
    )
