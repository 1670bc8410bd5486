"""PPO: a clipped policy gradient, with a local critic (IPPO) or a central one (MAPPO).

python -m algorithms.ppo env=pursuit
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jaxmarl_coop as coop
from jaxmarl_coop.settings import with_defaults

from . import _actor_critic as parts
from . import core
from ._actor_critic.partners_config import TeamConfig
from ._build import checked, main

__all__ = ["Config", "build"]


@with_defaults(epochs=2)
class Config(TeamConfig):
    """PPO follows arXiv:1707.06347."""


def build(
    env: coop.Env[Any],
    config: TeamConfig | None = None,
    axis_name: str | None = None,
    partners: Sequence[coop.Policy] | None = None,
) -> parts.ActorCriticLearner:
    """Return the learner for `env`. Name the device axis if it will run under `shard_map`.

    `partners` stand in for those that the config names.
    """
    config = checked(Config, config, env)
    pool = parts.choose_partners(env, config, partners)  # None: the seats play each other.
    # The critic is the actor's value head, or a network that sees more.
    critic = parts.choose_critic(env, config, one_seat=pool is not None)
    # Each seat samples from the policy of the network that `net` names.
    spec = core.make_spec(
        env,
        config,
        axis_name,
        exploration=parts.SamplePolicy(),
        partners=pool,
        heads=parts.policy_heads(env, config),
        calibration=parts.seat_calibration(env, config),
        recorders=critic.recorders,
        every_seat=critic.every_seat,
        team_reward=config.team_reward,
    )
    # Each rollout is learned from for some epochs of minibatches, and then dropped.
    estimator = parts.ESTIMATORS[config.estimator](spec, config.standardize)  # GAE or V-trace
    return parts.ActorCriticLearner(parts.PolicyGradient(spec, critic, estimator))


if __name__ == "__main__":
    main("ppo")
