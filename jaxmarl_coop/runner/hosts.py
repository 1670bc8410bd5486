"""Lets several processes train one run, on `jax.distributed`. A lone process exchanges nothing.

Every process runs the same host code and compiled calls in step, and process 0 is the leader. What
could differ between them (a clock, a signal, a file) passes through `gathered` or `from_leader`.
"""

import contextlib
import functools
import ipaddress
import json
import os
import re
import socket
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar, cast

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from ..errors import UserError
from . import slurm
from .keys import HostSettings
from .stopping import HostLost, Interrupted

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., None])

_SILENT_SECONDS = 30  # After which a process counts as lost.
_GPU_OPTIONS = ("jax_cuda_visible_devices", "jax_rocm_visible_devices")
_joined = False


def reserve_gpus(wanted: int) -> None:
    """Keep a SLURM task to `wanted` GPUs of its own, unless the user has chosen them for JAX."""
    if slurm.in_step() and _chosen_gpus() is None:
        own = os.environ.get("JAX_LOCAL_DEVICE_IDS") or ",".join(map(str, slurm.own_gpus(wanted)))
        for option in _GPU_OPTIONS:
            jax.config.update(option, own)


def join(settings: HostSettings, processes: int, command: Mapping[str, Any]) -> None:
    """Wait for the other processes, and check that all were given the same `command`."""
    global _joined
    if not jax.distributed.is_initialized():
        address = settings.coordinator or os.environ.get("JAX_COORDINATOR_ADDRESS")
        address = address or slurm.coordinator()
        process = slurm.task() if settings.process is None else settings.process
        bind_address = os.environ.get("JAX_COORDINATOR_BIND_ADDRESS")
        if process == 0 and not bind_address:
            _check_reachable(address)
        # That service takes SIGTERM for itself, and a signal before training would be lost.
        jax.config.update("jax_enable_preemption_service", False)
        try:
            jax.distributed.initialize(
                address,
                processes,
                process,
                # Without these, JAX would give a SLURM task the one GPU that has its own number.
                local_device_ids=_chosen_gpus(),
                coordinator_bind_address=bind_address or address,  # JAX's is every interface.
                heartbeat_timeout_seconds=_SILENT_SECONDS,
                shutdown_timeout_seconds=_SILENT_SECONDS,
            )
        except (RuntimeError, ValueError) as error:
            raise UserError(f"cannot join the other processes: {error}") from None
    _joined = True
    spelt = json.dumps(command, sort_keys=True, default=str).encode()
    if len(set(gathered(np.uint32(zlib.crc32(spelt))))) > 1:
        raise UserError(
            "the processes were given different keys, so they cannot share a run. "
            "For a run of its own in each, add processes=1."
        )


def count() -> int:
    """Return how many processes share the run."""
    return jax.process_count() if _joined else 1


def count_here() -> int:
    """Return how many of the run's processes share this host, and so its memory."""
    names = gathered(np.uint32(zlib.crc32(socket.gethostname().encode())))
    return int(np.sum(names == names[index()]))


def index() -> int:
    """Return this process's number, from 0."""
    return jax.process_index() if _joined else 0


def leads() -> bool:
    """Return whether this process is the leader, which evaluates and writes."""
    return index() == 0


def leader_only(function: F) -> F:
    """Decorate `function` so that it does nothing in any process but the leader."""

    @functools.wraps(function)
    def guarded(*arguments: Any, **keywords: Any) -> None:
        if leads():
            function(*arguments, **keywords)

    return cast(F, guarded)


