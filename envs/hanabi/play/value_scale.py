"""What a network's outputs for the moves mean. Only the settings of its run say so."""

import contextlib
from typing import Literal, NamedTuple

import numpy as np

from jaxmarl_coop import registry
from jaxmarl_coop._io.yaml_file import read_yaml
from jaxmarl_coop.errors import UserError

_RUNS_POLICIES = ("policy.safetensors", "best.safetensors")


class ValueScale(NamedTuple):
    """A ValueScale says how to show a network's outputs: Q-values, logits, or an unknown kind."""

    unit: Literal["points", "probability", "raw"] = "raw"  # for those three, in turn
    reward_scale: float = 1.0  # the Q-value of one point

    def convert(self, outputs: np.ndarray) -> np.ndarray:
        """Return the legal moves' probabilities, or else how far each one lies below the best."""
        below = np.nan_to_num(outputs - outputs.max())
        if self.unit == "probability":
            return np.exp(below) / np.exp(below).sum()
        return below / self.reward_scale


def value_scale_of(policy: str) -> ValueScale:
    """Return the scale of the policy that a user has named, from the config.yaml of its run."""
    path = registry.run_path(policy)
    folder = path.parent if path.name in _RUNS_POLICIES else path
    run = folder.parent if folder.name.startswith("seed-") else folder
    with contextlib.suppress(UserError, TypeError, ValueError):
        settings = read_yaml(run / "config.yaml", 4, "a file of settings")
        # Only Q-learners have `method`, and QMIX's mixer leaves a seat's own values unscaled.
        if settings.get("method") in ("iql", "vdn"):
            return ValueScale("points", float(settings.get("reward_scale", 1)))
        if "greedy" in settings:  # Only learners of logits may choose between best and sampled.
            return ValueScale("probability")
    return ValueScale()
