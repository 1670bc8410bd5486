"""Endings, edges and views, on hand-built states."""

import jax
import numpy as np
import pytest

from envs.pursuit import Pursuit
from jaxmarl_coop import UserError, check_env
from tests.helpers import assert_same

from .support import DOWN, LEFT, RIGHT, STAY, UP, VARIANTS, scene, step

# Pursuer 1 shuts the corner by moving left.
ALMOST = [(1, 0), (1, 1)], [(0, 0)]


def flags(outcome):
    return bool(outcome.terminated), bool(outcome.truncated)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"variant": "pettingzoo"},
        {"width": 7, "height": 5, "n_pursuers": 5, "n_evaders": 2, "obs_range": 9},
        {"variant": "pettingzoo", "width": 3, "height": 8, "n_pursuers": 3, "n_evaders": 2}
        | {"obs_range": 3, "surround": False, "n_catch": 1, "stale_cells": True},
    ],
    ids=["pettingzoo", "sisl, non-square", "pettingzoo, non-square"],
)
def test_conformance(options):
    check_env(Pursuit(max_steps=30, **options), views=["position"])


def test_the_building_is_off_centre_and_leaves_193_cells():
    free = Pursuit().board.free
    assert free.sum() == 193 and not free[5:12, 4:13].any()
    # 3 / 10 and 2 / 10 are not above 0.3 and 0.2.
    np.testing.assert_array_equal(np.argwhere(~Pursuit(width=10, height=10).board.free)[0], (4, 3))


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_last_capture_terminates_on_that_step(variant):
    env, state = scene(*ALMOST, variant=variant, max_steps=2)
    state, outcome = step(env, state, [STAY, LEFT])
    assert flags(outcome) == (True, False)
    assert env.metrics(state)["captures"] == 1 and not env.acting(state).any()
    after, outcome = step(env, state, RIGHT)
    assert_same(after, state)
    assert flags(outcome) == (True, False) and not outcome.reward.any()


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_time_limit_truncates_on_that_step(variant):
    env, state = scene(*ALMOST, variant=variant, max_steps=2)
    state, first = step(env, state)
    state, second = step(env, state, RIGHT)
    assert (flags(first), flags(second)) == ((False, False), (False, True))
    # The final observation is the one that a longer game goes on with.
    longer, other = scene(*ALMOST, variant=variant, max_steps=3)
    other, _ = step(longer, step(longer, other)[0], RIGHT)
    np.testing.assert_array_equal(env.observe(state), longer.observe(other))


@pytest.mark.parametrize(
    ("variant", "wanted"), [("sisl", (True, False)), ("pettingzoo", (False, True))]
)
def test_the_last_capture_on_the_last_step(variant, wanted):
    env, state = scene(*ALMOST, variant=variant, max_steps=2)
    assert flags(step(env, step(env, state)[0], [STAY, LEFT])[1]) == wanted


@pytest.mark.parametrize("action", [-1, 5, 256, -(2**31)])
def test_an_action_out_of_range_is_flagged_and_stays(action):
    env, state = scene(*ALMOST, max_steps=2)
    reached, outcome = step(env, state, [action, DOWN], action)
    assert outcome.illegal.tolist() == [True, False]
    assert_same(reached, step(env, state, [STAY, DOWN])[0])


@pytest.mark.parametrize(("width", "height"), [(2, 2), (5, 9), (64, 63)])
def test_every_action_from_every_cell_stays_on_free_cells_and_loses_nobody(width, height):
    env = Pursuit(width=width, height=height, n_pursuers=1, n_evaders=1, obs_range=3)
    free = np.pad(env.board.free, 1)
    cells, actions = np.argwhere(env.board.free).repeat(5, axis=0), np.arange(5 * free.sum()) % 5

    def move(cell, action):
        state = env.reset_with({"pursuers": cell[None], "evaders": cell[None]})
        state, _ = env.step_with({"evader_actions": action[None]}, state, action[None])
        return env.positions(state), env.global_state(state).sum((0, 1)), env.observe(state)[0]

    positions, totals, obs = jax.jit(lambda *x: jax.lax.map(lambda y: move(*y), x))(cells, actions)
    target = cells + np.array([(-1, 0), (1, 0), (0, 1), (0, -1), (0, 0)])[actions]
    wanted = np.where(free[*(target + 1).T][:, None], target, cells)
    np.testing.assert_array_equal(positions, [wanted[:, None]] * 2)
    assert (np.asarray(totals) == (width * height - free.sum(), 1, 1)).all()
    walls = np.lib.stride_tricks.sliding_window_view(~free, (3, 3))[*wanted.T]
    np.testing.assert_array_equal(np.asarray(obs)[:, :9] > 0, walls.reshape(-1, 9))


def test_the_largest_teams_can_stack_on_one_cell():
    env, state = scene([(0, 0)] * 254, [(0, 0)] * 254, obs_range=1)
    state, outcome = step(env, state)
    obs = env.observe(state)
    np.testing.assert_allclose(obs[-1], [0, 25.4, 25.4, 253 / 254], rtol=1e-6)
    assert obs.max() <= env.observation_spec.high
    np.testing.assert_allclose(outcome.reward, 0.01 * 2 * 254, rtol=1e-6)


