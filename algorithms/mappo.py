"""MAPPO: ppo with critic=central.

python -m algorithms.mappo env=pursuit
"""

from jaxmarl_coop.settings import with_defaults

from . import ppo
from ._build import main, variant_of

__all__ = ["Config", "build"]


@with_defaults(critic="central")
class Config(ppo.Config):
    """The critic sees the whole game."""

    presets_of = "ppo"
    fixed = ("critic",)


build = variant_of(ppo.build, Config)

if __name__ == "__main__":
    main("mappo")
