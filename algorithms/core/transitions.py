"""The records of play.

Arrays are laid out time (T), sequence (N), seat (S). S is the number of seats side by side, which
is 1 unless a mixer learns their values as one.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop.env import Tree
from jaxmarl_coop.networks import Outputs

from .schedule import Schedule


class Observation(NamedTuple):
    """An observation holds what is known before a move. `forward` gives it to the network."""

    obs: Array  # [S, ...], packed by the game
    legal: Array | None  # uint32[S, words], packed; None where actions are continuous
    seat: Array  # int32[S]
    first: Array  # bool[S], whether the game has just begun
    valid: Array  # bool[S]; false if it is there only for its value, with no move to learn from
    acting: Array | None  # bool[S]; None if the seat is always the one on turn
    extras: dict[str, Any]  # [S, ...], what each of `LearnerSpec.recorders` has recorded


class Transition(NamedTuple):
    """A transition is one move. What followed it is the next transition's observation."""

    observation: Observation
    action: Array  # int32[S] or f32[S, k], as the seat named it
    reward: Array  # f32[S]
    penalty: Array  # f32[S], what early training adds: a penalty given back, or a shaped reward
    terminated: Array  # bool[S]
    extras: Any = None  # [S, ...], whatever a learner attaches after the rollout


class EpisodeDraws(NamedTuple):
    """These are drawn anew for each game."""

    exploration: Any  # from `Exploration.draw_episode`
    symmetry: Array | None  # int32[seats, ...], for other-play


class Actors(NamedTuple):
    """These are the games in play. Every field but `partners` leads with a games axis."""

    game: Any
    draws: EpisodeDraws
    observation: Observation
    memory: Array  # f32[games, seats, memory_size]
    cut: Array | None = None  # int32[games], steps until a staggered game is cut; 0: never
    seating: Any = None  # from `Partners.start`
    partners: Any = None  # from `Partners.init`


class StepResult(NamedTuple):
    """This is what a move led to, with the rewards as the learner counts them."""

    game: Any
    reward: Array  # f32[seats], or f32[] where it is the team's
    penalty: Array  # f32[], or f32[seats] for each seat's own shaped reward
    terminated: Array  # bool[]
    truncated: Array  # bool[]


class StateTrace(NamedTuple):
    """These are the [T, games, ...] states behind a trajectory. No policy may read them."""

    game: Any
    draws: EpisodeDraws
    memory_before: Array  # f32[T, games, seats, memory_size], not yet cleared for a new game
    memory_after: Array


class Trajectory(NamedTuple):
    """A trajectory has T moves of N sequences, and one more step for returns to bootstrap from."""

    steps: Transition  # [T + 1, N, S, ...]
    outputs: Outputs  # [T + 1, N, S, ...], of the parameters that acted
    memory: Array  # f32[1, N, seats, memory_size], before the first step


def without_last(tree: Tree) -> Tree:
    """Drop the last step of each array, which leaves a trajectory's T moves."""
    return jax.tree.map(lambda x: x[:-1], tree)


def without_first(tree: Tree) -> Tree:
    """Drop the first step of each array, which leaves the step that followed each move."""
    return jax.tree.map(lambda x: x[1:], tree)


def reward_and_discount(steps: Transition, schedule: Schedule) -> tuple[Array, Array]:
    """Return each move's reward and the discount after it, as f32[T, N] without the seat axis."""
    reward = steps.reward + (1 - schedule.penalty_share) * steps.penalty
    return reward[..., 0], jnp.where(steps.terminated[..., 0], 0.0, schedule.hyper["gamma"])


def acted(observation: Observation) -> Array:
    """Return bool[T, N, S]: the valid steps on which the seat's action counted."""
    valid, acting = observation.valid, observation.acting
    return valid if acting is None else valid & acting