def devices(total: int) -> list[Any]:
    """Return `total` devices, an equal number from each process."""
    if not _joined:
        return jax.local_devices()[:total]
    return [one for i in range(count()) for one in jax.local_devices(i)[: total // count()]]


def own_rows(total: int) -> range:
    """Return the places of this process's devices among `devices(total)`."""
    return range(index() * total // count(), (index() + 1) * total // count())


def gathered(values: Any) -> np.ndarray:
    """Return every process's small array `values`, stacked as [processes, ...]."""
    own = np.asarray(values)[None]
    return np.asarray(process_allgather(own, tiled=True)) if _joined else own


def stop_if_signalled(
    signals: list[int], resume_command: str, when: str = "between two runs"
) -> None:
    """Stop every process if one has got a signal. Call it where there is nothing to save."""
    if number := int(gathered(signals[0] if signals else 0).max()):
        raise Interrupted(f"Stopped {when}. To go on: {resume_command}", number)


def from_leader(function: Callable[[], T]) -> T:
    """Call `function` in the leader, and give all processes its JSON result or its `UserError`."""
    if not _joined:
        return function()
    results: list[T] = []
    in_every_process(lambda: results.append(function()) if leads() else None)
    return json.loads(_texts(json.dumps(results))[0])[0]


def in_every_process(function: Callable[[], T]) -> T:
    """Return this process's result of `function`, once all have one. A `UserError` reaches all."""
    if not _joined:
        return function()
    fault = ""
    try:
        result = function()
    except UserError as error:
        fault = json.dumps(str(error))
    for text in filter(None, _texts(fault)):
        raise UserError(json.loads(text))
    return result


def fetch(tree: T) -> T:
    """Copy to the host this process's rows of arrays that are sharded along their first axis."""

    def own(array: jax.Array) -> np.ndarray:
        shards = sorted(array.addressable_shards, key=lambda shard: shard.index[0].start)
        return np.concatenate([np.asarray(shard.data) for shard in shards])

    if not _joined:
        return jax.device_get(tree)
    return jax.tree.map(functools.partial(_through_key_data, own), tree)


def place(tree: T, sharding: jax.sharding.Sharding) -> T:
    """Put this process's rows on its devices as sharded arrays. This undoes `fetch`."""

    def put(own: Any) -> jax.Array:
        shape = (len(own) * count(), *own.shape[1:])
        return jax.make_array_from_process_local_data(sharding, np.asarray(own), shape)

    return jax.tree.map(functools.partial(_through_key_data, put), tree)


@contextlib.contextmanager
def watched(resume_command: str | None = None) -> Iterator[None]:
    """Raise `HostLost` if an exchange between the processes fails within this block."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if not _joined or not re.search("gloo|nccl|coordination", str(error), re.IGNORECASE):
            raise
        raise HostLost(resume_command) from error


def _check_reachable(address: str) -> None:
    """Refuse an address at which the other processes would wait for process 0 in vain."""
    host, _, port = address.rpartition(":")
    host = host.strip("[]")
    try:
        family, *_, place = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(place, family=family).close()
    except (OSError, UnicodeError) as error:
        raise UserError(
            f"process 0 cannot listen on {address}: {error}. coordinator= must name its host, "
            "and a free port."
        ) from None
    # Debian's /etc/hosts gives a machine's own name a loopback address.
    hidden = ipaddress.ip_address(place[0]).is_loopback and host not in ("localhost", place[0])
    if hidden and not slurm.on_one_node():
        raise UserError(
            f"on process 0's host, {host} stands for {place[0]}, which no other host can reach. "
            f"Give that host's address as coordinator=ADDRESS:{port}, or coordinator="
            f"localhost:{port} if all processes run on it."
        )


def _chosen_gpus() -> list[int] | None:
    """Return the GPUs that JAX has been told to keep to, or None if it may take all."""
    for chosen in map(jax.config.values.__getitem__, _GPU_OPTIONS):
        if chosen != "all":
            return [int(number) for number in chosen.split(",")]
    return None


def _texts(own: str) -> list[str]:
    """Exchange a line of JSON, or an empty one, with every process."""
    if not (longest := int(gathered(len(own)).max())):
        return [""] * count()
    room = max(256, 1 << longest.bit_length())  # Few sizes to compile.
    rows = gathered(np.frombuffer(own.encode().ljust(room), np.uint8))
    return [row.tobytes().decode().rstrip() for row in rows]


def _through_key_data(function: Callable[[Any], Any], leaf: Any) -> Any:
    if jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        return jax.random.wrap_key_data(function(jax.random.key_data(leaf)))
    return function(leaf)
