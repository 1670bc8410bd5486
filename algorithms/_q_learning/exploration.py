"""How a Q-learner explores: epsilon and temperature ladders, and the second move of SAD."""

from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import exploration
from jaxmarl_coop.capabilities import ShowsSecondMove
from jaxmarl_coop.losses import legal_argmax
from jaxmarl_coop.networks import Outputs
from jaxmarl_coop.optimizers import ramp

from ..core.inputs import legal_actions
from ..core.partners import SelfPlay
from ..core.schedule import Schedule
from ..core.spec import Exploration, LearnerSpec, SeatContext
from ..core.transitions import Actors, EpisodeDraws, Observation, StepResult
from .config import QConfig

Spec = LearnerSpec[QConfig]


class Rungs(NamedTuple):
    """These are each seat's places on the ladders for one game, or None where that is off."""

    rung: Array | None  # int32[seats], on the epsilon ladder
    temperature: Array | None  # f32[seats]


class EpsilonGreedy(Exploration):
    """A seat plays its best action or a softmax sample, but with chance epsilon a random one."""

    def choose(
        self, spec: Spec, schedule: Schedule, keys: Array, actors: Actors, outputs: Outputs
    ) -> tuple[Array, Array]:
        epsilon = seat_epsilons(spec, schedule, actors.draws)
        if epsilon.shape[-1] > 1:
            epsilon = jnp.take_along_axis(epsilon, actors.observation.seat, axis=-1)
        return explore(spec, schedule, keys, actors.observation, outputs, epsilon)

    def draw_episode(self, spec: Spec, keys: Array) -> Rungs:
        config, seats, rung, temperature = spec.config, (spec.env.num_agents,), None, None
        if config.epsilon_per == "seat":
            rung = jax.random.randint(
                keys[0], seats, 0, len(config.epsilons) or config.ladder_rungs
            )
        if config.samples_softmax:
            ladder = exploration.temperature_ladder(
                config.max_temperature, config.min_temperature, config.ladder_rungs
            )
            choices = jnp.array(config.temperatures) if config.temperatures else ladder
            temperature = jax.random.choice(keys[1], choices, seats)
        return Rungs(rung, temperature)


class ShowsGreedyMove(SelfPlay):
    """In this self-play all seats see the greedy move beside the real one (arXiv:1912.02288)."""

    def move(
        self, spec: LearnerSpec[Any], keys: Array, actors: Actors, actions: Array, greedy: Array
    ) -> tuple[Actors, StepResult]:
        actors, result = super().move(spec, keys, actors, actions, greedy)
        show = jax.vmap(cast(ShowsSecondMove, spec.env).show_second_move)
        return actors, result._replace(game=show(actors.game, result.game, greedy))


def explore(
    spec: Spec, schedule: Schedule, keys: Array, seen: Observation, outputs: Outputs, epsilon: Array
) -> tuple[Array, Array]:
    """Draw int32[..., S] actions from two keys, and also return what they are without epsilon."""
    (softmax_key, epsilon_key), legal = keys, legal_actions(spec, seen)
    if (temperature := temperature_of(schedule, seen)) is None:
        greedy = legal_argmax(outputs.advantage, legal)
    else:
        greedy = exploration.boltzmann(softmax_key, outputs.advantage, legal, temperature)
    return exploration.epsilon_greedy(epsilon_key, greedy, legal, epsilon), greedy


def epsilons(config: QConfig, schedule: Schedule) -> Array:
    """Return f32[rungs], the epsilon ladder with what is left of its boost."""
    hyper = schedule.hyper
    ladder = exploration.epsilon_ladder(
        hyper["epsilon"], hyper["epsilon_alpha"], config.ladder_rungs
    )
    boost = hyper["epsilon_boost"] * (1 - ramp(schedule.progress, 0, hyper["boost_end"]))
    return (jnp.array(config.epsilons) if config.epsilons else ladder) + boost


def seat_epsilons(spec: Spec, schedule: Schedule, draws: EpisodeDraws) -> Array:
    """Return f32[..., games, seats], or f32[games, 1] where a game's seats keep one rung."""
    ladder = epsilons(spec.config, schedule)
    if draws.exploration.rung is not None:
        return ladder[draws.exploration.rung]
    # Games are dealt to devices in turn, so that each device holds the whole ladder.
    game = jnp.arange(spec.games) * spec.axis.size + spec.axis.index
    rung = jnp.round(game * ((len(ladder) - 1) / max(spec.config.games - 1, 1)))
    return ladder[rung.astype(int)[:, None]]


def temperature_of(schedule: Schedule, seen: Observation) -> Array | None:
    """Return the f32[..., S] temperatures as far as they have fallen, or None for greedy play.

    A move from replay is thus valued by today's softmax, and not by the one that played it.
    """
    drawn = seen.extras.get("temperature")
    return None if drawn is None else drawn * schedule.share_left("temperature")


def record_temperature(spec: Spec, at: SeatContext) -> Array:
    """Store the seat's temperature with its move, since its targets value that same softmax."""
    return at.draws.exploration.temperature[at.seat]
