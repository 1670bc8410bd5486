"""What the actors do and store, read back from the replay buffer."""

import functools
import itertools

import jax
import numpy as np
import pytest

from algorithms import r2d2
from algorithms._q_learning.q_function import QNetworks
from algorithms.core.rollout import collect, init_actors
from algorithms.core.schedule import Schedule
from algorithms.core.transitions import without_last
from jaxmarl_coop import make
from jaxmarl_coop.env.bits import unpack_bits
from tests.algorithms.test_r2d2_loss import hyper, losses_of, moves_of
from tests.helpers import raw
from tests.toy_games import Counter

STEPPINGS = {
    "mover": {"stepping": "mover"},
    "iql": {"stepping": "all"},
    "vdn": {"method": "vdn"},
}
LAYOUTS = list(itertools.product(STEPPINGS, ("windows", "episodes")))
every_layout = pytest.mark.parametrize(
    ("stepping", "sequences"),
    [
        pytest.param(
            *p, marks=[pytest.mark.slow] * (i % 3 > 0) + [pytest.mark.long] * (i in (1, 2, 5))
        )
        for i, p in enumerate(LAYOUTS)
    ],
)


@functools.cache
def stored(stepping, sequences):
    """3 seats, 5 games and 7 steps, played greedily by a frozen network until replay has wrapped.

    Games last 6 to 8 steps, and are cut by a time limit.
    """
    sizes = {"games": 5, "rollout_length": 7, "batch_size": 6, "capacity": 36, "warmup": 0}
    frozen = {"width": 32, "lr": 0, "epsilon": 0, "epsilon_boost": 0, "gradient_steps": 1}
    config = r2d2.Config(sequences=sequences, **sizes, **frozen, **STEPPINGS[stepping])
    learner = r2d2.build(Counter(length=8, spread=3, truncate=True, turns=True), config)

    def play(key):
        state = learner.init(key)
        rng = np.random.default_rng(0)  # Large weights and no biases, so that memory decides moves.
        params = jax.tree.map(
            lambda x: rng.normal(0, (x.ndim - 1) / 2, x.shape).astype("f"), state.model.params
        )
        state = state._replace(model=state.model._replace(params=params))
        return jax.lax.scan(lambda state, _: learner.update(state), state, length=12)[0]

    state = raw(jax.jit(play)(jax.random.key(0)))
    assert state.replay.size == len(state.replay.priority)
    return learner, state


@every_layout
def test_stored_steps_are_consecutive_and_keep_the_final_observation(stepping, sequences):
    steps = stored(stepping, sequences)[1].replay.items.steps
    tag, time, seat = np.moveaxis(steps.observation.obs, -1, 0)
    length = 8 - np.round(tag * 2**20) % 3
    valid, legal = steps.observation.valid, unpack_bits(steps.observation.legal, 3, bool)

    np.testing.assert_array_equal(seat, steps.observation.seat)
    if stepping == "mover":
        np.testing.assert_array_equal(seat, time % 3)
    else:
        assert (seat == seat[:, :1]).all()
        assert set(seat.ravel()) == {0, 1, 2}
    np.testing.assert_array_equal(legal, np.arange(3) != time[..., None] % 3)
    np.testing.assert_array_equal(steps.observation.first, time == 0)
    np.testing.assert_array_equal(valid[:, :-1], (time < length)[:, :-1])
    np.testing.assert_array_equal(steps.reward[valid], time[valid] + 1)
    assert not valid[:, -1].any()
    assert not steps.terminated.any()

    # After each move, the last one too, comes the next observation of the same game.
    moved = valid[:, :-1]
    np.testing.assert_array_equal(tag[:, 1:][moved], tag[:, :-1][moved])
    np.testing.assert_array_equal(time[:, 1:][moved], time[:, :-1][moved] + 1)
    if sequences == "windows":
        assert (time[:, 1:][~moved] == 0).all()
        assert (tag[:, 1:][~moved] != tag[:, :-1][~moved]).all()
    else:
        assert (time[:, 0] == 0).all()
        np.testing.assert_array_equal(valid.sum(axis=1), length[:, 0])
        assert len(set(zip(tag[:, 0, 0], seat[:, 0, 0], strict=True))) == len(tag)


