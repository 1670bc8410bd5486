"""Several processes that train one run, on `jax.distributed`. Alone, all of this is trivial.

Every process runs the same host code and the same compiled calls in step. Whatever could differ
between them (a clock, a signal, a file) passes through `gathered` or `from_leader` first.
"""

import contextlib
import functools
import json
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar, cast

import jax
import numpy as np

from ..errors import UserError
from .host_settings import HostSettings
from .stopping import HostLost, Interrupted

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., None])

_LOOPBACK = ("localhost", "127.", "[::1]")
_SILENT_SECONDS = 30  # After which a process counts as lost.
_joined = False


def join(settings: HostSettings, processes: int, command: Mapping[str, Any]) -> None:
    """Wait for the other processes, and check that all were given the same `command`."""
    global _joined
    if not jax.distributed.is_initialized():
        # JAX would listen on every interface.
        local = settings.coordinator if str(settings.coordinator).startswith(_LOOPBACK) else None
        try:
            jax.distributed.initialize(
                settings.coordinator,
                processes,
                settings.process,
                coordinator_bind_address=local,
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
    """The processes that share the run."""
    return jax.process_count() if _joined else 1


def leads() -> bool:
    """Whether this is the process that evaluates and writes."""
    return not _joined or jax.process_index() == 0


def leader_only(function: F) -> F:
    """`function`, left out in every process but the leader."""

    @functools.wraps(function)
    def guarded(*arguments: Any, **keywords: Any) -> None:
        if leads():
            function(*arguments, **keywords)

    return cast(F, guarded)


def devices(total: int) -> list[Any]:
    """An equal number of each process's devices."""
    if not _joined:
        return jax.local_devices()[:total]
    return [one for i in range(count()) for one in jax.local_devices(i)[: total // count()]]


def gathered(values: Any) -> np.ndarray:
    """[processes, ...]: each process's small array."""
    return _all_gather(np.asarray(values)[None]) if _joined else np.asarray(values)[None]


def stop_if_signalled(signals: list[int], resume_command: str) -> None:
    """Between two runs: stop every process if one got a signal as the last run was ending."""
    if number := int(gathered(signals[0] if signals else 0).max()):
        raise Interrupted(f"Stopped between two runs. To go on: {resume_command}", number)


def from_leader(function: Callable[[], T]) -> T:
    """What `function` returns in the leader, as JSON carries it; or the `UserError` it raises."""
    if not _joined:
        return function()
    try:
        message = json.dumps([function(), None]).encode() if leads() else b""
    except UserError as error:
        message = json.dumps([None, str(error)]).encode()
    room = max(256, 1 << int(gathered(len(message))[0]).bit_length())  # Few sizes to compile.
    result, fault = json.loads(gathered(np.frombuffer(message.ljust(room), np.uint8))[0].tobytes())
    if fault is not None:
        raise UserError(fault)
    return result


def fetch(tree: T) -> T:
    """Arrays that are sharded along their first axis, whole on the host."""
    if not _joined:
        return jax.device_get(tree)
    return jax.tree.map(functools.partial(_through_key_data, _all_gather), tree)


def place(tree: T, sharding: jax.sharding.Sharding) -> T:
    """The inverse of `fetch`."""

    def put(whole: Any) -> jax.Array:
        return jax.make_array_from_callback(whole.shape, sharding, np.asarray(whole).__getitem__)

    return jax.tree.map(functools.partial(_through_key_data, put), tree)


@contextlib.contextmanager
def watched() -> Iterator[None]:
    """Turn a failed exchange into a `HostLost`."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if not _joined or not re.search("gloo|nccl|coordination", str(error), re.IGNORECASE):
            raise
        raise HostLost from error


def _all_gather(array: Any) -> np.ndarray:
    from jax.experimental.multihost_utils import process_allgather

    return np.asarray(process_allgather(array, tiled=True))


def _through_key_data(function: Callable[[Any], Any], leaf: Any) -> Any:
    if jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        return jax.random.wrap_key_data(function(jax.random.key_data(leaf)))
    return function(leaf)
