"""IMPALA: a policy gradient corrected by V-trace, for acting parameters that lag.

python -m algorithms.impala env=pursuit
"""

from jaxmarl_coop.settings import with_defaults

from . import a2c
from ._build import main, variant_of

__all__ = ["Config", "build"]


@with_defaults(estimator="vtrace", lag=2)
class Config(a2c.Config):
    """IMPALA follows arXiv:1802.01561, with no threads."""


build = variant_of(a2c.build, Config)

if __name__ == "__main__":
    main("impala")
