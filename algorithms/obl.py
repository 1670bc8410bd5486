"""Off-belief learning: a policy that reads no convention into its partners' past moves.

python -m algorithms.obl env=hanabi
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from jaxmarl_coop.settings import with_defaults

from ._q_learning.level_config import OffBeliefConfig
from .core.builder import checked

if TYPE_CHECKING:
    from jaxmarl_coop.env import Env
    from jaxmarl_coop.networks.belief_model import BeliefModel

    from ._q_learning.off_belief import OffBelief

__all__ = ["Config", "build"]


@with_defaults(n_step=1, layer_norm=True, fiction_epsilon=0.2)
class Config(OffBeliefConfig):
    """As in arXiv:2103.04000, with a whole round in each backup unless `stepping=all`."""


def build(
    env: Env[Any],
    config: OffBeliefConfig | None = None,
    axis_name: str | None = None,
    belief: BeliefModel | None = None,
) -> OffBelief:
    """The learner of one level. `belief` stands in for the run that `config.belief` names."""
    # Imported only now, so that `--help` needs no JAX.
    from jaxmarl_coop._io.policy_file import load_belief

    from ._q_learning.off_belief import OnlineOffBelief, ReplayOffBelief

    config = checked(Config, config, env)
    belief = belief or (load_belief(config.belief) if config.belief else None)
    return (ReplayOffBelief if config.replay else OnlineOffBelief)(env, config, axis_name, belief)


if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("obl")
