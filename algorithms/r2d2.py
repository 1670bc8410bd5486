"""R2D2: recurrent Q-learning from prioritised replay, independent (IQL) or mixed (VDN, QMIX).

python -m algorithms.r2d2 env=hanabi
"""

from __future__ import annotations

from typing import Any

import jaxmarl_coop as coop
from jaxmarl_coop.settings import with_defaults

from . import _q_learning as parts
from . import core
from ._build import checked, main
from ._q_learning.config import ReplayConfig

__all__ = ["Config", "build"]


@with_defaults(net="lstm")
class Config(ReplayConfig):
    """R2D2 trains an LSTM on sequences, each stored with its first memory. It has no burn-in."""


def build(
    env: coop.Env[Any], config: ReplayConfig | None = None, axis_name: str | None = None
) -> parts.ReplayLearner:
    """Return the learner for `env`. Name the device axis if it will run under `shard_map`."""
    config = checked(Config, config, env)
    # The seats share the network that `net` names, or have one each, and add its Q-values up.
    q = parts.make_q_function(
        env,
        config,
        axis_name,
        exploration=parts.EpsilonGreedy(),
        mixer=parts.choose_mixer(config),  # IQL, VDN or QMIX
        partners=parts.ShowsGreedyMove() if config.sad else core.SelfPlay(),
        heads=config.heads,  # noisy layers, or a categorical value
    )
    # Real games fill a prioritised buffer, and n-step double-Q targets are fitted to its batches.
    storage = parts.STORAGES[config.sequences](q.spec)  # windows, single rows or whole episodes
    return parts.ReplayLearner(q, parts.Collector(q), storage)


if __name__ == "__main__":
    main("r2d2")
