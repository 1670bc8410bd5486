"""Off-belief learning: real play supplies the situations, and imagined moves the targets."""

import dataclasses
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.belief_model import BeliefModel
from jaxmarl_coop.env import Env
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.evaluation import made_for
from jaxmarl_coop.exploration import epsilon_greedy
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import masked_mean
from jaxmarl_coop.unseen import draw_grounded, first_fitting

from .._core.learner import State
from .._core.steps import Trace, Window, legal_actions, moves
from .fiction import Scenes, imagine, scene_memory
from .from_replay import ReplayLearner
from .learner import ValueLearner
from .level_config import OffBeliefConfig
from .online import OnlineLearner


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

    def _complete(self, state: State) -> State:
        belief = self._belief and Believing(
            self._belief, self._belief.init_memory(self.setup.games)
        )
        return super()._complete(state)._replace(belief=belief)

    def _play(self, state: State, key: Array) -> tuple[State, Window]:
        play_key, draw_key, action_key, fiction_key = jax.random.split(key, 4)
        state, window = super()._play(state, play_key)
        trace, played = cast(Trace, window.trace), moves(window.steps)
        sight, shape = played.sight, played.sight.seat.shape

        def per_scene(tree: Any, own_axes: int = 2) -> Any:
            """[T, games, ...] or, with 3 own axes, [T, games, S, ...] -> [T·games·S, ...]."""
            repeats = shape[2] if own_axes == 2 else 1
            return jax.tree.map(
                lambda x: jnp.repeat(jax.lax.collapse(x, 0, own_axes), repeats, 0), tree
            )

        state, context = self._read_belief(state, trace, sight.first[..., 0], sight.seat)
        seat = sight.seat.ravel()
        game, usable = self._redraw(
            state, draw_key, per_scene(trace.game), seat, per_scene(context, 3)
        )
        legal = legal_actions(self.setup, sight)
        action = epsilon_greedy(action_key, played.action, legal, state.hyper["fiction_epsilon"])
        epsilon = self._seat_epsilons(state, trace.temperament)
        epsilon = per_scene(jnp.broadcast_to(epsilon, (*shape[:2], self.env.num_agents)))
        memory = scene_memory(*per_scene(trace[2:]), sight.first.ravel(), seat)
        scenes = Scenes(game, per_scene(trace.temperament), epsilon, seat, action.ravel(), memory)

        (online, _), (target, _) = self._acting(state)
        objective = state.hyper["gamma"], self._penalty_share(state)
        value = imagine(self._endless, (online, target), scenes, fiction_key, *objective)
        played = played._replace(
            action=action, target=value.reshape(shape), usable=usable.reshape(shape)
        )
        steps = jax.tree.map(lambda x, old: old.at[:-1].set(x), played, window.steps)
        return state, window._replace(steps=steps, trace=None)

    @property
    def _endless(self) -> Any:
        """The setup of imagined games, which no time limit ends."""
        return dataclasses.replace(self.setup, env=cast(Any, self.env).without_time_limit())

    def _read_belief(
        self, state: State, trace: Trace, first: Array, seats: Array
    ) -> tuple[State, Array | None]:
        """A learned belief's f32[T, games, S, size] contexts, for int32[T, games, S] `seats`."""
        if state.belief is None:
            return state, None
        memory, _, context = state.belief.model.read(state.belief.memory, trace.game, first)
        if context.shape[2] > seats.shape[2]:
            context = jnp.take_along_axis(context, seats[..., None], axis=2)
        return state._replace(belief=state.belief._replace(memory=memory)), context

    def _redraw(
        self, state: State, key: Array, games: Any, seat: Array, context: Array | None
    ) -> tuple[Any, Array]:
        """[n] games with each seat's hidden items drawn anew, and whether a draw fitted."""
        env = cast(can.Redraws, self.env)
        unseen = jax.vmap(env.unseen)(games, seat)

        def draw(key: Array) -> tuple[Array, Array]:
            if state.belief is None:
                return draw_grounded(key, unseen)
            return state.belief.model.draw(key, context, unseen), jnp.ones(len(seat), bool)

        items, fitted = first_fitting(draw, key, unseen, self.config.samples)
        return jax.vmap(env.with_unseen)(games, seat, items), fitted

    def _learn(self, state: State, window: Window, key: Array) -> tuple[State, Metrics]:
        state, metrics = cast(Any, super())._learn(state, window, key)
        share = masked_mean(cast(Array, window.steps.usable), window.steps.sight.valid)
        return state, metrics | {"valid_samples": share}


class OnlineOffBelief(OffBelief, OnlineLearner):
    """Fits each rollout's targets once."""


class ReplayOffBelief(OffBelief, ReplayLearner):
    """Stores the targets, which then age in the buffer."""
