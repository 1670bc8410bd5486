"""The settings that both cores have."""

import contextlib
import dataclasses
from pathlib import Path
from typing import ClassVar

from jaxmarl_coop.conditions import Condition, above, capability, one_of
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.learner_config import LearnerConfig
from jaxmarl_coop.settings import setting

MOST = 2**30  # Sizes index with 32-bit integers.
WIDEST = 2**16
_DEEPEST = 32
_BF16_FLAGS = {"avx512_bf16", "amx_bf16"}

MLP = one_of("net", "mlp")
FRESH = Condition("new weights, so init=none", lambda run: run.init is None)
GLOBAL_STATE = dataclasses.replace(
    capability("GlobalState", "a global state"), harmless=("auto", "observations")
)
MINIBATCHES = above("minibatch_size")
# For the learners whose only network is the one that `net` names.
ONE_NETWORK: dict[str, Condition | tuple[Condition, ...]] = {
    "hidden": MLP.suggesting("width"),
    "layer_norm": MLP,
    "head_gain": (MLP, FRESH),
}
_EQUIVARIANT = one_of("net", "equivariant").suggesting("hidden", "width")
_LABELS = capability("Labelled", "labels for an auxiliary loss")
_PENALTY = capability("PhasedPenalty", "a penalty to phase in")


@dataclasses.dataclass(frozen=True, kw_only=True)
class CoreConfig(LearnerConfig):
    """General defaults, for any game; presets refine them.

    Each core adds the conditions of `hidden`, `layer_norm`, `head_gain` and `state`, which depend
    on its critic or mixer.
    """

    learner: ClassVar[str]  # The class that takes these settings, as `core.module:Name`.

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

    net: str = setting(
        "mlp",
        "The network",
        choices=("mlp", "lstm", "publ-lstm", "ffwd", "equivariant"),
        common=True,
    )
    hidden: tuple[int, ...] = setting(
        (64, 64), "Units in each hidden layer", low=1, high=WIDEST, common=True
    )
    layer_norm: bool = setting(False, "Normalise the hidden layers")
    linear_width: int = setting(
        0,
        "Units of a linear layer after the hidden ones",
        low=0,
        high=WIDEST,
        applies=MLP.suggesting("width"),
    )
    head_width: int = setting(
        0, "Units of a layer in each head", low=0, high=WIDEST, applies=MLP.suggesting("width")
    )
    head_gain: float = setting(0.1, "Scales the outputs' first weights", low=1e-6)
    width: int = setting(
        64,
        "Units in each layer",
        low=1,
        high=WIDEST,
        applies=one_of("net", "lstm", "publ-lstm", "ffwd", "equivariant").suggesting("hidden"),
        common=True,
    )
    layers: int = setting(
        1,
        "LSTM layers",
        low=1,
        high=16,
        applies=one_of("net", "lstm", "publ-lstm").suggesting("hidden"),
    )
    row_width: int = setting(64, "Units for each row", low=1, high=WIDEST, applies=_EQUIVARIANT)
    memory_width: int = setting(32, "Gated memory units", low=0, high=WIDEST, applies=_EQUIVARIANT)
    precision: str = setting(
        "f32",
        "The inputs of the networks' matrix products; auto: bf16 on a CPU that is faster with it",
        choices=("f32", "bf16", "auto"),
    )
    input_scale: float | None = setting(
        None, "Multiplies every observation; none: what the game suggests", low=1e-12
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

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.precision == "auto":  # Settled here, so that a run's config.yaml repeats it.
            object.__setattr__(self, "precision", _fastest_precision())
        self._check_order("penalty_start", "penalty_end")
        self._check_depth("hidden")
        if self.sign_rewards and self.penalty_end:
            raise UserError("sign_rewards=true leaves no penalty to phase in. Set penalty_end=0.")
        if self.independent and self.stepping == "mover":
            raise UserError(
                "with sharing=independent a seat cannot take its target from the next mover's "
                "network, so it needs stepping=all."
            )

    @property
    def independent(self) -> bool:
        """Whether each seat has its own network."""
        return self.sharing == "independent"

    def _check_order(self, smaller: str, larger: str) -> None:
        low, high = getattr(self, smaller), getattr(self, larger)
        if low > high:
            raise UserError(f"{smaller}={low} must not exceed {larger}={high}.")

    def _check_depth(self, name: str) -> None:
        if (depth := len(getattr(self, name))) > _DEEPEST:
            raise UserError(f"{name} may list at most {_DEEPEST} layers, not {depth}.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class PassesConfig(CoreConfig):
    """The settings of a learner that uses each rollout once, and keeps no replay."""

    epochs: int = setting(1, "Passes over each rollout", low=1, high=1024)
    minibatch_size: int = setting(
        256, "Seats' steps in one gradient step; 0: the whole rollout", low=0, high=MOST
    )


def _fastest_precision() -> str:
    """A CPU without instructions for bfloat16 only loses time on the rounding."""
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open() as file:
        if _BF16_FLAGS & set(file.read(2**13).split()):
            return "bf16"
    return "f32"
