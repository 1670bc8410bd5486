"""Starting and resuming runs. Mistakes are refused before anything is compiled or written."""

import contextlib
import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TextIO

from .. import registry
from ..errors import UserError
from ..evaluation import games_at_once, made_for
from ..policy_file import load_model
from ..settings import traced_values, user_path
from . import chain, machine
from .config_file import read_settings
from .display import Display, clock, short
from .folder import CONFIG, Ledger, RunFolder
from .loop import Loop, total_updates
from .program import AXIS, REPORTS, Program, seed_key
from .run import Run, resolve
from .stopping import deferred_signals

_MAX_UPDATES = 2**31 - 1
_TIMING_SECONDS = 2.0
_CLOSING_SECONDS = 1.5  # The last checkpoint and the curve.


def train(
    algorithm: str,
    values: Mapping[str, Any],
    stream: TextIO | None = None,
    started: float | None = None,
) -> dict[str, Any]:
    """Train into a new run folder, and return its summary.

    Args:
        algorithm: a learner's name.
        values: keys as on the command line, such as `{"env": "hanabi", "env.players": 3}`.
        stream: where to show progress.
        started: the `time.monotonic()` at which the command began.
    """
    started = started or time.monotonic()
    run = resolve(algorithm, values)
    folder = RunFolder.unused(run)
    if run.config.stages(folder.path):
        chain.check(run, folder.path, check_run)
        with folder.locked():
            folder.check_unused()
            folder.write_config(run)
            return _follow_chain(run, folder, stream)
    run, program = _plan(run, fresh=True)
    with folder.locked():
        folder.check_unused()
        folder.write_config(run)
        try:
            return _sit(run, program, folder, Display(stream), started)
        except UserError:  # Only compiling showed that it cannot fit. Leave the folder free.
            if not folder.checkpoint.exists():
                folder.remove_config()
            raise


def resume(
    path: str | Path,
    steps: int | str | None = None,
    stream: TextIO | None = None,
    started: float | None = None,
) -> dict[str, Any]:
    """Go on from a run's checkpoint, or from its start if it has none; return its summary."""
    started = started or time.monotonic()
    folder, display = RunFolder(user_path(path)), Display(stream)
    file = folder.path / CONFIG
    if not file.is_file():
        raise UserError(f"{folder.path} is not a run folder: it has no {CONFIG}.")
    with folder.locked():
        old = resolve(str(read_settings(file).get("algorithm")), {"config": str(file)})
        run = old if steps is None else old.change(steps=steps, minutes=None)
        if run.config.stages(folder.path):
            if run != old:
                raise UserError(
                    f"{folder.path} is a chain of runs, each built on the one before, so its steps "
                    "cannot change. Resume its last stage's own folder, or start a run with init=."
                )
            return _follow_chain(run, folder, stream)
        summary, fresh = folder.read_summary(), not folder.checkpoint.exists()
        if run == old and summary and summary["steps"] >= run.config.steps:
            display.say("This run has finished. To train it further, give a larger steps=.")
            return summary
        if fresh and folder.has_trained():
            raise UserError(
                f"{folder.checkpoint} is missing, so this run cannot go on. "
                f"Start a new run from its policy with init={folder.path}."
            )
        run, program = _plan(run, fresh)
        updates = 0 if fresh else folder.read_checkpoint(program.shapes)[1].updates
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
        folder.rewind(done)
        folder.write_config(run)
        return _sit(run, program, folder, display, started)


def check_run(run: Run) -> None:
    """Refuse what `train` would refuse before compiling: sizes, capabilities and memory."""
    _plan(run, fresh=True)


def _follow_chain(run: Run, folder: RunFolder, stream: TextIO | None) -> dict[str, Any]:
    def finish(algorithm: str, values: Mapping[str, Any]) -> dict[str, Any]:
        stage = RunFolder(Path(values["out"]))
        if not (stage.path / CONFIG).exists():
            return train(algorithm, values, stream)
        return stage.read_summary() or resume(stage.path, stream=stream)

    return chain.follow(run, folder, finish, Display(stream))


