"""Reads what SLURM's environment variables say about this task, its GPUs and the other tasks."""

import os
import re

_GPU_LISTS = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
_PORTS = range(61440, 65536)  # Above those that Linux hands out by itself.


def in_step() -> bool:
    """Return whether `srun` started this process. A batch script has most of the variables too."""
    return "SLURM_STEP_NODELIST" in os.environ


def tasks() -> int:
    """Return the number of tasks in this process's `srun` step, or 1 outside one."""
    return _number("SLURM_NTASKS", 1) if in_step() else 1


def task() -> int:
    """Return this task's number in its step, from 0."""
    return _number("SLURM_PROCID", 0)


def coordinator() -> str:
    """Return HOST:PORT on the step's first node, with a port that differs between nearby jobs."""
    # The first node of `gpu[07-09,12],cpu1` is `gpu07`.
    node = re.sub(r"\[(\d+)[^\]]*\]", r"\1", os.environ["SLURM_STEP_NODELIST"]).partition(",")[0]
    port = _PORTS[_number("SLURM_JOB_ID", 0) % len(_PORTS)]
    return f"{node}:{os.environ.get('JAX_COORDINATOR_PORT') or port}"


def on_one_node() -> bool:
    """Return whether this process belongs to a step whose tasks all run on the same node."""
    return in_step() and _number("SLURM_STEP_NUM_NODES", 0) == 1


def own_gpus(wanted: int) -> range:
    """Return which `wanted` of the GPUs that this task can see are its own.

    The tasks of a node that all see the same GPUs take them in turn. Counting round from the start
    also serves a task that sees only its own, as with `--gpus-per-task`.
    """
    turn = _number("SLURM_LOCALID", 0)
    if listed := next(filter(None, map(os.environ.get, _GPU_LISTS)), None):
        visible = len(listed.split(","))
        wanted = min(wanted, visible)
        turn %= visible // wanted
    return range(turn * wanted, (turn + 1) * wanted)


def _number(name: str, default: int) -> int:
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else default
