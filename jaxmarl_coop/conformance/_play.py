"""These rules hold for every game, and are checked on games of random play."""

from typing import Any

import jax
import numpy as np
from jax import Array

from ..env import Discrete, Env
from ._expect import expect, expect_all, expect_equal, expect_within
from ._game_batch import GameBatch, Step


def ends_in_time(env: Env[Any], batch: GameBatch) -> list[Step]:
    """Every game is terminated or truncated within `max_steps` steps."""
    steps = batch.play()
    expect_all(~steps[-1].live, f"play goes on after {env.max_steps} steps")
    return steps


def same_key_repeats(env: Env[Any], batch: GameBatch, step: Step) -> None:
    """The same key and inputs give the same result."""
    if step.previous is None:
        expect_equal("reset again, state", batch.reset(step.keys), batch.reset(step.keys))
    _expect_same_step("stepped again", batch, step, step.actions)


def values_in_bounds(env: Env[Any], batch: GameBatch, step: Step) -> None:
    """Observations lie within their spec; they, the rewards and the metrics are finite."""
    for view in batch.views:
        expect_within(f"observe({view=})", batch.observe(step.state, view), env.view_spec(view))
    rewards = [(name, getattr(step.outcome, name)) for name in ("reward", "team_reward")]
    for name, value in (*rewards, *step.status.metrics.items()):
        expect_all(np.isfinite(value), f"{name} is not finite")


def always_a_legal_action(env: Env[Any], batch: GameBatch, step: Step) -> None:
    """Every agent has a legal action, even when it waits or the game is over."""
    if isinstance(env.action_spec, Discrete):
        expect_all(step.status.legal.any(axis=-1), "an agent's mask is all false")


def who_acts(env: Env[Any], batch: GameBatch, step: Step) -> None:
    """Nobody acts in a finished game. In a running turn-based one, `mover` alone does."""
    acting = step.status.acting
    expect_all(step.live | ~acting.any(axis=1), "an agent is acting after the end")
    if env.turn_based:
        expect_equal("the number acting", acting.sum(axis=1), step.live.astype(int))
        mover = batch.run(type(env).mover, step.state)
        expect_equal("mover", mover, acting.argmax(axis=1), step.live)


def finished_game_stays(env: Env[Any], batch: GameBatch, step: Step) -> None:
    """A finished game steps to itself, with zero reward and the same flags."""
    if step.previous is None:
        return
    expect_equal("state", step.reached, step.state, ~step.live)
    nothing = jax.tree.map(np.zeros_like, step.outcome)
    flags = {"terminated": step.previous.terminated, "truncated": step.previous.truncated}
    expect_equal("outcome", step.outcome, nothing._replace(**flags), ~step.live)


def illegal_actions_are_flagged(env: Env[Any], batch: GameBatch, step: Step) -> None:
    """`illegal` is true just for an acting agent whose action is outside its mask."""
    expect_all(~step.outcome.illegal, "a legal action is flagged")
    if not isinstance(env.action_spec, Discrete):
        return
    # Half of the agents go out of their way to break the mask.
    careless = batch.rng.random((*step.actions.shape, 1)) < 0.5
    actions = batch.draw_actions(step.status.legal ^ careless)
    allowed = np.take_along_axis(step.status.legal, actions[..., None], axis=-1)[..., 0]
    _, outcome = batch.step(step.keys, step.state, actions)
    expect_equal("illegal", outcome.illegal, step.status.acting & ~allowed)
    expect_all(np.isfinite(outcome.reward), "an illegal action's reward is not finite")


def idle_actions_are_ignored(env: Env[Any], batch: GameBatch, step: Step) -> None:
    """The action of an agent that is not acting changes nothing, legal or not."""
    actions, acting = batch.draw_actions(), step.status.acting
    actions[acting] = step.actions[acting]
    _expect_same_step("with other actions for idle agents", batch, step, actions)


def one_seat_forms_agree(env: Env[Any], batch: GameBatch, step: Step) -> None:
    """`seat_legal_actions` and `unpack(observe_packed(...))` give rows of the full forms."""
    seats = batch.draw_seats()
    rows = (np.arange(batch.games), seats)
    if isinstance(env.action_spec, Discrete):
        legal = batch.run(type(env).seat_legal_actions, step.state, seats)
        expect_equal("seat_legal_actions", legal, step.status.legal[rows])
    for view in batch.views:
        obs = np.asarray(batch.run(_packed_round_trip, step.state, seats, view=view))
        expect(obs.dtype == np.float32, f"unpack({view=}) gives {obs.dtype}, not float32")
        expect_equal(f"unpack({view=})", obs, batch.observe(step.state, view)[rows][:, None, None])


def renders_as_text(env: Env[Any], batch: GameBatch, step: Step) -> None:
    """`render` gives a string for any state."""
    if step.previous is None or not step.live.any():  # It runs uncompiled: try the two extremes.
        text = env.render(jax.tree.map(lambda x: x[0], step.state))
        expect(isinstance(text, str), f"render returns a {type(text).__name__}")


def rewards_sum_to_score(env: Env[Any], batch: GameBatch, steps: list[Step]) -> None:
    """Under `standard()` rules, a game's team rewards add up to its final score."""
    if (standard := env.standard()) != env:
        steps = ends_in_time(standard, GameBatch(standard, batch.games, batch.seed))
    rewards = np.array([step.outcome.team_reward for step in steps], float)
    # A float32 running total drifts in proportion to the sums that it passes through.
    slack = 1e-5 * max(1.0, np.abs(rewards).sum(axis=0).max())
    total, score = rewards.sum(axis=0), steps[-1].status.metrics["score"]
    game = np.argmax(np.abs(total - score))
    fault = f"team_reward sums to {total[game]:g} and the score is {score[game]:g}, in game {game}"
    expect(abs(total[game] - score[game]) <= slack, fault)


def _expect_same_step(how: str, batch: GameBatch, step: Step, actions: np.ndarray) -> None:
    reached, outcome = batch.step(step.keys, step.state, actions)
    expect_equal(f"{how}, state", reached, step.reached)
    expect_equal(f"{how}, outcome", outcome, step.outcome)


def _packed_round_trip(env: Env[Any], state: Any, seat: Array, view: str | None) -> Array:
    """Pack and unpack an observation with two batch axes, since `unpack` must take any."""
    return env.unpack(env.observe_packed(state, seat, view)[None, None], view)


RULES = (
    same_key_repeats,
    values_in_bounds,
    always_a_legal_action,
    who_acts,
    finished_game_stays,
    illegal_actions_are_flagged,
    idle_actions_are_ignored,
    one_seat_forms_agree,
    renders_as_text,
)
