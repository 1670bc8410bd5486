"""The rules checked on played games. Each function's docstring is shown when it fails."""

from typing import Any

import jax
import numpy as np
from jax import Array

from ..env import Discrete, Env
from ._expect import expect, expect_all, expect_equal
from ._table import Step, Table


def ends_in_time(table: Table) -> list[Step]:
    """Every game is terminated or truncated within `max_steps` steps."""
    steps = table.play()
    expect_all(~steps[-1].live, f"play goes on after {table.env.max_steps} steps")
    return steps


def same_key_repeats(table: Table, step: Step) -> None:
    """The same key and inputs give the same result."""
    if step.previous is None:
        expect_equal("reset again, state", table.reset(step.keys), table.reset(step.keys))
    _expect_same_step("stepped again", table, step, step.actions)


def values_in_bounds(table: Table, step: Step) -> None:
    """Observations lie within their spec; they, the rewards and the metrics are finite."""
    for view in table.views:
        obs, spec = table.observe(step.state, view), table.env.view_spec(view)
        inside = np.isfinite(obs) & (obs >= spec.low) & (obs <= spec.high)
        expect_all(inside, f"observe({view=}) is not finite, or outside {spec}")
    rewards: dict[str, Any] = {
        "reward": step.outcome.reward,
        "team_reward": step.outcome.team_reward,
    }
    for name, value in (rewards | step.status.metrics).items():
        expect_all(np.isfinite(value), f"{name} is not finite")


def always_a_legal_action(table: Table, step: Step) -> None:
    """Every agent has a legal action, even when it waits or the game is over."""
    if isinstance(table.env.action_spec, Discrete):
        expect_all(step.status.legal.any(axis=-1), "an agent's mask is all false")


def who_acts(table: Table, step: Step) -> None:
    """Nobody acts in a finished game. In a running turn-based one, `mover` alone does."""
    acting = step.status.acting
    expect_all(step.live | ~acting.any(axis=1), "an agent is acting after the end")
    if table.env.turn_based:
        expect_equal("the number acting", acting.sum(axis=1), step.live.astype(int))
        mover = table.run(type(table.env).mover, step.state)
        expect_equal("mover", mover, acting.argmax(axis=1), step.live)


def finished_game_stays(table: Table, step: Step) -> None:
    """A finished game steps to itself, with zero reward and the same flags."""
    if step.previous is None:
        return
    expect_equal("state", step.reached, step.state, ~step.live)
    nothing = jax.tree.map(np.zeros_like, step.outcome)
    flags = {"terminated": step.previous.terminated, "truncated": step.previous.truncated}
    expect_equal("outcome", step.outcome, nothing._replace(**flags), ~step.live)


def illegal_actions_are_flagged(table: Table, step: Step) -> None:
    """`illegal` is true just for an acting agent whose action is outside its mask."""
    expect_all(~step.outcome.illegal, "a legal action is flagged")
    if not isinstance(table.env.action_spec, Discrete):
        return
    # Half of the agents go out of their way to break the mask.
    careless = table.rng.random((*step.actions.shape, 1)) < 0.5
    actions = table.draw_actions(step.status.legal ^ careless)
    allowed = np.take_along_axis(step.status.legal, actions[..., None], axis=-1)[..., 0]
    _, outcome = table.step(step.keys, step.state, actions)
    expect_equal("illegal", outcome.illegal, step.status.acting & ~allowed)
    expect_all(np.isfinite(outcome.reward), "an illegal action's reward is not finite")


def idle_actions_are_ignored(table: Table, step: Step) -> None:
    """The action of an agent that is not acting changes nothing, legal or not."""
    actions, acting = table.draw_actions(), step.status.acting
    actions[acting] = step.actions[acting]
    _expect_same_step("with other actions for idle agents", table, step, actions)


def one_seat_forms_agree(table: Table, step: Step) -> None:
    """`seat_legal_actions` and `unpack(observe_packed(...))` give rows of the full forms."""
    seats = table.draw_seats()
    rows = (np.arange(table.games), seats)
    if isinstance(table.env.action_spec, Discrete):
        legal = table.run(type(table.env).seat_legal_actions, step.state, seats)
        expect_equal("seat_legal_actions", legal, step.status.legal[rows])
    for view in table.views:
        obs = np.asarray(table.run(_packed_round_trip, step.state, seats, view=view))
        expect(obs.dtype == np.float32, f"unpack({view=}) gives {obs.dtype}, not float32")
        expect_equal(f"unpack({view=})", obs, table.observe(step.state, view)[rows][:, None, None])


def renders_as_text(table: Table, step: Step) -> None:
    """`render` gives a string for any state."""
    if step.previous is None or not step.live.any():  # It runs uncompiled: try the two extremes.
        text = table.env.render(jax.tree.map(lambda x: x[0], step.state))
        expect(isinstance(text, str), f"render returns a {type(text).__name__}")


def rewards_sum_to_score(table: Table, steps: list[Step]) -> None:
    """Under `standard()` rules, a game's team rewards add up to its final score."""
    if (standard := table.env.standard()) != table.env:
        steps = ends_in_time(Table(standard, table.games, table.seed))
    rewards = np.array([step.outcome.team_reward for step in steps], float)
    # A float32 running total drifts in proportion to the sums that it passes through.
    slack = 1e-5 * max(1.0, np.abs(rewards).sum(axis=0).max())
    total, score = rewards.sum(axis=0), steps[-1].status.metrics["score"]
    game = np.argmax(np.abs(total - score))
    fault = f"team_reward sums to {total[game]:g} and the score is {score[game]:g}, in game {game}"
    expect(abs(total[game] - score[game]) <= slack, fault)


def _expect_same_step(how: str, table: Table, step: Step, actions: np.ndarray) -> None:
    reached, outcome = table.step(step.keys, step.state, actions)
    expect_equal(f"{how}, state", reached, step.reached)
    expect_equal(f"{how}, outcome", outcome, step.outcome)


def _packed_round_trip(env: Env[Any], state: Any, seat: Array, view: str | None) -> Array:
    """f32[1, 1, ...]: with batch axes, since `unpack` must take any."""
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
