"""Starting and resuming runs. Mistakes are refused before anything is compiled or written."""

import contextlib
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

from .. import registry
from ..errors import UserError
from ..settings import from_values, user_path, values_of
from ..settings.trust import KEY as TRUST
from ..settings.trust import check as check_trust
from ..settings.trust import trusting
from . import chain, hosts, inputs, machine, slurm, sweep
from .batches import plan, train_together
from .config_file import normal_key, read_settings
from .display import Display, clock
from .folder import CONFIG, SHARED, RunFolder
from .grid import Grid
from .host_settings import HostSettings
from .job import Job
from .loop import total_updates
from .program import Program
from .run import Run, resolve
from .scores import in_words
from .stopping import Diverged, deferred_signals


def train(
    algorithm: str,
    values: Mapping[str, Any],
    stream: TextIO | None = None,
    started: float | None = None,
    trust: Iterable[str] = (),
) -> dict[str, Any]:
    """Train into a new run folder, and return its summary.

    Args:
        algorithm: a learner's name.
        values: keys as on the command line, such as `{"env": "hanabi", "env.players": 3}`.
            Text with bare commas makes a sweep.
        stream: where to show progress.
        started: the `time.monotonic()` at which the command began.
        trust: modules that a file of settings or a policy file may import.
    """
    started, values = started or time.monotonic(), {normal_key(k): v for k, v in values.items()}
    place = {key: values.pop(key) for key in values_of(HostSettings()) if key in values}
    named = algorithm, values.get("env")
    with trusting(trust, named), trusting(values.pop(TRUST, ())), hosts.watched():
        grid = Grid.of(values, algorithm)
        stream = _connect(place, grid, {"algorithm": algorithm, **values}, stream)
        if grid.axes:
            return _start_sweep(algorithm, grid, stream, started)
        return _start(resolve(algorithm, values), stream, started)


def resume(
    path: str | Path,
    steps: int | str | None = None,
    stream: TextIO | None = None,
    started: float | None = None,
    place: Mapping[str, Any] | None = None,
    trust: Iterable[str] = (),
) -> dict[str, Any]:
    """Go on from a run's checkpoint, or from its start if it has none; return its summary.

    `place` holds the keys `coordinator`, `processes` and `process`, and `trust` the modules that
    the run may import for its game or learner.
    """
    started, folder = started or time.monotonic(), RunFolder(user_path(path))
    if registry.shipped_policy(str(path)):
        raise UserError(
            f"{path} is shipped without a checkpoint. Train on from it with init={path}."
        )
    if not (folder.path / CONFIG).is_file():
        raise UserError(f"{folder.path} is not a run folder: it has no {CONFIG}.")
    with trusting(trust), hosts.watched():
        grid = _recorded_grid(folder)
        stream = _connect(place or {}, grid, {"path": path, "steps": steps}, stream)
        with folder.locked():
            if grid.axes:
                return _resume_sweep(grid, folder, steps, stream, started)
            return _resume(folder, steps, stream, started)


def check_run(run: Run) -> None:
    """Refuse what `train` would refuse before compiling: sizes, capabilities and memory."""
    plan(run, fresh=True)


def _connect(
    place: Mapping[str, Any], grid: Grid, command: Mapping[str, Any], stream: TextIO | None
) -> TextIO | None:
    """Set up devices and processes before a game can start JAX. Only the leader keeps `stream`."""
    settings, devices = from_values(HostSettings, place), grid.largest("devices")
    processes = settings.wanted(None if _recorded_alone(grid) else devices)
    machine.reserve_devices(devices, processes)
    if processes > 1:
        hosts.join(settings, processes, command)
    elif slurm.tasks() > 1 and not (devices or place):
        Display(stream).say("Each SLURM task trains on its own. To share one run, give devices=.")
    return stream if hosts.leads() else None


