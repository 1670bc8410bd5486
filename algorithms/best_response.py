"""Best response: one learner beside frozen partners, and the k-level hierarchies of such learners.

python -m algorithms.best_response env=hanabi partners=rule-based
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import with_defaults

from ._build import checked
from ._q_learning.response_config import ResponseConfig

if TYPE_CHECKING:
    from jaxmarl_coop.env import Env
    from jaxmarl_coop.policy import Policy

    from ._q_learning.replay_learner import ReplayLearner

__all__ = ["Config", "build"]


@with_defaults(net="lstm")
class Config(ResponseConfig):
    """A best response has R2D2's sequences and LSTM."""


def build(
    env: Env[Any],
    config: ResponseConfig | None = None,
    axis_name: str | None = None,
    partners: Sequence[Policy] | None = None,
) -> ReplayLearner:
    """Return the learner of one level. `partners` stand in for those that the config names."""
    # Imported only now, so that `--help` needs no JAX.
    from jaxmarl_coop.evaluation.players import players

    from ._q_learning.collector import Collector
    from ._q_learning.exploration import EpsilonGreedy
    from ._q_learning.mixers import MIXERS
    from ._q_learning.q_function import make_q_function
    from ._q_learning.replay_learner import ReplayLearner
    from ._q_learning.storage import STORAGES
    from .core.pool import seated_pool

    settings = checked(Config, config, env)
    if settings.sad:
        raise UserError("frozen partners have no greedy move to show, so it needs sad=false.")

    def find() -> Sequence[Policy]:
        return players(settings.partners, env) if partners is None else partners

    pool, mixer = seated_pool(env, find, settings.seat, settings.refresh), MIXERS[settings.method]
    q = make_q_function(env, settings, axis_name, EpsilonGreedy(), mixer, pool, settings.heads)
    return ReplayLearner(q, Collector(q), STORAGES[settings.sequences](q.spec))


if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("best_response")
