"""Best response: one learner beside frozen partners, and the k-level hierarchies of such learners.

python -m algorithms.best_response env=hanabi partners=rule-based
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from jaxmarl_coop.settings import with_defaults

from ._q_learning.level_config import ResponseConfig
from .core.builder import checked

if TYPE_CHECKING:
    from jaxmarl_coop.env import Env
    from jaxmarl_coop.policy import Policy

    from ._q_learning.response import ResponseLearner

__all__ = ["Config", "build"]


@with_defaults(net="lstm")
class Config(ResponseConfig):
    """R2D2's sequences and LSTM."""


def build(
    env: Env[Any],
    config: ResponseConfig | None = None,
    axis_name: str | None = None,
    partners: Sequence[Policy] | None = None,
) -> ResponseLearner:
    """The learner of one level. `partners` stand in for those that `config.partners` names."""
    # Imported only now, so that `--help` needs no JAX.
    from jaxmarl_coop.evaluation.players import players

    from ._q_learning.response import ResponseLearner

    settings = checked(Config, config, env)

    def find() -> Sequence[Policy]:
        return players(settings.partners, env) if partners is None else partners

    return ResponseLearner(env, settings, axis_name, find)


if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("best_response")