def _recorded_alone(grid: Grid) -> bool:
    """Whether `devices` is only what a run of one process once recorded, not a wish."""
    if "algorithm" not in grid.from_file or "devices" in grid.given:
        return False
    return not user_path(grid.given["config"]).with_name(SHARED).exists()


def _start(
    run: Run, stream: TextIO | None, started: float, home: RunFolder | None = None
) -> dict[str, Any]:
    """Train a new run. `home` is the chain or the sweep that resumes it, if it is part of one."""
    folder = RunFolder.unused(run)
    if run.config.stages(folder.path):
        _check_chain(run, folder.path)
        with folder.claimed():
            return _follow_chain(folder.write_config(run), folder, stream, folder)
    read = hosts.from_leader(lambda: repr(inputs.by_content(run)))
    planned, program = plan(run, fresh=True)
    with folder.claimed():
        try:
            kept = folder.write_config(planned)
            same = kept.change(devices=run.settings.devices)
            if read != hosts.from_leader(lambda: repr(inputs.by_content(same))):
                program = plan(kept, fresh=True)[1]  # A partner in training has just been saved.
            return _sit(kept, program, folder, Display(stream), started, home or folder)
        except UserError:  # It showed only after compiling. Leave the folder free.
            if not folder.checkpoint.exists():
                folder.remove_config()
            raise


def _recorded_grid(folder: RunFolder) -> Grid:
    """Read a folder's settings, and refuse it if they name a module that is not trusted."""
    file = folder.path / CONFIG
    settings = read_settings(file)
    games = settings.get("sweep.env")
    games = games if isinstance(games, list) else []
    check_trust([str(settings.get("algorithm")), settings.get("env"), *games], file)
    return Grid.of({"config": str(file)}, str(settings.get("algorithm")))


def _recorded(folder: RunFolder) -> Run:
    algorithm = str(_recorded_grid(folder).from_file.get("algorithm"))
    run = resolve(algorithm, {"config": str(folder.path / CONFIG)})
    above = folder.path.resolve().parent
    chain_file = (above.parent if above.name.startswith("seed-") else above) / CONFIG
    with contextlib.suppress(UserError):  # There is no such file, or it is not ours.
        if (settings := read_settings(chain_file)).get("algorithm"):
            return inputs.with_sibling_stages(run, folder.path, settings)
    return run


def _resume(
    folder: RunFolder,
    steps: int | str | None,
    stream: TextIO | None,
    started: float,
    home: RunFolder | None = None,
) -> dict[str, Any]:
    old, display = _recorded(folder), Display(stream)
    run = old if steps is None else old.change(steps=steps, minutes=None)
    if run.config.stages(folder.path):
        if run != old:
            raise UserError(
                f"{folder.path} is a chain of runs, each built on the one before, so its steps "
                "cannot change. Resume its last stage's own folder, or start a run with init=."
            )
        return _follow_chain(run, folder, stream, folder)
    summary = hosts.from_leader(folder.read_summary)
    if run == old and summary and summary["steps"] >= run.config.steps:
        display.say("This run has finished. To train it further, give a larger steps=.")
        return summary
    folder.check_resumable()
    updates = folder.checkpoint.progress.updates
    run, program = plan(run, fresh=not updates, saved=folder.checkpoint)
    if updates:
        folder.checkpoint.state(program.shapes)  # Before anything is changed.
    done = updates * program.learner.steps_per_update
    if total_updates(run, program) < updates:
        raise UserError(f"steps={run.config.steps} is below the {done} already trained.")
    if run.config.steps != old.config.steps:
        verb = "stretched" if run.config.steps > old.config.steps else "compressed"
        display.say(
            f"steps goes from {old.config.steps:,} to {run.config.steps:,}: "
            f"the schedules are {verb} to the new length."
        )
    display.say(f"Resuming at step {done:,}.")
    return _sit(folder.write_config(run), program, folder, display, started, home or folder)


