"""Fitting the arrays of an older checkpoint to today's state."""

import re
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

# A parameter's first moment is named <optimiser>/inner_states/<adam or muon>/.../mu/<parameter>.
_MOMENT = re.compile(r"(.*/inner_states)/(adam|muon)/(inner_state/0)/mu(/.*)")
_ADAM_SQUARES_DECAY = 0.999
_MUON_DECAY = 0.95


def regroup_moments(arrays: Mapping[str, np.ndarray], like: Any) -> dict[str, np.ndarray]:
    """Return `arrays` with each parameter's moments under the optimiser that `like` gives it.

    Muon once took every array with two axes, and left stacked kernels to Adam. A parameter that
    changes sides keeps its momentum. Arrays that already fit stay as they are.
    """
    moved = dict(arrays)
    for path, leaf in jax.tree.leaves_with_path(like):
        name = jax.tree_util.keystr(path, simple=True, separator="/")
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
