"""Self-play, and the step of a game as a learner counts it."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Outcome

from .spec import LearnerSpec, Partners
from .transitions import Actors, StepResult


class SelfPlay(Partners):
    """The learner plays every seat."""

    def move(
        self, spec: LearnerSpec[Any], keys: Array, actors: Actors, actions: Array, greedy: Array
    ) -> tuple[Actors, StepResult]:
        return actors, jax.vmap(functools.partial(step_game, spec))(keys, actors.game, actions)


def step_game(spec: LearnerSpec[Any], key: Array, game: Any, actions: Array) -> StepResult:
    """Make one step of one game."""
    return step_result(spec, game, *spec.env.step(key, game, actions))


def step_result(spec: LearnerSpec[Any], before: Any, reached: Any, outcome: Outcome) -> StepResult:
    """Turn the outcome of one step into the rewards that are learned from."""
    env, config = spec.env, spec.config
    # A value that passes from seat to seat, or joins them, is the team's.
    of_team = spec.mover_only or spec.team_reward
    reward = env.joint_reward(outcome) if of_team else outcome.reward
    penalty = env.penalty(before, reached) if isinstance(env, can.PhasedPenalty) else 0.0
    if isinstance(env, can.Shaped):  # Fading a shaped reward out is phasing its absence in.
        shaped = env.shaped_reward(before, reached)
        penalty = shaped.sum() if of_team else shaped
    paid = [jnp.sign(reward) if config.sign_rewards else reward, penalty]
    reward, penalty = (jnp.float32(x) * config.reward_scale for x in paid)
    return StepResult(reached, reward, penalty, outcome.terminated, outcome.truncated)
