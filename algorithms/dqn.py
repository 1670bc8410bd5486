"""DQN: one-step Q-learning from prioritised replay.

python -m algorithms.dqn env=pursuit
"""

from jaxmarl_coop.settings import with_defaults

from . import r2d2
from ._build import main, variant_of
from ._q_learning.config import ReplayConfig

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
    """DQN stores single rows, and has plain targets and one epsilon that falls."""


build = variant_of(r2d2.build, Config)

if __name__ == "__main__":
    main("dqn")