def _sit(
    run: Run, program: Program, folder: RunFolder, display: Display, started: float, home: RunFolder
) -> dict[str, Any]:
    train_together([job := Job(run, folder)], program, home, display, started)
    if (summary := job.summary) is None:
        raise Diverged(job.failure)
    headline = [name for name in program.learner.headline if name in summary["metrics"]]
    if headline and not summary["diverged"]:
        display.say("  ".join(f"{name} {summary['metrics'][name]:.3f}" for name in headline))
    display.say(f"{in_words(summary)}, in {clock(summary['seconds'])}. Saved in {folder.path}")
    return summary


def _check_chain(run: Run, home: Path) -> None:
    chain.check(run, home, check_run)


def _follow_chain(
    run: Run, folder: RunFolder, stream: TextIO | None, home: RunFolder
) -> dict[str, Any]:
    def finish(algorithm: str, values: Mapping[str, Any]) -> dict[str, Any]:
        hosts.stop_if_signalled(signals, home.resume_command)
        stage = RunFolder(Path(values["out"]))
        if not hosts.from_leader((stage.path / CONFIG).exists):
            return _start(resolve(algorithm, values, strict=False), stream, time.monotonic(), home)
        with stage.locked():
            if summary := hosts.from_leader(stage.read_summary):
                return summary
            _copy_for_later_stages(stage)
            return _resume(stage, None, stream, time.monotonic(), home)

    if hosts.from_leader((folder.path / inputs.FOLDER).exists):
        run = _recorded(folder)  # Each stage builds the game anew, and must do so from the copies.
    with deferred_signals() as signals:
        return chain.follow(run, folder, finish, Display(stream))


def _copy_for_later_stages(stage: RunFolder) -> None:
    """Before a stage trains again, give those that read it by its path copies of what they read."""

    def without_copies() -> list[str]:
        others = (file.parent for file in stage.path.parent.glob(f"*/{CONFIG}"))
        return [str(x) for x in others if x != stage.path and not (x / inputs.FOLDER).exists()]

    for other in (RunFolder(Path(path)) for path in hosts.from_leader(without_copies)):
        other.write_config(_recorded(other))


def _start_sweep(
    algorithm: str, grid: Grid, stream: TextIO | None, started: float
) -> dict[str, Any]:
    folder = RunFolder.new((grid.from_file | grid.given).get("out"), f"sweep-{algorithm}")
    runs = sweep.checked_runs(algorithm, grid, folder.path, _check_chain)
    with folder.claimed():
        folder.write_settings(grid.to_yaml(algorithm))
        return _follow_sweep(grid, runs, folder, stream, started)


def _resume_sweep(
    grid: Grid, folder: RunFolder, steps: int | str | None, stream: TextIO | None, started: float
) -> dict[str, Any]:
    if steps is not None:
        raise UserError(f"{folder.path} is a sweep. For more steps, resume one of its runs.")
    own = sweep.folders(grid, folder.path)
    written = hosts.from_leader(lambda: [(one.path / CONFIG).exists() for one in own])
    # Points that repeat another have no folder. The runs have copies, so the originals may be gone.
    whole = all(written) or hosts.from_leader((folder.path / sweep.MERGED).exists)
    algorithm = str(grid.from_file.get("algorithm"))
    new = (
        [None] * len(own)
        if whole
        else sweep.checked_runs(algorithm, grid, folder.path, _check_chain)
    )
    runs = [_recorded(one) if written[i] else new[i] for i, one in enumerate(own)]
    return _follow_sweep(grid, runs, folder, stream, started)


def _follow_sweep(
    grid: Grid, runs: Sequence[Run | None], folder: RunFolder, stream: TextIO | None, started: float
) -> dict[str, Any]:
    def finish_chain(run: Run, own: RunFolder) -> dict[str, Any]:
        return _follow_chain(run, own, stream, folder)

    return sweep.follow(grid, runs, folder, finish_chain, Display(stream), started)
