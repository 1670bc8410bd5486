"""IA2C: actor-critics that each filter the others' noisy actions; IA2C++ for many agents.

python -m algorithms.ia2c env=org
"""

from jaxmarl_coop.settings import with_defaults

from ._ia2c.config import Ia2cConfig
from .core.builder import builder

__all__ = ["Config", "build"]


@with_defaults(hidden=(32, 32), gamma=0.9, lr=1e-3, games=16, rollout_length=32)
class Config(Ia2cConfig):
    """As in arXiv:2010.08030 and arXiv:2106.09825, with the original program's faults corrected."""


build = builder(Config)

if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("ia2c")
