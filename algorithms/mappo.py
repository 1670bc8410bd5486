"""MAPPO: ppo with critic=central.

python -m algorithms.mappo env=pursuit
"""

from typing import ClassVar

from jaxmarl_coop.settings import with_defaults

from . import ppo
from ._build import variant_of

__all__ = ["Config", "build"]


@with_defaults(critic="central")
class Config(ppo.Config):
    """The critic sees the whole game."""

    presets_of = "ppo"
    fixed: ClassVar = {"critic": "central"}


build = variant_of(ppo.build, Config)

if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("mappo")
