"""The contract of a learner: pure functions that the runner scans, vmaps and shards."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from .env import Env
from .errors import unknown
from .policy import Policy
from .settings import check_settings, setting, traced_values

State = TypeVar("State")
Hyper = Mapping[str, ArrayLike]
Metrics = dict[str, Array]


@dataclasses.dataclass(frozen=True, kw_only=True)
class LearnerConfig:
    """The settings of every learner. Sizes are totals over all devices."""

    steps: int = setting(
        1_000_000,
        "Game steps to train for, rounded up to whole updates; schedules span them",
        low=1,
        traced=True,
    )

    def __post_init__(self) -> None:
        check_settings(self)


class Learner(abc.ABC, Generic[State]):
    """A training algorithm on one game. Its state is a named tuple with a `hyper` field."""

    env: Env[Any]
    config: LearnerConfig

    @property
    @abc.abstractmethod
    def steps_per_update(self) -> int:
        """Game steps that one `update` takes, over all devices."""

    @property
    def steady_hyper(self) -> Hyper:
        """Settings under which the first updates cost as much as later ones, for timing."""
        return {}

    @abc.abstractmethod
    def init(self, key: Array, hyper: Hyper | None = None) -> State:
        """A fresh state. `hyper` gives other values for settings that fix no shape.

        On several devices, give each the same key.
        """

    @abc.abstractmethod
    def update(self, state: State) -> tuple[State, Metrics]:
        """Act, store and learn once. The metrics are f32[] means, and "loss" is among them."""

    @abc.abstractmethod
    def policy(self, state: State) -> Policy:
        """The current policy, as a pytree."""

    @abc.abstractmethod
    def warm_start(self, state: State, policy: Policy) -> State:
        """A fresh `state` that starts from `policy`, or a `UserError` if that does not fit."""

    def resolve_hyper(self, hyper: Hyper | None = None) -> dict[str, Array]:
        """The configuration's traced settings as f32[] arrays, overridden by `hyper`."""
        values: dict[str, Any] = {k: float(v) for k, v in traced_values(self.config).items()}
        for name, value in (hyper or {}).items():
            if name not in values:
                raise unknown("setting that fixes no shape", name, values)
            values[name] = float(value) if isinstance(value, int) else value
        return {name: jnp.asarray(value, jnp.float32) for name, value in values.items()}
