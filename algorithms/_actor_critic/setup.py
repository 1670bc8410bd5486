"""What the actor-critic core adds to the shared setup: the policy's outputs, and the critic."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.distributions import output_size
from jaxmarl_coop.networks import Mlp, Outputs

from .._core.setup import Setup
from .._core.steps import Sight, observations, whole_game
from .config import ActorCriticConfig


@dataclasses.dataclass(frozen=True)
class ActorCriticSetup(Setup):
    """The network's `advantage` head gives the parameters of the policy."""

    config: ActorCriticConfig

    @property
    def sees_state(self) -> bool:
        return self.config.critic == "central"

    @property
    def marks_acting(self) -> bool:
        return not self.mover_only or super().marks_acting

    @property
    def critic(self) -> Mlp | None:
        """The critic's own network; None if it shares the actor's."""
        config = self.config
        if not (self.sees_state or config.critic_hidden):
            return None
        return Mlp(
            inputs=self.network.inputs + self.sees_state * self.state_size,
            actions=0,
            hidden=config.critic_hidden or config.hidden,
            layer_norm=config.layer_norm,
            head_gain=config.head_gain,
        )

    def network_options(self) -> dict[str, Any]:
        return {"actions": output_size(self.env.action_spec)}

    def values(self, critic_params: Any, outputs: Outputs, sight: Sight) -> Array:
        """f32[T, N], given the actor's `outputs` for the [T, N, 1, ...] `sight`."""
        if self.critic is None:
            return outputs.value[..., 0]
        seen = observations(self, sight) * self.network.input_scale
        if self.sees_state:
            seen = jnp.concatenate([seen, whole_game(self, sight)], axis=-1)
        result: Any = self.critic.apply(critic_params, None, seen.reshape(-1, seen.shape[-1]))
        return result[1].value.reshape(seen.shape[:2])
