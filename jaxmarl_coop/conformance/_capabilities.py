"""The laws of the optional capabilities. Each function's docstring is shown when it fails."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..capabilities import (
    GlobalState,
    Grouped,
    HidesLastMove,
    Labelled,
    PhasedPenalty,
    PublicPart,
    Redraws,
    ShowsSecondMove,
    Symmetric,
)
from ..env import Box, Discrete, Env
from ..env.unseen import draw_grounded, first_fitting, fits
from ..errors import UserError
from ._expect import expect, expect_all, expect_equal, expect_same_types, expect_type
from ._table import Step, Table


def symmetry_types(table: Table) -> None:
    """Symmetries are int32 arrays of one shape, and relabelling keeps a state's types."""
    env: Any = table.env
    key, state, _ = table.abstract
    expect(isinstance(env.action_spec, Discrete), "the actions are not discrete")
    symmetry = jax.eval_shape(env.draw_symmetry, key)
    expect_type("draw_symmetry", symmetry, jnp.int32, symmetry.shape)
    identity = jax.eval_shape(env.identity_symmetry)
    expect_type("identity_symmetry", identity, jnp.int32, symmetry.shape)
    expect_same_types("relabelled, state", jax.eval_shape(env.relabel, state, symmetry), state)
    action = jax.eval_shape(env.true_action, jax.ShapeDtypeStruct((), jnp.int32), symmetry)
    expect_type("true_action", action, jnp.int32, ())


def identity_changes_nothing(table: Table, step: Step) -> None:
    """The identity symmetry leaves every state and every action as it is."""
    seen, true = table.run(_relabel, step.state, table.run(_identity, step.keys))
    expect_equal("state", seen, step.state)
    expect_equal("true_action", true, _every_action(true))


def relabelling_commutes(table: Table, step: Step) -> None:
    """An action in a relabelled game is as legal, and pays as much, as its `true_action`."""
    seen, true = _draw_relabelling(table, step)
    expect_equal("sorted, true_action", np.sort(true), _every_action(true))
    legal = np.take_along_axis(step.status.legal, true[:, None], axis=-1)
    expect_equal("relabelled, game", table.status(seen), step.status._replace(legal=legal))
    chosen = table.draw_actions(legal)
    _, outcome = table.step(step.keys, seen, chosen)
    _, real = table.step(step.keys, step.state, np.take_along_axis(true, chosen, axis=-1))
    expect_equal("relabelled, outcome", outcome, real)


def group_sizes(table: Table) -> None:
    """The rows and the rest fill the grouped view, and each row has as many actions of its own."""
    env: Any = table.env
    groups = env.feature_groups()
    expect(env.feature_groups(groups.view) == groups, "the grouped view does not map to itself")
    size, shape = groups.rows * groups.row_size + groups.rest_size, env.view_spec(groups.view).shape
    expect(shape == (size,), f"the groups hold {size} entries, and the view has shape {shape}")
    lengths = [len(actions) for actions in groups.row_actions]
    even = len(lengths) == groups.rows and len(set(lengths)) == 1
    expect(even, f"row_actions has rows of lengths {lengths}, for {groups.rows} rows")
    actions = [action for row in groups.row_actions for action in row]
    distinct = {action for action in actions if 0 <= action < env.action_spec.n}
    expect(len(distinct) == len(actions), "row_actions repeats an action, or has one out of range")


def symmetry_permutes_rows(table: Table, step: Step) -> None:
    """Relabelling moves each row together with its actions, and leaves the rest in place."""
    env: Any = table.env
    groups = env.feature_groups()
    seen, true = _draw_relabelling(table, step)
    row_actions = np.array(groups.row_actions, int)

    def split(state: Any) -> tuple[np.ndarray, np.ndarray]:
        obs = table.observe(state, groups.view)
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


def public_part_fits(table: Table) -> None:
    """The default view is flat, and `public_start` is an index into it."""
    env: Any = table.env
    try:
        shape, start = env.observation_spec.shape, env.public_start()
    except UserError:  # A view may have no public part, if the game says so.
        return
    inside = len(shape) == 1 and isinstance(start, int) and 0 <= start < shape[0]
    expect(inside, f"public_start is {start!r}, for observations of shape {shape}")


def second_move_is_only_shown(table: Table, step: Step) -> None:
    """A second move shows in its own view alone, and a plain step shows the real move there."""
    env: Any = table.env
    view, show = env.view_with_second_move(), type(env).show_second_move
    repeated = table.run(show, step.state, step.reached, step.actions)
    found, wanted = (table.observe(state, view) for state in (repeated, step.reached))
    expect_equal(f"with the real move shown, observe({view=})", found, wanted, step.live)
    shown = table.run(show, step.state, step.reached, table.draw_actions(step.status.legal))
    expect_equal("with a second move shown, game", table.status(shown), table.status(step.reached))
    if view != env.default_view:
        found, wanted = (table.observe(state) for state in (shown, step.reached))
        expect_equal("with a second move shown, observe()", found, wanted)


def second_move_types(table: Table) -> None:
    """Showing a second move keeps a state's types."""
    env: Any = table.env
    _, state, actions = table.abstract
    shown = jax.eval_shape(env.show_second_move, state, state, actions)
    expect_same_types("with a second move shown, state", shown, state)


