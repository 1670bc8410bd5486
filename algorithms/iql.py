"""IQL: r2d2 with method=iql.

python -m algorithms.iql env=hanabi
"""

from jaxmarl_coop.settings import with_defaults

from . import r2d2
from ._build import main, variant_of

__all__ = ["Config", "build"]


@with_defaults(method="iql")
class Config(r2d2.Config):
    """Each seat learns its own value."""

    presets_of = "r2d2"
    fixed = ("method",)


build = variant_of(r2d2.build, Config)

if __name__ == "__main__":
    main("iql")
