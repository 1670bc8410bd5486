"""Compiles a learner for many updates a call, vmapped over seeds and sharded over devices.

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

from ..env import Env
from ..learner import Hyper, Learner, Metrics
from ..policy import Policy
from . import hosts
from .machine import cores, tree_bytes

AXIS = "devices"
MAX_UPDATES = 2**31 - 1
_WHOLE, _SPLIT = PartitionSpec(), PartitionSpec(AXIS)
_RUNS_ONCE = {"xla_backend_optimization_level": 0}  # Compiles in a quarter of the time.
# Where every core has a device, one that shares out its kernels only makes the others wait.
_ONE_THREAD: dict[str, Any] = {
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
}

# What a seed's key is folded with. Games that score a policy are never games that trained it.
TRAINING, REPORTS, FINAL, LATER, SEARCH = range(5)


def seed_key(seed: int | Array, purpose: int) -> Array:
    """Return the random key of `seed` for one purpose, such as `TRAINING`."""
    return jax.random.fold_in(jax.random.key(seed), purpose)


class Program:
    """A Program is the part of a run that lives on devices. Build `learner` with `axis_name=AXIS`.

    Making one traces the learner's `init`, which allocates nothing and refuses sizes that do not
    fit together. With `start`, every seed begins from that policy.
    """

    def __init__(
        self, learner: Learner[Any], seeds: Sequence[int], devices: int, start: Policy | None = None
    ) -> None:
        self.learner, self.devices = learner, devices
        self._seeds, self._start = np.array(seeds, np.int32), jax.device_get(start)
        self._mesh = Mesh(np.array(hosts.devices(devices)), (AXIS,))
        self._sharding = NamedSharding(self._mesh, _SPLIT)
        # Jitted for one seed, so that the learner is traced once for any number of seeds.
        init = jax.jit(functools.partial(_init, learner))
        advance = functools.partial(_advance, jax.jit(learner.update))
        # Left to itself, XLA calls an empty array replicated, and the next call then refuses it.
        self._init = jax.jit(
            self._mapped(init, _WHOLE), out_shardings=self._sharding, compiler_options=_RUNS_ONCE
        )
        self._advance = jax.jit(
            self._mapped(advance, _SPLIT),
            out_shardings=self._sharding,
            donate_argnums=0,
            compiler_options=_training_options(learner.env, devices) or None,
        )
        self._policy = jax.jit(self._mapped(learner.product, _SPLIT))
        self._traced = jax.eval_shape(self._init, self._members({}), self._start)

    @property
    def shapes(self) -> Any:
        """The shapes of the state, as a pytree of `jax.ShapeDtypeStruct`."""
        return self.shapes_of(len(self._seeds))

    @property
    def state_bytes(self) -> int:
        """The size of the state over all devices and seeds."""
        return tree_bytes(self.shapes)

    @property
    def compiled(self) -> jax.stages.Compiled:
        """The training call. Its number of updates is an argument, so it is compiled once."""
        return self.compiling.result()

    @functools.cached_property
    def compiling(self) -> Future[jax.stages.Compiled]:
        """The training call to come. Asking traces it, and leaves the compiling to a thread."""
        _ = self._compiled_init
        return _compile_aside(self._advance.lower(self.shapes, np.int32(0)))

    @functools.cached_property
    def _compiled_init(self) -> Future[jax.stages.Compiled]:
        """The call that makes a state. A thread compiles it while the training call is traced."""
        return _compile_aside(self._init.lower(self._members({}), self._start))

    @property
    def working_bytes(self) -> int:
        """The scratch memory of the training call over all devices. Asking compiles it."""
        return getattr(self.compiled.memory_analysis(), "temp_size_in_bytes", 0) * self.devices

    def for_seeds(self, seeds: Sequence[int]) -> "Program":
        """Return the program of other seeds. If they are as many, it shares what is compiled."""
        other = copy.copy(self)
        other._seeds = np.array(seeds, np.int32)
        for name in ("compiling", "_compiled_init") if len(seeds) != len(self._seeds) else ():
            vars(other).pop(name, None)
        return other

    def shapes_of(self, seeds: int) -> Any:
        """Return the shapes that the state would have with so many seeds."""

        def resized(leaf: jax.ShapeDtypeStruct) -> jax.ShapeDtypeStruct:
            shape = (self.devices, seeds, *leaf.shape[2:])
            return jax.ShapeDtypeStruct(shape, leaf.dtype, sharding=self._sharding)

        return jax.tree.map(resized, self._traced)

    @staticmethod
    def joined(states: Sequence[Any]) -> Any:
        """Return one state, on the host, that holds the seeds of all `states` in turn."""

        def join(*leaves: Any) -> Any:
            return (np if isinstance(leaves[0], np.ndarray) else jnp).concatenate(leaves, axis=1)

        return jax.tree.map(join, *states) if states[1:] else states[0]

    def init(self, hyper: Hyper) -> Any:
        """Return a fresh state. A value in `hyper` is one number for all seeds, or f32[seeds]."""
        return self._compiled_init.result()(self._members(hyper), self._start)

    def place(self, state: Any, hyper: Hyper) -> Any:
        """Put this process's rows of a state on its devices, with new values for some settings."""
        changed = {k: np.full_like(state.hyper[k], value) for k, value in hyper.items()}
        return hosts.place(state._replace(hyper=state.hyper | changed), self._sharding)

    def advance(self, state: Any, updates: int) -> tuple[Any, dict[str, np.ndarray]]:
        """Run `updates` updates, consuming `state`. The metrics are their sums, float[seeds]."""
        state, sums = self.compiled(state, np.int32(updates))
        return state, {name: value.astype(float) for name, value in _of_one_device(sums).items()}

    def policies(self, state: Any) -> list[Policy]:
        """Return each seed's `Learner.product`, with its parameters on the host."""
        stacked = _of_one_device(self._policy(state))
        return [jax.tree.map(lambda x, i=i: x[i], stacked) for i in range(len(self._seeds))]

    def _members(self, hyper: Hyper) -> tuple[np.ndarray, Hyper]:
        """Return the seeds, and every traced setting with one value for each of them."""
        values = self.learner.resolve_hyper(hyper)
        return self._seeds, jax.tree.map(lambda x: np.broadcast_to(x, len(self._seeds)), values)

    def _mapped(self, function: Callable[..., Any], spec: PartitionSpec) -> Callable[..., Any]:
        """Return `function(member, *shared)` mapped over the seeds, and run on every device.

        The members are [devices, seeds, ...] if `spec` splits them, and otherwise [seeds, ...].
        """

        def on_device(members: Any, shared: tuple[Any, ...]) -> Any:
            members = _first(members) if spec == _SPLIT else members
            if len(jax.tree.leaves(members)[0]) > 1:
                return _stacked(jax.vmap(lambda member: function(member, *shared))(members))
            # Without vmap, a learner's branches stay branches and its scatters stay simple.
            return _stacked(_stacked(function(_first(members), *shared)))

        sharded = jax.shard_map(
            on_device, mesh=self._mesh, in_specs=(spec, _WHOLE), out_specs=_SPLIT, check_vma=False
        )
        return lambda members, *shared: sharded(members, shared)


