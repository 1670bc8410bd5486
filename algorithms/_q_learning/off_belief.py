"""Off-belief learning: real play supplies the situations, and imagined moves the targets."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Self, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Env
from jaxmarl_coop.env.unseen import draw_grounded, first_fitting
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.evaluation import made_for
from jaxmarl_coop.exploration import epsilon_greedy
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import masked_mean, q_of
from jaxmarl_coop.networks.belief_model import BeliefModel

from ..core.frozen import check_unchanged
from ..core.learner import State
from ..core.steps import Sight, Trace, Window, legal_actions, moves
from .fiction import Scenes, backup_length, imagine, later_errors, scene_memory
from .from_replay import ReplayLearner
from .learner import ValueLearner
from .level_config import OffBeliefConfig
from .online import OnlineLearner
from .values import q_values


class Believing(NamedTuple):
    """A frozen belief, which follows the real games."""

    model: BeliefModel
    memory: Array  # f32[games, seats, memory_size]


class OffBelief(ValueLearner):
    """What off-belief learning adds to a value learner, which must be the next base class."""

    config: OffBeliefConfig

    def __init__(
        self,
        env: Env[Any],
        config: OffBeliefConfig,
        axis_name: str | None = None,
        belief: BeliefModel | None = None,
    ) -> None:
        can.require(env, can.Redraws, "obl")
        if not env.turn_based:
            raise UserError(f"obl needs a turn-based game, and {type(env).__name__} is not one.")
        cast(Any, super()).__init__(env, config, axis_name)
        self._belief = belief
        if self.setup.network.memory_size and config.net != "publ-lstm":
            way = "memory_width=0" if config.net == "equivariant" else "net=publ-lstm, or ffwd"
            way = "memory=none" if config.our_heads else way
            raise UserError(
                "in obl a seat's memory must stay true when a partner's hidden items are redrawn, "
                f"so it may hold only what is public. That of net={config.net} holds more. "
                f"Set {way}."
            )
        if not cast(can.Redraws, env).hides_unseen(self.setup.view):
            raise UserError(f"obl has nothing to redraw: the view {self.setup.view} shows it all.")
        if belief is not None and not made_for(env, belief):
            raise UserError(f"a belief made for {belief.env} does not describe {env}.")
        if belief is not None and belief.own_turns_only and not self.setup.mover_only:
            raise UserError(
                "this run redraws for every seat on every turn, but its belief guesses for the "
                "mover alone. Train the belief with stepping=all."
            )

    def resumed(self, stored: Callable[[str], dict[str, Any]]) -> Self:
        if self._belief is not None:
            check_unchanged("belief", self._belief, stored("belief/model"))
        return self

    def _complete(self, state: State) -> State:
        belief = self._belief and Believing(
            self._belief, self._belief.init_memory(self.setup.games)
        )
        return super()._complete(state)._replace(belief=belief)

    def _play(self, state: State, key: Array) -> tuple[State, Window]:
        play_key, draw_key, action_key, fiction_key = jax.random.split(key, 4)
        state, window = super()._play(state, play_key)
        setup, hyper, played = self.setup, state.hyper, moves(window.steps)
        trace, sight = cast(Trace, window.trace), played.sight
        legal = legal_actions(setup, sight)
        action = epsilon_greedy(action_key, played.action, legal, hyper["fiction_epsilon"])
        state, context = self._read_belief(state, trace, sight)
        scenes = self._scenes(state, trace, sight, action)
        redrawn, fitted = self._redraw(state, draw_key, scenes, context)

        (online, _), (target, _) = self._acting(state)
        endless = dataclasses.replace(setup, env=cast(Any, self.env).without_time_limit())
        objective = hyper["gamma"], self._penalty_share(state)
        imagined = imagine(endless, (online, target), redrawn, fiction_key, *objective)
        value, discount, usable = (x.reshape(action.shape) for x in (*imagined, fitted))

        expected = q_of(q_values(setup, moves(window.outputs), legal), action)
        error = jnp.where(usable & sight.valid & (action == played.action), value - expected, 0.0)
        value += later_errors(
            error, hyper["q_lambda"] * discount, sight.first, backup_length(setup)
        )
        played = played._replace(action=action, target=value, usable=usable)
        steps = jax.tree.map(lambda x, old: old.at[:-1].set(x), played, window.steps)
        return state, window._replace(steps=steps, trace=None)

    def _scenes(self, state: State, trace: Trace, sight: Sight, action: Array) -> Scenes:
        """One for each of the [T, games, S] sights, still in the real game."""
        length, games, seats = action.shape
        epsilon = self._seat_epsilons(state, trace.temperament)
        epsilon = jnp.broadcast_to(epsilon, (length, games, self.env.num_agents))
        trace, epsilon = jax.tree.map(
            lambda x: jnp.repeat(jax.lax.collapse(x, 0, 2), seats, axis=0), (trace, epsilon)
        )
        seat = sight.seat.ravel()
        memory = scene_memory(trace.memory_before, trace.memory_after, sight.first.ravel(), seat)
        return Scenes(trace.game, trace.temperament, epsilon, seat, action.ravel(), memory)

    def _read_belief(self, state: State, trace: Trace, sight: Sight) -> tuple[State, Array | None]:
        """A learned belief's context for each scene."""
        if state.belief is None:
            return state, None
        model, memory = state.belief
        memory, _, context = model.read(memory, trace.game, sight.first[..., 0])
        if context.shape[2] > sight.seat.shape[2]:
            context = jnp.take_along_axis(context, sight.seat[..., None], axis=2)
        return state._replace(belief=Believing(model, memory)), jax.lax.collapse(context, 0, 3)

    def _redraw(
        self, state: State, key: Array, scenes: Scenes, context: Array | None
    ) -> tuple[Scenes, Array]:
        """The scenes with their seats' hidden items drawn anew, and whether a draw fitted."""
        env = cast(can.Redraws, self.env)
        unseen = jax.vmap(env.unseen)(scenes.game, scenes.seat)

        def draw(key: Array) -> tuple[Array, Array]:
            if state.belief is None:
                return draw_grounded(key, unseen)
            return state.belief.model.draw(key, context, unseen), jnp.ones_like(scenes.seat, bool)

        items, fitted = first_fitting(draw, key, unseen, self.config.samples)
        games = jax.vmap(env.with_unseen)(scenes.game, scenes.seat, items)
        return scenes._replace(game=games), fitted

    def _learn(self, state: State, window: Window, key: Array) -> tuple[State, Metrics]:
        state, metrics = cast(Any, super())._learn(state, window, key)
        share = masked_mean(cast(Array, window.steps.usable), window.steps.sight.valid)
        return state, metrics | {"valid_samples": share}


class OnlineOffBelief(OffBelief, OnlineLearner):
    """Fits each rollout's targets once."""


class ReplayOffBelief(OffBelief, ReplayLearner):  # type: ignore[misc]
    """Stores the targets, which then age in the buffer."""
