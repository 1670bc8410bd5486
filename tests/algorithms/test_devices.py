"""One window of play, learned from on 1, 2 and 4 devices."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as Split

from algorithms import ppo, pqn, r2d2
from algorithms.core.rollout import by_learner
from jaxmarl_coop.precision import products_in
from tests.helpers import cpu_only
from tests.toy_games import Counter

# Games of unequal length are cut, so the devices hold unequal numbers of valid steps.
ENV = Counter(agents=1, spread=4, truncate=True)
# With so large an epsilon, Adam's step follows the size of the gradient as well as its sign.
SIZES = {"games": 8, "rollout_length": 7, "lr": 1.0, "adam_eps": 10.0, "grad_clip": 1e9}
WHOLE = {"minibatch_size": 0, "epochs": 2, "hidden": (8,)}
REPLAY = {"width": 8, "batch_size": 8, "capacity": 8, "warmup": 0, "gradient_steps": 2}
# Uniform stratified draws take each of a device's sequences once.
CASES = [(ppo, WHOLE), (r2d2, REPLAY | {"priority_exponent": 0})]


@cpu_only
@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "settings"), [*CASES, pytest.param(pqn, WHOLE, marks=pytest.mark.long)]
)
def test_the_update_is_the_same_on_any_number_of_devices(module, settings):
    config, key = module.Config(**SIZES, **settings), jax.random.key(0)
    alone, shared = module.build(ENV, config), module.build(ENV, config, "devices")

    @jax.jit
    def play():
        state, trajectory = alone.play(alone.init(key), key)
        return state.model.params, by_learner(alone.spec, trajectory)

    def learn(trajectory):
        return shared.learn(shared.init(key), trajectory, key)[0].model.params

    before, trajectory = jax.device_get(play())
    assert len(set(trajectory.steps.observation.valid.reshape(8, 4, -1).sum(axis=(0, 2)))) > 1
    changes = []
    for devices in (1, 2, 4):
        mesh = Mesh(np.array(jax.devices()[:devices]), ("devices",))
        specs = {"in_specs": Split(None, "devices"), "out_specs": Split(), "check_vma": False}
        after = jax.jit(jax.shard_map(learn, mesh=mesh, **specs))(trajectory)
        moved = jax.tree.map(np.subtract, jax.device_get(after), before)
        changes.append(np.concatenate([x.ravel() for x in jax.tree.leaves(moved)]))
    assert np.abs(changes[0]).max() > 1e-2
    np.testing.assert_allclose(changes[1:], [changes[0]] * 2, atol=2e-6)


def test_bf16_rounds_the_inputs_of_products_and_nothing_else():
    learner = ppo.build(ENV, ppo.Config(hidden=(32, 32), precision="bf16"))
    network, key = learner.spec.network, jax.random.key(0)
    params, obs = jax.jit(network.init_params)(key), jax.random.normal(key, (64, 3))

    def gradient(precision):
        def loss(params):
            with products_in(precision):
                return jnp.square(network.apply(params, None, obs)[1].value).sum()

        return np.concatenate([x.ravel() for x in jax.tree.leaves(jax.jit(jax.grad(loss))(params))])

    exact, rounded = gradient("f32"), gradient("bf16")
    assert 1e-5 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 3e-2
    traced, shapes = jax.make_jaxpr(lambda: learner.update(learner.init(key)), return_shape=True)()
    assert "bf16" in str(traced)
    assert jnp.bfloat16 not in {leaf.dtype for leaf in jax.tree.leaves(shapes)}
