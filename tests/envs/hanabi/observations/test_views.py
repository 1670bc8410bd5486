"""Views, their grouping by colour, the symmetry, labels and text."""

import dataclasses

import jax
import numpy as np
import pytest

import jaxmarl_coop
from envs.hanabi import Hanabi
from envs.hanabi.observations.layout import layout_of
from envs.hanabi.options import View
from jaxmarl_coop import UserError

from .. import support
from ..support import compiled, observe, relabel, replay, replay_trace

FULL = Hanabi()
DECK = [0, 5, 1, 24, 7, 10, 0, 12, 13, 5, 20, 21]
PLAY, RED, ONES = 5, 10, 15
SIGMA = np.array([2, 4, 3, 1, 0], np.int32)


@pytest.mark.parametrize(
    ("name", "lengths", "moves", "ones"),
    [
        ("hanabi", [658, 956, 1041, 1280], [20, 30, 38, 48], [306, 431, 457, 557]),
        ("hanabi-small", [171, 226, 281, 336], [11, 18, 25, 32], [62, 82, 102, 122]),
        ("hanabi-very-small", [106, 139, 172, 205], [10, 16, 22, 28], [32, 42, 52, 62]),
    ],
    ids=["full", "small", "very small"],
)
class TestPresets:
    def test_sizes(self, name, lengths, moves, ones):
        envs = [jaxmarl_coop.make(name, players=players) for players in range(2, 6)]
        assert [env.observation_spec.shape[0] for env in envs] == lengths
        assert [env.action_spec.n - 1 for env in envs] == moves

    @pytest.mark.slow
    def test_ones_at_the_start(self, name, lengths, moves, ones):
        for players, expected in enumerate(ones, 2):
            env = jaxmarl_coop.make(name, players=players)
            (state,), _ = replay(env, support.all_cards(env), [])
            assert set(np.sum(np.asarray(observe(env, state, "canonical")), 1)) == {expected}


def test_sizes_of_the_off_belief_vectors():
    envs = [Hanabi(players=players, hand_size=5) for players in range(2, 6)]
    sizes = np.array([env.view_spec("v0").shape[0] for env in envs])
    assert sizes.tolist() == [658, 956, 1254, 1552]
    assert (sizes - [env.public_start("v0") for env in envs]).tolist() == [533, 706, 879, 1052]
    assert FULL.view_spec(FULL.view_with_second_move("v0")).shape == (713,)


def test_v0_at_the_start_and_after_a_hint():
    states, _ = replay(FULL, DECK, [ONES])
    first, told = (np.asarray(observe(FULL, state, "v0"))[1, 308:] for state in states)
    by_rank = [0.06, 0.04, 0.04, 0.04, 0.02]
    np.testing.assert_allclose(first.reshape(10, 35)[:, :25], [by_rank * 5] * 10, atol=1e-7)
    touched, untouched = told.reshape(10, 35)[[0, 2]]
    np.testing.assert_allclose(touched, [0.2, 0, 0, 0, 0] * 5 + [0] * 5 + [1, 0, 0, 0, 0])
    np.testing.assert_allclose(untouched * 35, [0, 2, 2, 2, 1] * 5 + [0] * 10, rtol=1e-6)


