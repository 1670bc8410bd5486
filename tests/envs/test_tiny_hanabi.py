import itertools

import jax
import numpy as np
import pytest

from envs.tiny_hanabi import TinyHanabi
from envs.tiny_hanabi.game import WAIT
from jaxmarl_coop import UserError

ENV = TinyHanabi()
DEALS = list(itertools.product((0, 1), repeat=2))
BEST_CODE = (2, 0)  # Seat 0's move for each of its cards.
step = jax.jit(ENV.step_with)


def opening(cards, move, shown=None):
    start = ENV.reset_with({"cards": cards})
    state, _ = step({}, start, np.array([move, WAIT]))
    return state if shown is None else ENV.show_second_move(start, state, [shown, WAIT])


def replies(state):
    """What each of seat 1's moves pays."""
    return np.array([step({}, state, np.array([WAIT, move]))[1].team_reward for move in range(3)])


def best_value(states, view=None):
    """The return of seat 1's best reply to what it observes, over equally likely states."""
    worth = {}
    for state in states:
        seen = np.asarray(ENV.observe(state, view)[1]).tobytes()
        worth[seen] = worth.get(seen, 0) + replies(state)
    return sum(row.max() for row in worth.values()) / len(states)


def test_payoffs():
    table = np.array([[replies(opening(cards, move)) for move in range(3)] for cards in DEALS])
    assert table.reshape(4, 9).tolist() == [
        [10, 0, 0, 4, 8, 4, 10, 0, 0],
        [0, 0, 10, 4, 8, 4, 0, 0, 10],
        [0, 0, 10, 4, 8, 4, 0, 0, 0],
        [10, 0, 0, 4, 8, 4, 10, 0, 0],
    ]
    assert table.mean() == pytest.approx(67 / 18)


def test_one_code_earns_ten_and_no_signal_eight():
    values = {
        code: best_value([opening(cards, code[cards[0]]) for cards in DEALS])
        for code in itertools.product(range(3), repeat=2)
    }
    assert values.pop(BEST_CODE) == 10
    assert max(values.values()) == 9
    assert max(values[move, move] for move in range(3)) == values[1, 1] == 8


@pytest.mark.parametrize(("view", "value"), [("sad", 8.5), ("plain", 6)])
def test_showing_the_greedy_move_keeps_the_signal_under_uniform_exploration(view, value):
    states = [opening(cards, move, BEST_CODE[cards[0]]) for cards in DEALS for move in range(3)]
    assert best_value(states, view) == value


def test_observations():
    own, seat, stage, move, shown = [[0, 1], [1, 0]], np.eye(2), [0, 1, 0], [0, 0, 1], [1, 0, 0]
    wanted = np.hstack([own, seat, [stage + move + shown] * 2])
    state = opening((1, 0), move=2, shown=0)
    np.testing.assert_array_equal(ENV.observe(state, ENV.view_with_second_move()), wanted)
    np.testing.assert_array_equal(ENV.observe(state), wanted[:, :-3])


def test_the_public_part_holds_no_card():
    public = [ENV.observe(opening(cards, 0))[:, ENV.public_start() :] for cards in DEALS]
    assert all((part == public[0]).all() for part in public)


def test_the_label_is_the_partners_card():
    state = ENV.reset_with({"cards": np.array([1, 0])})
    assert [ENV.labels(state, seat).tolist() for seat in (0, 1)] == [[0], [1]]
    with pytest.raises(UserError, match="Did you mean 'partner_card'"):
        ENV.labels(state, 0, "partner")


def test_it_terminates_on_the_second_move():
    state, first = step({}, ENV.reset_with({"cards": [0, 0]}), np.array([1, WAIT]))
    _, second = step({}, state, np.array([WAIT, 1]))
    assert not first.done and first.team_reward == 0
    assert second.terminated and not second.truncated
    assert second.reward.tolist() == [8, 8]


def test_waiting_on_turn_is_flagged_and_played_as_move_zero():
    state, outcome = step({}, ENV.reset_with({"cards": [0, 0]}), np.array([WAIT, 2]))
    assert state.first_move == 0 and outcome.illegal.tolist() == [True, False]


def test_deals_are_even():
    cards = jax.vmap(ENV.reset)(jax.random.split(jax.random.key(0), 4000)).cards
    np.testing.assert_allclose(np.bincount(cards @ np.array([2, 1])) / 4000, 0.25, atol=0.03)


def test_render():
    text = "cards: 1, 0 | first move: 2 | seat 1 to move | score 0"
    assert ENV.render(opening((1, 0), 2)) == text
