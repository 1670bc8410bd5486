"""The contract of a learner: pure functions that the runner scans, vmaps and shards."""

import abc
from collections.abc import Callable, Mapping
from typing import Any, Generic, Self, TypeVar

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from .env import Env
from .errors import unknown
from .evaluation import Evaluation, evaluate
from .policy import Policy
from .precision import In32Bits
from .settings import LearnerConfig as LearnerConfig
from .settings import Stage as Stage
from .settings import traced_values

State = TypeVar("State")
Hyper = Mapping[str, ArrayLike]
Metrics = dict[str, Array]


class Learner(In32Bits, abc.ABC, Generic[State]):
    """A learner trains on one game. Its state is a named tuple with a `hyper` field."""

    env: Env[Any]
    config: LearnerConfig
    product_kind = "policy"  # What `product` gives, and what `init=` must name.
    headline: tuple[str, ...] = ()  # The metrics of `score` that are told at the end of a run.
    notes: tuple[str, ...] = ()  # What the user should hear before a run, such as skipped input.
    refreshes = False  # Whether the runner calls `refresh` after each report.

    @property
    @abc.abstractmethod
    def steps_per_update(self) -> int:
        """Return the game steps that one `update` takes, over all devices."""

    @property
    def steady_hyper(self) -> Hyper:
        """Return settings under which the first updates cost as much as later ones, for timing."""
        return {}

    @abc.abstractmethod
    def init(self, key: Array, hyper: Hyper | None = None) -> State:
        """Return a fresh state. `hyper` gives other values for settings that fix no shape.

        On several devices, give each the same key.
        """

    @abc.abstractmethod
    def update(self, state: State) -> tuple[State, Metrics]:
        """Act, store and learn once. The metrics are f32[] means, and "loss" is among them."""

    @abc.abstractmethod
    def policy(self, state: State) -> Policy:
        """Return the current policy, as a pytree."""

    @abc.abstractmethod
    def warm_start(self, state: State, policy: Policy) -> State:
        """Return a fresh `state` that starts from `policy`, or refuse one that does not fit."""

    def product(self, state: State) -> Any:
        """Return what a run saves and scores, as a pytree."""
        return self.policy(state)

    def score(self, product: Any, key: Array, games: int) -> Evaluation:
        """Score a `product` on the host, by default in self-play, under the standard rules."""
        return evaluate(self.env.standard(), product, key, games)

    def for_selection(self) -> Self:
        """Return a learner whose `score` chooses among products, on other data than this one's."""
        return self

    def refresh(self, state: State) -> State:
        """Return `state`, with any leading axes, after reading its outside inputs again."""
        return state

    def resumed(self, stored: Callable[[str], dict[str, Any]]) -> Self:
        """Return the learner that goes on from a checkpoint, whose state may hold its data.

        `stored("a/b")` reads one seed's arrays within `state.a.b`, by their paths from there.
        """
        return self

    def facts(self) -> dict[str, Any]:
        """Return more entries for a run's summary."""
        return {}

    def code_digests(self) -> dict[str, str]:
        """Return a digest of the user's code behind each key that names some, such as `net`."""
        return {}

    def resolve_hyper(self, hyper: Hyper | None = None) -> dict[str, Array]:
        """Return the configuration's traced settings as f32[] arrays, overridden by `hyper`."""
        values: dict[str, Any] = {k: float(v) for k, v in traced_values(self.config).items()}
        for name, value in (hyper or {}).items():
            if name not in values:
                raise unknown("setting that fixes no shape", name, values)
            values[name] = float(value) if isinstance(value, int) else value
        return {name: jnp.asarray(value, jnp.float32) for name, value in values.items()}
