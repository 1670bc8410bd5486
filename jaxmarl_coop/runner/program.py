"""A learner compiled for many updates a call, vmapped over seeds and sharded over devices.

Every leaf of a program's state is [devices, seeds, ...], so the runner needs to know nothing of
which parts a learner shards and which it keeps equal everywhere. Each seed has traced settings of
its own, and in a sweep one seed may stand there several times.
"""

import copy
import functools
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..learner import Hyper, Learner, Metrics
from ..policy import Policy
from . import hosts
from .machine import cores, tree_bytes

AXIS = "devices"
MAX_UPDATES = 2**31 - 1
_RUNS_ONCE = {"xla_backend_optimization_level": 0}  # Compiles in a quarter of the time.
# Where every core has a device, one that shares out its kernels only makes the others wait.
_ONE_THREAD: dict[str, Any] = {
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}

# What a seed's key is folded with. Games that score a policy are never games that trained it.
TRAINING, REPORTS, FINAL, LATER, SEARCH = range(5)


def seed_key(seed: int | Array, purpose: int) -> Array:
    """The key of one seed for one of the purposes above."""
    return jax.random.fold_in(jax.random.key(seed), purpose)


class Program:
    """The device side of a run. Build `learner` with `axis_name=AXIS`."""

    def __init__(
        self, learner: Learner[Any], seeds: Sequence[int], devices: int, start: Policy | None = None
    ) -> None:
        self.learner, self.devices = learner, devices
        self._seeds, self._start = np.array(seeds, np.int32), jax.device_get(start)
        self._mesh = Mesh(np.array(hosts.devices(devices)), (AXIS,))
        self._sharding = NamedSharding(self._mesh, PartitionSpec(AXIS))
        whole, split = PartitionSpec(), PartitionSpec(AXIS)
        init = self._shard(self._init_shard, (whole, whole, whole))
        advance = self._shard(self._advance_shard, (split, whole))
        # Left to itself, XLA calls an empty array replicated, and the next call then refuses it.
        self._init = jax.jit(init, out_shardings=self._sharding, compiler_options=_RUNS_ONCE)
        crowded = jax.default_backend() == "cpu" and devices // hosts.count() >= max(cores(), 2)
        self._advance = jax.jit(
            advance,
            out_shardings=self._sharding,
            donate_argnums=0,
            compiler_options=_ONE_THREAD if crowded else None,
        )
        self._policy = jax.jit(self._shard(self._policy_shard, (split,)))
        # Tracing allocates nothing, and finds sizes that do not fit together.
        shapes = jax.eval_shape(self._init, self._seeds, self._hyper({}), start)
        self.shapes = jax.tree.map(
            lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=self._sharding), shapes
        )

    @property
    def state_bytes(self) -> int:
        """The size of the state over all devices and seeds."""
        return tree_bytes(self.shapes)

    @functools.cached_property
    def compiled(self) -> jax.stages.Compiled:
        """The training call. Its number of updates is an argument, so it is compiled once."""
        _ = self._compiled_init
        return self._advance.lower(self.shapes, np.int32(0)).compile()

    @functools.cached_property
    def _compiled_init(self) -> Future[jax.stages.Compiled]:
        """Compiling frees the interpreter, so it goes on while the training call is traced."""
        pool = ThreadPoolExecutor(1)
        future = pool.submit(self._init.lower(self._seeds, self._hyper({}), self._start).compile)
        pool.shutdown(wait=False)
        return future

    @property
    def working_bytes(self) -> int:
        """The scratch memory of the training call over all devices. Compiles it."""
        return getattr(self.compiled.memory_analysis(), "temp_size_in_bytes", 0) * self.devices

    def for_seeds(self, seeds: Sequence[int]) -> "Program":
        """The program of other seeds. If they are as many, nothing is traced or compiled again."""
        if len(seeds) != len(self._seeds):
            return Program(self.learner, seeds, self.devices, self._start)
        other = copy.copy(self)
        other._seeds = np.array(seeds, np.int32)
        return other

    def shapes_of(self, seeds: int) -> Any:
        """`shapes`, for so many seeds."""
        return jax.tree.map(
            lambda x: jax.ShapeDtypeStruct((self.devices, seeds, *x.shape[2:]), x.dtype),
            self.shapes,
        )

    @staticmethod
    def joined(states: Sequence[Any]) -> Any:
        """One state on the host with the seeds of all of `states`."""

        def join(*leaves: Any) -> Any:
            return (np if isinstance(leaves[0], np.ndarray) else jnp).concatenate(leaves, axis=1)

        return jax.tree.map(join, *states) if states[1:] else states[0]

    def init(self, hyper: Hyper) -> Any:
        """A fresh state. A value in `hyper` is for all seeds, or f32[seeds]."""
        return self._compiled_init.result()(self._seeds, self._hyper(hyper), self._start)

    def place(self, state: Any, hyper: Hyper) -> Any:
        """Put this process's rows of a state on its devices, with new values for some settings."""
        changed = {k: np.full_like(state.hyper[k], value) for k, value in hyper.items()}
        return hosts.place(state._replace(hyper=state.hyper | changed), self._sharding)

    def advance(self, state: Any, updates: int) -> tuple[Any, dict[str, np.ndarray]]:
        """Run `updates` updates, consuming `state`. The metrics are their sums, float[seeds]."""
        state, sums = self.compiled(state, np.int32(updates))
        return state, {name: value.astype(float) for name, value in _of_one_device(sums).items()}

    def policies(self, state: Any) -> list[Policy]:
        """Each seed's `Learner.product`, with its parameters on the host."""
        stacked = _of_one_device(self._policy(state))
        return [jax.tree.map(lambda x, i=i: x[i], stacked) for i in range(len(self._seeds))]

    def _hyper(self, hyper: Hyper) -> dict[str, np.ndarray]:
        values = self.learner.resolve_hyper(hyper)
        return {name: np.broadcast_to(value, len(self._seeds)) for name, value in values.items()}

    def _shard(self, function: Callable[..., Any], in_specs: Any) -> Callable[..., Any]:
        """`function` on each device, with the device axis put in front of what it returns."""

        def on_device(*arguments: Any) -> Any:
            return jax.tree.map(lambda x: x[None], function(*arguments))

        split = PartitionSpec(AXIS)
        return jax.shard_map(
            on_device, mesh=self._mesh, in_specs=in_specs, out_specs=split, check_vma=False
        )

    def _each_seed(self, function: Callable[[Any], Any], members: Any) -> Any:
        if len(self._seeds) > 1:
            return jax.vmap(function)(members)
        # Without vmap, a learner's branches stay branches and its scatters stay simple.
        return jax.tree.map(lambda x: x[None], function(_first(members)))

    def _init_shard(self, seeds: Array, hyper: Hyper, start: Policy | None) -> Any:
        def init(member: tuple[Array, Hyper]) -> Any:
            state = self.learner.init(seed_key(member[0], TRAINING), member[1])
            return state if start is None else self.learner.warm_start(state, start)

        return self._each_seed(init, (seeds, hyper))

    def _advance_shard(self, state: Any, updates: Array) -> tuple[Any, Metrics]:
        update = jax.jit(self.learner.update)  # So that its shapes cost no second trace.

        def advance(state: Any) -> tuple[Any, Metrics]:
            def once(_: Array, carry: tuple[Any, Metrics]) -> tuple[Any, Metrics]:
                state, metrics = update(carry[0])
                return state, jax.tree.map(jnp.add, carry[1], metrics)

            zeros = jax.tree.map(jnp.zeros_like, update.eval_shape(state)[1])
            return jax.lax.fori_loop(0, updates, once, (state, zeros))

        return self._each_seed(advance, _first(state))

    def _policy_shard(self, state: Any) -> Policy:
        return self._each_seed(self.learner.product, _first(state))


def _of_one_device(tree: Any) -> Any:
    """What every device has alike, on the host, from one that this process holds."""
    return jax.tree.map(lambda x: np.asarray(x.addressable_data(0))[0], tree)


def _first(tree: Any) -> Any:
    return jax.tree.map(lambda x: x[0], tree)
