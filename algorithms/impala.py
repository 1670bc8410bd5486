"""IMPALA: a policy gradient corrected by V-trace, for acting parameters that lag.

python -m algorithms.impala env=pursuit
"""

from jaxmarl_coop.settings import with_defaults

from . import a2c
from .core.builder import builder

__all__ = ["Config", "build"]


@with_defaults(estimator="vtrace", lag=2)
class Config(a2c.Config):
    """As in arXiv:1802.01561, with no threads."""


build = builder(Config)

if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("impala")
