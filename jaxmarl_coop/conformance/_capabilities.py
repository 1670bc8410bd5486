"""These rules hold for the games that declare an optional capability."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .. import capabilities
from ..env import Box, Discrete
from ..env.unseen import draw_grounded, first_fitting, fits
from ..errors import UserError
from ._expect import expect, expect_all, expect_equal, expect_same_types, expect_type, expect_within
from ._game_batch import GameBatch, Step


def symmetry_types(env: Any, batch: GameBatch) -> None:
    """Symmetries are int32 arrays of one shape, and relabelling keeps a state's types."""
    key, state, _ = batch.abstract
    expect(isinstance(env.action_spec, Discrete), "the actions are not discrete")
    symmetry = jax.eval_shape(env.draw_symmetry, key)
    expect_type("draw_symmetry", symmetry, jnp.int32, symmetry.shape)
    identity = jax.eval_shape(env.identity_symmetry)
    expect_type("identity_symmetry", identity, jnp.int32, symmetry.shape)
    expect_same_types("relabelled, state", jax.eval_shape(env.relabel, state, symmetry), state)
    action = jax.eval_shape(env.true_action, jax.ShapeDtypeStruct((), jnp.int32), symmetry)
    expect_type("true_action", action, jnp.int32, ())


def identity_changes_nothing(env: Any, batch: GameBatch, step: Step) -> None:
    """The identity symmetry leaves every state and every action as it is."""
    seen, true = batch.run(_relabel, step.state, batch.run(_identity, step.keys))
    expect_equal("state", seen, step.state)
    expect_equal("true_action", true, _every_action(true))


def relabelling_commutes(env: Any, batch: GameBatch, step: Step) -> None:
    """An action in a relabelled game is as legal, and pays as much, as its `true_action`."""
    seen, true = _draw_relabelling(env, batch, step)
    expect_equal("sorted, true_action", np.sort(true), _every_action(true))
    legal = np.take_along_axis(step.status.legal, true[:, None], axis=-1)
    expect_equal("relabelled, game", batch.status(seen), step.status._replace(legal=legal))
    chosen = batch.draw_actions(legal)
    _, outcome = batch.step(step.keys, seen, chosen)
    _, real = batch.step(step.keys, step.state, np.take_along_axis(true, chosen, axis=-1))
    expect_equal("relabelled, outcome", outcome, real)


def group_sizes(env: Any, batch: GameBatch) -> None:
    """The rows and the rest fill the grouped view, and each row has as many actions of its own."""
    try:
        groups = env.feature_groups()
    except UserError:  # Some options may rule the grouping out, if the game says so.
        return
    expect(env.feature_groups(groups.view) == groups, "the grouped view does not map to itself")
    size, shape = groups.rows * groups.row_size + groups.rest_size, env.view_spec(groups.view).shape
    expect(shape == (size,), f"the groups hold {size} entries, and the view has shape {shape}")
    lengths = [len(actions) for actions in groups.row_actions]
    even = len(lengths) == groups.rows and len(set(lengths)) == 1
    expect(even, f"row_actions has rows of lengths {lengths}, for {groups.rows} rows")
    actions = [action for row in groups.row_actions for action in row]
    distinct = {action for action in actions if 0 <= action < env.action_spec.n}
    expect(len(distinct) == len(actions), "row_actions repeats an action, or has one out of range")


def symmetry_permutes_rows(env: Any, batch: GameBatch, step: Step) -> None:
    """Relabelling moves each row together with its actions, and leaves the rest in place."""
    groups = env.feature_groups()
    seen, true = _draw_relabelling(env, batch, step)
    row_actions = np.array(groups.row_actions, int)

    def split(state: Any) -> tuple[np.ndarray, np.ndarray]:
        obs = batch.observe(state, groups.view)
        rows, rest = np.split(obs, [groups.rows * groups.row_size], axis=-1)
        return rows.reshape(*obs.shape[:2], groups.rows, groups.row_size), rest

    (rows, rest), (real_rows, real_rest) = split(seen), split(step.state)
    expect_equal("relabelled, rest", rest, real_rest)
    others = np.setdiff1d(np.arange(true.shape[1]), row_actions)
    expect_all(true[:, others] == others, "an action that belongs to no row is relabelled")
    if not row_actions.size:  # No action tells where a row went, so compare them in any order.
        expect_equal("relabelled and sorted, rows", np.sort(rows, 2), np.sort(real_rows, 2))
        return
    same_row = (true[:, row_actions][:, :, None] == row_actions).all(axis=-1)  # [games, seen, real]
    expect_all(same_row.any(axis=-1), "a row's actions do not move together")
    source = same_row.argmax(axis=-1)[:, None, :, None]
    expect_equal("relabelled, rows", rows, np.take_along_axis(real_rows, source, axis=2))


