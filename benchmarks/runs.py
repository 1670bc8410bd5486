"""Runs that a benchmark trains once, resumes if they were stopped, and reuses afterwards."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, TextIO, TypeVar

import jaxmarl_coop
from jaxmarl_coop.cli.arguments import Arguments, refuse_extra, split_keys
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.runner.folder import CONFIG, RunFolder
from jaxmarl_coop.runner.launch import check_run
from jaxmarl_coop.runner.run import Run, resolve
from jaxmarl_coop.settings import values_of

T = TypeVar("T")


class Planned(NamedTuple):
    """A run whose settings have been checked."""

    run: Run
    values: Mapping[str, Any]

    @property
    def folder(self) -> RunFolder:
        """Where it lies."""
        return RunFolder(Path(self.values["out"]))

    def finish(self, stream: TextIO) -> dict[str, Any]:
        """Its summary, after whatever training is left."""
        if not (self.folder.path / CONFIG).exists():
            return jaxmarl_coop.train(self.run.algorithm, self.values, stream)
        print(f"Using the run in {self.folder.path}, at the length it was given.", file=stream)
        return self.folder.read_summary() or jaxmarl_coop.resume(self.folder.path, stream=stream)


def own_keys(kind: type[T], arguments: Arguments) -> tuple[T, dict[str, Any]]:
    """A benchmark's own settings, and the keys that it passes on to every run."""
    refuse_extra(arguments.words)
    return split_keys(kind, arguments)


def plan(algorithm: str, values: Mapping[str, Any]) -> Planned:
    """Plan every run before the first is trained, so that no mistake shows late."""
    _check_folder(run := resolve(algorithm, values))
    check_run(run)
    return Planned(run, values)


def _check_folder(run: Run) -> None:
    """Refuse to show a run with other settings under this one's name."""
    file = Path(str(run.settings.out), CONFIG)
    if not file.exists():
        return
    old = resolve(run.algorithm, {"config": str(file)})
    chosen_later = {"config", "out", "at_once"} | (
        {"steps", "minutes"} if run.settings.minutes else set()
    )
    chosen_later |= set() if run.settings.devices else {"devices"}
    for part in ("env", "settings", "config"):
        ours, theirs = (values_of(getattr(x, part)) for x in (run, old))
        for key in (key for key in ours if key not in chosen_later and ours[key] != theirs[key]):
            raise UserError(
                f"{file.parent} holds a run with {key}={theirs[key]}, not {ours[key]}. "
                "Choose another out=."
            )
