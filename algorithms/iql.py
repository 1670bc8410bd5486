"""IQL: r2d2 with method=iql.

python -m algorithms.iql env=hanabi
"""

from typing import ClassVar

from jaxmarl_coop.settings import with_defaults

from . import r2d2
from ._build import variant_of

__all__ = ["Config", "build"]


@with_defaults(method="iql")
class Config(r2d2.Config):
    """Each seat learns its own value."""

    presets_of = "r2d2"
    fixed: ClassVar = {"method": "iql"}


build = variant_of(r2d2.build, Config)

if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("iql")
