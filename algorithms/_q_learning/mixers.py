"""Mixers, which turn the seats' values into the one that is learned."""

from collections.abc import Mapping
from typing import Any, ClassVar, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.networks.mixer import QMixer

from ..core.game_state import read_state, record_state, state_size
from ..core.spec import LearnerSpec, Recorder
from ..core.transitions import Observation


class Mixer:
    """This mixer sums the values of the seats side by side. Unless `joint`, each is on its own."""

    recorders: ClassVar[Mapping[str, Recorder]] = {}

    def __init__(self, joint: bool) -> None:
        self.joint = joint

    def init(self, spec: LearnerSpec[Any], key: Array) -> Any:
        """Return new parameters, or None if the mixer has none."""
        return None

    def __call__(
        self, spec: LearnerSpec[Any], params: Any, values: Array, observation: Observation
    ) -> Array:
        """Mix the values f32[T, N, S] into f32[T, N]."""
        return jnp.sum(values, axis=-1)


class QMix(Mixer):
    """This mixer is a monotonic network, given the whole game (arXiv:1803.11485)."""

    recorders: ClassVar = {"state": record_state}

    def init(self, spec: LearnerSpec[Any], key: Array) -> Any:
        values, state = jnp.zeros(spec.env.num_agents), jnp.zeros(state_size(spec))
        return QMixer(spec.config.mixer_width).init(key, values, state)

    def __call__(
        self, spec: LearnerSpec[Any], params: Any, values: Array, observation: Observation
    ) -> Array:
        state = read_state(spec, jax.tree.map(lambda x: x[:, :, :1], observation))[..., 0, :]
        return cast(Array, QMixer(spec.config.mixer_width).apply(params, values, state))


MIXERS = {"iql": Mixer(joint=False), "vdn": Mixer(joint=True), "qmix": QMix(joint=True)}