@every_layout
def test_unrolling_a_stored_sequence_gives_the_moves_that_were_played(stepping, sequences):
    learner, state = stored(stepping, sequences)
    params, batch = QNetworks(state.model.params), state.replay.items

    def agreement(batch):
        result = losses_of(learner.q, params, params, batch, hyper(0.9))
        legal = unpack_bits(batch.steps.observation.legal, 3, bool)[:, :-1]
        best = np.where(legal, result.q.swapaxes(0, 1), -np.inf).argmax(axis=-1)
        return (best == batch.steps.action[:, :-1])[moves_of(batch).T].mean()

    assert agreement(batch) == 1
    forgetful = batch.steps.observation._replace(first=np.ones_like(batch.steps.observation.first))
    assert agreement(batch._replace(steps=batch.steps._replace(observation=forgetful))) < 1


@pytest.mark.long
@pytest.mark.slow
def test_every_episode_is_stored_once_however_many_end_together():
    sizes = {"games": 5, "rollout_length": 7, "batch_size": 6, "capacity": 200, "warmup": 200}
    config = r2d2.Config(sequences="episodes", initial_priority="td", width=8, **sizes)
    learner = r2d2.build(Counter(length=3), config)
    state, update = jax.jit(learner.init)(jax.random.key(0)), jax.jit(learner.update)
    for episodes in (2, 4, 7):
        state, _ = update(state)
        assert state.replay.size == episodes * 5 * 3

    params, items = QNetworks(state.model.params), state.replay.items
    result = losses_of(learner.q, params, params, items, hyper(0.99))
    np.testing.assert_allclose(state.replay.priority[:105], result.priority[:105], rtol=1e-5)
    np.testing.assert_array_equal(items.steps.terminated[:105, :3, 0], [[0, 0, 1]] * 105)


def play(env, epsilons, progress=0.0, **settings):
    """The actors before and after one rollout of an untrained network, and its steps."""
    config = r2d2.Config(width=8, net="ffwd", epsilons=epsilons, epsilon_boost=0, **settings)
    learner = r2d2.build(env, config)
    spec, schedule = learner.spec, Schedule(learner.resolve_hyper(), progress=progress)

    def run(key):
        params_key, start_key, play_key = jax.random.split(key, 3)
        before = init_actors(spec, start_key)
        params = spec.network.init_params(params_key)
        after, trajectory, _ = collect(spec, schedule, params, before, play_key)
        return before, after, without_last(trajectory.steps)

    return raw(jax.jit(run)(jax.random.key(0)))


def explored(steps):
    """bool[games, seats]: whether a seat left the usual action."""
    action = steps.action[0]
    return action != [np.bincount(column).argmax() for column in action.T]


def test_each_game_keeps_its_rung_of_the_ladder():
    _, _, steps = play(make("levers"), [1.0, 0.0], games=400, rollout_length=1)
    assert explored(steps)[:200].mean() == pytest.approx(0.9, abs=0.06)
    assert not explored(steps)[200:].any()


def test_each_seat_draws_its_rung_and_temperature_at_every_reset():
    settings = {"epsilon_per": "seat", "temperatures": (1e-6, 1e3)}
    before, after, steps = play(make("levers"), [1.0, 0.0], games=800, rollout_length=1, **settings)
    rung, hot = before.draws.exploration.rung, before.draws.exploration.temperature > 1
    for a, b in (
        (rung[:, 0], rung[:, 1]),
        (hot[:, 0], hot[:, 1]),
        (rung, after.draws.exploration.rung),
        (rung, hot),
    ):
        assert np.mean(a == b) == pytest.approx(0.5, abs=0.06)
    assert not explored(steps)[(rung == 1) & ~hot].any()
    for wild in ((rung == 0) & ~hot, (rung == 1) & hot):
        assert explored(steps)[wild].mean() == pytest.approx(0.9, abs=0.06)
    np.testing.assert_array_equal(
        steps.observation.extras["temperature"][0], before.draws.exploration.temperature
    )


