"""QMIX: r2d2 with method=qmix.

python -m algorithms.qmix env=two-step
"""

from jaxmarl_coop.settings import with_defaults

from . import r2d2
from ._build import main, variant_of

__all__ = ["Config", "build"]


@with_defaults(method="qmix")
class Config(r2d2.Config):
    """A network of the whole game mixes the seats' values."""

    presets_of = "r2d2"
    fixed = ("method",)


build = variant_of(r2d2.build, Config)

if __name__ == "__main__":
    main("qmix")
