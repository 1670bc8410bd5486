"""Modular policies: one module for the task's rules, and one for each partner's conventions.

python -m algorithms.modular env=arms
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jaxmarl_coop as coop
from jaxmarl_coop.settings import with_defaults

from . import _modular as parts
from ._build import checked, main
from ._modular.config import ModularConfig

__all__ = ["Config", "adapt", "build", "distance", "for_partner", "transfer"]  # noqa: F822


@with_defaults(
    steps=200_000,
    rollout_length=8,
    epochs=5,
    minibatch_size=128,
    lr=3e-4,
    lr_end=1,
    adam_eps=1e-5,
    grad_clip=0.5,
    entropy=0,
)
class Config(ModularConfig):
    """Modular policies follow Shih et al., ICLR 2021, without their program's faults."""


def build(
    env: coop.Env[Any],
    config: ModularConfig | None = None,
    axis_name: str | None = None,
    partners: Sequence[coop.Policy] | None = None,
) -> parts.ModularLearner:
    """Return the learner for `env`. `partners` stand in for those that `config` names."""
    # Imported only now, so that `--help` needs no JAX.
    from jaxmarl_coop.evaluation.players import default_partners, players

    config = checked(Config, config, env)
    names = config.partners or default_partners(env)
    learner = parts.ModularLearner(env, config, axis_name, partners or players(names, env))
    if not (partners or config.partners):
        learner.notes = (f"Partners: {', '.join(names)}. Name others with partners=.",)
    return learner


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(parts, name)


if __name__ == "__main__":
    main("modular")
