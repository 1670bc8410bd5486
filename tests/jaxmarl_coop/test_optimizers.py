import flax.linen as nn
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


def muon_change(grads):
    """The first change under Muon. Clipping is off, since it would couple the arrays."""
    optimizer = make_optimizer("muon", 0.1, 1e30, 1e-8)
    return jax.jit(lambda g: optimizer.update(g, optimizer.init(g), g)[0])(grads)


def layer(kernel, bias):
    rng = np.random.default_rng(0)
    return {
        "kernel": rng.normal(size=kernel).astype("f"),
        "bias": rng.normal(size=bias).astype("f"),
    }


def test_muon_moves_a_stack_of_layers_as_it_moves_each_of_them():
    stack = layer((3, 4, 5), (3, 5))
    stack["kernel"][1] *= 1e-3
    apart = [jax.tree.map(lambda x, i=i: x[i], stack) for i in range(3)]
    together, apart = muon_change([stack, apart])
    for name, change in together.items():
        np.testing.assert_allclose(change, [own[name] for own in apart], atol=1e-6)


@pytest.mark.parametrize(
    ("kernel", "bias", "matrices"),
    [
        ((3, 3, 2, 5), (5,), (18, 5)),
        ((2, 3, 3, 2, 5), (2, 5), (2, 18, 5)),
        ((6, 2, 4), (2, 4), (6, 8)),
    ],
    ids=["convolution", "stacked convolutions", "attention heads"],
)
def test_muon_flattens_a_kernel_to_its_inputs_and_outputs(kernel, bias, matrices):
    found, flat = muon_change([layer(kernel, bias), layer(matrices, matrices[:-2] + matrices[-1:])])
    np.testing.assert_allclose(found["kernel"], flat["kernel"].reshape(kernel), atol=1e-6)
    assert np.ptp(np.abs(found["kernel"])) > 0.01, "Adam's first step has one size everywhere"


def test_muon_leaves_embeddings_and_stacked_vectors_to_adam():
    grad = np.arange(1, 7, dtype="f").reshape(2, 3)
    names = "embedding", "bias", "scale", "kernel_sigma", "node_biases"
    changes = muon_change({"vector": grad.ravel(), **dict.fromkeys(names, grad)})
    for name in names:
        np.testing.assert_allclose(changes[name].ravel(), changes["vector"], rtol=1e-6)


def test_muon_treats_each_parameter_of_a_users_network_by_its_kind():
    class Users(nn.Module):
        @nn.compact
        def __call__(self, x):
            x = nn.Conv(5, (3, 3), use_bias=False)(nn.Conv(4, (2, 2))(x)).reshape(-1, 5)
            x = nn.LayerNorm()(x) + nn.Embed(3, 5)(jnp.int32(0))
            return nn.MultiHeadAttention(2, qkv_features=6, use_bias=False)(x)

    shapes = jax.eval_shape(Users().init, jax.random.key(0), jnp.ones((3, 3, 2)))["params"]
    rng = np.random.default_rng(0)
    grads = jax.tree.map(lambda x: rng.normal(size=x.shape).astype("f"), shapes)
    inputs = {"Conv_0": 36, "Conv_1": 8, "query": 5, "key": 5, "value": 5, "out": 6}
    changes = jax.tree.leaves(muon_change(grads))
    for (path, grad), change in zip(jax.tree.leaves_with_path(grads), changes, strict=True):
        if path[-1].key != "kernel":  # The first step of Adam with Nesterov's momentum.
            wanted = (1 + 0.9 / 1.9) * np.sign(grad)
        else:
            u, sizes, v = np.linalg.svd(grad.reshape(inputs[path[-2].key], -1), full_matrices=False)
            sizes /= np.linalg.norm(sizes)
            for _ in range(5):
                sizes = 3.4445 * sizes - 4.775 * sizes**3 + 2.0315 * sizes**5
            wanted = 0.2 * np.sqrt(max(len(u), v.shape[1])) * (u * sizes) @ v
        np.testing.assert_allclose(change, -0.1 * wanted.reshape(grad.shape), atol=1e-4)
