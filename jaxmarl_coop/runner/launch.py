"""Starting and resuming runs. Every refusal comes before anything is compiled or written."""

import contextlib
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TextIO

from .. import registry
from ..errors import UserError
from ..evaluation import check_seating, evaluate
from ..policy_file import load_policy
from . import machine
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
    run, program = _plan(run, fresh=True)
    with folder.locked():
        folder.check_unused()
        folder.write_config(run)
        return _sit(run, program, folder, Display(stream), started, None)


def resume(
    path: str | Path,
    steps: int | str | None = None,
    stream: TextIO | None = None,
    started: float | None = None,
) -> dict[str, Any]:
    """Go on from a run's checkpoint, or from its start if it has none; return its summary."""
    started = started or time.monotonic()
    folder, display = RunFolder(Path(path).expanduser()), Display(stream)
    file = folder.path / CONFIG
    if not file.is_file():
        raise UserError(f"{folder.path} is not a run folder: it has no {CONFIG}.")
    with folder.locked():
        old = resolve(str(read_settings(file).get("algorithm")), {"config": str(file)})
        run = old if steps is None else old.change(steps=steps, minutes=None)
        summary = folder.read_summary()
        if run == old and summary and summary["steps"] >= run.config.steps:
            display.say("This run has finished. To train it further, give a larger steps=.")
            return summary
        if summary and not folder.checkpoint.exists():
            raise UserError(
                f"{folder.checkpoint} is missing, so this finished run cannot go on. "
                f"Start a new run from its policy with init={folder.path}."
            )
        run, program = _plan(run, fresh=not folder.checkpoint.exists())
        saved = folder.read_checkpoint(program.shapes) if folder.checkpoint.exists() else None
        done = saved[1].updates * program.learner.steps_per_update if saved else 0
        if saved and total_updates(run, program) < saved[1].updates:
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
        return _sit(run, program, folder, display, started, saved)


def _plan(run: Run, fresh: bool) -> tuple[Run, Program]:
    """The run with its devices chosen, and its program, traced for shapes alone."""
    devices = machine.start_backend(run.settings.devices)
    learner = registry.learner_module(run.algorithm).build(run.env, run.config, AXIS)
    start = load_policy(run.settings.init) if fresh and run.settings.init else None
    if start is not None:
        check_seating(run.env, [start])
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
    run: Run,
    program: Program,
    folder: RunFolder,
    display: Display,
    started: float,
    saved: tuple[Any, Ledger] | None,
) -> dict[str, Any]:
    hardware = machine.hardware(program.devices)
    display.say(
        f"{run.algorithm} on {run.settings.env}, preset {run.settings.preset}, "
        f"{program.devices} x {hardware['device']}, into {folder.path}. Compiling..."
    )
    with deferred_signals() as signals, contextlib.closing(display):
        needed = machine.check_memory(program.state_bytes, program.working_bytes, program.devices)
        if run.settings.minutes is not None:
            run = _fit_to_minutes(run, program, started + 60 * run.settings.minutes, display)
            folder.write_config(run)
        display.say(f"{short(run.config.steps)} steps; arrays need {machine.format_bytes(needed)}.")
        hyper = {"steps": run.config.steps}
        loop = Loop(run, program, folder, display, saved[1] if saved else Ledger(), started)
        summary = loop.finish(
            program.place(saved[0], hyper) if saved else program.init(hyper), signals
        )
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
        evaluate(run.env.standard(), policy, seed_key(0, REPORTS), settings.report_games)
    rounds = settings.seeds * (1 + settings.reports + settings.eval_games / settings.report_games)
    overhead = (time.monotonic() - began) * rounds + _CLOSING_SECONDS

    updates, began = 0, time.monotonic()
    while (spent := time.monotonic() - began) < _TIMING_SECONDS / 2 or not updates:
        state, _ = program.advance(state, updates + 1)
        updates += updates + 1
    fitting = int((deadline - time.monotonic() - overhead) * updates / spent)
    steps = min(max(fitting, 1), _MAX_UPDATES) * program.learner.steps_per_update
    short_of_time = "" if fitting > 0 else " That is the least: compiling has used the time."
    display.say(f"minutes={settings.minutes:g} gives steps={steps}.{short_of_time}")
    return run.change(steps=steps, minutes=None)
