"""These rules hold for every game. Tracing checks the first ones, and random play the rest."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..env import Box, Discrete, Env, Outcome
from ..errors import UserError
from ._expect import expect, expect_all, expect_equal, expect_same_types, expect_type, expect_within
from ._game_batch import GameBatch, Step


def frozen_and_hashable(env: Any, batch: GameBatch) -> None:
    """A game is a frozen dataclass, equal and hashed by its options, so jit can hold it static."""
    expect(dataclasses.is_dataclass(env), "it is not a dataclass")
    expect(env.__dataclass_params__.frozen, "it is not frozen")
    twin = dataclasses.replace(env)
    expect(hash(twin) == hash(env) and twin == env, "a copy with the same options is not equal")


def declarations(env: Env[Any], batch: GameBatch) -> None:
    """Sizes are positive Python integers, specs are `Box` or `Discrete`, and views agree."""
    for name in ("num_agents", "max_steps", "version"):
        value = getattr(env, name)
        expect(isinstance(value, int) and value >= 1, f"{name} is {value!r}")
    expect(isinstance(env.turn_based, bool), f"turn_based is {env.turn_based!r}")
    actions = env.action_spec
    choice = isinstance(actions, Discrete) and actions.n >= 1
    expect(choice or _is_box(actions), f"action_spec is {actions!r}")
    expect(_is_box(env.observation_spec), f"observation_spec is {env.observation_spec!r}")
    for view in (None, env.default_view):
        same = env.view_spec(view) == env.observation_spec
        expect(same, f"view_spec({view!r}) differs from observation_spec")
    for view in batch.views:
        expect(_is_box(env.view_spec(view)), f"view_spec({view!r}) is {env.view_spec(view)!r}")


def unknown_view_is_refused(env: Env[Any], batch: GameBatch) -> None:
    """In a game with named views, `view_spec` raises a `UserError` for any other name."""
    if env.default_view is None:
        return
    try:
        env.view_spec("no-such-view")
    except UserError:
        return
    raise AssertionError("view_spec accepted 'no-such-view'.")


def standard_rules(env: Env[Any], batch: GameBatch) -> None:
    """`standard()` keeps the seats and the actions, and is its own standard."""
    standard = env.standard()
    expect(standard.standard() == standard, "standard().standard() differs from standard()")
    for name in ("num_agents", "action_spec"):
        expect(getattr(standard, name) == getattr(env, name), f"standard() changes {name}")


def shapes_and_dtypes(env: Env[Any], batch: GameBatch) -> None:
    """Every method can be traced, and returns the shapes and dtypes that the game declares."""
    agents, state, (_, outcome) = env.num_agents, batch.abstract[1], batch.stepped
    expect(isinstance(outcome, Outcome), f"step returns a {type(outcome).__name__}, no Outcome")
    expect_type("reward", outcome.reward, jnp.float32, (agents,))
    expect_type("terminated", outcome.terminated, bool, ())
    expect_type("truncated", outcome.truncated, bool, ())
    expect_type("team_reward", outcome.team_reward, jnp.float32, ())
    expect_type("illegal", outcome.illegal, bool, (agents,))
    expect_type("acting", jax.eval_shape(env.acting, state), bool, (agents,))
    for view in batch.views:
        obs = jax.eval_shape(lambda state, view=view: env.observe(state, view), state)
        expect_type(f"observe({view=})", obs, jnp.float32, (agents, *env.view_spec(view).shape))
    if isinstance(env.action_spec, Discrete):
        legal = jax.eval_shape(env.legal_actions, state)
        expect_type("legal_actions", legal, bool, (agents, env.action_spec.n))
    if env.turn_based:
        expect_type("mover", jax.eval_shape(env.mover, state), jnp.int32, ())
    metrics = jax.eval_shape(env.metrics, state)
    expect("score" in metrics, "metrics has no 'score'")
    for name, value in metrics.items():
        expect_type(f"metrics[{name!r}]", value, jnp.float32, ())
    for name in env.share_metrics:
        expect(name in metrics, f"metrics has no {name!r}, which share_metrics names")


def stable_state(env: Env[Any], batch: GameBatch) -> None:
    """`step` keeps the structure, shapes, dtypes and weak types that `reset` gives a state.

    Otherwise a scan over it fails, or a training loop compiles twice.
    """
    expect_same_types("after a step, state", batch.stepped[0], batch.abstract[1])


def state_keeps_its_shapes(env: Env[Any], batch: GameBatch) -> None:
    """`step` keeps the structure, shapes and dtypes that `reset` gives a state."""
    # Unlike `stable_state`, this lets weak types differ, since training copes with those.
    reached, state = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype), (batch.stepped[0], batch.abstract[1])
    )
    expect_same_types("after a step, state", reached, state)


def host_actions(env: Env[Any], batch: GameBatch) -> None:
    """`step` takes NumPy arrays and Python lists as actions, as well as JAX arrays."""
    key, state, actions = batch.abstract
    wide = np.zeros(actions.shape, int if actions.dtype == jnp.int32 else float)
    for kind, given in (("NumPy", wide), ("Python", wide.tolist())):
        found = jax.eval_shape(lambda k, s, given=given: env.step(k, s, given), key, state)
        expect_same_types(f"with {kind} actions, state", found[0], batch.stepped[0])


def keys_used_once(env: Env[Any], batch: GameBatch) -> None:
    """`reset` and `step` use no random key twice: split it, or fold in a number.

    JAX counts selecting a key as a use, so `jax.random.clone` a stored key that is selected.
    """
    key, state, actions = batch.abstract
    with jax.debug_key_reuse(True):
        jax.jit(lambda key: env.reset(key)).trace(key)
        jax.jit(lambda *args: env.step(*args)).trace(key, state, actions)


def scans_and_vmaps(env: Env[Any], batch: GameBatch) -> None:
    """A whole game runs inside `jit`, `vmap` and `scan`."""
    key, _, actions = batch.abstract

    def play(key: Array, moves: Array) -> Any:
        reset_key, step_key = jax.random.split(key)
        inputs = (jax.random.split(step_key, env.max_steps), moves)
        return jax.lax.scan(lambda s, x: env.step(x[0], s, x[1]), env.reset(reset_key), inputs)

    keys = jax.ShapeDtypeStruct((batch.games,), key.dtype)
    moves = jax.ShapeDtypeStruct((batch.games, env.max_steps, *actions.shape), actions.dtype)
    jax.eval_shape(jax.vmap(play), keys, moves)


def pure_functions(env: Env[Any], batch: GameBatch) -> None:
    """All chance comes from the key, so tracing twice gives the same program.

    A draw from NumPy, or a counter kept in Python, would be frozen into the compiled game.
    """
    key, _, actions = batch.abstract

    def program() -> str:
        def first_step(key: Array, actions: Array) -> Any:
            reset_key, step_key = jax.random.split(key)
            state, outcome = env.step(step_key, env.reset(reset_key), actions)
            return state, outcome, env.observe(state)

        return jax.jit(first_step).lower(key, actions).as_text()

    expect(program() == program(), "two traces of reset, step and observe differ")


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
    """Observations lie within their spec, shares from 0 to 1, and all values are finite."""
    for view in batch.views:
        expect_within(f"observe({view=})", batch.observe(step.state, view), env.view_spec(view))
    rewards = [(name, getattr(step.outcome, name)) for name in ("reward", "team_reward")]
    for name, value in (*rewards, *step.status.metrics.items()):
        expect_all(np.isfinite(value), f"{name} is not finite")
        if name in env.share_metrics:
            expect_all((value >= 0) & (value <= 1), f"the share {name} is not between 0 and 1")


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


def _is_box(spec: Any) -> bool:
    shaped = isinstance(spec, Box) and isinstance(spec.shape, tuple)
    return shaped and bool(np.all(spec.low <= spec.high))


# `check_shapes` runs the first list, and `check_env` the other two.
SHAPE_RULES = (frozen_and_hashable, declarations, shapes_and_dtypes, state_keeps_its_shapes)
TRACED_RULES = (
    frozen_and_hashable,
    declarations,
    unknown_view_is_refused,
    standard_rules,
    shapes_and_dtypes,
    stable_state,
    host_actions,
    keys_used_once,
    scans_and_vmaps,
    pure_functions,
)
STEP_RULES = (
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