def _plan(run: Run, fresh: bool) -> tuple[Run, Program]:
    """The run with its devices chosen, and its program, traced for shapes alone."""
    devices = machine.start_backend(run.settings.devices)
    learner = registry.learner_module(run.algorithm).build(run.env, run.config, AXIS)
    kind = learner.product_kind
    start = load_model(run.settings.init, kind) if fresh and run.settings.init else None
    if start is not None and not made_for(run.env, start):
        raise UserError(f"a {kind} made for {start.env} cannot play {run.env}.")
    try:
        program = Program(learner, run.seeds, devices, start)
    except UserError:
        if run.settings.devices is not None or devices == 1:
            raise
        program = Program(learner, run.seeds, 1, start)  # The sizes do not divide in two.
    if total_updates(run, program) > _MAX_UPDATES:
        most = _MAX_UPDATES * learner.steps_per_update
        raise UserError(f"steps must be at most {most} with updates of this size.")
    machine.check_memory(program.state_bytes, 0, program.devices)
    return run.change(devices=program.devices), program


def _sit(
    run: Run, program: Program, folder: RunFolder, display: Display, started: float
) -> dict[str, Any]:
    hardware = machine.hardware(program.devices)
    with deferred_signals() as signals, contextlib.closing(display):
        for note in program.learner.notes:
            display.say(note)
        display.say(
            f"{run.algorithm} on {run.settings.env}, preset {run.settings.preset}, "
            f"{program.devices} x {hardware['device']}, into {folder.path}. Compiling..."
        )
        needed = machine.check_memory(program.state_bytes, program.working_bytes, program.devices)
        if run.settings.minutes is not None:
            run = _fit_to_minutes(run, program, started + 60 * run.settings.minutes, display)
            folder.write_config(run)
        display.say(f"{short(run.config.steps)} steps; arrays need {machine.format_bytes(needed)}.")
        # The file decides every traced value, so that it stays true if the user has edited it.
        hyper = traced_values(run.config)
        if folder.checkpoint.exists():
            state, ledger = folder.read_checkpoint(program.shapes)
            state = program.place(state, hyper)
        else:
            state, ledger = program.init(hyper), Ledger()
        summary = Loop(run, program, folder, display, ledger, started).finish(state, signals)
    if headline := [name for name in program.learner.headline if name in summary["metrics"]]:
        display.say("  ".join(f"{name} {summary['metrics'][name]:.3f}" for name in headline))
    display.say(
        f"Score {summary['score']:.2f} +- {summary['error']:.2f} over {summary['games']:,} games "
        f"a seed, in {clock(summary['seconds'])}. Saved in {folder.path}"
    )
    return summary


def _fit_to_minutes(run: Run, program: Program, deadline: float, display: Display) -> Run:
    """Time a state that is then thrown away, so that the recorded `steps` repeats the run."""
    settings = run.settings
    state, _ = program.advance(program.init(program.learner.steady_hyper), 1)
    policy = program.policies(state)[0]
    for _ in range(2):  # The first round compiles.
        began = time.monotonic()
        program.learner.score(policy, seed_key(0, REPORTS), 1)
    batch = (time.monotonic() - began) * settings.seeds
    report, final = (
        batch * math.ceil(games / games_at_once())
        for games in (settings.report_games, settings.eval_games)
    )

    timed, began = 0, time.monotonic()
    while not timed or time.monotonic() - began < _TIMING_SECONDS / 2:
        state, _ = program.advance(state, timed + 1)
        timed += timed + 1
    update = (time.monotonic() - began) / timed
    left = deadline - time.monotonic() - final - _CLOSING_SECONDS
    # An update is reported once at most, so a short run has fewer reports.
    updates = int(max((left - settings.reports * report) / update, left / (update + report)))
    steps = min(max(updates, 1), _MAX_UPDATES) * program.learner.steps_per_update
    least = "" if updates > 0 else " That is the least: compiling and evaluating take the time."
    display.say(f"minutes={settings.minutes:g} gives steps={steps}.{least}")
    return run.change(steps=steps, minutes=None)
