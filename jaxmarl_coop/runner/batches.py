"""Tracing a run's program, and training as many seeds in it as fit in memory."""

import contextlib
import functools
import json
import math
import time
from collections.abc import Sequence
from typing import NamedTuple

from .. import registry
from .._extras import check_extra
from .._io.policy_file import load_model
from ..conformance import check_shapes
from ..errors import UserError
from ..evaluation import misfit
from ..settings import import_name, marked
from . import hosts, inputs, machine
from .checkpoint import Checkpoint
from .display import Display, short
from .evaluators import Evaluators
from .folder import CODE, RunFolder
from .job import Job, Part
from .loop import Loop, total_updates
from .program import AXIS, MAX_UPDATES, Program
from .run import Run
from .stopping import deferred_signals
from .timing import compile_side_by_side, steps_until

_HEADROOM = 0.85  # What is free changes while a run trains.
_LEAST = " That is the least: compiling and evaluating take the time."


class Traced(NamedTuple):
    """A Traced holds a run with its devices chosen, and its program, which is not compiled yet."""

    run: Run
    program: Program
    digests: str  # of the input files, from just before the learner read them

    def reused_for(self, run: Run) -> "Traced":
        """Return this program for a run of the same shapes, or trace again if an input differs.

        That happens when a partner that is still in training is saved while this run starts.
        """
        if _digests(run) != self.digests:
            return trace(run)
        return self._replace(run=run.change(devices=self.program.devices))


def trace(run: Run, fresh: bool = True, saved: Checkpoint | None = None) -> Traced:
    """Build a run's learner and trace its program. Refuse sizes that cannot work.

    `fresh` says that no update has been made yet, and `saved` is a checkpoint to go on from.
    """
    for service in run.settings.log:
        check_extra(service, service, f"log={service}")
    devices, digests = machine.start_backend(run.settings.devices), _digests(run) if fresh else ""
    if fresh:
        _check_named(run)
    if fresh and run.settings.env not in registry.GAMES:  # Ours are tested, and it takes a second.
        check_shapes(run.env)
    learner = registry.learner_module(run.algorithm).build(run.env, run.config, AXIS)
    if saved and saved.exists():
        learner = learner.resumed(saved.stored)
    kind, seeds = learner.product_kind, run.seeds[: run.at_once]
    needs_start = fresh or len(seeds) < len(run.seeds)
    start = load_model(run.settings.init, kind) if needs_start and run.settings.init else None
    if start is not None and (why := misfit(run.env, start)):
        raise UserError(f"a {kind} made for {start.env} cannot play {run.env}: {why}.")
    try:
        program = Program(learner, seeds, devices, start)
    except UserError:
        if run.settings.devices is not None or devices == hosts.count():
            raise
        program = Program(learner, seeds, hosts.count(), start)  # The sizes do not divide in two.
    if total_updates(run, program) > MAX_UPDATES:
        most = MAX_UPDATES * learner.steps_per_update
        raise UserError(f"steps must be at most {most} with updates of this size.")
    least = program.state_bytes // (len(seeds) if fresh else 1)
    machine.check_memory(least, 0, program.devices, saved.held_bytes if saved else 0)
    return Traced(run.change(devices=program.devices), program, digests)


def train_together(
    jobs: Sequence[Job], program: Program, home: RunFolder, display: Display, started: float
) -> None:
    """Train `jobs`, which differ only in seeds and traced values. Resuming `home` resumes them."""
    run, hardware = jobs[0].run, machine.hardware(program.devices)
    most = run.settings.at_once or sum(len(job.run.seeds) for job in jobs)
    preset = f"preset {run.settings.preset}" if run.has_preset else "general defaults"
    evaluators, command = Evaluators.of(run, program.learner), home.resume_command
    with deferred_signals() as signals, contextlib.closing(display), hosts.watched(command):
        for job in jobs if (code := program.learner.code_digests()) else ():
            job.folder.check_code(code)
            job.folder.write_file(CODE, json.dumps(code).encode())
        for note in program.learner.notes:
            display.say(note)
        into = home.path if jobs[1:] else jobs[0].folder.path
        display.say(
            f"{run.algorithm} on {run.settings.env}, {preset}, "
            f"{program.devices} x {hardware['device']}, into {into}. Compiling..."
        )
        stop = functools.partial(hosts.stop_if_signalled, signals, command, "with nothing lost")
        while waiting := [job for job in jobs if job.seeds_left]:
            stop()
            parts = _next_batch(waiting, most)
            seeds = [seed for part in parts for seed in part.seeds]
            program = program.for_seeds(seeds)
            held = sum(part.folder.checkpoint.held_bytes for part in parts)
            minutes = waiting[0].run.settings.minutes
            try:
                machine.check_memory(program.state_bytes, 0, program.devices, held)
                if minutes:
                    compile_side_by_side(program, evaluators)
                    stop()
                needed = machine.check_memory(
                    program.state_bytes, program.working_bytes, program.devices, held
                )
            except machine.DoesNotFit as error:
                if len(seeds) == 1 or (len(parts) == 1 and _has_begun(parts[0].job)):
                    raise
                most = max(1, int(len(seeds) * error.share * _HEADROOM))
                display.say(f"{len(seeds)} do not fit in memory, so {most} train at a time.")
                continue
            machine.release_freed_memory()  # The evaluation has yet to be compiled.
            if minutes:
                batches = math.ceil(sum(len(job.run.seeds) for job in waiting) / len(seeds))
                deadline = started + 60 * minutes
                steps, enough = steps_until(deadline, program, evaluators, batches, stop)
                display.say(f"minutes={minutes:g} gives steps={steps}.{'' if enough else _LEAST}")
                for job in waiting:
                    job.change(steps=steps, minutes=None)
                    job.minutes = minutes
            length = short(waiting[0].run.config.steps)
            display.say(f"{length} steps; arrays need {machine.format_bytes(needed)}.")
            later = sum(job.seeds_left for job in waiting) / len(seeds) - 1
            Loop(parts, program, evaluators, home, display, signals, started, later).finish()
            machine.release_freed_memory()  # Otherwise the next program compiles on top of it.
            started = time.monotonic()


def _check_named(run: Run) -> None:
    """Refuse an object from Python that config.yaml could not name, so that no run is lost."""
    for key in marked(run.config, "imports"):
        value = getattr(run.config, key)
        if not callable(value) or registry.leads_to(import_name(value), value):
            continue
        raise UserError(
            f"a run with {key}={import_name(value)} could not be resumed, as that name does not "
            "lead to it. Write it with `def` at the top level of a module, script or notebook."
        )


def _digests(run: Run) -> str:
    return hosts.from_leader(lambda: repr(inputs.digests(run)))


def _has_begun(job: Job) -> bool:
    return hosts.from_leader(lambda: bool(job.ended) or job.folder.checkpoint.exists())


def _next_batch(jobs: Sequence[Job], most: int) -> list[Part]:
    """Return up to `most` seeds that are equally far along. After a kill, some may be ahead."""
    batch: list[Part] = []
    for job in jobs:
        if len(job.next_seeds) > most and not _has_begun(job):
            seeds = len(job.run.seeds)
            job.change(at_once=math.ceil(seeds / math.ceil(seeds / most)))
        if batch and sum(len(part.seeds) for part in batch) + len(job.next_seeds) > most:
            break
        part = Part(job)
        if not batch or part.progress.updates == batch[0].progress.updates:
            batch.append(part)
    return batch
