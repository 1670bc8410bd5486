"""The keys that choose a learner's network and set its sizes."""

import contextlib
import dataclasses
from pathlib import Path

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import setting
from jaxmarl_coop.settings.conditions import Condition, one_of
from jaxmarl_coop.settings.learner_config import LearnerConfig

WIDEST = 2**16
_DEEPEST = 32
_BF16_FLAGS = {"avx512_bf16", "amx_bf16"}

MLP = one_of("net", "mlp")
FRESH = Condition("new weights, so init=none", lambda run: run.init is None)
# For the learners whose only network is the one that `net` names.
ONE_NETWORK: dict[str, Condition | tuple[Condition, ...]] = {
    "hidden": MLP.suggesting("width"),
    "layer_norm": MLP,
    "head_gain": (MLP, FRESH),
}
_EQUIVARIANT = one_of("net", "equivariant").suggesting("hidden", "width")


@dataclasses.dataclass(frozen=True, kw_only=True)
class NetworkConfig(LearnerConfig):
    """These keys describe the network of one seat."""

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

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.precision == "auto":  # Settled here, so that a run's config.yaml repeats it.
            object.__setattr__(self, "precision", _fastest_precision())
        self._check_depth("hidden")

    def _check_depth(self, name: str) -> None:
        if (depth := len(getattr(self, name))) > _DEEPEST:
            raise UserError(f"{name} may list at most {_DEEPEST} layers, not {depth}.")


def _fastest_precision() -> str:
    """A CPU without instructions for bfloat16 only loses time on the rounding."""
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open() as file:
        if _BF16_FLAGS & set(file.read(2**13).split()):
            return "bf16"
    return "f32"
