"""Lets a benchmark train each run once, resume it if it was stopped, and reuse it afterwards."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TextIO, TypeVar

import jaxmarl_coop
from jaxmarl_coop._io.tensor_file import write_atomically
from jaxmarl_coop.cli.arguments import Arguments, Command, split_keys
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.runner.batches import trace
from jaxmarl_coop.runner.folder import CONFIG, RunFolder
from jaxmarl_coop.runner.inputs import by_content
from jaxmarl_coop.runner.run import Run, refuse_unused, resolve
from jaxmarl_coop.settings import declared, values_of

T = TypeVar("T")
Entry = tuple[str, dict[str, Any]]  # A learner, and the keys of its run.


class Planned(NamedTuple):
    """This holds a run whose settings have been checked, and the keys that start it."""

    run: Run
    values: Mapping[str, Any]

    @property
    def folder(self) -> RunFolder:
        """The folder that holds the run, or will."""
        return RunFolder(Path(self.values["out"]))

    def finish(self, stream: TextIO) -> dict[str, Any]:
        """Do whatever training is left, and return the run's summary."""
        if not (self.folder.path / CONFIG).exists():
            return jaxmarl_coop.train(self.run.algorithm, self.values, stream)
        print(f"Using the run in {self.folder.path}, at the length it was given.", file=stream)
        return self.folder.read_summary() or jaxmarl_coop.resume(self.folder.path, stream=stream)


def benchmark(name: str, config: type) -> Command:
    """Declare a benchmark whose own keys are those of `config`, and which passes on any other."""
    usage = f"python -m benchmarks.{name} [key=value ...] [--json]"
    return Command(usage, config, passes_on="", max_words=0)


def other_keys(config: Any, arguments: Arguments) -> dict[str, Any]:
    """Return the keys that are not the benchmark's own, and so go to every run."""
    return split_keys(type(config), arguments)[1]


def save_results(out: Path, table: str, stream: TextIO, curves: bytes | None = None) -> None:
    """Write table.md and any curves.png into `out`, and print the table."""
    write_atomically(out / "table.md", table.encode())
    if curves:
        write_atomically(out / "curves.png", curves)
    print(f"\n{table}\nSaved in {out}", file=stream)


def where_they_apply(entries: Mapping[T, Entry]) -> dict[T, Entry]:
    """Drop from each run the keys without an effect in it. Refuse one that has none in any."""
    runs = {name: resolve(*entry, strict=False) for name, entry in entries.items()}
    refuse_unused(list(runs.values()))
    return {
        name: (algorithm, {k: v for k, v in values.items() if k not in runs[name].refusals})
        for name, (algorithm, values) in entries.items()
    }


def score_text(summary: Mapping[str, Any], decimals: int) -> str:
    """Return a run's score with any standard error, or why it has none."""
    if lost := summary.get("diverged"):
        return f"{len(lost)} of {len(summary['seeds'])} seeds diverged"
    error = f" ± {summary['error']:.{decimals}f}" if summary["error"] else ""
    return f"{summary['score']:.{decimals}f}{error}"


def plan(algorithm: str, values: Mapping[str, Any]) -> Planned:
    """Check a run. Plan all runs before training the first, so that no mistake shows late."""
    _check_folder(run := resolve(algorithm, values))
    trace(run)
    return Planned(run, values)


def _check_folder(run: Run) -> None:
    """Refuse to show a run with other settings or inputs under this one's name."""
    folder = RunFolder(Path(str(run.settings.out)))
    if not (file := folder.path / CONFIG).exists():
        return
    old, summary = resolve(run.algorithm, {"config": str(file)}), folder.read_summary() or {}

    def refuse(what: str) -> NoReturn:
        raise UserError(f"{folder.path} holds a run with {what}. Choose another out=.")

    if (version := summary.get("versions", {}).get("env", run.env.version)) != run.env.version:
        refuse(f"version {version} of its game, not {run.env.version}")
    skipped = {"config", "out", "at_once"} | (set() if run.settings.devices else {"devices"})
    if minutes := run.settings.minutes:  # The runner has turned them into steps.
        skipped |= {"steps", "minutes"}
        if summary.get("minutes") not in (None, minutes):
            refuse(f"minutes={summary['minutes']}, not {minutes}")
    files = {"init", *(x.name for x in declared(run.config) if x.metadata.get("path"))}
    for part in ("settings", "config") if run.env == old.env else ("env", "settings", "config"):
        ours, theirs = (values_of(getattr(x, part)) for x in (run, old))
        for key in (key for key in ours if key not in skipped and ours[key] != theirs[key]):
            if key not in files:
                refuse(f"{key}={theirs[key]}, not {ours[key]}")
            if by_content(run)[key] != by_content(old)[key]:
                refuse(f"other {key} than these, or they have changed since")
