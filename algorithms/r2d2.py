"""R2D2: recurrent Q-learning from prioritised replay, independent (IQL) or mixed (VDN, QMIX).

python -m algorithms.r2d2 env=hanabi
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from jaxmarl_coop.settings import with_defaults

from ._build import checked
from ._q_learning.config import ReplayConfig

if TYPE_CHECKING:
    from jaxmarl_coop.env import Env

    from ._q_learning.replay_learner import ReplayLearner

__all__ = ["Config", "build"]


@with_defaults(net="lstm")
class Config(ReplayConfig):
    """R2D2 trains an LSTM on sequences, each stored with its first memory. It has no burn-in."""


def build(
    env: Env[Any], config: ReplayConfig | None = None, axis_name: str | None = None
) -> ReplayLearner:
    """Return the learner for `env`. Name the device axis if it will run under `shard_map`."""
    # Imported only now, so that `--help` needs no JAX.
    from ._q_learning.collector import Collector
    from ._q_learning.exploration import EpsilonGreedy, ShowsGreedyMove
    from ._q_learning.mixers import MIXERS
    from ._q_learning.q_function import make_q_function
    from ._q_learning.replay_learner import ReplayLearner
    from ._q_learning.storage import STORAGES
    from .core.partners import SelfPlay

    config = checked(Config, config, env)
    # The seats share the network that `net` names, or have one each, and add its Q-values up.
    q = make_q_function(
        env,
        config,
        axis_name,
        exploration=EpsilonGreedy(),
        mixer=MIXERS[config.method],  # IQL, VDN or QMIX
        partners=ShowsGreedyMove() if config.sad else SelfPlay(),
        heads=config.heads,  # noisy layers, or a categorical value
    )
    # Real games fill a prioritised buffer, and n-step double-Q targets are fitted to its batches.
    storage = STORAGES[config.sequences](q.spec)  # windows, single rows or whole episodes
    return ReplayLearner(q, Collector(q), storage)


if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("r2d2")