def last_move_is_blanked(table: Table, step: Step) -> None:
    """The view without the last move is the default one with some entries set to zero."""
    env: Any = table.env
    full, hidden = (table.observe(step.state, v) for v in (None, env.view_without_last_move()))
    expect_equal("the view without the last move", hidden, np.where(hidden == 0, 0, full))


def penalty_is_a_cost(table: Table, step: Step) -> None:
    """The penalty is an f32[] of at least 0, and is 0 once the game is over."""
    env: Any = table.env
    penalty = np.asarray(table.run(type(env).penalty, step.state, step.reached))
    expect_type("penalty", penalty[0], jnp.float32, ())
    expect_all(penalty >= 0, "the penalty is negative or NaN")
    expect_all(step.live | (penalty == 0), "a finished game is penalised")


def labels_are_classes(table: Table, step: Step) -> None:
    """Labels are int32[slots], each a class or -1, and the first kind is the default."""
    env: Any = table.env
    shapes = env.label_shapes()
    expect(shapes, "label_shapes is empty")
    default, *by_kind = jax.device_get(table.run(_labels, step.state, table.draw_seats()))
    for (kind, (slots, classes)), labels in zip(shapes.items(), by_kind, strict=True):
        expect_type(f"labels({kind=})", labels[0], jnp.int32, (slots,))
        expect_all((labels >= -1) & (labels < classes), f"labels({kind=}) is out of range")
    expect_equal("labels(kind=None)", default, by_kind[0])


def global_state_types(table: Table) -> None:
    """`global_state_spec` is a `Box`, and `global_state` a float32 array of its shape."""
    env: Any = table.env
    spec, (_, state, _) = env.global_state_spec, table.abstract
    expect(isinstance(spec, Box), f"global_state_spec is {spec!r}")
    expect_type("global_state", jax.eval_shape(env.global_state, state), jnp.float32, spec.shape)
    unpacked = jax.eval_shape(lambda state: _global_round_trip(env, state), state)
    expect_type("with two batch axes, unpacked", unpacked, jnp.float32, (1, 2, *spec.shape))


def global_state_survives_packing(table: Table, step: Step) -> None:
    """The global state lies within its spec, and unpacking its packed form gives it back."""
    env: Any = table.env
    whole, spec = np.asarray(table.run(type(env).global_state, step.state)), env.global_state_spec
    inside = np.isfinite(whole) & (whole >= spec.low) & (whole <= spec.high)
    expect_all(inside, f"global_state is not finite, or outside {spec}")
    unpacked = np.asarray(table.run(_global_round_trip, step.state))
    expect_equal("unpack_global_state", unpacked, np.stack([whole, whole], axis=1)[:, None])


def redrawing_is_unseen(table: Table, step: Step) -> None:
    """A seat's true items fit what it knows, and others that fit change nothing that it sees."""
    env: Any = table.env
    seats = table.draw_seats()
    unseen, fitting, items, redrawn, again = table.run(_redraw, step.keys, step.state, seats)
    expect_all(fitting, "the true items do not fit the slots or the stock")
    expect_equal("redrawn, unseen", again, unseen._replace(items=items))
    rows = np.arange(table.games), seats
    for view in (view for view in table.views if env.hides_unseen(view)):
        found, wanted = (table.observe(state, view)[rows] for state in (redrawn, step.state))
        expect_equal(f"redrawn, observe({view=})", found, wanted)
    expect_equal("redrawn, legal", table.status(redrawn).legal[rows], step.status.legal[rows])


def interface_rules(env: Env[Any]) -> list[Callable[[Table], None]]:
    """The laws of `env`'s capabilities that need no play."""
    laws = {
        symmetry_types: isinstance(env, Symmetric),
        group_sizes: isinstance(env, Grouped),
        public_part_fits: isinstance(env, PublicPart),
        second_move_types: isinstance(env, ShowsSecondMove),
        global_state_types: isinstance(env, GlobalState),
    }
    return [law for law, applies in laws.items() if applies]


def play_rules(env: Env[Any]) -> list[Callable[[Table, Step], None]]:
    """The laws of `env`'s capabilities that hold on every step."""
    laws = {
        identity_changes_nothing: isinstance(env, Symmetric),
        relabelling_commutes: isinstance(env, Symmetric),
        symmetry_permutes_rows: isinstance(env, Symmetric) and isinstance(env, Grouped),
        second_move_is_only_shown: isinstance(env, ShowsSecondMove),
        last_move_is_blanked: isinstance(env, HidesLastMove),
        penalty_is_a_cost: isinstance(env, PhasedPenalty),
        labels_are_classes: isinstance(env, Labelled),
        global_state_survives_packing: isinstance(env, GlobalState),
        redrawing_is_unseen: isinstance(env, Redraws),
    }
    return [law for law, applies in laws.items() if applies]


def _draw_relabelling(table: Table, step: Step) -> tuple[Any, np.ndarray]:
    """The states under fresh symmetries, and int32[games, actions], the true actions."""
    env: Any = table.env
    seen, true = table.run(_relabel, step.state, table.run(type(env).draw_symmetry, table.keys()))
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
    """f32[1, 2, ...]: with batch axes, since `unpack_global_state` must take any."""
    packed = env.global_state_packed(state)
    return env.unpack_global_state(jnp.stack([packed, packed])[None])
