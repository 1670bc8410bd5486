"""Playing one whole game with any policies."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..capabilities import Dealt
from ..env import Discrete, Env, Outcome
from ..env.calibration import Calibration
from ..errors import UserError
from ..policy import Policy
from ..precision import in_32_bits


class Rollout(NamedTuple):
    """A Rollout holds one game, padded to T = `env.max_steps` steps."""

    states: Any  # [T, ...], before each step
    actions: Array  # [T, agents, ...]
    outcomes: Outcome  # [T, ...]
    live: Array  # bool[T], false on the padding after the end
    final: Any  # the last state
    metrics: dict[str, Array]  # f32[], of the last state

    @property
    def score(self) -> Array:
        """The game's score, f32[]."""
        return self.metrics["score"]

    @property
    def length(self) -> Array:
        """The number of steps played, int32[]."""
        return jnp.sum(self.live, axis=-1)


@in_32_bits
def rollout(
    env: Env[Any], policies: Policy | Sequence[Policy], key: Array, common_deck: bool = False
) -> Rollout:
    """Play one game with one policy for all seats, or one for each seat.

    It is pure, so vmap it over keys to play many. With `common_deck`, a key stands for one order
    of a game's deck, whoever plays.
    """
    team = [policies] if isinstance(policies, Policy) else list(policies)
    check_seating(env, team)
    seats = np.arange(env.num_agents, dtype=np.int32).reshape(len(team), -1)
    seated = list(zip(team, seats, strict=True))

    def turn(carry: tuple[Any, Any, Array], key: Array) -> tuple[Any, Any]:
        state, memories, live = carry
        step_key, act_key = jax.random.split(key)
        if common_deck and isinstance(env, Dealt):
            step_key = jax.random.fold_in(deck_key, env.cards_drawn(state))
        memories, actions = _act(env, seated, act_key, state, memories)
        reached, outcome = env.step(step_key, state, actions)
        return (reached, memories, live & ~outcome.done), (state, actions, outcome, live)

    reset_key, play_key = jax.random.split(key)
    if common_deck:
        play_key, deck_key = jax.random.split(play_key)
    memories = [jax.vmap(policy.init_memory, axis_size=len(own))() for policy, own in seated]
    start = (env.reset(reset_key), memories, jnp.bool_(True))
    (final, _, _), steps = jax.lax.scan(turn, start, jax.random.split(play_key, env.max_steps))
    states, actions, outcomes, live = steps
    return Rollout(states, actions, outcomes, live, final, env.metrics(final))


def check_seating(env: Env[Any], policies: Sequence[Policy]) -> None:
    """Refuse policies that do not fit the game, or that are too few or many for its seats."""
    if len(policies) not in (1, env.num_agents):
        raise UserError(
            f"give one policy for all seats or one for each of the {env.num_agents}, "
            f"not {len(policies)}."
        )
    for policy in policies:
        if not made_for(env, policy):
            raise UserError(f"a policy made for {policy.env} cannot play {env}.")


def made_for(env: Env[Any], model: Any) -> bool:
    """Return whether a policy or a belief model has the actions and the view of `env`."""
    own = getattr(model, "env", env)
    fits = isinstance(env, type(own)) or isinstance(own, type(env))
    fits = fits and own.action_spec == env.action_spec
    calibrated = getattr(model, "calibration", Calibration()).per_seat
    if calibrated or getattr(model, "independent", False):  # It has values for so many seats.
        fits = fits and own.num_agents == env.num_agents
    return fits and own.view_spec(model.view) == env.view_spec(model.view)


def _act(
    env: Env[Any],
    seated: Sequence[tuple[Policy, np.ndarray]],
    key: Array,
    state: Any,
    memories: Sequence[Any],
) -> tuple[list[Any], Array]:
    """Return the new memories and every seat's action. Each policy is vmapped over its seats."""
    discrete = isinstance(env.action_spec, Discrete)
    legal = env.legal_actions(state) if discrete else jnp.ones((env.num_agents, 0), bool)
    acting = env.acting(state)
    moves = []
    for (policy, seats), memory in zip(seated, memories, strict=True):
        own = slice(seats[0], seats[-1] + 1)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(key, seats)
        obs = env.observe(state, policy.view)[own]
        moves.append(jax.vmap(policy.act)(keys, memory, obs, legal[own], acting[own], seats))
    return [memory for memory, _ in moves], jnp.concatenate([action for _, action in moves])