def public_part_fits(env: Any, batch: GameBatch) -> None:
    """The default view is flat, and `public_start` is an index into it."""
    try:
        shape, start = env.observation_spec.shape, env.public_start()
    except UserError:  # A view may have no public part, if the game says so.
        return
    inside = len(shape) == 1 and isinstance(start, int) and 0 <= start < shape[0]
    expect(inside, f"public_start is {start!r}, for observations of shape {shape}")


def second_move_is_only_shown(env: Any, batch: GameBatch, step: Step) -> None:
    """A second move shows in its own view alone, and a plain step shows the real move there."""
    view, show = env.view_with_second_move(), type(env).show_second_move
    repeated = batch.run(show, step.state, step.reached, step.actions)
    found, wanted = (batch.observe(state, view) for state in (repeated, step.reached))
    expect_equal(f"with the real move shown, observe({view=})", found, wanted, step.live)
    shown = batch.run(show, step.state, step.reached, batch.draw_actions(step.status.legal))
    expect_equal("with a second move shown, game", batch.status(shown), batch.status(step.reached))
    if view != env.default_view:
        found, wanted = (batch.observe(state) for state in (shown, step.reached))
        expect_equal("with a second move shown, observe()", found, wanted)


def second_move_types(env: Any, batch: GameBatch) -> None:
    """Showing a second move keeps a state's types."""
    _, state, actions = batch.abstract
    shown = jax.eval_shape(env.show_second_move, state, state, actions)
    expect_same_types("with a second move shown, state", shown, state)


def last_move_is_blanked(env: Any, batch: GameBatch, step: Step) -> None:
    """The view without the last move is the default one with some entries set to zero."""
    full, hidden = (batch.observe(step.state, v) for v in (None, env.view_without_last_move()))
    expect_equal("the view without the last move", hidden, np.where(hidden == 0, 0, full))


def penalty_is_a_cost(env: Any, batch: GameBatch, step: Step) -> None:
    """The penalty is an f32[] of at least 0, and is 0 once the game is over."""
    penalty = np.asarray(batch.run(type(env).penalty, step.state, step.reached))
    expect_type("penalty", penalty[0], jnp.float32, ())
    expect_all(penalty >= 0, "the penalty is negative or NaN")
    expect_all(step.live | (penalty == 0), "a finished game is penalised")


def shaping_ends_with_the_game(env: Any, batch: GameBatch, step: Step) -> None:
    """The shaped reward is a finite f32[agents], and is 0 once the game is over."""
    shaped = np.asarray(batch.run(type(env).shaped_reward, step.state, step.reached))
    expect_type("shaped_reward", shaped[0], jnp.float32, (env.num_agents,))
    expect_all(np.isfinite(shaped), "the shaped reward is not finite")
    expect_all(step.live[:, None] | (shaped == 0), "a finished game earns a shaped reward")


def labels_are_classes(env: Any, batch: GameBatch, step: Step) -> None:
    """Labels are int32[slots], each a class or -1, and the first kind is the default."""
    shapes = env.label_shapes()
    expect(shapes, "label_shapes is empty")
    default, *by_kind = jax.device_get(batch.run(_labels, step.state, batch.draw_seats()))
    for (kind, (slots, classes)), labels in zip(shapes.items(), by_kind, strict=True):
        expect_type(f"labels({kind=})", labels[0], jnp.int32, (slots,))
        expect_all((labels >= -1) & (labels < classes), f"labels({kind=}) is out of range")
    expect_equal("labels(kind=None)", default, by_kind[0])


