"""Sets up this machine's devices and compile cache for a run, and checks its memory."""

import contextlib
import ctypes
import importlib.metadata
import math
import os
import platform
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import jax
import platformdirs
import psutil

from .. import __version__
from ..errors import UserError
from . import hosts, slurm

CGROUPS, CGROUP_MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By controller: the file with the limit, and the entry of memory.stat for what cannot be given
# back. Cached files count towards a group's use too, but they make way. Version 2 has no name.
_CGROUP_FILES = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


class DoesNotFit(UserError):
    """A run needs more memory than is free. `share` is the part of it that would fit."""

    def __init__(self, message: str, share: float) -> None:
        super().__init__(message)
        self.share = share


def reserve_devices(devices: int | None, processes: int = 1) -> int:
    """Ask for this process's share of the devices if JAX has not started, and return its size.

    One XLA program gains little from a second core, so a CPU is split into one device a core.
    """
    if devices and devices % processes:
        raise UserError(
            f"devices={devices} does not divide among {processes} processes. "
            f"Try devices={-(-devices // processes) * processes}."
        )
    if max(processes, slurm.tasks()) > 1:
        hosts.reserve_gpus(devices // processes if devices else 1)
    wanted = devices // processes if devices else min(2, cores())
    with contextlib.suppress(RuntimeError):
        if wanted > jax.config.values["jax_num_cpu_devices"]:
            jax.config.update("jax_num_cpu_devices", wanted)
    return wanted


def start_backend(devices: int | None) -> int:
    """Start JAX with enough CPU devices, and return how many devices to use over all hosts."""
    wanted = reserve_devices(devices, hosts.count())
    enable_compile_cache()
    own, backend = int(hosts.gathered(jax.local_device_count()).min()), jax.default_backend()
    available = own * hosts.count()
    if devices is None:
        return hosts.count() * (min(wanted, own) if backend == "cpu" else 1)
    if devices > available and backend == "cpu":
        raise UserError(
            f"devices={devices}, but JAX has already started with {available}. Use a new process, "
            f"or set JAX_NUM_CPU_DEVICES={devices} before it starts."
        )
    if devices > available:
        raise UserError(
            f"devices={devices}, but JAX has {available} on this machine ({backend}). "
            f"Try devices={available}."
        )
    return devices


def enable_compile_cache() -> None:
    """Keep compiled programs between runs, unless JAX has been told where to keep them."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    with contextlib.suppress(OSError, RuntimeError):  # Without a home, compile every time.
        folder = platformdirs.user_cache_path("jaxmarl_coop", appauthor=False).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        jax.config.update("jax_compilation_cache_dir", str(folder))


def cores() -> int:
    """Return how many CPU cores this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def release_freed_memory() -> None:
    """Give back what compiling has freed. The C library of Linux would keep about 1 GB of it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def tree_bytes(tree: Any) -> int:
    """Return the bytes that a pytree of arrays, or of their shapes, occupies."""
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))


def check_memory(state_bytes: int, working_bytes: int, devices: int, held_bytes: int = 0) -> int:
    """Refuse a run that cannot fit, and return the bytes that it needs over all devices.

    `held_bytes` is what this process has already read of a checkpoint, which counts as free.
    """
    # Saving copies the state once; loading holds the file and the arrays read from it.
    on_devices, on_host = state_bytes + working_bytes, 2 * state_bytes
    # Each process holds its own rows alone, but those of one host share its memory.
    here = hosts.count_here()
    share, free = here / hosts.count(), _free_host_bytes() + held_bytes * here
    if jax.default_backend() == "cpu":
        needed = state_bytes + max(working_bytes, on_host)
        _refuse_over(needed * share, free, "memory")
        return needed
    limit = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", math.inf)
    _refuse_over(on_devices // devices, limit, "memory on each device")
    _refuse_over(on_host * share, free, "host memory for its checkpoints")
    return on_devices


def format_bytes(count: float) -> str:
    """Return a number of bytes as text, in MB or GB."""
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.1f} MB"


def hardware(devices: int = 1) -> dict[str, Any]:
    """Return a description of the hardware, for a summary or a benchmark to record."""
    cpu = _proc_value("/proc/cpuinfo", "model name") or platform.processor() or platform.machine()
    backend = jax.default_backend()
    device = cpu if backend == "cpu" else jax.devices()[0].device_kind
    found = {"backend": backend, "device": device, "devices": devices, "cpu": cpu, "cores": cores()}
    return found | {"processes": hosts.count()}


def peak_host_bytes() -> int | None:
    """Return the most memory that this process has held, or None outside Linux."""
    peak = _proc_value("/proc/self/status", "VmHWM")
    return int(peak.split()[0]) * 1024 if peak else None


def versions() -> dict[str, str]:
    """Return the versions of Python and of the libraries on which a result depends."""
    libraries = ("jax", "jaxlib", "flax", "optax", "numpy")
    found = {name: importlib.metadata.version(name) for name in libraries}
    return {"jaxmarl_coop": __version__, "python": platform.python_version(), **found}


def _refuse_over(needed: float, free: float, what: str) -> None:
    """Refuse in every process if one lacks the room, and name the figures of the tightest."""
    pairs = hosts.gathered([max(needed, 1), float(free)]).tolist()
    needed, least = min(pairs, key=lambda pair: pair[1] / pair[0])
    if needed > least:
        raise DoesNotFit(
            f"this run needs {format_bytes(needed)} of {what}, and {format_bytes(least)} is free. "
            "Lower the sizes of the replay buffer, the batch or the network.",
            least / needed,
        )


def _free_host_bytes() -> int:
    """Return the least of what the system has free and what a container or a SLURM job allows."""
    return min([psutil.virtual_memory().available, *_free_in_cgroups()])


def _free_in_cgroups() -> Iterator[int]:
    """Yield what is left under the limit of this process's control group, and of each above it."""
    with contextlib.suppress(OSError):  # Other systems have no such file.
        for line in CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            for controller in _CGROUP_FILES.keys() & controllers.split(","):
                own = PurePosixPath(path.lstrip("/"))
                for group in (own, *own.parents):
                    yield from _left(CGROUP_MOUNT / controllers / group, *_CGROUP_FILES[controller])


def _left(group: Path, limit_file: str, used_entry: str) -> Iterator[int]:
    # A group may have no limit, which reads "max", or lie outside what a container is shown.
    with contextlib.suppress(OSError, ValueError):
        limit, used = int((group / limit_file).read_text()), 0
        with contextlib.suppress(OSError, KeyError):
            entries = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
            used = int(entries[used_entry])
        yield max(limit - used, 0)


def _proc_value(path: str, key: str) -> str | None:
    """Return an entry of a file under /proc, for the two facts that psutil does not give."""
    with contextlib.suppress(OSError):
        for line in Path(path).read_text().splitlines():
            if line.startswith(key):
                return line.partition(":")[2].strip()
    return None
