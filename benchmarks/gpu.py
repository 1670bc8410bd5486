"""This benchmark checks on one GPU that everything trains, and times Hanabi there."""

import dataclasses
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import jax

from jaxmarl_coop._display.tables import as_markdown
from jaxmarl_coop.cli import run_command
from jaxmarl_coop.cli.arguments import Arguments, Command
from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.runner.display import clock
from jaxmarl_coop.runner.machine import cores, hardware, start_backend
from jaxmarl_coop.settings import setting, user_path

from .gpu_checks import Check, all_checks
from .runs import save_results

MINUTES = 8.75
_ROOT = Path(__file__).resolve().parent.parent


@dataclasses.dataclass(frozen=True)
class Config:
    quick: bool = setting(False, "Run a few small checks, which a CPU can do")
    checks: tuple[str, ...] = setting((), "The rows to run, by name; none: all")
    minutes: float = setting(MINUTES, "Every time limit is in proportion to this", low=0.001)
    jobs: int | None = setting(
        None, "Checks that run at once; none: one for every two cores, up to 8", low=1, high=64
    )
    out: str = setting("runs/gpu", "The folder of the table and of each check's log")
    here: bool = setting(False, "Run one of checks in this process, with no limit and no table")


class Row(NamedTuple):
    """A Row holds the outcome of one check."""

    name: str
    status: str  # passed, failed or skipped
    seconds: float
    result: str
    device: str | None = None


@Command("python -m benchmarks.gpu [key=value ...] [--json]", Config, max_words=0)
def command(config: Config, arguments: Arguments) -> dict[str, Any]:
    """Check the project on one GPU, and write a table with a row for each check.

    It trains each learner and each game briefly, compares bf16 with f32, checks a resume and a
    sweep, and times stepping and the Hanabi race. Each check has a process of its own, which is
    ended when its time is up. The exit status is 1 if any has failed.
    """
    checks = all_checks(config.quick)
    for name in (name for name in config.checks if name not in checks):
        raise unknown("check", name, checks)
    checks = {name: checks[name] for name in config.checks or checks}
    if config.here:
        return _run_here(list(checks.values()), config.quick)
    (out := user_path(config.out)).mkdir(parents=True, exist_ok=True)
    rows = run_all(checks, config, arguments.started, arguments.stream)
    device = next((row.device for row in rows if row.device), "an unknown device")
    failed = [row.name for row in rows if row.status == "failed"]
    cells = [[row.name, row.status, row.result, clock(row.seconds)] for row in rows]
    table = as_markdown([["Check", "Status", "Result", "Time"], *cells], left=3)
    title = f"{'Quick checks' if config.quick else 'Checks'} on {device}, JAX {jax.__version__}"
    took = clock(time.monotonic() - arguments.started)
    save_results(out, f"{title}, in {took}:\n\n{table}\n", arguments.stream)
    if failed:
        raise ChildProcessError(f"{len(failed)} of {len(rows)} checks failed. See {out}/NAME.log.")
    return {"device": device, "rows": [row._asdict() for row in rows]}


def run_all(checks: dict[str, Check], config: Config, started: float, stream: TextIO) -> list[Row]:
    """Run the untimed checks side by side, and then each timed one alone, all within `minutes`."""
    scale, end = config.minutes / MINUTES, started + 60 * config.minutes
    timed = {name: scale * check.seconds for name, check in checks.items() if check.seconds}
    shared_end = end - sum(timed.values())

    def run(name: str, deadline: float) -> Row:
        if (module := checks[name].needs) and not importlib.util.find_spec(module):
            row = Row(name, "skipped", 0, f"{module} is not installed")
        else:
            words = ["-m", "benchmarks.gpu", f"checks={name}", f"quick={config.quick}", "here=true"]
            row = run_apart(name, [*words, "--json"], user_path(config.out), deadline)
        print(f"{row.name} {row.status}: {row.result}", file=stream, flush=True)
        return row

    with ThreadPoolExecutor(config.jobs or min(max(cores() // 2, 1), 8)) as pool:
        rows = list(pool.map(lambda x: run(x, shared_end), (x for x in checks if x not in timed)))
    for name in list(timed):  # Each may also use what the earlier ones have left over.
        del timed[name]
        rows.append(run(name, end - sum(timed.values())))
    return rows


def run_apart(name: str, words: Sequence[str], out: Path, deadline: float) -> Row:
    """Run Python with `words` until `deadline`. A crash or a hang is a failed row like another."""
    began, log = time.monotonic(), out / f"{name}.log"
    if began >= deadline:
        return Row(name, "failed", 0, "no time was left for it")
    with log.open("wb") as errors, tempfile.TemporaryDirectory() as scratch:
        # By default the first process would take most of the GPU's memory.
        variables = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TMPDIR": scratch}
        try:
            done = subprocess.run(
                [sys.executable, *words],
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=_ROOT,
                env=variables,
                timeout=deadline - began,
            )
        except subprocess.TimeoutExpired:
            return Row(name, "failed", deadline - began, "it ran out of time")
    seconds = time.monotonic() - began
    if not done.returncode:
        return Row(name, "passed", seconds, **json.loads(done.stdout))
    last = log.read_text(errors="replace").strip().rpartition("\n")[2][:200]
    return Row(name, "failed", seconds, f"exit status {done.returncode}. {last}".strip())


def _run_here(checks: Sequence[Check], quick: bool) -> dict[str, str]:
    if len(checks) != 1:
        raise UserError("here=true runs one check. Name it with checks=.")
    start_backend(1)
    if jax.default_backend() == "cpu" and not quick:
        raise UserError("JAX finds no GPU. On a CPU, use quick=true.")
    with tempfile.TemporaryDirectory() as folder:
        print(result := checks[0].run(Path(folder)))
    return {"result": result, "device": hardware()["device"]}


if __name__ == "__main__":
    sys.exit(run_command(command, sys.argv[1:]))
