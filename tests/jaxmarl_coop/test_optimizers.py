import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxmarl_coop.optimizers import make_optimizer, ramp
from jaxmarl_coop.parallel import DeviceAxis


def first_change(name, gradient, clip, eps):
    params = jnp.zeros_like(gradient)
    optimizer = make_optimizer(name, 0.1, clip, eps)
    return optimizer.update(gradient, optimizer.init(params), params)[0]


def test_the_gradient_is_clipped_before_adam():
    change = first_change("adam", jnp.array([30.0, -40.0]), clip=5.0, eps=1.0)
    np.testing.assert_allclose(change, [-0.1 * 3 / 4, 0.1 * 4 / 5], rtol=1e-4)


def test_muon_evens_out_a_matrix_gradient():
    gradient = jnp.array([[1.0, 0.9], [0.9, 1.0]])  # singular values 1.9 and 0.1
    sizes = np.linalg.svd(first_change("muon", gradient, clip=1.0, eps=1e-8))[1]
    np.testing.assert_allclose(sizes, 0.1 * 0.2 * np.sqrt(2), rtol=0.35)


def test_ramp():
    progress = jnp.array([0, 0.3, 0.4, 0.8, 1])
    np.testing.assert_allclose(ramp(progress, 0.3, 0.8), [0, 0, 0.2, 1, 1], atol=1e-6)
    np.testing.assert_array_equal(ramp(progress, 0.0, 0.0), 1)


def test_clipping_each_array_leaves_the_short_ones_alone():
    grads = {"long": jnp.array([6.0, 8.0]), "short": jnp.array([0.3, 0.4])}
    optimizer = make_optimizer("adam", 1.0, 1.0, 1e-8, clip_each=True)
    _, state = optimizer.update(grads, optimizer.init(grads), grads)
    first_moment = optax.tree.get(state, "mu")
    np.testing.assert_allclose(first_moment["long"], [0.06, 0.08], rtol=1e-5)
    np.testing.assert_allclose(first_moment["short"], [0.03, 0.04], rtol=1e-5)


@pytest.mark.parametrize("devices", [1, 3])
def test_muon_is_that_of_optax_however_its_matrices_are_shared_out(devices):
    shapes = {"wide": (3, 7), "tall": (6, 2), "square": (4, 4), "column": (5, 1), "bias": (3,)}
    rng = np.random.default_rng(0)
    params, *grads = ({k: rng.normal(size=x).astype("f") for k, x in shapes.items()} for _ in "abc")

    def two_steps(optimizer):
        _, state = optimizer.update(grads[0], optimizer.init(params), params)
        return optimizer.update(grads[1], state, params)

    muon = optax.contrib.muon(0.1, eps=1e-8, weight_decay=0.03, consistent_rms=0.2)
    wanted = jax.jit(lambda: two_steps(optax.chain(optax.clip_by_global_norm(1.0), muon)))()
    ours = make_optimizer("muon", 0.1, 1.0, 1e-8, 0.03, axis=DeviceAxis("d"))
    found = jax.jit(jax.vmap(lambda: two_steps(ours), axis_name="d", axis_size=devices))()
    # Checkpoints name their arrays by these paths.
    found, wanted = map(jax.tree.leaves_with_path, (found, wanted))
    for (path, a), (same_path, b) in zip(found, wanted, strict=True):
        assert path == same_path
        np.testing.assert_allclose(a, np.broadcast_to(b, a.shape), rtol=1e-3, atol=1e-6)
