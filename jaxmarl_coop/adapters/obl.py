"""The released off-belief-learning checkpoints (arXiv:2103.04000), from safetensors files.

Two layouts are read: JaxMARL's conversion, and the original's state dictionary under its own names.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import jax
import numpy as np
import safetensors

from .. import registry
from ..capabilities import Labelled, PublicPart
from ..env import Discrete
from ..errors import UserError
from ..network_policy import NetworkPolicy
from ..networks.lstm import PublicLstm
from ..settings import user_path

MAX_BYTES = 2**30
_VIEW, _LAYERS, _GATES = "v0", 2, "ifgo"

# Our layers, with their names in JaxMARL's layout and in the original's.
_PLAIN = {
    **{f"private_{i}": (f"priv_net_dense_{i}", f"priv_net.{2 * i}") for i in range(3)},
    "encoder_0": ("publ_net_dense_0", "publ_net.0"),
    "advantage": ("fc_a", "fc_a"),
}
_UNPLAYED = {"value": ("fc_v", "fc_v"), "labels": ("pred_1st", "pred_1st")}
# A released state dictionary has these layers too. Its authors' loader drops them, and no others
# (pyhanabi/tools/obl_model.py in facebookresearch/hanabi_SAD).
_DROPPED = {
    f"{layer}.{part}"
    for layer in ("core_ffn.1", "core_ffn.3", "pred_2nd", "pred_t")
    for part in ("weight", "bias")
}


def import_policy(path: str | os.PathLike[str]) -> NetworkPolicy:
    """Read the two-player Hanabi policy in a released file.

    Heads that play does not need may be absent, and are then zero. The layers that the authors'
    loader drops are dropped. Any other missing, extra or misshapen tensor is refused.
    """
    file = user_path(path)
    tensors = _Tensors(file, _read(file))
    env: Any = registry.make("hanabi", observation=_VIEW)
    network = PublicLstm(
        inputs=env.observation_spec.shape[0],
        actions=cast(Discrete, env.action_spec).n,
        label_shape=cast(Labelled, env).label_shapes()["trinary"],
        width=tensors.width(),
        layers=_LAYERS,
        public_start=cast(PublicPart, env).public_start(),
    )
    like = jax.eval_shape(lambda: network.init_params(jax.random.key(0)))["params"]
    params = {name: tensors.layer(name, layer["kernel"].shape) for name, layer in like.items()}
    tensors.refuse_rest()
    return NetworkPolicy({"params": params}, network, env, _VIEW)


class _Tensors:
    """A _Tensors hands out each of a file's arrays once, so that those left over are known."""

    def __init__(self, file: Path, arrays: Mapping[str, np.ndarray]) -> None:
        self._file = file
        self._left = {name.removeprefix("online_net."): array for name, array in arrays.items()}
        self._flax = any(name.startswith("params,") for name in arrays)

    def width(self) -> int:
        name = "params,publ_net_dense_0,bias" if self._flax else "publ_net.0.bias"
        if not np.size(self._left.get(name, ())):
            raise UserError(f"{self._file} is no publ-lstm checkpoint: it lacks the tensor {name}.")
        return self._left[name].size

    def layer(self, ours: str, shape: tuple[int, int]) -> dict[str, np.ndarray]:
        if ours.startswith("lstm"):
            _, side, number = ours.split("_")
            return self._lstm(side, number, shape)
        flax, torch = (_PLAIN | _UNPLAYED)[ours]
        kernel = f"params,{flax},kernel" if self._flax else f"{torch}.weight"
        bias = f"params,{flax},bias" if self._flax else f"{torch}.bias"
        if ours in _UNPLAYED and not {kernel, bias} & self._left.keys():
            return {"kernel": np.zeros(shape, "f"), "bias": np.zeros(shape[1:], "f")}
        return {"kernel": self._take(kernel, shape), "bias": self._take(bias, shape[1:])}

    def refuse_rest(self) -> None:
        rest = self._left.keys() - _DROPPED
        for name in sorted(name for name in rest if not name.startswith("target_net.")):
            raise UserError(f"{self._file} has the unexpected tensor {name}.")

    def _lstm(self, side: str, layer: str, shape: tuple[int, int]) -> dict[str, np.ndarray]:
        if not self._flax:
            end = f"{side[0]}h_l{layer}"
            kernel = self._take(f"lstm.weight_{end}", shape)
            return {"kernel": kernel, "bias": self._take(f"lstm.bias_{end}", shape[1:])}
        names, width = [f"params,lstm,l{layer},{side[0]}{gate}" for gate in _GATES], shape[0]
        kernel = np.hstack([self._take(f"{name},kernel", (width, width)) for name in names])
        if side == "input":  # The hidden side's bias holds the sum of both.
            return {"kernel": kernel, "bias": np.zeros(shape[1:], "f")}
        bias = np.hstack([self._take(f"{name},bias", (width,)) for name in names])
        return {"kernel": kernel, "bias": bias}

    def _take(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        """Remove an array and return it as float32 of `shape`, transposing PyTorch's matrices."""
        if name not in self._left:
            raise UserError(f"{self._file} lacks the tensor {name}.")
        array, wanted = self._left.pop(name), shape if self._flax else shape[::-1]
        if array.shape != wanted:
            raise UserError(
                f"{self._file} has {name} of shape {list(array.shape)}, not {list(wanted)} as in a "
                "two-player model."
            )
        if not np.isfinite(array := array.astype(np.float32)).all():
            raise UserError(f"{self._file} is damaged: {name} is not finite.")
        return array if self._flax else array.T


def _read(file: Path) -> dict[str, np.ndarray]:
    if not file.is_file():
        raise UserError(f"there is no file at {file}.")
    if file.stat().st_size > MAX_BYTES:
        raise UserError(f"{file} is larger than 1 GiB, the limit for a checkpoint to import.")
    try:
        with safetensors.safe_open(file, "numpy") as opened:
            return {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise UserError(
            f"{file} is not a safetensors file ({error}). A .pthw file is a pickle, which is never "
            "loaded: save its state dictionary with safetensors.torch.save_file first."
        ) from None
