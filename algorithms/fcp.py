"""Fictitious co-play: a best response to a self-play population at several levels of skill.

python -m algorithms.fcp env=jaxmarl:overcooked env.layout=coord_ring
"""

from jaxmarl_coop.settings import with_defaults

from . import ppo
from ._actor_critic.partners_config import CoPlayConfig
from ._build import main, variant_of

__all__ = ["Config", "build"]


@with_defaults(epochs=ppo.Config.epochs)
class Config(CoPlayConfig):
    """FCP follows arXiv:2110.08176, with PPO in both stages. `build` makes a learner of one."""

    presets_of = "ppo"


build = variant_of(ppo.build, Config)

if __name__ == "__main__":
    main("fcp")
