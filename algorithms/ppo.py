"""PPO: a clipped policy gradient, with a local critic (IPPO) or a central one (MAPPO).

python -m algorithms.ppo env=pursuit
"""

from jaxmarl_coop.settings import with_defaults

from ._actor_critic.config import ActorCriticConfig
from .core.builder import builder

__all__ = ["Config", "build"]


@with_defaults(epochs=2)
class Config(ActorCriticConfig):
    """As in arXiv:1707.06347."""


build = builder(Config)

if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("ppo")
