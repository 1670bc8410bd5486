"""R2D2: recurrent Q-learning from prioritised replay, independent (IQL) or summed (VDN).

python -m algorithms.r2d2 env=hanabi
"""

from typing import TYPE_CHECKING, Any

from jaxmarl_coop.env import Env

from ._value.config import Config

if TYPE_CHECKING:
    from ._value.learner import ValueLearner

__all__ = ["Config", "build"]


def build(
    env: Env[Any], config: Config | None = None, axis_name: str | None = None
) -> "ValueLearner":
    """The learner for `env`. `axis_name` is the device axis, if it will run under `shard_map`."""
    from ._value.learner import ValueLearner  # Not above: `--help` should not wait for flax.

    return ValueLearner(env, config or Config(), axis_name)


if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("r2d2")
