"""Fitting the arrays of an older checkpoint to today's state."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from .._io.tensor_file import named_leaves

_RENAMED_IN_3 = {
    "^(actors|history|replay/items/steps)/sight/": r"\1/observation/",
    r"/observation/(labels|temperature|state|unseen)\b": r"/observation/extras/\1",
    "^(history|replay/items/steps)/(target|usable)$": r"\1/extras/\2",
    "^actors/temperament/(rung|temperature)$": r"actors/draws/exploration/\1",
    "^actors/temperament/": "actors/draws/",
    "^actors/others/": "actors/partners/",
    "^model/target_params/": "target/network/",
    "^critic/target_params/": "target/mixer/",
    "^stale/0/0/": "stale/online/network/",
    "^stale/0/1/": "stale/online/mixer/",
    "^stale/1/0/": "stale/target/network/",
    "^stale/1/1/": "stale/target/mixer/",
    "^belief/": "collector/",
    "^value_units/": "value_norm/",
}
_ADDED = re.compile(
    "^hyper/|/observation/acting$|^actors/game/(released$|forecast/|settled_profit$|extras/)"
)
# A parameter's first moment is named <optimiser>/inner_states/<adam or muon>/.../mu/<parameter>.
_MOMENT = re.compile(r"(.*/inner_states)/(adam|muon)/(inner_state/0)/mu(/.*)")
_ADAM_SQUARES_DECAY = 0.999
_MUON_DECAY = 0.95


def current_names(names: Collection[str], version: int) -> dict[str, str]:
    """Map each of the array `names` in a checkpoint of format `version` to its name today.

    Before version 3 all of our learners shared one state. That of a user's own is left alone.
    """
    if version >= 3 or not {"actors/sight/obs", "model/gradient_steps"} <= set(names):
        return {name: name for name in names}
    has_critic = "kl_scale" in names or "filters/belief" in names
    rules = _RENAMED_IN_3 if has_critic else _RENAMED_IN_3 | {"^critic/": "mixer/"}

    def renamed(name: str) -> str:
        for old, new in rules.items():
            name = re.sub(old, new, name)
        return name

    return {name: renamed(name) for name in names}


def added_fields(arrays: Mapping[str, np.ndarray], like: Any) -> dict[str, np.ndarray]:
    """Return the arrays that `like` has gained since `arrays` were saved, with harmless values.

    The runner sets each traced setting from config.yaml. No older run reads the other fields.
    """
    return {
        name: np.ones(leaf.shape, leaf.dtype)
        for name, leaf in named_leaves(like).items()
        if name not in arrays and _ADDED.search(name)
    }


def regroup_moments(arrays: Mapping[str, np.ndarray], like: Any) -> dict[str, np.ndarray]:
    """Return `arrays` with each parameter's moments under the optimiser that `like` gives it.

    Muon once took every array with two axes, and left stacked kernels to Adam. A parameter that
    changes sides keeps its momentum. Arrays that already fit stay as they are.
    """
    moved = dict(arrays)
    for name, leaf in named_leaves(like).items():
        if name in arrays or not (found := _MOMENT.fullmatch(name)):
            continue
        owner, side, inner, parameter = found.groups()
        adam, muon = f"{owner}/adam/{inner}", f"{owner}/muon/{inner}"
        old = f"{muon if side == 'adam' else adam}/mu{parameter}"
        if old not in arrays or arrays[old].size != leaf.size:
            continue
        moved[name] = moved.pop(old).reshape(leaf.shape)
        if side == "muon":
            del moved[f"{adam}/nu{parameter}"]
        else:
            moved[f"{adam}/nu{parameter}"] = _squares(moved[name], arrays[f"{adam}/count"])
    return moved


def _squares(momentum: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Estimate Adam's second moment after `count` steps, which Muon does not keep.

    Zeros would make the next steps many times too long. The estimate takes the momentum for an
    average of pure noise, so its errors make the steps shorter.
    """
    steps = np.maximum(count, 1).reshape(count.shape + (1,) * (momentum.ndim - count.ndim))
    kept = (1 - _MUON_DECAY) / (1 + _MUON_DECAY) * (1 - _MUON_DECAY ** (2 * steps))
    variance = np.mean(np.square(momentum), axis=-1, keepdims=True) / kept
    return np.full_like(momentum, variance * (1 - _ADAM_SQUARES_DECAY**steps))
