"""A2C: one plain policy-gradient step on each rollout.

python -m algorithms.a2c env=pursuit
"""

from jaxmarl_coop.settings import with_defaults

from . import ppo
from ._actor_critic.partners_config import TeamConfig
from ._build import main, variant_of

__all__ = ["Config", "build"]


@with_defaults(surrogate="plain", minibatch_size=0, gae_lambda=1.0, standardize=False)
class Config(TeamConfig):
    """A2C is the synchronous form of arXiv:1602.01783."""


build = variant_of(ppo.build, Config)

if __name__ == "__main__":
    main("a2c")
