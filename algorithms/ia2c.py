"""IA2C: actor-critics that each filter the others' noisy actions; IA2C++ for many agents.

python -m algorithms.ia2c env=org
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jaxmarl_coop as coop
from jaxmarl_coop.settings import with_defaults

from . import core
from ._build import checked, main
from ._ia2c.config import Ia2cConfig

if TYPE_CHECKING:
    from ._ia2c.learner import Ia2cLearner

__all__ = ["Config", "build"]


@with_defaults(hidden=(32, 32), gamma=0.9, lr=1e-3, games=16, rollout_length=32)
class Config(Ia2cConfig):
    """IA2C follows arXiv:2010.08030 and arXiv:2106.09825, without their program's faults."""


def build(
    env: coop.Env[Any], config: Ia2cConfig | None = None, axis_name: str | None = None
) -> Ia2cLearner:
    """Return the learner for `env`. Name the device axis if it will run under `shard_map`."""
    # Imported only now, so that `--help` needs no JAX.
    from ._ia2c.filters import check_game
    from ._ia2c.learner import CoupledSampling, Ia2cLearner

    config = checked(Config, config, env).for_agents(env.num_agents)
    check_game(env, config)
    heads = {"has_value": config.baseline == "state", "first_weights": config.first_weights}
    spec = core.make_spec(env, config, axis_name, CoupledSampling(), heads=heads)
    return Ia2cLearner(spec, config.greedy)


if __name__ == "__main__":
    main("ia2c")
