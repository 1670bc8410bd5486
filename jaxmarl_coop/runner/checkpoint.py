"""A checkpoint holds the learner's state, and the progress that the host counts beside it.

Each process writes the rows of its own devices, so a run of one process has one file. The leader's
file holds the progress and names the shards, which are the other processes' files. Those go into a
new folder, and the leader's file is replaced once all are whole. So after a kill at any moment it
names one consistent checkpoint.
"""

import dataclasses
import functools
import secrets
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np

from .._io.tensor_file import load_arrays, load_header, restore_tree, save_tree
from ..errors import UserError
from . import hosts, migrations

# Version 1 has no shards and no evaluations. Version 3 renames the progress and some arrays.
FORMAT_VERSION = 3
_KIND, _SHARD_KIND = "checkpoint", "checkpoint shard"

Arrays = dict[str, np.ndarray]


@dataclasses.dataclass
class Progress:
    """A Progress says how far a run has come, in Python numbers, which never overflow."""

    updates: int = 0
    seconds: float = 0.0  # wall time, including that before any resume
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
    """This says how a saved state is split between processes. By default it is one file."""

    processes: int = 1
    save: int = 0  # a random number that tells this save's shards from those of any other


class Checkpoint:
    """A Checkpoint reads and writes one checkpoint file, which need not exist yet.

    Its arrays are read and checked once, by whichever method needs them first. They stay in memory
    only until `take` hands them over. Every process calls the same methods in the same order.
    """

    def __init__(self, file: Path) -> None:
        self.file = file
        self._shard_home = file.with_suffix(".shards")
        self._held: Arrays = {}  # this process's rows

    def exists(self) -> bool:
        """Return whether the checkpoint has been written."""
        return self.file.exists()

    @functools.cached_property
    def progress(self) -> Progress:
        """The progress in the file's header, or a fresh one. `write` saves it as it then is."""
        header = hosts.from_leader(lambda: self._header if self.exists() else {})
        try:  # Before version 3 the entry had another name.
            return Progress(**header.get("progress", header.get("ledger", {})))
        except TypeError:
            raise UserError(f"{self.file} is damaged: its progress cannot be read.") from None

    @property
    def held_bytes(self) -> int:
        """The size of the arrays that have been read and not yet taken."""
        return sum(array.nbytes for array in self._held.values())

    def stored(self, field: str) -> Arrays:
        """Return the first device's and seed's arrays within `field`, by their paths from there."""
        if hosts.leads():
            arrays = self._own_rows()
        else:  # The first device is not among this process's own.
            arrays = load_arrays(self.file, _KIND, FORMAT_VERSION, lambda _: slice(1))[1]
        named, start = self._renamed(arrays), f"{field}/"
        # Copies, or a learner that keeps them would keep every other row alive.
        return {
            k.removeprefix(start): x[0, 0].copy() for k, x in named.items() if k.startswith(start)
        }

    def state(self, like: Any) -> Any:
        """Return this process's rows of the state, on the host, or refuse a file that does not fit.

        `like` has the shapes of the whole state. Any number of processes may have written the file.
        """
        return hosts.in_every_process(lambda: self._fitted(like))

    def take(self, like: Any) -> Any:
        """Return `state(like)` and forget the arrays, so that the caller alone holds them."""
        state, self._held = self.state(like), {}
        return state

    def write(self, state: Any) -> None:
        """Replace the checkpoint with `progress` and with each process's own rows of `state`."""
        progress, shards = self.progress, _Shards()
        if hosts.count() > 1:
            shards = _Shards(hosts.count(), hosts.from_leader(lambda: secrets.randbits(32)))
        hosts.in_every_process(lambda: self._write_shard(state, shards))
        hosts.from_leader(lambda: self._commit(state, progress, shards))
        self._held = {}
        vars(self).pop("_header", None)

    @functools.cached_property
    def _header(self) -> dict[str, Any]:
        return load_header(self.file, _KIND, FORMAT_VERSION)

    def _shard_file(self, shards: _Shards, process: int) -> Path:
        return self._shard_home / f"{shards.save:08x}" / f"process-{process}.safetensors"

    def _write_shard(self, state: Any, shards: _Shards) -> None:
        if not hosts.leads() and self.file.parent.is_dir():  # `_commit` explains a missing one.
            file = self._shard_file(shards, hosts.index())
            file.parent.mkdir(parents=True, exist_ok=True)
            header = {"save": shards.save, "process": hosts.index()}
            save_tree(file, state, _SHARD_KIND, FORMAT_VERSION, header)

    def _commit(self, state: Any, progress: Progress, shards: _Shards) -> None:
        """Make the new shards the checkpoint, and then remove those of all other saves."""
        others = [self._shard_file(shards, process) for process in range(1, shards.processes)]
        if not all(other.is_file() for other in others):
            raise UserError(
                f"the processes do not all see the same {self.file.parent}, so the run cannot be "
                "saved. Choose an out= on a file system that they share."
            )
        header = {"progress": dataclasses.asdict(progress), "shards": dataclasses.asdict(shards)}
        save_tree(self.file, state, _KIND, FORMAT_VERSION, header)
        home = self._shard_home
        for stale in set(home.iterdir()) - {others[0].parent} if others else [home]:
            shutil.rmtree(stale, ignore_errors=True)

    def _fitted(self, like: Any) -> Any:
        rows = len(hosts.own_rows(jax.tree.leaves(like)[0].shape[0]))
        like = jax.tree.map(lambda x: jax.ShapeDtypeStruct((rows, *x.shape[1:]), x.dtype), like)
        arrays = self._renamed(self._own_rows())
        arrays |= migrations.added_fields(arrays, like)
        return restore_tree(self.file, migrations.regroup_moments(arrays, like), like)

    def _own_rows(self) -> Arrays:
        """Return this process's rows of every array, reading them unless they are held."""
        if not self._held:
            shards = _Shards(**self._header.get("shards", {}))
            first = hosts.index() * shards.processes // hosts.count()
            last = ((hosts.index() + 1) * shards.processes - 1) // hosts.count()
            arrays, *later = (self._read_shard(shards, i) for i in range(first, last + 1))
            for name in arrays if later else ():
                arrays[name] = np.concatenate([arrays[name], *(part.pop(name) for part in later)])
            self._held = arrays
        return self._held

    def _read_shard(self, shards: _Shards, writer: int) -> Arrays:
        """Return those of this process's rows that the process `writer` has saved."""

        def rows(each: int) -> slice:
            own, before = hosts.own_rows(each * shards.processes), writer * each
            return slice(max(own.start - before, 0), max(own.stop - before, 0))

        file = self._shard_file(shards, writer) if writer else self.file
        header, arrays = load_arrays(file, _SHARD_KIND if writer else _KIND, FORMAT_VERSION, rows)
        if writer and (header.get("save"), header.get("process")) != (shards.save, writer):
            raise UserError(f"{file} belongs to another checkpoint than {self.file}.")
        return arrays

    def _renamed(self, arrays: Arrays) -> Arrays:
        names = migrations.current_names(arrays, self._header["format_version"])
        return {names[name]: array for name, array in arrays.items()}
