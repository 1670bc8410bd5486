"""This benchmark profiles the compiled training update."""

import collections
import dataclasses
import functools
import math
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from jaxmarl_coop._display.tables import as_columns
from jaxmarl_coop.cli import run_command
from jaxmarl_coop.cli.arguments import Arguments
from jaxmarl_coop.runner import batches, machine
from jaxmarl_coop.runner.program import Program
from jaxmarl_coop.runner.run import resolve
from jaxmarl_coop.settings import setting

from . import hlo
from .runs import benchmark, other_keys

_CONTAINERS = ("while", "conditional", "call")  # Their time is that of what they hold.


@dataclasses.dataclass(frozen=True)
class Config:
    learner: str = setting("r2d2", "The learner to profile")
    updates: int = setting(3, "Updates to trace; ten times as many are timed", low=1, high=100)
    side: int = setting(2048, "The side of the matrices that set the peak rate", low=8, high=2**14)


@benchmark("profile", Config)
def command(config: Config, arguments: Arguments) -> dict[str, Any]:
    """Show where an update's time goes, and how much of the machine's matrix rate it reaches.

    It takes the keys of a run, and traces the very program that the run would call. It also counts
    the kernels that an update launches, and the copies that it makes of its replay buffer.
    """
    passed_on = other_keys(config, arguments)
    run, program, _ = batches.trace(resolve(config.learner, {"env": "hanabi"} | passed_on))
    state, _ = program.advance(program.init(program.learner.steady_hyper), config.updates)
    began = time.perf_counter()
    state, _ = program.advance(state, 10 * config.updates)
    seconds = (time.perf_counter() - began) / (10 * config.updates)
    events = _trace(lambda: program.advance(state, config.updates))
    result = _account(program, events, config.updates)
    result |= {
        "steps_per_second": program.learner.steps_per_update / seconds,
        "matrix_gflops": result["flops_per_update"] / seconds / 1e9,
        "plain_gflops": plain_rate(config.side, program.devices) / 1e9,
    }
    result["matrix_share"] = result["matrix_gflops"] / result["plain_gflops"]
    rows = [[stage, f"{share:.1%}"] for stage, share in result["shares"].items()]
    rows += [[name, value] for name, value in result.items() if name != "shares"]
    print(as_columns(rows), file=arguments.stream)
    return result | {"env": run.settings.env, "hardware": machine.hardware(program.devices)}


def plain_rate(side: int, devices: int) -> float:
    """Return the peak operations a second of a float32 matrix product on all devices at once."""
    matrices = [jax.device_put(jnp.ones((side, side)), x) for x in jax.local_devices()[:devices]]
    multiply, times = jax.jit(functools.partial(jnp.matmul, precision="highest")), []
    for _ in range(8):
        began = time.perf_counter()
        jax.block_until_ready([multiply(x, x) for x in matrices])
        times.append(time.perf_counter() - began)
    return devices * 2 * side**3 / min(times)


def _trace(call: Callable[[], Any]) -> dict[str, list[float]]:
    """Profile `call`, and return the durations of each operation's executions, by its name."""
    events = collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            call()
        data = jax.profiler.ProfileData.from_file(str(next(Path(folder).rglob("*.xplane.pb"))))
        for event in (x for plane in data.planes for line in plane.lines for x in line.events):
            if name := dict(event.stats).get("hlo_op"):
                events[name].append(event.duration_ns)
    return events


def _account(program: Program, events: dict[str, list[float]], updates: int) -> dict[str, Any]:
    operations = hlo.operations(program.compiled.as_text() or "")
    ran = {k: x for k, x in operations.items() if k in events and x.kind not in _CONTAINERS}
    times = dict.fromkeys((*hlo.STAGES, hlo.EXCHANGE, hlo.OTHER), 0.0)
    for name, operation in ran.items():
        times[operation.stage or hlo.OTHER] += sum(events[name])
    replay = getattr(program.shapes, "replay", None)
    stored = jax.tree.leaves(replay and replay.items)
    largest = max((math.prod(x.shape[1:]) for x in stored), default=-1)
    copies = [k for k, x in ran.items() if "copy" in k and math.prod(x.shape) == largest]
    each = updates * program.devices
    return {
        "shares": {stage: own / sum(times.values()) for stage, own in times.items()},
        "kernels_per_update": sum(len(events[name]) for name in ran) // each,
        "replay_copies_per_update": sum(len(events[name]) for name in copies) // each,
        "flops_per_update": sum(x.flops * len(events[name]) for name, x in ran.items()) // updates,
    }


if __name__ == "__main__":
    sys.exit(run_command(command, sys.argv[1:]))
