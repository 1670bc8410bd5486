"""PQN: Q(lambda) with layer norm, and no replay or target network.

python -m algorithms.pqn env=pursuit
"""

from jaxmarl_coop.settings import with_defaults

from ._q_learning.config import OnlineConfig
from .core.builder import builder

__all__ = ["Config", "build"]


@with_defaults(layer_norm=True, dueling=False, huber_delta=1e6)
class Config(OnlineConfig):
    """As in arXiv:2407.04811: the loss is squared."""


build = builder(Config)

if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("pqn")
