"""R2D2: recurrent Q-learning from prioritised replay, independent (IQL) or mixed (VDN, QMIX).

python -m algorithms.r2d2 env=hanabi
"""

from jaxmarl_coop.settings import with_defaults

from ._q_learning.config import ReplayConfig
from .core.builder import builder

__all__ = ["Config", "build"]


@with_defaults(net="lstm")
class Config(ReplayConfig):
    """Sequences, and an LSTM."""


build = builder(Config)

if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("r2d2")