def test_the_global_state_counts_the_living_by_row_and_column():
    env, state = scene([(1, 0), (0, 1), (0, 1)], [(0, 0), (4, 1), (4, 1)], width=5, height=3)
    state, _ = step(env, state)
    walls, pursuers, evaders = np.moveaxis(env.global_state(state), -1, 0).tolist()
    assert walls == [[0, 0, 0, 0, 0], [0, 0, 1, 1, 0], [0, 0, 1, 1, 0]]
    assert pursuers == [[0, 1, 0, 0, 0], [2, 0, 0, 0, 0], [0, 0, 0, 0, 0]]
    assert evaders == [[0, 0, 0, 0, 0], [0, 0, 0, 0, 2], [0, 0, 0, 0, 0]]
    assert env.render(step(env, state, [RIGHT, STAY, STAY], [STAY, UP, STAY])[0]).splitlines() == [
        "step 2 of 501 | evaders 2 of 3 | score 15.03",
        ".  .  P  .  e",
        "P2 .  #  #  e",
        ".  .  #  #  .",
    ]


@pytest.mark.parametrize(("variant", "size"), [("sisl", 148), ("pettingzoo", 147)])
def test_the_packed_forms_are_small(variant, size):
    env = Pursuit(variant=variant)
    state = jax.eval_shape(env.reset, jax.random.key(0))
    row = jax.eval_shape(env.observe_packed, state, 0)
    whole = jax.eval_shape(env.global_state_packed, state)
    assert [x.size * x.dtype.itemsize for x in (row, whole)] == [size, 76]


def test_only_reset_after_keeps_stale_cells():
    # The window covers the map from anywhere, so its outer ring is always off the map.
    env = Pursuit(width=2, height=2, n_pursuers=1, n_evaders=1, obs_range=5)
    memory = np.arange(10, 60).reshape(1, 2, 5, 5)
    old = env.reset_with({"pursuers": [(0, 0)], "evaders": [(0, 0)], "memory": memory})
    key = jax.random.key(0)
    kept, fresh = jax.jit(env.reset_after)(key, old), jax.jit(env.reset)(key)
    np.testing.assert_array_equal(env.positions(kept), env.positions(fresh))
    kept, fresh = (10 * env.observe(state)[0, 25:75].reshape(2, 5, 5) for state in (kept, fresh))
    np.testing.assert_allclose(kept[:, 0], memory[0, :, 0], rtol=1e-6)
    assert not fresh[:, 0].any()


def test_memory_is_by_channel_x_and_y_in_either_layout():
    env = Pursuit(variant="pettingzoo", n_pursuers=1, n_evaders=1, obs_range=3, stale_cells=True)
    memory = np.arange(1, 19).reshape(1, 2, 3, 3)
    state = env.reset_with({"pursuers": [(0, 2)], "evaders": [(9, 0)], "memory": memory})
    assert env.observe(state)[0, :, 0].tolist() == [[1, 1, 10], [1, 2, 11], [1, 3, 12]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pursuers": [(0, 0)]}, r"pursuers must have shape \(2, 2\)"),
        ({"pursuers": [(0, 0), (8, 8)]}, r"\(8, 8\), which is off the map or in the building"),
        ({"evaders": [(0, 256)]}, "off the map"),
        ({"evaders": [(-1, 0)]}, "off the map"),
        ({"memory": np.zeros((2, 98), int)}, "memory must have shape"),
        ({"memory": np.full((2, 2, 7, 7), 255)}, "from 0 to 254"),
        ({"memroy": 0}, "Did you mean 'memory'"),
    ],
)
def test_bad_draws_at_reset_are_refused(change, message):
    env = Pursuit(n_pursuers=2, n_evaders=1)
    with pytest.raises(UserError, match=message):
        env.reset_with(dict(zip(("pursuers", "evaders"), ALMOST, strict=True)) | change)


def test_bad_input_at_a_step_is_refused():
    env, state = scene(*ALMOST, max_steps=2)
    with pytest.raises(UserError, match="'evader_actions' is missing"):
        env.step_with({}, state, [0, 0])
    with pytest.raises(UserError, match=r"actions must have shape \(2,\)"):
        env.step_with({"evader_actions": [0]}, state, [0])


@pytest.mark.parametrize("variant", ["sisl", "pettingzoo"])
def test_the_picture_is_laid_out_alike_in_both_variants(variant):
    env = Pursuit(variant=variant, n_pursuers=2, n_evaders=1, obs_range=3)
    state = env.reset_with({"pursuers": [[0, 2], [0, 2]], "evaders": [[0, 3]]})
    walls, pursuers, evaders = np.moveaxis(env.observe(state, env.picture_view())[0], -1, 0)
    assert walls.tolist() == [[1, 0, 0]] * 3
    assert pursuers.tolist() == [[0, 0, 0], [0, 2, 0], [0, 0, 0]]
    assert evaders.tolist() == [[0, 0, 0], [0, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize("variant", ["sisl", "pettingzoo"])
def test_each_row_of_the_turned_view_faces_its_move(variant):
    env = Pursuit(variant=variant, n_pursuers=2, n_evaders=1, obs_range=3)
    state = env.reset_with({"pursuers": [[0, 2], [0, 2]], "evaders": [[0, 3]]})
    obs = np.asarray(env.observe(state, "turned"))[0]
    walls, pursuers, evaders = obs[:-1].reshape(4, 3, 3, 3).swapaxes(0, 1)
    # Ahead is entry (0, 1). The wall lies the way of move 0, and the evader that of move 2.
    assert walls[:, 0, 1].tolist() == [1, 0, 0, 0]
    assert evaders[:, 0, 1].tolist() == [0, 0, 1, 0]
    assert walls[2, 1, 0] == walls[3, 1, 2] == 1  # Turned, and not mirrored.
    assert pursuers[:, 1, 1].tolist() == [2] * 4 == [obs[-1]] * 4
