"""DQN: one-step Q-learning from prioritised replay.

python -m algorithms.dqn env=pursuit
"""

from jaxmarl_coop.settings import with_defaults

from ._q_learning.config import ReplayConfig
from .core.builder import builder

__all__ = ["Config", "build"]


@with_defaults(
    sequences="rows",
    batch_size=256,
    capacity=100_000,
    warmup=2048,
    n_step=1,
    dueling=False,
    double=False,
    epsilon=0.05,
    epsilon_alpha=0.0,
    epsilon_boost=0.95,
    boost_end=0.2,
)
class Config(ReplayConfig):
    """Single rows, plain targets, and one epsilon that falls."""


build = builder(Config)

if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("dqn")
