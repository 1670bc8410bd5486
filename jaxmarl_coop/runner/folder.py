"""Writes the files of a run's folder so that a kill at any moment harms none of them."""

import contextlib
import copy
import functools
import json
import secrets
import shlex
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock

from .._display.plots import learning_curve
from .._io.tensor_file import leftovers, write_atomically
from .._io.text_file import read_text
from ..capabilities import ReadsFiles
from ..errors import UserError
from ..settings import trust, user_path
from . import hosts, inputs
from .checkpoint import Checkpoint
from .run import Run
from .stopping import deferred_signals

CONFIG = "config.yaml"
CODE = "code.json"
SHARED = "processes.txt"  # Marks a run that several processes have shared.
_STARTING = "starting.partial"  # Marks inputs/ as ours until config.yaml is there to say so.
_LOCK = ".lock"
_CHECKPOINTS = "checkpoint*.safetensors"
_MAX_BYTES = 2**30


class RunFolder:
    """A RunFolder reads and writes the files of one run. Only the leading process writes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoint = Checkpoint(path / "checkpoint.safetensors")
        self.summary = path / "summary.json"
        self._metrics = path / "metrics.jsonl"

    @classmethod
    def new(cls, out: str | None, stem: str) -> "RunFolder":
        """Return the folder `out` unless it is in use, or without `out` a new one under runs/."""
        if out:
            folder = cls(user_path(out))
            folder.check_unused()
            return folder
        # Commands that start in the same second, on any hosts, must not choose the same name.
        name = f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"
        return cls(Path("runs", hosts.from_leader(lambda: name)))

    @property
    def resume_command(self) -> str:
        """The command that goes on with this run, quoted for a shell."""
        if "__main__" in trust.modules():  # No other program can import its game or network.
            return f"jaxmarl_coop.resume({str(self.path)!r}), where its classes are defined"
        return shlex.join(["jaxmarl-coop", "resume", str(self.path), *trust.words()])

    def part(self, first_seed: int) -> "RunFolder":
        """Return this folder with the checkpoint of a later batch of its seeds."""
        part = copy.copy(self)
        part.checkpoint = Checkpoint(self.path / f"checkpoint-seed-{first_seed}.safetensors")
        return part

    def check_unused(self) -> None:
        """Refuse a folder that holds anything."""
        hosts.from_leader(self._check_unused)

    def check_resumable(self) -> None:
        """Refuse a run that has lost its checkpoint."""
        if hosts.from_leader(self._has_lost_checkpoint):
            raise UserError(
                f"{self.checkpoint.file} is missing, so this run cannot go on. "
                f"Start a new run from its policy with init={self.path}."
            )

    def _has_lost_checkpoint(self) -> bool:
        if any(self.path.glob(_CHECKPOINTS)):
            return False
        # Only the first report comes before the first checkpoint.
        return self.summary.exists() or len({row["step"] for row in self.read_metrics()}) > 1

    def _check_unused(self) -> None:
        if (self.path / CONFIG).exists():
            raise UserError(
                f"{self.path} already holds a run. Choose another out=, "
                f"or go on with that run: {self.resume_command}"
            )
        if self.path.is_file():
            raise UserError(f"out={self.path} is a file. Name a new or empty folder.")
        copies = [self.path / inputs.FOLDER] if (self.path / _STARTING).exists() else []
        ours = {self.path / _LOCK, *leftovers(self.path), *copies}
        if self.path.is_dir() and set(self.path.iterdir()) - ours:
            raise UserError(f"{self.path} is not empty. Name a new or empty folder with out=.")

    @contextlib.contextmanager
    def claimed(self) -> Iterator[None]:
        """Lock the folder for a new run, and refuse it if it holds anything."""
        with self.locked():
            self.check_unused()
            if hosts.leads() and (self.path / _STARTING).exists():
                shutil.rmtree(self.path / inputs.FOLDER, ignore_errors=True)
                (self.path / _STARTING).unlink()
            yield

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Create the folder and keep other processes out. The lock dies with its process.

        A folder that this creates is removed again if it is left empty.
        """
        with contextlib.ExitStack() as stack:
            hosts.from_leader(lambda: self._lock(stack))
            yield

    def _lock(self, stack: contextlib.ExitStack) -> None:
        try:
            if not self.path.exists():
                stack.callback(_if_possible, self.path.rmdir)
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"cannot create {self.path}: {error.strerror}.") from None
        # A soft lock would outlive a killed job, and refuse its resume on another host.
        lock = filelock.FileLock(self.path / _LOCK, blocking=False, fallback_to_soft=False)
        try:
            stack.enter_context(lock)
        except filelock.Timeout:
            raise UserError(f"another process is training in {self.path}.") from None
        except OSError:
            pass  # The folder is read-only, or its file system has no locks.
        stack.callback(_if_possible, (self.path / _LOCK).unlink)  # While the lock is still held.

    def fill(self, files: Mapping[str, bytes]) -> None:
        """Claim a new folder and write these files into it. A signal does not cut that short."""
        with deferred_signals(), self.claimed():
            for name, content in files.items():
                self.write_file(name, content)

    @hosts.leader_only
    def write_file(self, name: str | Path, content: bytes) -> None:
        """Write a file within the folder, unless it holds this already."""
        (file := self.path / name).parent.mkdir(parents=True, exist_ok=True)
        if not file.is_file() or file.read_bytes() != content:
            write_atomically(file, content)

    def write_settings(self, text: str) -> None:
        """Write config.yaml, and mark a run that several processes share."""
        self.write_file(CONFIG, text.encode())
        if hosts.count() > 1:
            self.write_file(SHARED, f"{hosts.count()}\n".encode())

    def read_code(self) -> dict[str, str]:
        """Return the digests of the user's code that the run trains with, and what traced it."""
        with contextlib.suppress(OSError, ValueError, TypeError):
            return dict(json.loads(read_text(self.path / CODE, _MAX_BYTES, "digests of code")))
        return {}

    def check_code(self, code: Mapping[str, str]) -> None:
        """Refuse to go on from a checkpoint with other `code` than it was trained with."""
        old = self.read_code() if self.checkpoint.exists() else {}
        changed = [key for key in old if old[key] != code.get(key)]
        if changed and "traced_by" not in changed:
            raise UserError(
                f"the code of {changed[0]}= has changed since {self.path} was trained. Put it "
                "back, or start a new run with init=."
            )

    def write_config(self, run: Run) -> Run:
        """Record the settings with copies of the input files, and return the run on those."""
        if not (self.path / CONFIG).exists():
            self.write_file(_STARTING, b"")
        own = self.write_game_files(run.env)
        values, originals = inputs.copies(run, self.path)
        hosts.from_leader(lambda: self._copy(originals))  # The others wait until they are there.
        self.write_settings(run.to_yaml(own | values))
        if hosts.leads():
            (self.path / _STARTING).unlink(missing_ok=True)
        return inputs.reading_from(run, self.path, values)

    def write_game_files(self, env: Any) -> dict[str, str]:
        """Keep copies of the files that a game has read, and return the keys that name them."""
        options, files = env.file_copies() if isinstance(env, ReadsFiles) else ({}, {})
        for name, content in files.items():
            self.write_file(inputs.FOLDER / name, content)
        return {f"env.{key}": (inputs.FOLDER / name).as_posix() for key, name in options.items()}

    def _copy(self, originals: Mapping[Path, Path]) -> None:
        for name, original in originals.items():
            (file := self.path / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, functools.partial(shutil.copyfile, original))

    @hosts.leader_only
    def remove_config(self) -> None:
        """Undo `write_config`, in a folder that was empty before it."""
        for file in (self.path / CONFIG, self.path / _STARTING, self._metrics, self.path / SHARED):
            file.unlink(missing_ok=True)
        (self.path / CODE).unlink(missing_ok=True)
        for name in (inputs.FOLDER, "tensorboard", "wandb"):
            shutil.rmtree(self.path / name, ignore_errors=True)

    @hosts.leader_only
    def append_metrics(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Append each row to metrics.jsonl as one line."""
        with self._metrics.open("ab") as file:
            file.write(_lines(rows))

    def read_metrics(self) -> list[dict[str, Any]]:
        """Return the rows of metrics.jsonl, without any half line that a kill has left."""
        rows = []
        found = self._metrics.exists()
        for line in read_text(self._metrics, _MAX_BYTES, "metrics").splitlines() if found else ():
            with contextlib.suppress(ValueError):
                rows.append(json.loads(line))
        return [row for row in rows if isinstance(row, dict) and "step" in row]

    @hosts.leader_only
    def rewind(self, step: int, seeds: Sequence[int] | None = None) -> None:
        """Drop the summary, and what `seeds` (by default all) have reported after `step`."""
        self.summary.unlink(missing_ok=True)
        for home in (self.path, *self.path.glob("seed-*")):
            for file in filter(Path.is_file, leftovers(home)):
                file.unlink()
        rows = self.read_metrics()
        kept = [x for x in rows if x["step"] <= step or (seeds and x.get("seed") not in seeds)]
        write_atomically(self._metrics, _lines(kept))

    @hosts.leader_only
    def write_curve(self, run: Run) -> None:
        """Draw the scores reported so far into curve.png."""
        picture = learning_curve(self.read_metrics(), f"{run.algorithm} on {run.settings.env}")
        write_atomically(self.path / "curve.png", picture)

    @hosts.leader_only
    def write_summary(self, summary: Mapping[str, Any]) -> None:
        """Write summary.json, which marks the run as finished and so must come last."""
        write_atomically(self.summary, (json.dumps(summary, indent=2) + "\n").encode())

    def read_summary(self) -> dict[str, Any] | None:
        """Return the summary, or None unless the run has finished."""
        with contextlib.suppress(OSError, ValueError):
            return json.loads(read_text(self.summary, _MAX_BYTES, "a summary"))
        return None


def _if_possible(remove: Callable[[], None]) -> None:
    with contextlib.suppress(OSError):
        remove()


def _lines(rows: Sequence[Mapping[str, Any]]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode()
