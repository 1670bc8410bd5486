"""Encoders: modules that turn one seat's observation, in its own shape, into a feature vector."""

import math
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ..precision import layer_convolution, layer_product


class Cnn(nn.Module):
    """Convolutions with ReLUs, padded so that a stride of 1 keeps the picture's size.

    f32[batch, height, width, channels] -> f32[batch, features]. A picture may also lack the axis
    of channels. `kernel_size` and `stride` list one value for each layer, or one for all.
    """

    channels: tuple[int, ...]
    kernel_size: tuple[int, ...] = (3,)
    stride: tuple[int, ...] = (1,)

    @nn.compact
    def __call__(self, obs: Array) -> Array:
        x = obs.reshape(*obs.shape[:3], -1)
        for i, channels in enumerate(self.channels):
            size, stride = (sizes[i % len(sizes)] for sizes in (self.kernel_size, self.stride))
            layer = nn.Conv(channels, (size, size), stride, kernel_init=nn.initializers.he_normal())
            x = nn.relu(layer(x))
        return x.reshape(len(x), -1)


class Encoder(nn.Module):
    """An Encoder applies `module` to the observation at the start of a flat input.

    f32[..., inputs] -> f32[..., output_size(inputs)]. Whatever follows the observation, such as
    the seat's one-hot code, follows the features unchanged.

    Attributes:
        module: maps f32[batch, *obs_shape] to [batch, features]. It always gets one batch axis.
    """

    module: nn.Module
    obs_shape: tuple[int, ...]
    features: int

    @nn.nowrap
    def output_size(self, inputs: int) -> int:
        """Return the length of the output for an input of the length `inputs`."""
        return self.features + inputs - math.prod(self.obs_shape)

    def __call__(self, x: Array) -> Array:
        obs, rest = jnp.split(x, [math.prod(self.obs_shape)], axis=-1)
        with nn.intercept_methods(at_chosen_precision):
            features = self.module(obs.reshape(-1, *self.obs_shape))
        features = features.astype(jnp.float32).reshape(*x.shape[:-1], -1)
        return jnp.concatenate([features, rest], axis=-1)


def at_chosen_precision(method: Any, args: Any, kwargs: Any, context: Any) -> Any:
    """Intercept flax's dense layers and convolutions, so that they follow `products_in`."""
    layer = context.module  # It is a bound copy, so the user's own object stays as it is.
    if type(layer) is nn.Dense and layer.dot_general is None and layer.dtype is None:
        object.__setattr__(layer, "dot_general", layer_product)
    if type(layer) is nn.Conv and layer.conv_general_dilated is None and layer.dtype is None:
        object.__setattr__(layer, "conv_general_dilated", layer_convolution)
    return method(*args, **kwargs)
