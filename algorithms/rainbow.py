"""Rainbow: dueling, double Q, n-step returns, priorities, a categorical value, noisy layers.

python -m algorithms.rainbow env=pursuit
"""

from jaxmarl_coop.settings import with_defaults

from . import dqn
from .core.builder import builder

__all__ = ["Config", "build"]


@with_defaults(n_step=3, dueling=True, double=True, atoms=51, noisy=0.5, epsilon=0.0)
class Config(dqn.Config):
    """As in arXiv:1710.02298. `value_min` and `value_max` must span a seat's discounted return."""


build = builder(Config)

if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("rainbow")
