"""The code that only an accelerator takes runs here on whatever device there is.

Such code asks `jax.default_backend()` while it is traced, so the tests answer in its place.
"""

from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

from algorithms import ppo
from jaxmarl_coop import evaluation, make, registry, replay, returns
from jaxmarl_coop.env.records import Records
from jaxmarl_coop.networks.base import unroll
from jaxmarl_coop.parallel import DeviceAxis
from jaxmarl_coop.precision import layer_product, products_in
from jaxmarl_coop.runner import machine
from jaxmarl_coop.runner.config_file import preset_names
from jaxmarl_coop.runner.program import AXIS
from jaxmarl_coop.runner.run import resolve
from tests.helpers import ROOT, cpu_only

KEY = jax.random.key(0)


def pretending(backend):
    return mock.patch.object(jax, "default_backend", lambda: backend)


def on_both(function, *inputs):
    """The results of a CPU's program and of a GPU's, which must be different programs."""
    programs = []
    for backend in ("cpu", "gpu"):
        with pretending(backend):  # A new function, so that JAX traces it anew.
            programs.append(jax.jit(lambda *x: function(*x)).trace(*inputs))
    assert str(programs[0].jaxpr) != str(programs[1].jaxpr)
    return [program.lower().compile()(*inputs) for program in programs]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("steps", [5, 70])
def test_unrolled_returns_are_the_same(steps):
    inputs = normal(steps, 3), np.tanh(normal(steps, 3, seed=1)), normal(3, seed=2)
    np.testing.assert_allclose(*on_both(returns.add_backwards, *inputs), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("mover_only", [True, pytest.param(False, marks=pytest.mark.long)])
def test_an_unrolled_memory_has_the_same_outputs_and_gradients(mover_only):
    config = ppo.Config(net="equivariant", width=8, row_width=4, memory_width=4)
    network, rng = ppo.build(make("hanabi-small"), config).spec.network, np.random.default_rng(0)
    steps = 43  # This is more than are unrolled, and leaves some over.
    shapes = jax.eval_shape(network.init_params, KEY)
    params = jax.tree.map(lambda x: 0.3 * rng.normal(size=x.shape).astype(x.dtype), shapes)
    memory, first = normal(3, 2, network.memory_size), rng.random((steps, 3)) < 0.1
    obs = normal(steps, 3, 1 if mover_only else 2, network.inputs)
    mover = rng.integers(2, size=(steps, 3)) if mover_only else None

    def loss(params):
        last, outputs = unroll(network, params, memory, obs, first, mover)
        return jnp.square(outputs.advantage).mean(), (last, outputs.advantage)

    for results in zip(
        *map(jax.tree.leaves, on_both(jax.grad(loss, has_aux=True), params)), strict=True
    ):
        np.testing.assert_allclose(*results, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("size", [100, 9001])
def test_the_flat_replay_draw_picks_the_same_items(size):
    # Sums of small whole numbers are exact in any order.
    priority = np.random.default_rng(0).integers(1, 9, size).astype(np.float32)
    stored = replay.add(replay.init(jnp.int32(0), 9001), jnp.arange(size), jnp.array(priority))
    in_blocks, flat = on_both(lambda x: replay.sample(x, KEY, 256, 1, 0.5), stored)
    np.testing.assert_array_equal(flat.items, in_blocks.slots)
    np.testing.assert_allclose(flat.weight, in_blocks.weight, rtol=1e-6)
    assert len(np.unique(flat.slots)) > 80


def test_the_bf16_gradient_of_a_kernel_differs_only_by_rounding():
    x, kernel, weight = normal(4, 16, 32), normal(32, 40, seed=1), normal(4, 16, 40, seed=2)

    def loss(x, kernel):
        with products_in("bf16"):
            return jnp.sum(weight * layer_product(x, kernel, (((2,), (0,)), ((), ()))))

    (cpu_x, exact), (gpu_x, rounded) = on_both(jax.grad(loss, (0, 1)), x, kernel)
    np.testing.assert_allclose(gpu_x, cpu_x, atol=1e-5)
    assert rounded.dtype == jnp.float32
    assert 1e-4 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 5e-3


@cpu_only
def test_devices_that_do_not_split_muons_work_get_the_same_matrices():
    def work(matrices):
        return DeviceAxis(AXIS).split_work(lambda x: x @ x.T @ x, matrices)

    mesh, whole = Mesh(np.array(jax.devices()[:2]), (AXIS,)), PartitionSpec()
    mapped = jax.shard_map(work, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False)
    for results in zip(*on_both(mapped, [normal(3, 4), normal(5, 2), normal(2, 2)]), strict=True):
        np.testing.assert_allclose(*results, atol=1e-5)


def test_larger_batches_of_evaluation_play_the_same_games():
    env, results = make("levers"), {}
    for backend in ("cpu", "gpu"):
        with pretending(backend):
            score = evaluation.evaluate(env, registry.make_player("random", env), KEY, 600)
            results[evaluation.games_at_once()] = score
    small, large = results.values()
    assert small == large and small.score > 0


def test_an_accelerators_own_memory_limits_a_run(monkeypatch):
    card = mock.Mock(**{"memory_stats.return_value": {"bytes_limit": 10**7}})
    monkeypatch.setattr(jax, "local_devices", lambda: [card])
    with pretending("gpu"):
        assert machine.check_memory(10**6, 15 * 10**6, devices=2) == 16 * 10**6
        with pytest.raises(machine.DoesNotFit, match="memory on each device"):
            machine.check_memory(10**6, 15 * 10**6, devices=1)
        assert machine.start_backend(None) == 1


def gpu_presets():
    """Yield the learner and the game of every preset named `gpu`."""
    for path in sorted(ROOT.glob("envs/*/presets/*.yaml")):
        game, learner = path.stem.rsplit(".", 1)
        if "gpu" in preset_names(path):
            theirs = path.parts[-3] == "jaxmarl_games"
            game, marks = "jaxmarl:" * theirs + game, [pytest.mark.peers] * theirs
            yield pytest.param(learner, game, marks=marks)


@pytest.mark.long
@pytest.mark.parametrize(("name", "game"), list(gpu_presets()))
def test_every_gpu_preset_lowers_for_cuda(name, game):
    if game.startswith("jaxmarl:"):
        pytest.importorskip("jaxmarl")
    run, given = resolve(name, {"env": game, "preset": "gpu"}), {}
    if name == "clone":
        hands, steps = np.zeros((2, 2, run.env.slots), int), np.zeros((2, 3), int)
        given["records"] = Records({"hands": hands}, {"card": steps}, steps[..., None], steps[:, 0])
    with pretending("gpu"):
        learner = registry.learner_module(name).build(run.env, run.config, **given)
        state = jax.eval_shape(learner.init, KEY)
        exported = jax.export.export(jax.jit(learner.update), platforms=["cuda"])(state)
    program = exported.mlir_module()
    assert ("bf16" in program) == (run.config.precision == "bf16")
    assert "xf64>" not in program and "<f64>" not in program