def test_the_seer_knows_every_card():
    (state,), _ = replay(FULL, DECK, [])
    slots = np.asarray(observe(FULL, state, "seer"))[0, 308:].reshape(10, 35)
    expected = [[card, 25 + card // 5, 30 + card % 5] for card in DECK[:10]]
    assert [np.flatnonzero(slot).tolist() for slot in slots] == expected


def test_another_hand_within_the_hints_looks_the_same_to_its_holder_and_in_public():
    redealt = [*DECK[:5], 15, 20, 3, 19, 10, *DECK[10:]]  # Seat 1 has its ones in the same slots.
    moves = [ONES, RED, PLAY]
    first, second = (
        np.asarray(observe(FULL, replay(FULL, deck, moves)[0][-1], "v0"))
        for deck in (DECK, redealt)
    )
    public = FULL.public_start("v0")
    np.testing.assert_array_equal(first[1], second[1])
    np.testing.assert_array_equal(first[:, public:], second[:, public:])
    assert not np.array_equal(first[0], second[0])


def test_the_second_move_shows_what_it_would_have_done_and_is_never_hidden():
    (before, after), _ = replay(FULL, DECK, [ONES])
    (_, instead), _ = replay(FULL, DECK, [PLAY])
    view = FULL.view_without_last_move(FULL.view_with_second_move())
    shown = compiled(FULL.show_second_move)(before, after, np.array([PLAY, FULL.no_op]))
    real, other = (np.array(observe(FULL, state, "canonical")) for state in (after, instead))
    hidden = np.where((np.arange(658) >= 253) & (np.arange(658) < 308), 0, real)

    assert not np.asarray(observe(FULL, before, view))[:, 658:].any()
    for state, block in ((after, real), (shown, other)):
        expected = np.hstack([hidden, block[:, 253:308]])
        np.testing.assert_array_equal(observe(FULL, state, view), expected)
    np.testing.assert_array_equal(observe(FULL, shown, "canonical"), real)


def test_a_relabelled_game_is_the_game_of_the_recoloured_deck_and_hints():
    env, trace = Hanabi(players=3), support.longest_trace(3)
    deck = [int(SIGMA[card // 5] * 5 + card % 5) for card in trace["deck"]]
    moves = [m - m % 5 + int(SIGMA[m % 5]) if 10 <= m < 20 else m for m in trace["moves"]]
    assert moves != trace["moves"]
    recoloured, _ = replay(env, deck, moves, trace["start_player"])
    for state, expected in zip(replay_trace(trace)[0], recoloured, strict=True):
        support.assert_same(relabel(env, state, SIGMA), expected)
    true_actions = compiled(jax.vmap(env.true_action, (0, None)))(np.array(moves), SIGMA)
    assert true_actions.tolist() == trace["moves"]


def test_symmetries_are_drawn_uniformly():
    env = Hanabi(colors=3)
    draws = compiled(jax.vmap(env.draw_symmetry))(jax.random.split(jax.random.key(0), 6000))
    orders, counts = np.unique(np.asarray(draws), axis=0, return_counts=True)
    assert np.sort(orders).tolist() == [env.identity_symmetry().tolist()] * 6
    assert np.abs(counts - 1000).max() < 150


@pytest.mark.parametrize(
    ("players", "view"),
    [
        (2, "canonical"),
        (2, "v0"),
        (3, "seer+sad"),
        pytest.param(4, "minimal+hide_action+sad", marks=pytest.mark.slow),
        pytest.param(5, "v0+sad", marks=pytest.mark.slow),
    ],
)
def test_a_grouped_view_reorders_the_flat_one_and_a_symmetry_moves_only_its_rows(players, view):
    env = Hanabi(players=players)
    groups, order = env.feature_groups(view), layout_of(env, View.parse(view)).grouping
    split = groups.rows * groups.row_size
    assert env.feature_groups(groups.view) == groups
    assert sorted(order) == list(range(split + groups.rest_size))
    for state in replay_trace(support.longest_trace(players))[0]:
        seen = relabel(env, state, SIGMA)
        plain, moved = (np.asarray(observe(env, s, groups.view)) for s in (state, seen))
        np.testing.assert_allclose(plain, np.asarray(observe(env, state, view))[:, order], 1e-6)
        rows, moved_rows = (obs[:, :split].reshape(players, 5, -1) for obs in (plain, moved))
        np.testing.assert_array_equal(moved_rows[:, SIGMA], rows)
        np.testing.assert_array_equal(moved[:, split:], plain[:, split:])

        legal, moved_legal = (np.asarray(support.legal_actions(env, s)) for s in (state, seen))
        actions = np.array(groups.row_actions)
        np.testing.assert_array_equal(moved_legal[:, actions[SIGMA]], legal[:, actions])


def test_the_grouping_of_two_players():
    groups = FULL.feature_groups()
    assert dataclasses.astuple(groups)[:4] == ("canonical+grouped", 5, 106, 128)
    assert groups.row_actions == ((10,), (11,), (12,), (13,), (14,))
    with pytest.raises(UserError, match="no public part"):
        FULL.public_start(groups.view)


@pytest.mark.parametrize(("view", "words"), [("v0", 21), ("canonical+grouped", 24)])
def test_packed_views_unpack_in_any_batch(view, words):
    states = replay_trace(support.longest_trace(2))[0][20:26]
    pack = compiled(lambda state: FULL.observe_packed(state, FULL.mover(state), view))
    packed = np.stack([pack(state) for state in states]).reshape(3, 2, 1, -1)
    assert (packed.dtype, packed.shape[-1]) == (np.uint32, words)
    expected = [np.asarray(observe(FULL, state, view))[int(state.mover)] for state in states]
    unpacked = compiled(FULL.unpack, 1)(packed, view)
    np.testing.assert_array_equal(unpacked, np.reshape(expected, (3, 2, 1, -1)))


def test_labels_class_each_own_card_and_mark_an_empty_slot():
    labels = compiled(FULL.labels, 2)
    state = replay(FULL, DECK, [PLAY])[0][-1]
    assert FULL.label_shapes() == {"trinary": (5, 3), "cards": (5, 25)}
    assert labels(state, 1, None).tolist() == [0, 1, 2, 2, 0]
    assert labels(state, 0, "cards").tolist() == [5, 1, 24, 7, 20]

    final = replay_trace(support.longest_trace(2))[0][-1]
    hands = support.hands_of(FULL, final)
    short = min(range(2), key=lambda seat: len(hands[seat]))
    assert labels(final, short, "cards").tolist() == [*hands[short], -1]
    assert labels(final, short, None)[-1] == -1
    with pytest.raises(UserError, match="Did you mean 'cards'"):
        FULL.labels(state, 0, "card")


def test_text_shows_the_table_the_hands_and_the_last_move():
    env = Hanabi(colors=2, ranks=3, hand_size=2, max_life_tokens=2)
    states, _ = replay(env, [0, 4, 3, 2, 1, 5, 0], [2, 3, 5, 3])
    assert env.render(states[3]).splitlines() == [
        "score 1  lives 1  tokens 7  deck 6",
        "stacks R1 Y0",
        "pile R3",
        "  seat 0: Y2 (RY123)  R2 (RY123)",
        "> seat 1: Y1 (Y123)  Y3 (Y123)",
        "seat 0 hinted Y to seat 1",
    ]
    last = env.render(states[4]).splitlines()
    assert last[0] == "score 0  lives 0  tokens 7  deck 5  game over"
    assert last[-1] == "seat 1 misplayed Y3"
