"""PPO: a clipped policy gradient, with a local critic (IPPO) or a central one (MAPPO).

python -m algorithms.ppo env=pursuit
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from jaxmarl_coop.settings import with_defaults

from ._actor_critic.config import ActorCriticConfig
from ._build import checked

if TYPE_CHECKING:
    from jaxmarl_coop.env import Env

    from ._actor_critic.learner import ActorCriticLearner

__all__ = ["Config", "build"]


@with_defaults(epochs=2)
class Config(ActorCriticConfig):
    """PPO follows arXiv:1707.06347."""


def build(
    env: Env[Any], config: ActorCriticConfig | None = None, axis_name: str | None = None
) -> ActorCriticLearner:
    """Return the learner for `env`. Name the device axis if it will run under `shard_map`."""
    # Imported only now, so that `--help` needs no JAX.
    from ._actor_critic.critics import choose_critic
    from ._actor_critic.estimators import ESTIMATORS
    from ._actor_critic.learner import ActorCriticLearner
    from ._actor_critic.loss import PolicyGradient
    from ._actor_critic.policy import SamplePolicy, policy_heads, seat_calibration
    from .core.assembly import make_spec

    config = checked(Config, config, env)
    critic = choose_critic(env, config)  # the actor's value head, or a network that sees more
    # The seats play each other, and sample from the policy of the network that `net` names.
    spec = make_spec(
        env,
        config,
        axis_name,
        exploration=SamplePolicy(),
        heads=policy_heads(env, config),
        calibration=seat_calibration(env, config),
        recorders=critic.recorders,
        every_seat=critic.every_seat,
        team_reward=config.team_reward,
    )
    # Each rollout is learned from for some epochs of minibatches, and then dropped.
    estimator = ESTIMATORS[config.estimator](spec, config.standardize)  # GAE or V-trace
    return ActorCriticLearner(PolicyGradient(spec, critic, estimator))


if __name__ == "__main__":
    from jaxmarl_coop.cli import run_learner

    run_learner("ppo")
