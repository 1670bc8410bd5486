"""The checkpoint: a program's state, and the ledger that the host keeps beside it."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from ..tensor_file import load_arrays, restore_tree, save_tree
from . import hosts

FORMAT_VERSION = 1


@dataclasses.dataclass
class Ledger:
    """The host's part of a checkpoint. Python numbers neither wrap nor stop growing."""

    updates: int = 0
    seconds: float = 0.0  # wall time, over all sittings
    training_seconds: float = 0.0
    reports: int = 0
    best: dict[str, float] = dataclasses.field(default_factory=dict)  # score by seed
    unreported_updates: int = 0
    unreported: dict[str, list[float]] = dataclasses.field(default_factory=dict)  # metric sums
    diverged: dict[str, str] = dataclasses.field(default_factory=dict)  # the cause, by seed


@hosts.leader_only
def write(file: Path, state: Any, ledger: Ledger) -> None:
    """Replace the checkpoint in `file`."""
    save_tree(file, state, "checkpoint", FORMAT_VERSION, {"ledger": dataclasses.asdict(ledger)})


def read_ledger(file: Path) -> Ledger:
    """Return the ledger in `file`, or a fresh one if there is no such file."""

    def read() -> dict[str, Any]:
        return load_arrays(file, "checkpoint", FORMAT_VERSION)[0]["ledger"] if file.exists() else {}

    return Ledger(**hosts.from_leader(read))


def read(file: Path, like: Any) -> tuple[Any, Ledger]:
    """Return the state in `file`, on the host and in the structure of `like`, and its ledger."""
    header, arrays = load_arrays(file, "checkpoint", FORMAT_VERSION)
    # The runner sets every traced value from config.yaml, so a newer setting may be missing.
    blanks = {f"hyper/{k}": np.zeros(x.shape, x.dtype) for k, x in like.hyper.items()}
    return restore_tree(file, blanks | arrays, like), Ledger(**header["ledger"])
