"""What IA2C adds to the shared setup: a critic of the own action beside the others'."""

import dataclasses
from typing import Any, cast

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop.belief_filter import MAX_POPULATION, PAPER_MODELS
from jaxmarl_coop.env import Discrete
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.networks import Mlp

from ..core.networks import make_critic
from ..core.setup import Setup
from ..core.steps import Sight, observations
from .config import Ia2cConfig


@dataclasses.dataclass(frozen=True)
class Ia2cSetup(Setup):
    """The network's `advantage` head gives the policy's logits."""

    config: Ia2cConfig

    def __post_init__(self) -> None:
        env, config, name = self.env, self.config, type(self.env).__name__
        if not isinstance(env.action_spec, Discrete) or self.actions < 2:
            raise UserError(
                f"ia2c needs discrete actions, two or more, and {name} has none. Try ppo."
            )
        if env.turn_based:
            raise UserError(f"ia2c needs simultaneous moves, and {name} is turn-based. Try ppo.")
        if not 2 <= env.num_agents <= (2 if self.pair else MAX_POPULATION):
            needed = "two agents" if self.pair else f"2 to {MAX_POPULATION} agents"
            raise UserError(f"ia2c with form={config.form} needs {needed}, not {env.num_agents}.")
        if not self.pair and config.noise >= (limit := 1 - 1 / self.actions) - 1e-9:
            raise UserError(
                f"noise={config.noise} leaves nothing to learn from counts of {self.actions} "
                f"actions. It must be below {limit:.3g}."
            )
        _ = self.given_models
        super().__post_init__()

    @property
    def marks_acting(self) -> bool:
        return True

    @property
    def pair(self) -> bool:
        """Whether there is one partner, filtered over models."""
        return self.config.form == "pair"

    @property
    def actions(self) -> int:
        """Of each seat."""
        return cast(Discrete, self.env.action_spec).n

    @property
    def given_models(self) -> np.ndarray | None:
        """f32[models, actions], where the settings spell them out."""
        config, actions = self.config, self.actions
        if not config.model_rows and config.models != "paper":
            return None
        if not config.model_rows and actions != len(PAPER_MODELS[0]):
            raise UserError(f"models=paper is for 3 actions, not {actions}. Try models=spanning.")
        rows = np.array(config.model_rows or PAPER_MODELS, np.float32)
        if rows.size % actions or np.any(abs(rows.reshape(-1, actions).sum(axis=1) - 1) > 0.02):
            raise UserError(f"model_rows must be rows of {actions} chances that each sum to 1.")
        return rows.reshape(-1, actions)

    @property
    def critic(self) -> Mlp:
        """A pair's has an output for each joint action, the own one first. A population's takes
        the others' shares as inputs, so its size does not depend on their number."""
        config = self.config
        return make_critic(
            self.network,
            inputs=self.network.inputs + (0 if self.pair else self.actions),
            actions=self.actions ** (2 if self.pair else 1),
            hidden=config.hidden,
            layer_norm=config.layer_norm,
            head_gain=config.head_gain,
            has_value=False,
            first_weights=config.first_weights,
        )

    def network_options(self) -> dict[str, Any]:
        config = self.config
        own = {"has_value": config.baseline == "state", "first_weights": config.first_weights}
        return {"actions": self.actions, **own}

    def values(self, critic_params: Any, sight: Sight, others: Array) -> Array:
        """f32[T, N, actions]: Q of each own action, beside f32[T, N, actions] shares of others."""
        seen = observations(self, sight)[:, :, 0] * self.network.input_scale
        seen = seen if self.pair else jnp.concatenate([seen, others], axis=-1)
        result: Any = self.critic.apply(critic_params, None, seen.reshape(-1, seen.shape[-1]))
        q = result[1].advantage.reshape(*others.shape, -1)
        return jnp.sum(q * others[..., None, :], axis=-1) if self.pair else q[..., 0]
