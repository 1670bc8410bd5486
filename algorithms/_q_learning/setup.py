"""What the value core adds to the shared setup: mixers, exploration ladders, replay sizes."""

import dataclasses
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import exploration
from jaxmarl_coop.env import Discrete
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.networks.mixer import QMixer

from ..core.setup import Setup
from .config import ReplayConfig, ValueConfig
from .level_config import OffBeliefConfig


@dataclasses.dataclass(frozen=True)
class ValueSetup(Setup):
    """Of any value learner."""

    config: ValueConfig

    def __post_init__(self) -> None:
        if not isinstance(self.env.action_spec, Discrete):
            raise UserError(
                f"Q-learning needs discrete actions, and those of {type(self.env).__name__} are "
                "continuous. Try ppo."
            )
        super().__post_init__()

    @property
    def joint(self) -> bool:
        return self.config.method != "iql"

    @property
    def sees_state(self) -> bool:
        return self.config.method == "qmix"

    @property
    def shows_greedy(self) -> bool:
        return self.config.sad

    @property
    def imagines(self) -> bool:
        return isinstance(self.config, OffBeliefConfig)

    @property
    def mixer(self) -> QMixer:
        """The mixing network, where the method has one."""
        return QMixer(self.config.mixer_width)

    def network_options(self) -> dict[str, Any]:
        heads = {"has_value": self.config.dueling}
        return {"actions": cast(Discrete, self.env.action_spec).n, **heads}

    def draw_exploration(self, keys: Array) -> tuple[Array | None, Array | None]:
        config, seats = self.config, self.env.num_agents
        rung = temperature = None
        if config.epsilon_per == "seat":
            rung = jax.random.randint(
                keys[0], (seats,), 0, len(config.epsilons) or config.ladder_rungs
            )
        if config.samples_softmax:
            ladder = exploration.temperature_ladder(
                config.max_temperature, config.min_temperature, config.ladder_rungs
            )
            choices = jnp.array(config.temperatures) if config.temperatures else ladder
            temperature = jax.random.choice(keys[1], choices, (seats,))
        return rung, temperature


@dataclasses.dataclass(frozen=True)
class ReplaySetup(ValueSetup):
    """Of a learner with replay. Sizes are one learner's, on one device."""

    config: ReplayConfig

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.config.sequences == "rows" and self.network.memory_size:
            raise UserError(
                f"net={self.config.net} has a memory, which single rows cannot train. "
                "Set sequences=windows, or train r2d2."
            )

    @property
    def batch_size(self) -> int:
        """Stored sequences in a batch."""
        whole = self.axis.share("batch_size", self.config.batch_size) * self.axis.size
        return max(1, whole // self.size_divisor)

    @property
    def capacity(self) -> int:
        """Stored sequences at most."""
        return self.config.capacity // self.size_divisor

    def network_options(self) -> dict[str, Any]:
        config, options = self.config, super().network_options()
        if config.noisy:
            options["noisy"] = config.noisy
        if config.atoms:
            options |= {"atoms": config.atoms, "support": (config.value_min, config.value_max)}
        return options
