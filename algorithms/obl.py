"""Off-belief learning: a policy that reads no convention into its partners' past moves.

python -m algorithms.obl env=hanabi
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from jaxmarl_coop.settings import with_defaults

from ._build import checked
from ._off_belief.config import OffBeliefConfig

if TYPE_CHECKING:
    from jaxmarl_coop.env import Env
    from jaxmarl_coop.networks.belief_model import BeliefModel

    from .core.learner import CoreLearner

__all__ = ["Config", "build"]


@with_defaults(n_step=1, layer_norm=True, fiction_epsilon=0.2)
class Config(OffBeliefConfig):
    """OBL follows arXiv:2103.04000, with a whole round in each backup unless `stepping=all`."""


def build(
    env: Env[Any],
    config: OffBeliefConfig | None = None,
    axis_name: str | None = None,
    belief: BeliefModel | None = None,
) -> CoreLearner[Any]:
    """Return the learner of one level. `belief` stands in for the run that the config names."""
    # Imported only now, so that `--help` needs no JAX.
    from jaxmarl_coop._io.policy_file import load_belief

    from ._off_belief.collector import OffBeliefCollector
    from ._q_learning.exploration import EpsilonGreedy
    from ._q_learning.mixers import MIXERS
    from ._q_learning.online_learner import OnlineLearner
    from ._q_learning.q_function import make_q_function
    from ._q_learning.replay_learner import ReplayLearner
    from ._q_learning.storage import STORAGES

    config = checked(Config, config, env)
    belief = belief or (load_belief(config.belief) if config.belief else None)
    q = make_q_function(env, config, axis_name, EpsilonGreedy(), MIXERS["iql"])
    collector = OffBeliefCollector(q, belief)
    if config.replay:  # The targets are stored, and so age in the buffer.
        return ReplayLearner(q, collector, STORAGES[config.sequences](q.spec))
    return OnlineLearner(q, collector)


if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("obl")
