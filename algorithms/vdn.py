"""VDN: r2d2 with method=vdn.

python -m algorithms.vdn env=hanabi
"""

from jaxmarl_coop.settings import with_defaults

from . import r2d2
from ._build import main, variant_of

__all__ = ["Config", "build"]


@with_defaults(method="vdn")
class Config(r2d2.Config):
    """The seats' values are summed."""

    presets_of = "r2d2"
    fixed = ("method",)


build = variant_of(r2d2.build, Config)

if __name__ == "__main__":
    main("vdn")
