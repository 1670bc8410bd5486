"""What modular policies change in the actor-critic's setup."""

import dataclasses
import functools
from typing import cast

from jaxmarl_coop.networks import Modular
from jaxmarl_coop.networks.distributions import output_size

from .._actor_critic.setup import ActorCriticSetup
from ..core.networks import make_encoder
from ..core.pool import Pool
from .config import ModularConfig


@dataclasses.dataclass(frozen=True)
class ModularSetup(ActorCriticSetup):
    """Its company is a pool, so game j is played with partner j modulo their number."""

    config: ModularConfig

    @property
    def partners(self) -> int:
        """How many."""
        return len(cast(Pool, self.company).partners)

    @property
    def games(self) -> int:
        return super().games * self.partners

    @property
    def standardizes_rollouts(self) -> bool:
        return False

    @functools.cached_property
    def network(self) -> Modular:
        config = self.config
        return Modular(
            inputs=self.features,
            actions=output_size(self.env.action_spec),
            input_scale=config.input_scale or self.env.observation_scale(self.view),
            partners=1 if config.one_module else self.partners,
            width=config.width,
            latent_width=config.latent_width or config.width,
            main=config.variant != "no-main",
            encoder=make_encoder(self.env, config, self.view),
        )
