"""Mixers, which turn the seats' values into the one that is learned."""

from collections.abc import Mapping
from typing import Any, ClassVar, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.networks.mixer import QMixer

from ..core.game_state import read_state, record_state, state_size
from ..core.privileged import correction, init_correction, record_privileged
from ..core.spec import LearnerSpec, Recorder
from ..core.transitions import Observation
from .config import QConfig


class Mixer:
    """This mixer sums the values of the seats side by side. Unless `joint`, each is on its own."""

    recorders: ClassVar[Mapping[str, Recorder]] = {}

    def __init__(self, joint: bool) -> None:
        self.joint = joint

    def init(self, spec: LearnerSpec[Any], key: Array) -> Any:
        """Return new parameters, or None if the mixer has none."""
        return None

    def __call__(
        self,
        spec: LearnerSpec[Any],
        params: Any,
        values: Array,
        outputs: Outputs,
        seen: Observation,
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
        self,
        spec: LearnerSpec[Any],
        params: Any,
        values: Array,
        outputs: Outputs,
        seen: Observation,
    ) -> Array:
        state = read_state(spec, jax.tree.map(lambda x: x[:, :, :1], seen))[..., 0, :]
        return cast(Array, QMixer(spec.config.mixer_width).apply(params, values, state))


class PrivilegedMixer(Mixer):
    """This mixer adds to each seat's value a correction by what that seat cannot see."""

    recorders: ClassVar = {"privileged": record_privileged}

    def init(self, spec: LearnerSpec[Any], key: Array) -> Any:
        return init_correction(spec, key)

    def __call__(
        self,
        spec: LearnerSpec[Any],
        params: Any,
        values: Array,
        outputs: Outputs,
        seen: Observation,
    ) -> Array:
        return jnp.sum(values + correction(spec, params, outputs, seen), axis=-1)


def choose_mixer(config: QConfig) -> Mixer:
    """Return the mixer that the keys `method` and `privileged_width` describe."""
    kind = (
        QMix if config.method == "qmix" else PrivilegedMixer if config.privileged_width else Mixer
    )
    return kind(joint=config.method != "iql")
