"""A belief model: what a seat cannot see, learned from a frozen policy's play or from records.

python -m algorithms.belief env=hanabi policy=rule-based
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jaxmarl_coop as coop
from jaxmarl_coop import registry
from jaxmarl_coop.settings import with_defaults
from jaxmarl_coop.settings.conditions import Condition, with_conditions

from ._build import checked, main
from ._supervised.config import BeliefConfig

if TYPE_CHECKING:
    from jaxmarl_coop.env.records import Records

    from ._supervised.belief import BeliefLearner

__all__ = ["Config", "build"]


def _watches_a_network(run: Any) -> bool:
    return bool(run.policy) and run.policy not in registry.players(run.env)


# The value is kept because `build` may be handed a trained policy.
@with_conditions(temperature=Condition("a trained policy to watch", _watches_a_network, kept=True))
@with_defaults(steps=200_000, lr=5e-3)
class Config(BeliefConfig):
    """This is the auto-regressive model of arXiv:2103.04000, on top of the grounded belief."""


def build(
    env: coop.Env[Any],
    config: BeliefConfig | None = None,
    axis_name: str | None = None,
    play: coop.Policy | Records | None = None,
) -> BeliefLearner:
    """Return the learner for `env`. `play` stands in for the `policy` or `records` key."""
    # Imported only now, so that `--help` needs no JAX.
    from jaxmarl_coop.evaluation import players

    from ._supervised.belief import BeliefLearner
    from ._supervised.dataset import read_dataset

    config = checked(Config, config, env)
    if isinstance(play, coop.Policy):
        return BeliefLearner(env, config, axis_name, play)
    if play is not None or config.records:
        return BeliefLearner(env, config, axis_name, read_dataset(env, config, "records", play))
    name = config.policy or "random"
    policy = players.trained(name, env) or registry.make_player(name, env)
    return BeliefLearner(env, config, axis_name, policy)


if __name__ == "__main__":
    main("belief")
