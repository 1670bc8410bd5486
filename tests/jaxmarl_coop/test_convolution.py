"""A layer's convolution equals flax's own, whichever way it is computed."""

import flax.linen as nn
import jax
import numpy as np
import pytest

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
    x = jax.random.normal(jax.random.key(0), (2, 4, 7, 4))
    params = jax.jit(nn.Conv(6, **options).init)(jax.random.key(1), x)

    def results(function):
        layer = nn.Conv(6, conv_general_dilated=function, **options)
        gradient = jax.grad(lambda *given: (layer.apply(*given) ** 2).mean(), (0, 1))
        return jax.tree.leaves(jax.jit(lambda *y: (layer.apply(*y), gradient(*y)))(params, x))

    for ours, theirs in zip(results(layer_convolution), results(None), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
