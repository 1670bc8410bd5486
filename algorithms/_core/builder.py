"""The `build` function of a learner's module."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any, Protocol

from .config import CoreConfig

if TYPE_CHECKING:
    from jaxmarl_coop.env import Env

    from .learner import CoreLearner


class Build(Protocol):
    """The learner for `env`. `axis_name` is the device axis, if it will run under `shard_map`."""

    def __call__(
        self, env: Env[Any], config: CoreConfig | None = None, axis_name: str | None = None
    ) -> CoreLearner: ...


def builder(defaults: type[CoreConfig]) -> Build:
    """`build` for a module whose configuration class is `defaults`."""

    def build(
        env: Env[Any], config: CoreConfig | None = None, axis_name: str | None = None
    ) -> CoreLearner:
        config = config or defaults()
        # Imported only now: `--help` should not wait for JAX.
        module, _, name = config.learner.partition(":")
        kind = getattr(importlib.import_module(f"..{module}", __package__), name)
        return kind(env, config, axis_name)

    build.__doc__ = Build.__doc__
    return build
