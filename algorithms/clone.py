"""Behaviour cloning: a policy that imitates recorded games.

python -m algorithms.clone env=hanabi records=games.jsonl
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jaxmarl_coop as coop
from jaxmarl_coop.settings import with_defaults

from ._build import checked, main
from ._supervised.config import CloneConfig

if TYPE_CHECKING:
    from jaxmarl_coop.env.records import Records

    from ._supervised.clone import CloneLearner

__all__ = ["Config", "build"]


@with_defaults(net="lstm")
class Config(CloneConfig):
    """A clone has an LSTM by default."""


def build(
    env: coop.Env[Any],
    config: CloneConfig | None = None,
    axis_name: str | None = None,
    records: Records | None = None,
) -> CloneLearner:
    """Return the learner for `env`. `records` stand in for the files that `config` names."""
    # Imported only now, so that `--help` needs no JAX.
    from ._supervised.clone import CloneLearner
    from ._supervised.dataset import read_dataset

    config = checked(Config, config, env)
    return CloneLearner(env, config, axis_name, read_dataset(env, config, "clone", records))


if __name__ == "__main__":
    main("clone")
