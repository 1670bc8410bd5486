"""Best response: one learner beside frozen partners, and the k-level hierarchies of such learners.

python -m algorithms.best_response env=hanabi partners=rule-based
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jaxmarl_coop as coop
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.settings import with_defaults

from . import _q_learning as parts
from ._build import checked, main
from ._q_learning.response_config import ResponseConfig

__all__ = ["Config", "build"]


@with_defaults(net="lstm", partners=("random",))
class Config(ResponseConfig):
    """A best response has R2D2's sequences and LSTM."""


def build(
    env: coop.Env[Any],
    config: ResponseConfig | None = None,
    axis_name: str | None = None,
    partners: Sequence[coop.Policy] | None = None,
) -> parts.ReplayLearner:
    """Return the learner of one level. `partners` stand in for those that the config names."""
    # Imported only now, so that `--help` needs no JAX.
    from .core.pool import named_pool

    settings = checked(Config, config, env)
    if settings.sad:
        raise UserError("frozen partners have no greedy move to show, so it needs sad=false.")
    pool = named_pool(env, settings, partners)
    exploration, mixer = parts.EpsilonGreedy(), parts.choose_mixer(settings)
    q = parts.make_q_function(env, settings, axis_name, exploration, mixer, pool, settings.heads)
    return parts.ReplayLearner(q, parts.Collector(q), parts.STORAGES[settings.sequences](q.spec))


if __name__ == "__main__":
    main("best_response")
