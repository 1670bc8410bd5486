"""Off-belief learning: real play supplies the situations, and fictitious moves the targets."""

import dataclasses
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.capabilities import Redraws, require
from jaxmarl_coop.env.unseen import draw_grounded, first_fitting
from jaxmarl_coop.errors import UserError
from jaxmarl_coop.evaluation import misfit
from jaxmarl_coop.exploration import epsilon_greedy
from jaxmarl_coop.learner import Metrics
from jaxmarl_coop.losses import masked_mean, q_of
from jaxmarl_coop.networks.belief_model import BeliefModel

from .._q_learning.collector import Collector, Targets
from .._q_learning.exploration import seat_epsilons
from .._q_learning.q_function import QFunction
from ..core.frozen import check_unchanged
from ..core.inputs import legal_actions
from ..core.rollout import collect
from ..core.schedule import Schedule
from ..core.spec import Stored
from ..core.transitions import Actors, Observation, StateTrace, Trajectory, without_last
from .fictitious import (
    FictitiousStates,
    backup_length,
    fictitious_memory,
    fictitious_targets,
    later_errors,
)


class BeliefState(NamedTuple):
    """This is a frozen belief with its memory of the real games."""

    model: BeliefModel
    memory: Array  # f32[games, seats, memory_size]


class OffBeliefCollector(Collector):
    """This collector attaches a fictitious target to each real move.

    What a seat cannot see is drawn from `belief`, or without one from the grounded belief.
    """

    def __init__(self, q: QFunction, belief: BeliefModel | None) -> None:
        super().__init__(q)
        spec, env, net = q.spec, q.spec.env, q.spec.config.net
        self.redraws, self.belief = require(env, Redraws, "obl"), belief
        if not env.turn_based:
            raise UserError(f"obl needs a turn-based game, and {type(env).__name__} is not one.")
        if spec.network.memory_size and net != "publ-lstm":
            way = "memory_width=0" if net == "equivariant" else "net=publ-lstm, or ffwd"
            way = "memory=none" if spec.config.our_heads else way
            raise UserError(
                "in obl a seat's memory must stay true when a partner's hidden items are redrawn, "
                f"so it may hold only what is public. That of net={net} holds more. Set {way}."
            )
        if not self.redraws.hides_unseen(spec.view):
            raise UserError(f"obl has nothing to redraw: the view {spec.view} shows it all.")
        if belief is not None and (why := misfit(env, belief)):
            raise UserError(f"a belief made for {belief.env} does not describe {env}: {why}.")
        if belief is not None and belief.own_turns_only and not spec.mover_only:
            raise UserError(
                "this run redraws for every seat on every turn, but its belief guesses for the "
                "mover alone. Train the belief with stepping=all."
            )

    def init(self) -> BeliefState | None:
        belief, games = self.belief, self.q.spec.games
        return None if belief is None else BeliefState(belief, belief.init_memory(games))

    def collect(
        self, schedule: Schedule, online: Any, target: Any, actors: Actors, own: Any, key: Array
    ) -> tuple[Actors, BeliefState | None, Trajectory]:
        spec, hyper = self.q.spec, schedule.hyper
        play_key, draw_key, action_key, fiction_key = jax.random.split(key, 4)
        actors, trajectory, trace = collect(spec, schedule, online, actors, play_key)
        played, seen = without_last(trajectory.steps), without_last(trajectory.steps.observation)
        legal = legal_actions(spec, seen)
        action = epsilon_greedy(action_key, played.action, legal, hyper["fiction_epsilon"])
        own, context = _read_belief(own, trace, seen)
        real = self._real_states(schedule, trace, seen, action)
        redrawn, fitted = self._redraw(own, draw_key, real, context)

        endless = dataclasses.replace(spec, env=cast(Any, self.redraws.without_time_limit()))
        q = self.q._replace(spec=endless)
        targets = fictitious_targets(q, schedule, online, target, redrawn, fiction_key)
        value, discount, usable = (x.reshape(action.shape) for x in (*targets, fitted))

        expected = q_of(q.values(without_last(trajectory.outputs), legal), action)
        error = jnp.where(usable & seen.valid & (action == played.action), value - expected, 0.0)
        value += later_errors(error, hyper["q_lambda"] * discount, seen.first, backup_length(spec))
        played = played._replace(action=action, extras=Targets(value, usable))
        steps = jax.tree.map(
            lambda x, old: old.at[:-1].set(x), played, _no_targets(trajectory).steps
        )
        return actors, own, trajectory._replace(steps=steps)

    def blank(self, actors: Actors) -> Trajectory:
        return _no_targets(super().blank(actors))

    def metrics(self, trajectory: Trajectory) -> Metrics:
        steps = trajectory.steps
        return {"valid_samples": masked_mean(steps.extras.usable, steps.observation.valid)}

    def check_resumed(self, stored: Stored) -> None:
        if self.belief is not None:
            check_unchanged("belief", self.belief, stored("collector/model"))

    def _real_states(
        self, schedule: Schedule, trace: StateTrace, seen: Observation, action: Array
    ) -> FictitiousStates:
        """Return a state for each of the [T, games, S] observations, with nothing redrawn yet."""
        spec, (length, games, seats) = self.q.spec, action.shape
        epsilon = seat_epsilons(spec, schedule, trace.draws)
        epsilon = jnp.broadcast_to(epsilon, (length, games, spec.env.num_agents))
        trace, epsilon = jax.tree.map(
            lambda x: jnp.repeat(jax.lax.collapse(x, 0, 2), seats, axis=0), (trace, epsilon)
        )
        seat, first = seen.seat.ravel(), seen.first.ravel()
        memory = fictitious_memory(trace.memory_before, trace.memory_after, first, seat)
        return FictitiousStates(trace.game, trace.draws, epsilon, seat, action.ravel(), memory)

    def _redraw(
        self, belief: BeliefState | None, key: Array, states: FictitiousStates, context: Any
    ) -> tuple[FictitiousStates, Array]:
        """Draw each seat's hidden items anew, and say whether any draw fitted what it knows."""
        unseen = jax.vmap(self.redraws.unseen)(states.game, states.seat)

        def draw(key: Array) -> tuple[Array, Array]:
            if belief is None:
                return draw_grounded(key, unseen)
            return belief.model.draw(key, context, unseen), jnp.ones_like(states.seat, bool)

        items, fitted = first_fitting(draw, key, unseen, self.q.spec.config.samples)
        games = jax.vmap(self.redraws.with_unseen)(states.game, states.seat, items)
        return states._replace(game=games), fitted


def _read_belief(
    belief: BeliefState | None, trace: StateTrace, seen: Observation
) -> tuple[BeliefState | None, Array | None]:
    """Move a learned belief along the real games, and return its context for each state."""
    if belief is None:
        return None, None
    memory, _, context = belief.model.read(belief.memory, trace.game, seen.first[..., 0])
    if context.shape[2] > seen.seat.shape[2]:
        context = jnp.take_along_axis(context, seen.seat[..., None], axis=2)
    return belief._replace(memory=memory), jax.lax.collapse(context, 0, 3)


def _no_targets(trajectory: Trajectory) -> Trajectory:
    zeros = jnp.zeros_like(trajectory.steps.reward)
    steps = trajectory.steps._replace(extras=Targets(zeros, zeros.astype(bool)))
    return trajectory._replace(steps=steps)