def global_state_types(env: Any, batch: GameBatch) -> None:
    """`global_state_spec` is a `Box`, and `global_state` a float32 array of its shape."""
    spec, (_, state, _) = env.global_state_spec, batch.abstract
    expect(isinstance(spec, Box), f"global_state_spec is {spec!r}")
    expect_type("global_state", jax.eval_shape(env.global_state, state), jnp.float32, spec.shape)
    unpacked = jax.eval_shape(lambda state: _global_round_trip(env, state), state)
    expect_type("with two batch axes, unpacked", unpacked, jnp.float32, (1, 2, *spec.shape))


def global_state_survives_packing(env: Any, batch: GameBatch, step: Step) -> None:
    """The global state lies within its spec, and unpacking its packed form gives it back."""
    whole = np.asarray(batch.run(type(env).global_state, step.state))
    expect_within("global_state", whole, env.global_state_spec)
    unpacked = np.asarray(batch.run(_global_round_trip, step.state))
    expect_equal("unpack_global_state", unpacked, np.stack([whole, whole], axis=1)[:, None])


def redrawing_is_unseen(env: Any, batch: GameBatch, step: Step) -> None:
    """A seat's true items fit what it knows, and others that fit change nothing that it sees."""
    seats = batch.draw_seats()
    unseen, fitting, items, redrawn, again = batch.run(_redraw, step.keys, step.state, seats)
    expect_all(fitting, "the true items do not fit the slots or the stock")
    expect_equal("redrawn, unseen", again, unseen._replace(items=items))
    rows = np.arange(batch.games), seats
    for view in (view for view in batch.views if env.hides_unseen(view)):
        found, wanted = (batch.observe(state, view)[rows] for state in (redrawn, step.state))
        expect_equal(f"redrawn, observe({view=})", found, wanted)
    expect_equal("redrawn, legal", batch.status(redrawn).legal[rows], step.status.legal[rows])


def _draw_relabelling(env: Any, batch: GameBatch, step: Step) -> tuple[Any, np.ndarray]:
    """Return the states under fresh symmetries, and the int32[games, actions] true actions."""
    seen, true = batch.run(_relabel, step.state, batch.run(type(env).draw_symmetry, batch.keys()))
    return seen, np.asarray(true)


def _relabel(env: Any, state: Any, symmetry: Array) -> tuple[Any, Array]:
    actions = jnp.arange(env.action_spec.n, dtype=jnp.int32)
    return env.relabel(state, symmetry), jax.vmap(env.true_action, (0, None))(actions, symmetry)


def _redraw(env: Any, key: Array, state: Any, seat: Array) -> tuple[Any, ...]:
    unseen = env.unseen(state, seat)
    items, _ = first_fitting(lambda key: draw_grounded(key, unseen), key, unseen, 1)
    redrawn = env.with_unseen(state, seat, items)
    return unseen, fits(unseen, unseen.items), items, redrawn, env.unseen(redrawn, seat)


def _identity(env: Any, _: Array) -> Array:
    return env.identity_symmetry()


def _every_action(like: Any) -> np.ndarray:
    return np.broadcast_to(np.arange(like.shape[-1]), like.shape)


def _labels(env: Any, state: Any, seat: Array) -> list[Array]:
    return [env.labels(state, seat, kind) for kind in (None, *env.label_shapes())]


def _global_round_trip(env: Any, state: Any) -> Array:
    """Pack and unpack the global state with batch axes [1, 2], since it must take any."""
    packed = env.global_state_packed(state)
    return env.unpack_global_state(jnp.stack([packed, packed])[None])


# A rule applies to a game that has all of the capabilities beside it.
TRACED_RULES = {
    symmetry_types: [capabilities.Symmetric],
    group_sizes: [capabilities.Grouped],
    public_part_fits: [capabilities.PublicPart],
    second_move_types: [capabilities.ShowsSecondMove],
    global_state_types: [capabilities.GlobalState],
}
STEP_RULES = {
    identity_changes_nothing: [capabilities.Symmetric],
    relabelling_commutes: [capabilities.Symmetric],
    symmetry_permutes_rows: [capabilities.Symmetric, capabilities.Grouped],
    second_move_is_only_shown: [capabilities.ShowsSecondMove],
    last_move_is_blanked: [capabilities.HidesLastMove],
    penalty_is_a_cost: [capabilities.PhasedPenalty],
    shaping_ends_with_the_game: [capabilities.Shaped],
    labels_are_classes: [capabilities.Labelled],
    global_state_survives_packing: [capabilities.GlobalState],
    redrawing_is_unseen: [capabilities.Redraws],
}
