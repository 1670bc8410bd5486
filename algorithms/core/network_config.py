"""The keys that choose a learner's network and set its sizes."""

import contextlib
import dataclasses
from pathlib import Path
from typing import Any

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import LearnerConfig, setting
from jaxmarl_coop.settings.conditions import Condition, capability, one_of

WIDEST = 2**16
_DEEPEST = 32
_BF16_FLAGS = {"avx512_bf16", "amx_bf16"}

MLP = one_of("net", "mlp", "cnn")
HEADS = Condition("net=mlp, cnn or your own feature module", lambda run: run.our_heads)
FRESH = Condition("new weights, so init=none", lambda run: run.init is None)
# For the learners whose only network is the one that `net` names.
ONE_NETWORK: dict[str, Condition | tuple[Condition, ...]] = {
    "hidden": MLP.suggesting("width"),
    "layer_norm": MLP,
    "head_gain": (HEADS, FRESH),
}
_EQUIVARIANT = one_of("net", "equivariant").suggesting("hidden", "width")
_CNN = one_of("net", "cnn")


class _ResolvedFields(tuple[tuple[str, Any], ...]):
    """A Config has filled in these fields for `net`, so its copy with another one drops them."""

    net: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class NetworkConfig(LearnerConfig):
    """These keys describe the network of one seat."""

    net: Any = setting(  # noqa: RUF009
        "mlp",
        "The network: one of ours, or your own flax module as package.module:Name",
        choices=("mlp", "cnn", "lstm", "publ-lstm", "ffwd", "equivariant"),
        common=True,
        imports=True,
    )
    net_fields: tuple[tuple[str, Any], ...] = setting(
        (),
        "A field of your own network",
        prefix="net",
        applies=Condition("net=package.module:Name", lambda run: ":" in run.net),
    )
    channels: tuple[int, ...] = setting(
        (16, 32), "Channels of each convolution", low=1, high=WIDEST, applies=_CNN, common=True
    )
    kernel_size: tuple[int, ...] = setting(
        (3,), "The side of each convolution's kernel, or one for all", low=1, high=64, applies=_CNN
    )
    stride: tuple[int, ...] = setting(
        (1,), "The stride of each convolution, or one for all", low=1, high=64, applies=_CNN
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
        0, "Units of a layer in each head", low=0, high=WIDEST, applies=HEADS.suggesting("width")
    )
    head_gain: float = setting(0.1, "Scales the heads' initial weights", low=1e-6)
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
    row_width: int = setting(
        64, "Units that read each row of the grouped view", low=1, high=WIDEST, applies=_EQUIVARIANT
    )
    slot_width: int = setting(
        0,
        "Units of memory for each slot, such as a card's, which follow its item as it moves",
        low=0,
        high=1024,
        applies=(
            _EQUIVARIANT.suggesting(),
            capability("Slotted", "slots that a memory can follow"),
            Condition(
                "a view that can show how slots move, as the digest can, and hide_action=false",
                lambda run: run.env.slot_layout() and not getattr(run, "hide_action", False),
            ),
        ),
    )
    memory: str = setting(
        "none",
        "A recurrent layer before the heads",
        choices=("none", "gru"),
        applies=dataclasses.replace(HEADS, harmless=("none",)),
    )
    memory_width: int = setting(
        32,
        "Units of the GRU, or of the equivariant network's gated memory",
        low=0,
        high=WIDEST,
        applies=Condition(
            "net=equivariant, or memory=gru",
            lambda run: run.net == "equivariant" or (run.memory == "gru" and run.our_heads),
            ("hidden", "width"),
        ),
    )
    precision: str = setting(
        "f32",
        "The number format in which layers multiply; auto picks bf16 on a CPU that is faster in it",
        choices=("f32", "bf16", "auto"),
    )
    input_scale: float | None = setting(
        None, "Multiplies every observation; none uses the game's own scale", low=1e-12
    )

    def __post_init__(self) -> None:
        if isinstance(self.net_fields, _ResolvedFields) and self.net_fields.net != self.net:
            object.__setattr__(self, "net_fields", ())
        super().__post_init__()
        if not isinstance(self.net, str) or ":" in self.net:
            self._resolve_module()
        if self.precision == "auto":  # Settled here, so that a run's config.yaml repeats it.
            object.__setattr__(self, "precision", _fastest_precision())
        self._check_depth("hidden")
        self._check_depth("channels")
        if not self.channels:
            raise UserError("channels needs at least one convolution. For none, set net=mlp.")
        for name in ("kernel_size", "stride"):
            if len(getattr(self, name)) not in (1, len(self.channels)):
                raise UserError(
                    f"{name} must list one value, or one for each of the {len(self.channels)} "
                    "convolutions in channels."
                )
        if self.memory == "gru" and self.our_heads and not self.memory_width:
            raise UserError("memory=gru needs memory_width above 0, such as memory_width=32.")

    @property
    def our_heads(self) -> bool:
        """Whether the network ends in the heads of `mlp`, which can be noisy or categorical."""
        if ":" not in self.net:
            return self.net in ("mlp", "cnn")
        from jaxmarl_coop.networks import Network, user_modules

        return not issubclass(user_modules.module_class(self.net), Network)

    def _resolve_module(self) -> None:
        """Replace a user's module by its name and all its fields, as config.yaml records them."""
        # Imported only now, because `--help` should not wait for JAX.
        from jaxmarl_coop.networks.user_modules import resolve_module

        name, fields = resolve_module(self.net, dict(self.net_fields))
        resolved = _ResolvedFields(sorted(fields.items()))
        resolved.net = name
        object.__setattr__(self, "net", name)
        object.__setattr__(self, "net_fields", resolved)

    def _check_depth(self, name: str) -> None:
        if (depth := len(getattr(self, name))) > _DEEPEST:
            raise UserError(f"{name} may list at most {_DEEPEST} layers, not {depth}.")


def _fastest_precision() -> str:
    """Return "bf16" if the CPU has instructions for it. Any other loses time on the rounding."""
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open() as file:
        if _BF16_FLAGS & set(file.read(2**13).split()):
            return "bf16"
    return "f32"
