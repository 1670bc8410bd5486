"""These rules hold for every game, and tracing alone can check them."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..env import Box, Discrete, Env, Outcome
from ..errors import UserError
from ._expect import expect, expect_same_types, expect_type
from ._game_batch import GameBatch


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


def _is_box(spec: Any) -> bool:
    shaped = isinstance(spec, Box) and isinstance(spec.shape, tuple)
    return shaped and bool(np.all(spec.low <= spec.high))


# `check_shapes` runs the first list, and `check_env` the second.
SHAPE_RULES = (frozen_and_hashable, declarations, shapes_and_dtypes, state_keeps_its_shapes)
RULES = (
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
