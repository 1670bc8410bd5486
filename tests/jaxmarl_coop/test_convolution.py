"""A layer's convolution equals flax's own, whichever way it is computed."""

import flax.linen as nn
import jax
import numpy as np
import pytest

from jaxmarl_coop import precision
from jaxmarl_coop.precision import layer_convolution


@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": (5, 5)},
        {"kernel_size": (2, 3), "strides": (2, 1)},
        {"kernel_size": (3, 3), "strides": 2, "padding": "VALID"},
        {"kernel_size": (3, 3), "padding": ((2, 0), (1, -1))},
        {"kernel_size": (3, 3), "padding": "CIRCULAR"},
        {"kernel_size": (3, 3), "kernel_dilation": 2},
        {"kernel_size": (3, 3), "feature_group_count": 2},
        {"kernel_size": (3,)},
    ],
)
def test_the_values_and_gradients_are_those_of_flax(options):
    assert_like_flax(options)


@pytest.mark.parametrize("in_a_chunk", [1, 4 * 4 * 7 * 36])
def test_a_batch_in_chunks_gives_the_same(in_a_chunk, monkeypatch):
    monkeypatch.setattr(precision, "_MOST_IN_PATCHES", 0)
    monkeypatch.setattr(precision, "_IN_A_CHUNK", in_a_chunk)
    assert_like_flax({"kernel_size": (3, 3), "strides": (2, 1)})


def test_the_gradient_of_a_large_batch_never_holds_all_its_patches():
    layer = nn.Conv(4, (5, 5), conv_general_dilated=layer_convolution)
    x = jax.ShapeDtypeStruct((256, 64, 64, 4), "float32")
    params = jax.eval_shape(layer.init, jax.random.key(0), x)
    gradient = jax.jit(jax.grad(lambda *given: (layer.apply(*given) ** 2).mean()))
    program = gradient.lower(params, x).compile()
    assert program.memory_analysis().temp_size_in_bytes < 25 * 4 * x.size / 2
    assert jax.default_backend() != "cpu" or " convolution(" not in program.as_text()


def assert_like_flax(options):
    x = jax.random.normal(jax.random.key(0), (5, 4, 7, 4))
    params = jax.jit(nn.Conv(6, **options).init)(jax.random.key(1), x)

    def results(function):
        layer = nn.Conv(6, conv_general_dilated=function, **options)
        gradient = jax.grad(lambda *given: (layer.apply(*given) ** 2).mean(), (0, 1))
        return jax.tree.leaves(jax.jit(lambda *y: (layer.apply(*y), gradient(*y)))(params, x))

    for ours, theirs in zip(results(layer_convolution), results(None), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