def test_play_cools_to_the_share_temperature_end():
    def actions(temperature, **settings):
        sizes = {"games": 200, "rollout_length": 1, "temperatures": (temperature,)}
        return play(make("levers"), [0.0], **sizes, **settings)[2].action

    cooled = actions(2.0, temperature_end=2**-9, progress=1.0)
    np.testing.assert_array_equal(cooled, actions(2**-8))
    assert np.mean(cooled != actions(2.0, temperature_end=2**-9)) > 0.3


def test_sad_shows_the_greedy_move_while_another_is_executed():
    env, settings = make("tiny-hanabi"), {"games": 300, "rollout_length": 1, "sad": True}
    _, greedy, _ = play(env, [0.0], **settings)
    _, after, steps = play(env, [1.0], **settings)
    np.testing.assert_array_equal(after.game.first_move, steps.action[0, :, 0])
    np.testing.assert_array_equal(after.game.shown_move, greedy.game.first_move)
    np.testing.assert_array_equal(
        after.observation.obs[:, 0, -3:].argmax(-1), greedy.game.first_move
    )
    assert np.mean(after.game.first_move != after.game.shown_move) == pytest.approx(2 / 3, abs=0.1)


@pytest.mark.parametrize("method", ["iql", "vdn"])
def test_other_play_maps_actions_back_and_vdn_leaves_one_seat_plain(method):
    env = make("levers")
    before, after, steps = play(
        env, [1.0], games=500, rollout_length=1, other_play=True, method=method
    )
    symmetry = before.draws.symmetry
    true = jax.vmap(jax.vmap(env.true_action))(steps.action[0], symmetry)
    np.testing.assert_array_equal(steps.reward[0, :, 0] > 0, true[:, 0] == true[:, 1])
    plain = (symmetry == np.asarray(env.identity_symmetry())).all(axis=-1)
    assert (plain.sum(axis=1) == (method == "vdn")).all()
    assert plain.mean(axis=0) == pytest.approx([0.5 * (method == "vdn")] * 2, abs=0.08)
    assert (after.draws.symmetry != symmetry).any(axis=(1, 2)).all()


@pytest.mark.slow
def test_hanabi_steps_hold_each_seats_own_view_labels_and_penalty():
    env = make("hanabi-small", players=3)
    settings = {"other_play": True, "hide_action": True, "aux_weight": 1, "aux_labels": "cards"}
    _, after, steps = play(env, [1.0], games=64, rollout_length=12, **settings)
    seat = after.game.mover
    seen = jax.vmap(env.relabel)(after.game, after.draws.symmetry[np.arange(64), seat])
    view = "canonical+hide_action"
    expected = jax.jit(jax.vmap(lambda game, seat: env.observe(game, view)[seat]))(seen, seat)
    np.testing.assert_array_equal(env.unpack(after.observation.obs[:, 0], view), expected)
    cards = jax.jit(jax.vmap(lambda game, seat: env.labels(game, seat, "cards")))(seen, seat)
    np.testing.assert_array_equal(after.observation.extras["labels"][:, 0], cards)
    np.testing.assert_array_equal(steps.penalty, np.maximum(-steps.reward, 0))
    assert steps.penalty.any()


@pytest.mark.slow
def test_a_joint_value_learns_from_hanabis_penalty_for_running_out_of_moves():
    env = make("hanabi-very-small", max_len=3, max_life_tokens=3)
    _, _, steps = play(env, [1.0], games=64, rollout_length=3, method="vdn")
    assert steps.terminated[2].all()
    assert steps.reward[:2].any()
    assert not steps.reward.sum(axis=0).any()


def test_staggering_cuts_only_the_first_game_and_spreads_the_phases():
    _, after, steps = play(Counter(length=6), [1.0], games=600, rollout_length=24, stagger=True)
    assert np.bincount(after.game.time).min() > 60
    cut = ~steps.observation.valid[..., 0]
    assert cut.sum(axis=0).max() == 1
    assert not cut[6:].any()
    assert steps.observation.first[1:, :, 0][cut[:-1]].all()


@pytest.mark.parametrize(
    ("settings", "expected"), [({"sign_rewards": True}, [1, 1]), ({"reward_scale": 3}, [3, 6])]
)
def test_rewards_are_signed_or_scaled(settings, expected):
    _, _, steps = play(Counter(), [1.0], games=1, rollout_length=2, **settings)
    np.testing.assert_array_equal(steps.reward[:, 0, 0], expected)
