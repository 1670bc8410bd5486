"""Who deals the games and makes the moves that the learner does not choose. By default, nobody."""

import functools
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array

from jaxmarl_coop import capabilities as can
from jaxmarl_coop.env import Outcome

if TYPE_CHECKING:
    from .actors import Actors
    from .setup import Setup


class Result(NamedTuple):
    """What a move led to, as a learner counts it."""

    game: Any
    reward: Array  # f32[seats], or f32[] where it is the team's
    penalty: Array  # f32[]
    terminated: Array  # bool[]
    truncated: Array  # bool[]


def result_of(setup: "Setup", before: Any, reached: Any, outcome: Outcome) -> Result:
    """Of one step of one game."""
    env, config = setup.env, setup.config
    # A value that passes from seat to seat, or joins them, is the team's.
    reward = env.joint_reward(outcome) if setup.mover_only or setup.team_reward else outcome.reward
    penalty = env.penalty(before, reached) if isinstance(env, can.PhasedPenalty) else 0.0
    paid = [jnp.sign(reward) if config.sign_rewards else reward, penalty]
    reward, penalty = (jnp.float32(x) * config.reward_scale for x in paid)
    return Result(reached, reward, penalty, outcome.terminated, outcome.truncated)


def play(setup: "Setup", key: Array, game: Any, actions: Array) -> Result:
    """One step of one game."""
    return result_of(setup, game, *setup.env.step(key, game, actions))


class Company:
    """Self-play. A subclass keeps what belongs to one game in `Actors.seating`, which is renewed
    with the game, and all else in `Actors.others`."""

    # Whether the learner has one seat only, which `Actors.seating` then holds.
    seats_learner = False

    def init(self, setup: "Setup") -> Any:
        """`Actors.others` at the start."""
        return None

    def start(self, setup: "Setup", others: Any, key: Array) -> tuple[Any, Any]:
        """One new game, and its seating."""
        return setup.env.reset(key), None

    def move(
        self, setup: "Setup", keys: Array, actors: "Actors", actions: Array, shown: Array
    ) -> tuple["Actors", Result]:
        """Move every game on, given the learner's [games, seats, ...] actions and its greedy ones.

        The actors come back with only `seating` and `others` changed.
        """
        result = jax.vmap(functools.partial(play, setup))(keys, actors.game, actions)
        if setup.shows_greedy:
            show = cast(can.ShowsSecondMove, setup.env).show_second_move
            result = result._replace(game=jax.vmap(show)(actors.game, result.game, shown))
        return actors, result


SELF_PLAY = Company()
