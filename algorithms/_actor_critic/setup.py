"""What the actor-critic core adds to the shared setup: the policy's outputs, and the critic."""

import dataclasses
import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Box
from jaxmarl_coop.env.calibration import Calibration
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.exploration import FIRST_STD, into_box
from jaxmarl_coop.networks import Mlp, Outputs
from jaxmarl_coop.networks.distributions import output_size
from jaxmarl_coop.networks.graph import GraphConvolutions

from ..core.networks import make_critic
from ..core.setup import Setup
from ..core.steps import Sight, observations, raw_observations, whole_game
from .config import ActorCriticConfig
from .table_critic import Table, TableCritic


@dataclasses.dataclass(frozen=True)
class ActorCriticSetup(Setup):
    """The network's `advantage` head gives the parameters of the policy."""

    config: ActorCriticConfig

    @property
    def reads_tables(self) -> bool:
        """Whether the critic is a `TableCritic`.

        A plain central critic needs none of that, and keeps a copy of the game with each seat.
        """
        config = self.config
        if config.critic != "central":
            return config.critic != "local"
        has_state = isinstance(self.env, can.GlobalState) and config.state != "observations"
        one_value = config.team_reward and not (has_state or self.env.turn_based)
        return config.sees_actions or one_value

    @property
    def sees_state(self) -> bool:
        return self.config.critic == "central" and not self.reads_tables

    @property
    def mover_only(self) -> bool:
        return super().mover_only and not self.reads_tables

    @property
    def marks_acting(self) -> bool:
        return not self.mover_only or super().marks_acting

    @property
    def team_reward(self) -> bool:
        return self.config.team_reward

    @property
    def standardizes_rollouts(self) -> bool:
        """Whether advantages are standardised as soon as they are computed."""
        return self.config.standardize

    @functools.cached_property
    def calibration(self) -> Calibration:
        own = Calibration()
        if self.config.calibrate:
            own = can.require(self.env, can.Calibrated, "calibrate").calibration()
        return dataclasses.replace(own, seats=self.config.seat_ids * self.env.num_agents)

    @functools.cached_property
    def critic(self) -> Mlp | TableCritic | None:
        """The critic's own network; None if it shares the actor's."""
        if self.reads_tables:
            return self._table_critic()
        if self.sees_state or self.config.critic_hidden:
            return self._critic_head(
                self.network.inputs + self.sees_state * self.state_size, 0, True
            )
        return None

    def network_options(self) -> dict[str, Any]:
        config, options = self.config, {"actions": output_size(self.env.action_spec)}
        wider = math.log(config.first_std / FIRST_STD) * isinstance(self.env.action_spec, Box)
        return options | self._style() | {"first_log_std": wider}

    def init_params(self, key: Array) -> Any:
        """A mean starts at 0, or at the bound of a half-open range that leaves 0 out.

        Every draw would otherwise be clipped to that bound, and nothing could be learned.
        """
        params, box = super().init_params(key), self.env.action_spec
        if not isinstance(box, Box) or self.config.calibrate:
            return params
        (low, high), layers = box.bounds, params["params"]
        start = np.where(np.isfinite(high - low), 0, np.clip(0, low, high)).astype(np.float32)
        heads = [name for name in layers if name.startswith("advantage")]
        if not (start.any() and heads):
            return params
        last = layers[max(heads)]
        moved = last | {"bias": last["bias"].at[: start.size].add(start.ravel())}
        return {"params": layers | {max(heads): moved}}

    def init_critic(self, key: Array) -> Any:
        """One learner's parameters of `critic`."""
        if not isinstance(self.critic, TableCritic):
            return None if self.critic is None else self.critic.init_params(key)
        shape = 1, self.env.num_agents
        table = Table(jnp.zeros((*shape, self.features)), jnp.zeros((*shape, self._action_size)))
        return self.critic.init(key, table, jnp.zeros(1, jnp.int32))

    def table(self, sight: Sight, action: Array) -> Table:
        """Of [..., agents, ...] sights and the actions that they named."""
        obs = self.calibration.scaled(raw_observations(self, sight), sight.seat)
        if not self.config.sees_actions:
            return Table(obs * self.network.input_scale, obs[..., :0])
        if not isinstance(self.env.action_spec, Box):
            action = jax.nn.one_hot(action, self._action_size)
        elif not self.config.calibrate:  # A calibrated draw is in better units as it is.
            action = into_box(action, self.env.action_spec).reshape(action.shape)
        return Table(obs * self.network.input_scale, action)

    def values(
        self, critic_params: Any, outputs: Outputs, sight: Sight, table: Table | None = None
    ) -> Array:
        """f32[T, N], given the actor's `outputs` for the [T, N, 1, ...] `sight`.

        The [T, games, ...] `table` has all seats of the games that those N sequences belong to.
        """
        if self.critic is None:
            return outputs.value[..., 0]
        if table is not None:
            seats = sight.seat[0, :1, 0] if self.separate else jnp.arange(self.env.num_agents)
            rows = jax.tree.map(lambda x: x.reshape(x.shape[0] * x.shape[1], *x.shape[2:]), table)
            values: Any = self.critic.apply(critic_params, rows, seats)
            return values.reshape(sight.seat.shape[:2])
        seen = observations(self, sight) * self.network.input_scale
        if self.sees_state:
            seen = jnp.concatenate([seen, whole_game(self, sight)], axis=-1)
        result: Any = self.critic.apply(critic_params, None, seen.reshape(-1, seen.shape[-1]))
        return result[1].value.reshape(seen.shape[:2])

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reads_tables and self.config.stepping == "mover":
            raise UserError("this critic reads every seat on every step: it needs stepping=all.")
        _ = self.critic

    @property
    def _action_size(self) -> int:
        spec = self.env.action_spec
        return self.config.sees_actions * (
            math.prod(spec.shape) if isinstance(spec, Box) else spec.n
        )

    def _style(self) -> dict[str, Any]:
        return {"activation": self.config.activation, "first_weights": self.config.first_weights}

    def _critic_head(self, inputs: int, values: int = 0, of_seat: bool = False) -> Mlp:
        config = self.config
        return (functools.partial(make_critic, self.network) if of_seat else Mlp)(
            inputs=inputs,
            actions=values,
            has_value=not values,
            hidden=config.critic_hidden or config.hidden,
            layer_norm=config.layer_norm,
            head_gain=config.head_gain,
            **self._style(),
        )

    def _table_critic(self) -> TableCritic:
        config, agents = self.config, self.env.num_agents
        one_value = config.independent or config.team_reward or config.sees_actions
        values = 0 if one_value else agents
        if config.critic == "central":
            inputs = agents * self.features + (agents - 1) * self._action_size
            return TableCritic(self._critic_head(inputs, values))
        given = can.require(self.env, can.Graph, f"critic={config.critic}").edges().tolist()
        edges = [(source, to) for source, to in given]
        edges += [(to, source) for source, to in given if config.graph_edges == "both"]
        graph = GraphConvolutions(tuple(edges), config.graph_hidden, config.seat_ids)
        pool = config.critic == "graph-pool"
        inputs = config.graph_hidden[-1] * (1 if pool else agents)
        return TableCritic(self._critic_head(inputs, values), graph, pool)
