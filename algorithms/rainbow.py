"""Rainbow: dueling, double Q, n-step returns, priorities, a categorical value, noisy layers.

python -m algorithms.rainbow env=pursuit
"""

from jaxmarl_coop.settings import with_defaults

from . import dqn
from ._build import main, variant_of

__all__ = ["Config", "build"]


@with_defaults(n_step=3, dueling=True, double=True, atoms=51, noisy=0.5, epsilon=0.0)
class Config(dqn.Config):
    """Rainbow follows arXiv:1710.02298. Its atoms must span a seat's discounted return."""


build = variant_of(dqn.build, Config)

if __name__ == "__main__":
    main("rainbow")
