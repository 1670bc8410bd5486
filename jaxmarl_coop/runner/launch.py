"""Starting and resuming: keys become one checked plan, and the plan trains into its folder.

A plan is a single run, a chain or a sweep. Making it refuses every mistake that can be seen without
compiling, and writes nothing.
"""

import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TextIO

from .. import registry
from ..errors import UserError
from ..settings import from_values, spell, user_path, values_of
from ..settings.trust import KEY as TRUST
from ..settings.trust import grant, trusting
from . import hosts, machine, slurm
from .batches import trace
from .chain import Chain
from .config_file import normal_key
from .display import Display
from .folder import CONFIG, SHARED, RunFolder
from .keys import HostSettings, Keys
from .run import Run, refuse_unused
from .single import Single, finished_summary, stored_keys, stored_run
from .sweep import Sweep

Plan = Single | Chain | Sweep


def train(
    algorithm: Any,
    values: Mapping[str, Any],
    stream: TextIO | None = None,
    started: float | None = None,
    trust: Iterable[str] = (),
) -> dict[str, Any]:
    """Train into a new run folder, and return its summary.

    Args:
        algorithm: a learner's name, its module, or your own `Learner` class.
        values: keys as on the command line, such as `{"env": "hanabi", "env.players": 3}`.
            Text with bare commas makes a sweep. A game, a network or a loss may be the object.
        stream: where to show progress.
        started: the `time.monotonic()` at which the command began.
        trust: modules that a file of settings or a policy file may import.
    """
    started, values = started or time.monotonic(), {normal_key(k): v for k, v in values.items()}
    place = {key: values.pop(key) for key in values_of(HostSettings()) if key in values}
    with trusting(trust), trusting(values.pop(TRUST, ())), hosts.watched():
        keys = Keys.read(algorithm, values)
        grant([keys.algorithm])
        command = {"algorithm": keys.algorithm} | {k: spell(x) for k, x in keys.given.items()}
        display = _connect(place, keys := keys.split(), command, stream)
        plan = _new_plan(keys)
        with plan.folder.claimed():
            return plan.train(display, started, plan.folder)


def resume(
    path: str | Path,
    steps: int | str | None = None,
    stream: TextIO | None = None,
    started: float | None = None,
    place: Mapping[str, Any] | None = None,
    trust: Iterable[str] = (),
) -> dict[str, Any]:
    """Go on from a run's checkpoint, or from its start if it has none, and return its summary.

    `place` holds the keys `coordinator`, `processes` and `process`, and `trust` the modules that
    the run may import.
    """
    started, folder = started or time.monotonic(), RunFolder(user_path(path))
    if registry.shipped_policy(str(path)):
        raise UserError(
            f"{path} is shipped without a checkpoint. Train on from it with init={path}."
        )
    if not (folder.path / CONFIG).is_file():
        raise UserError(f"{folder.path} is not a run folder: it has no {CONFIG}.")
    with trusting(trust), hosts.watched():
        keys = stored_keys(folder).split()
        display = _connect(place or {}, keys, {"path": path, "steps": steps}, stream)
        with folder.locked():
            plan: Plan
            if keys.axes:
                plan = Sweep.stored(keys, folder, steps)
            elif (run := stored_run(folder, keys)).config.stages(folder.path):
                plan = Chain.stored(run, folder, steps)
            elif summary := finished_summary(run, folder, steps):
                display.say("This run has finished. To train it further, give a larger steps=.")
                return summary
            else:
                plan = Single.stored(run, folder, steps, display)
            return plan.train(display, started, folder)


def _new_plan(keys: Keys) -> Plan:
    if keys.axes:
        return Sweep.new(keys)
    refuse_unused([run := Run.of(keys)])
    game = str(run.settings.env).rpartition(":")[2]
    folder = RunFolder.new(run.settings.out, f"{run.algorithm}-{game}")
    return Chain.new(run, folder) if run.config.stages(folder.path) else Single(trace(run), folder)


def _connect(
    place: Mapping[str, Any], keys: Keys, command: Mapping[str, Any], stream: TextIO | None
) -> Display:
    """Set up devices and processes before a game can start JAX. Only the leader shows progress."""
    settings, devices = from_values(HostSettings, place), keys.largest("devices")
    processes = settings.wanted(None if _recorded_alone(keys) else devices)
    machine.reserve_devices(devices, processes)
    if processes > 1:
        hosts.join(settings, processes, command)
    display = Display(stream if hosts.leads() else None)
    if processes == 1 and slurm.tasks() > 1 and not (devices or place):
        display.say("Each SLURM task trains on its own. To share one run, give devices=.")
    return display


def _recorded_alone(keys: Keys) -> bool:
    """Say whether `devices` is only what a run of one process once recorded, and not a request."""
    if not keys.file or "algorithm" not in keys.from_file or "devices" in keys.given:
        return False
    return not keys.file.with_name(SHARED).exists()