def _training_options(env: Env[Any], devices: int) -> dict[str, Any]:
    if jax.default_backend() != "cpu":
        return {}
    crowded = devices // hosts.count() >= max(cores(), 2)
    own = {name: x for name, x in env.cpu_options.items() if _compiler_has(name, x)}
    return own | (_ONE_THREAD if crowded else {})


@functools.cache
def _compiler_has(option: str, value: Any) -> bool:
    """Say whether XLA takes an option. One that only gives speed may go in any of its releases."""
    try:
        jax.jit(jnp.negative, compiler_options={option: value}).lower(0.0).compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True


def _compile_aside(lowered: jax.stages.Lowered) -> Future[jax.stages.Compiled]:
    pool = ThreadPoolExecutor(1)
    future = pool.submit(lowered.compile)
    pool.shutdown(wait=False)
    return future


def _init(learner: Learner[Any], member: tuple[Array, Hyper], start: Policy | None) -> Any:
    seed, hyper = member
    state = learner.init(seed_key(seed, TRAINING), hyper)
    return state if start is None else learner.warm_start(state, start)


def _advance(update: jax.stages.Wrapped, state: Any, updates: Array) -> tuple[Any, Metrics]:
    """Return one seed's state after so many updates, and the sums of their metrics."""

    def once(_: Array, carry: tuple[Any, Metrics]) -> tuple[Any, Metrics]:
        state, metrics = update(carry[0])
        return state, jax.tree.map(jnp.add, carry[1], metrics)

    zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(update, state)[1])
    return jax.lax.fori_loop(0, updates, once, (state, zeros))


def _of_one_device(tree: Any) -> Any:
    """Copy to the host arrays that are equal on every device, from one of this process's."""
    return jax.tree.map(lambda x: np.asarray(x.addressable_data(0))[0], tree)


def _stacked(tree: Any) -> Any:
    return jax.tree.map(lambda x: x[None], tree)


def _first(tree: Any) -> Any:
    return jax.tree.map(lambda x: x[0], tree)
