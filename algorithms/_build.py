"""What the modules of all learners share: checking their settings, and `python -m`."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings.conditions import check_used

from .core.config import CoreConfig

if TYPE_CHECKING:
    from jaxmarl_coop.env import Env

C = TypeVar("C", bound=CoreConfig)
L = TypeVar("L")


def checked(defaults: type[C], config: Any, env: "Env[Any]") -> C:
    """Return the settings for the `build` of the module whose `Config` is `defaults`.

    Learners of one family, such as `dqn` and `r2d2`, take each other's settings. Those of any other
    learner are refused, and so is a value that cannot have an effect.
    """
    if config is None:
        return defaults()
    name, kind = defaults.__module__.rpartition(".")[2], type(config)
    if getattr(config, "family", None) != defaults.family:
        raise UserError(
            f"{name}.build needs a {name}.Config. It would ignore or misread the keys of "
            f"{kind.__module__}.{kind.__qualname__}."
        )
    for key in defaults.fixed:
        if getattr(config, key) != (value := getattr(defaults, key)):
            raise UserError(
                f"{defaults.__module__}.build needs {key}={value}, as in its own Config, "
                f"not {key}={getattr(config, key)}."
            )
    check_used(config, env)
    return config


def variant_of(base: Callable[..., L], defaults: type[CoreConfig]) -> Callable[..., L]:
    """Return the `build` of a learner that is `base` with other default settings."""

    def build(env: "Env[Any]", config: Any = None, axis_name: str | None = None, **given: Any) -> L:
        """Return the learner for `env`. Name the device axis if it will run under `shard_map`."""
        return base(env, checked(defaults, config, env), axis_name, **given)

    return build


def main(name: str) -> None:
    """Train the learner `name` with this process's command line, and exit."""
    from jaxmarl_coop import cli

    sys.exit(cli.main(["train", name, *sys.argv[1:]]))
