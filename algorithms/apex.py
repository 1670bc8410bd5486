"""Ape-X: an epsilon ladder, a stale acting copy, and priorities set when acting.

python -m algorithms.apex env=pursuit
"""

from jaxmarl_coop.settings import with_defaults

from . import dqn
from ._build import main, variant_of

__all__ = ["Config", "build"]


@with_defaults(
    n_step=3,
    dueling=True,
    double=True,
    epsilon=0.4,
    epsilon_alpha=7.0,
    epsilon_boost=0.3,
    boost_end=0.05,
    acting_period=4,
    initial_priority="acting",
)
class Config(dqn.Config):
    """Ape-X follows arXiv:1803.00933, with no threads."""


build = variant_of(dqn.build, Config)

if __name__ == "__main__":
    main("apex")
