"""The `build` function of a learner's module."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings.conditions import check_used

from .config import CoreConfig

if TYPE_CHECKING:
    from jaxmarl_coop.env import Env

    from .learner import CoreLearner

C = TypeVar("C", bound=CoreConfig)


class Build(Protocol):
    """The learner for `env`. `axis_name` is the device axis, if it will run under `shard_map`."""

    def __call__(
        self, env: Env[Any], config: CoreConfig | None = None, axis_name: str | None = None
    ) -> CoreLearner: ...


def checked(defaults: type[CoreConfig], config: C | None, env: Env[Any]) -> C:
    """Return the settings for the `build` of the module whose configuration class is `defaults`.

    Learners that are settings of one class, such as `dqn` and `r2d2`, take each other's. Those of
    any other learner are refused, and so is a value that cannot have an effect.
    """
    if config is None:
        return defaults()  # type: ignore[return-value]
    name, kind = defaults.__module__.rpartition(".")[2], type(config)
    if not isinstance(config, CoreConfig) or getattr(config, "learner", None) != defaults.learner:
        raise UserError(
            f"{name}.build needs a {name}.Config. It would ignore or misread the keys of "
            f"{kind.__module__}.{kind.__qualname__}."
        )
    check_used(config, env)
    return config


def builder(defaults: type[CoreConfig], named_for: str | None = None) -> Build:
    """Return `build` for a module whose configuration class is `defaults`.

    If the module's name stands for its default of the key `named_for`, no other value is taken.
    """

    def build(
        env: Env[Any], config: CoreConfig | None = None, axis_name: str | None = None
    ) -> CoreLearner:
        config = checked(defaults, config, env)
        if named_for and (value := getattr(config, named_for)) != getattr(defaults, named_for):
            raise UserError(
                f"{defaults.__module__}.build needs {named_for}={getattr(defaults, named_for)}, "
                f"as in its own Config, not {named_for}={value}."
            )
        # Imported only now: `--help` should not wait for JAX.
        module, _, name = config.learner.partition(":")
        kind = getattr(importlib.import_module(f"..{module}", __package__), name)
        return kind(env, config, axis_name)

    build.__doc__ = Build.__doc__
    return build
