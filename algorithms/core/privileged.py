"""A correction of the value by what a seat cannot see (an asymmetric critic, arXiv:1710.06542).

It explains the luck in a return, so that less of it reaches the policy's gradient. Its parameters
are apart from the network's and are never saved with a policy, so no action can depend on them.
"""

import functools
from typing import Any, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.capabilities import Privileged, require
from jaxmarl_coop.env import Env
from jaxmarl_coop.env.bits import pack_bits, unpack_bits
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.networks.base import Dense, JoinedDense

from .spec import LearnerSpec, SeatContext
from .transitions import Observation


class _Correction(nn.Module):
    width: int

    @nn.compact
    def __call__(self, features: Array, hidden: Array) -> Array:
        units = nn.relu(JoinedDense(self.width, name="Dense_0")(features, hidden))
        small = nn.initializers.variance_scaling(0.01, "fan_in", "truncated_normal")
        return Dense(1, kernel_init=small, name="Dense_1")(units)[..., 0]


def record_privileged(spec: LearnerSpec[Any], at: SeatContext) -> Array:
    """Pack the hidden facts. This is the recorder of `Observation.extras["privileged"]`."""
    return pack_bits(require(spec.env, Privileged, "privileged_width").privileged(at.seen, at.seat))


def init_correction(spec: LearnerSpec[Any], key: Array) -> Any:
    """Return new parameters of the correction."""
    network = spec.network

    def features(key: Array) -> Any:
        blank = jnp.zeros(network.memory_size), jnp.zeros(network.inputs)
        return cast(Any, network.apply(network.init_params(key), *blank))[1].features

    if (shape := jax.eval_shape(lambda: features(jax.random.key(0)))) is None:
        raise UserError("privileged_width reads Outputs.features, and this network gives none.")
    blank = jnp.zeros(shape.shape), jnp.zeros(_size(spec.env))
    return _Correction(spec.config.privileged_width).init(key, *blank)


def correction(spec: LearnerSpec[Any], params: Any, outputs: Outputs, seen: Observation) -> Array:
    """Return f32[T, N, S], which is added to the value of each observation."""
    given = outputs.features, unpack_bits(seen.extras["privileged"], _size(spec.env))
    rows = (jax.lax.collapse(cast(Array, x), 0, 3) for x in given)
    values = cast(Array, _Correction(spec.config.privileged_width).apply(params, *rows))
    return values.reshape(seen.seat.shape)


@functools.lru_cache(maxsize=8)
def _size(env: Env[Any]) -> int:
    game = require(env, Privileged, "privileged_width")
    return jax.eval_shape(lambda: game.privileged(env.reset(jax.random.key(0)), 0)).size
