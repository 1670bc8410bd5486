"""PPO: a clipped policy gradient, with a local critic (IPPO) or a central one (MAPPO).

python -m algorithms.ppo env=pursuit
"""

from __future__ import annotations

from typing import Any

import jaxmarl_coop as coop
from jaxmarl_coop.settings import with_defaults

from . import _actor_critic as parts
from . import core
from ._actor_critic.config import ActorCriticConfig
from ._build import checked, main

__all__ = ["Config", "build"]


@with_defaults(epochs=2)
class Config(ActorCriticConfig):
    """PPO follows arXiv:1707.06347."""


def build(
    env: coop.Env[Any], config: ActorCriticConfig | None = None, axis_name: str | None = None
) -> parts.ActorCriticLearner:
    """Return the learner for `env`. Name the device axis if it will run under `shard_map`."""
    config = checked(Config, config, env)
    critic = parts.choose_critic(env, config)  # the actor's value head, or a network that sees more
    # The seats play each other, and sample from the policy of the network that `net` names.
    spec = core.make_spec(
        env,
        config,
        axis_name,
        exploration=parts.SamplePolicy(),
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
