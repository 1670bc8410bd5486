"""PQN: Q(lambda) with layer norm, and no replay or target network.

python -m algorithms.pqn env=pursuit
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from jaxmarl_coop.settings import with_defaults

from ._build import checked
from ._q_learning.config import OnlineConfig

if TYPE_CHECKING:
    from jaxmarl_coop.env import Env

    from ._q_learning.online_learner import OnlineLearner

__all__ = ["Config", "build"]


@with_defaults(layer_norm=True, dueling=False, huber_delta=1e6)
class Config(OnlineConfig):
    """PQN follows arXiv:2407.04811, so its loss is squared."""


def build(
    env: Env[Any], config: OnlineConfig | None = None, axis_name: str | None = None
) -> OnlineLearner:
    """Return the learner for `env`. Name the device axis if it will run under `shard_map`."""
    # Imported only now, so that `--help` needs no JAX.
    from ._q_learning.collector import Collector
    from ._q_learning.exploration import EpsilonGreedy, ShowsGreedyMove
    from ._q_learning.mixers import MIXERS
    from ._q_learning.online_learner import OnlineLearner
    from ._q_learning.q_function import make_q_function

    config = checked(Config, config, env)
    partners = ShowsGreedyMove() if config.sad else None
    q = make_q_function(env, config, axis_name, EpsilonGreedy(), MIXERS[config.method], partners)
    return OnlineLearner(q, Collector(q))


if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("pqn")
