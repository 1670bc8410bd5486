"""PQN: Q(lambda) with layer norm, and no replay or target network.

python -m algorithms.pqn env=pursuit
"""

from __future__ import annotations

from typing import Any

import jaxmarl_coop as coop
from jaxmarl_coop.settings import with_defaults

from . import _q_learning as parts
from ._build import checked, main
from ._q_learning.config import OnlineConfig

__all__ = ["Config", "build"]


@with_defaults(layer_norm=True, dueling=False, huber_delta=1e6)
class Config(OnlineConfig):
    """PQN follows arXiv:2407.04811, so its loss is squared."""


def build(
    env: coop.Env[Any], config: OnlineConfig | None = None, axis_name: str | None = None
) -> parts.OnlineLearner:
    """Return the learner for `env`. Name the device axis if it will run under `shard_map`."""
    config = checked(Config, config, env)
    partners = parts.ShowsGreedyMove() if config.sad else None
    q = parts.make_q_function(
        env, config, axis_name, parts.EpsilonGreedy(), parts.choose_mixer(config), partners
    )
    return parts.OnlineLearner(q, parts.Collector(q))


if __name__ == "__main__":
    main("pqn")
