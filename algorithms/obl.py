"""Off-belief learning: a policy that reads no convention into its partners' past moves.

python -m algorithms.obl env=hanabi
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jaxmarl_coop as coop
from jaxmarl_coop.settings import with_defaults

from . import _q_learning as parts
from . import core
from ._build import checked, main
from ._off_belief.config import OffBeliefConfig

if TYPE_CHECKING:
    from jaxmarl_coop.networks.belief_model import BeliefModel


__all__ = ["Config", "build"]


@with_defaults(n_step=1, layer_norm=True, fiction_epsilon=0.2)
class Config(OffBeliefConfig):
    """OBL follows arXiv:2103.04000, with a whole round in each backup unless `stepping=all`."""


def build(
    env: coop.Env[Any],
    config: OffBeliefConfig | None = None,
    axis_name: str | None = None,
    belief: BeliefModel | None = None,
) -> core.CoreLearner[Any]:
    """Return the learner of one level. `belief` stands in for the run that the config names."""
    # Imported only now, so that `--help` needs no JAX.
    from jaxmarl_coop._io.policy_file import load_belief

    from ._off_belief.collector import OffBeliefCollector

    config = checked(Config, config, env)
    belief = belief or (load_belief(config.belief) if config.belief else None)
    q = parts.make_q_function(
        env, config, axis_name, parts.EpsilonGreedy(), parts.choose_mixer(config)
    )
    collector = OffBeliefCollector(q, belief)
    if config.replay:  # The targets are stored, and so age in the buffer.
        return parts.ReplayLearner(q, collector, parts.STORAGES[config.sequences](q.spec))
    return parts.OnlineLearner(q, collector)


if __name__ == "__main__":
    main("obl")
