"""QMIX: r2d2 with method=qmix.

python -m algorithms.qmix env=two-step
"""

from typing import ClassVar

from jaxmarl_coop.settings import with_defaults

from . import r2d2
from .core.builder import builder

__all__ = ["Config", "build"]


@with_defaults(method="qmix")
class Config(r2d2.Config):
    """A network of the whole game mixes the seats' values."""

    presets_of = "r2d2"
    fixed: ClassVar = {"method": "qmix"}


build = builder(Config, named_for="method")

if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("qmix")
