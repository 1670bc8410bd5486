"""Critics: the value head of the actor's network, or a network that may see more than the actor."""

import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.capabilities import Graph, require
from jaxmarl_coop.env import Box, Env
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.exploration import into_box
from jaxmarl_coop.networks import Mlp, Outputs
from jaxmarl_coop.networks.graph import GraphConvolutions

from ..core.game_state import global_state_of, read_state, record_state, state_size
from ..core.inputs import flat_observations, network_inputs
from ..core.networks import make_critic
from ..core.privileged import correction, init_correction, record_privileged
from ..core.rollout import by_game
from ..core.spec import LearnerSpec, Recorder
from ..core.transitions import Observation, Trajectory
from .config import ActorCriticConfig
from .joint_values import JointStep, JointValues
from .policy import sample

Spec = LearnerSpec[ActorCriticConfig]


class Critic:
    """This critic is the value head of the actor's network. A subclass has a network of its own."""

    recorders: Mapping[str, Recorder] = {}
    every_seat = False  # Whether it needs all seats to step on every turn.

    def init(self, spec: Spec, key: Array) -> Any:
        """Return one learner's new parameters, or None if the critic has none."""
        return None

    def joint_steps(self, spec: Spec, trajectory: Trajectory, key: Array) -> JointStep | None:
        """Return what it reads of all seats of each game, [T + 1, games, ...], if anything."""
        return None

    def values(
        self, spec: Spec, params: Any, outputs: Outputs, seen: Observation, joint: Any
    ) -> Array:
        """Return the f32[T, N] values of the [T, N, 1, ...] observations."""
        return outputs.value[..., 0]


class PrivilegedCritic(Critic):
    """This critic corrects the actor's value head by what the seat cannot see."""

    def __init__(self) -> None:
        self.recorders = {"privileged": record_privileged}

    def init(self, spec: Spec, key: Array) -> Any:
        return init_correction(spec, key)

    def values(
        self, spec: Spec, params: Any, outputs: Outputs, seen: Observation, joint: Any
    ) -> Array:
        return (outputs.value + correction(spec, params, outputs, seen))[..., 0]


class SeatCritic(Critic):
    """This critic reads one seat's observation, and if it is `central` the whole game too."""

    def __init__(self, central: bool) -> None:
        self.central, self.recorders = central, {"state": record_state} if central else {}

    def network(self, spec: Spec) -> Mlp:
        """Return the critic's network."""
        inputs = spec.network.inputs + self.central * state_size(spec)
        return make_critic(spec.network, inputs=inputs, **_head(spec))

    def init(self, spec: Spec, key: Array) -> Any:
        return self.network(spec).init_params(key)

    def values(
        self, spec: Spec, params: Any, outputs: Outputs, seen: Observation, joint: Any
    ) -> Array:
        inputs = network_inputs(spec, seen) * spec.network.input_scale
        if self.central:
            inputs = jnp.concatenate([inputs, read_state(spec, seen)], axis=-1)
        result: Any = self.network(spec).apply(params, None, inputs.reshape(-1, inputs.shape[-1]))
        return result[1].value.reshape(inputs.shape[:2])


class JointCritic(Critic):
    """This critic reads all seats at once: side by side, or through the game's graph."""

    every_seat = True

    def __init__(self, env: Env[Any], config: ActorCriticConfig) -> None:
        if config.stepping == "mover":
            raise UserError("this critic reads every seat on every step: it needs stepping=all.")
        actions, self.graph = env.action_spec, None
        size = math.prod(actions.shape) if isinstance(actions, Box) else actions.n
        self.action_size = config.sees_actions * size
        if config.critic != "central":
            given = require(env, Graph, f"critic={config.critic}").edges().tolist()
            edges = [(source, to) for source, to in given]
            edges += [(to, source) for source, to in given if config.graph_edges == "both"]
            self.graph = GraphConvolutions(tuple(edges), config.graph_hidden, config.seat_ids)

    def network(self, spec: Spec) -> JointValues:
        """Return the critic's network."""
        config, agents, pool = spec.config, spec.env.num_agents, spec.config.critic == "graph-pool"
        one_value = config.independent or config.team_reward or config.sees_actions
        inputs = agents * spec.features + (agents - 1) * self.action_size
        if self.graph is not None:
            inputs = config.graph_hidden[-1] * (1 if pool else agents)
        head = Mlp(inputs=inputs, **_head(spec, 0 if one_value else agents))
        return JointValues(head, self.graph, pool)

    def init(self, spec: Spec, key: Array) -> Any:
        blank = (jnp.zeros((1, spec.env.num_agents, n)) for n in (spec.features, self.action_size))
        return self.network(spec).init(key, JointStep(*blank), jnp.zeros(1, jnp.int32))

    def joint_steps(self, spec: Spec, trajectory: Trajectory, key: Array) -> JointStep:
        steps, outputs = by_game(spec, (trajectory.steps, trajectory.outputs))
        # The last step was never played, so the actions that its value depends on are drawn here.
        last = sample(spec, key, *jax.tree.map(lambda x: x[-1], (steps.observation, outputs)))
        return self.joint_step(spec, steps.observation, steps.action.at[-1].set(last))

    def joint_step(self, spec: Spec, seen: Observation, action: Array) -> JointStep:
        """Scale the [..., agents, ...] observations, and encode the actions that they led to."""
        obs = spec.calibration.scaled(flat_observations(spec, seen), seen.seat)
        if not self.action_size:
            action = obs[..., :0]
        elif not isinstance(box := spec.env.action_spec, Box):
            action = jax.nn.one_hot(action, self.action_size)
        elif not spec.config.calibrate:  # A calibrated draw is in better units as it is.
            action = into_box(action, box).reshape(action.shape)
        return JointStep(obs * spec.network.input_scale, action)

    def values(
        self, spec: Spec, params: Any, outputs: Outputs, seen: Observation, joint: Any
    ) -> Array:
        seats = seen.seat[0, :1, 0] if spec.separate else jnp.arange(spec.env.num_agents)
        rows = jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), joint)
        values: Any = self.network(spec).apply(params, rows, seats)
        return values.reshape(seen.seat.shape[:2])


def choose_critic(env: Env[Any], config: ActorCriticConfig, one_seat: bool = False) -> Critic:
    """Return the critic that the keys `critic`, `critic_hidden` and `critic_actions` describe.

    With `one_seat`, the learner plays beside frozen partners.
    """
    if config.privileged_width:
        return PrivilegedCritic()
    if config.critic == "local":
        return SeatCritic(central=False) if config.critic_hidden else Critic()
    # Where one value of the seats' observations serves them all, it is computed only once.
    one_value = config.team_reward and not (
        global_state_of(env, config) or env.turn_based or one_seat
    )
    if config.critic == "central" and not (config.sees_actions or one_value):
        return SeatCritic(central=True)
    return JointCritic(env, config)


def _head(spec: Spec, values: int = 0) -> dict[str, Any]:
    """Return the fields of a critic's `Mlp` that has so many `values`, or else a single one."""
    config, style = spec.config, ("layer_norm", "head_gain", "activation", "first_weights")
    sizes = {"actions": values, "has_value": not values}
    sizes |= {name: getattr(config, name) for name in style}
    return {"hidden": config.critic_hidden or config.hidden, **sizes}
