"""The checkpoint: a program's state, and the ledger that the host keeps beside it.

Each process writes the rows of its own devices, so a run of one process has one file. The leader's
file holds the ledger and names the shards, which are the other processes' files. Those go into a
new folder, and the leader's file is replaced once all are whole. So after a kill at any moment it
names one consistent checkpoint.
"""

import dataclasses
import secrets
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np

from .._io.tensor_file import load_arrays, load_header, restore_tree, save_tree
from ..errors import UserError
from . import hosts
from .migrations import regroup_moments

FORMAT_VERSION = 2  # Version 1 has no shards, and no evaluations in its ledger.
_KIND, _SHARD_KIND = "checkpoint", "checkpoint shard"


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
    # Those made since the last update, so that a run that is stopped among them repeats none.
    evaluations: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class _Shards:
    """How one saved state is split between processes. The defaults describe a single file."""

    processes: int = 1
    save: int = 0  # a random number that tells this save's shards from those of any other

    def file(self, leaders: Path, process: int) -> Path:
        """Return where `process` keeps its rows, given the leader's file."""
        own = _shard_home(leaders) / f"{self.save:08x}" / f"process-{process}.safetensors"
        return own if process else leaders


def write(file: Path, state: Any, ledger: Ledger) -> None:
    """Replace the checkpoint in `file`. Every process calls this with its own rows of the state."""
    shards = _Shards()
    if hosts.count() > 1:
        shards = _Shards(hosts.count(), hosts.from_leader(lambda: secrets.randbits(32)))
    hosts.in_every_process(lambda: _write_shard(file, state, shards))
    hosts.from_leader(lambda: _commit(file, state, ledger, shards))


def read_ledger(file: Path) -> Ledger:
    """Return the ledger in `file`, or a fresh one if there is no such file."""

    def read() -> dict[str, Any]:
        if not file.exists():
            return {}
        return load_arrays(file, _KIND, FORMAT_VERSION, rows=slice(0))[0]["ledger"]

    return Ledger(**hosts.from_leader(read))


def read(file: Path, like: Any) -> tuple[Any, Ledger]:
    """Return this process's rows of the state in `file`, on the host, and the ledger.

    `like` has the shapes of the whole state. Any number of processes may have written the file.
    """
    state = hosts.in_every_process(lambda: _read_own(file, like))  # The leader checks the header.
    return state, Ledger(**load_header(file, _KIND, FORMAT_VERSION)["ledger"])


def read_field(file: Path, field: str) -> dict[str, np.ndarray]:
    """Return the arrays within the state's `field`, as the first device and seed hold them."""
    arrays, start = load_arrays(file, _KIND, FORMAT_VERSION, rows=slice(1))[1], f"{field}/"
    return {k.removeprefix(start): x[0, 0] for k, x in arrays.items() if k.startswith(start)}


def _shard_home(file: Path) -> Path:
    return file.with_suffix(".shards")


def _write_shard(file: Path, state: Any, shards: _Shards) -> None:
    if not hosts.leads() and file.parent.is_dir():  # `_commit` explains a missing one.
        (own := shards.file(file, hosts.index())).parent.mkdir(parents=True, exist_ok=True)
        save_tree(own, state, _SHARD_KIND, FORMAT_VERSION, _mark(shards, hosts.index()))


def _commit(file: Path, state: Any, ledger: Ledger, shards: _Shards) -> None:
    """Make the new shards the checkpoint, and then remove those of all other saves."""
    others = [shards.file(file, process) for process in range(1, shards.processes)]
    if not all(other.is_file() for other in others):
        raise UserError(
            f"the processes do not all see the same {file.parent}, so the run cannot be saved. "
            "Choose an out= on a file system that they share."
        )
    header = {"ledger": dataclasses.asdict(ledger), "shards": dataclasses.asdict(shards)}
    save_tree(file, state, _KIND, FORMAT_VERSION, header)
    home = _shard_home(file)
    for stale in set(home.iterdir()) - {others[0].parent} if others else [home]:
        shutil.rmtree(stale, ignore_errors=True)


def _mark(shards: _Shards, process: int) -> dict[str, int]:
    return {"save": shards.save, "process": process}


def _read_own(file: Path, like: Any) -> Any:
    devices = jax.tree.leaves(like)[0].shape[0]
    own, parts = hosts.own_rows(devices), list[dict[str, np.ndarray]]()
    shards = _Shards(**load_header(file, _KIND, FORMAT_VERSION).get("shards", {}))
    each, spare = divmod(devices, shards.processes)
    if spare:
        raise UserError(f"{file} does not fit these settings: it is not of devices={devices}.")
    for process in range(own.start // each, (own.stop - 1) // each + 1):
        # A slice that is open at the end shows a file of more devices to be misshapen.
        first, last = own.start - process * each, own.stop - process * each
        rows = slice(max(first, 0), last if last < each else None)
        path = shards.file(file, process)
        header, arrays = load_arrays(path, _SHARD_KIND if process else _KIND, FORMAT_VERSION, rows)
        if process and not _mark(shards, process).items() <= header.items():
            raise UserError(f"{path} belongs to another checkpoint than {file}.")
        parts.append(arrays)
    arrays = parts[0]
    if parts[1:]:
        arrays = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(arrays)}
    like = jax.tree.map(lambda x: jax.ShapeDtypeStruct((len(own), *x.shape[1:]), x.dtype), like)
    # The runner sets every traced value from config.yaml, so a newer setting may be missing.
    blanks = {f"hyper/{k}": np.zeros(x.shape, x.dtype) for k, x in like.hyper.items()}
    return restore_tree(file, regroup_moments(blanks | arrays, like), like)
