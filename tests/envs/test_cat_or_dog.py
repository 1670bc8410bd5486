import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs.cat_or_dog import CatOrDog
from envs.cat_or_dog.game import BAIL, BARRIER, GUESS_CAT, GUESS_DOG, LIGHT_OFF, LIGHT_ON, WAIT

ENV = CatOrDog()
ALICE, BOB = (LIGHT_ON, LIGHT_OFF, BARRIER, BAIL), (BAIL, GUESS_CAT, GUESS_DOG)
step = jax.jit(ENV.step_with)


def after(pet, move):
    return step({}, ENV.reset_with({"pet": pet}), np.array([move, WAIT]))


@pytest.fixture(scope="module")
def returns():
    """The return of every game, by pet, Alice's move and Bob's."""
    table = {}
    for pet, move, reply in itertools.product((0, 1), ALICE, BOB):
        state, first = after(pet, move)
        _, second = step({}, state, np.array([WAIT, reply]))
        table[pet, move, reply] = float(first.team_reward + second.team_reward)
    return table


def best_value(returns, alice):
    """The return of Bob's best reply, where `alice[pet]` lists her equally likely moves."""
    worth = {}
    for pet in (0, 1):
        for move in alice[pet]:
            seen = np.asarray(ENV.observe(after(pet, move)[0])[1]).tobytes()
            replies = np.array([returns[pet, move, reply] for reply in BOB])
            worth[seen] = worth.get(seen, 0) + replies / (2 * len(alice[pet]))
    return sum(replies.max() for replies in worth.values())


def test_the_two_light_codes_alone_earn_ten(returns):
    values = {
        code: best_value(returns, [[move] for move in code])
        for code in itertools.product(ALICE, repeat=2)
    }
    assert max(values.values()) == 10
    best = {code for code, value in values.items() if value == 10}
    assert best == {(LIGHT_ON, LIGHT_OFF), (LIGHT_OFF, LIGHT_ON)}
    assert returns[0, LIGHT_ON, GUESS_DOG] == returns[1, LIGHT_OFF, GUESS_CAT] == -10


@pytest.mark.parametrize(
    ("moves", "value"), [([LIGHT_ON, LIGHT_OFF], 0.5), ([BAIL], 1), ([BARRIER], 5)]
)
def test_values_of_moves_that_carry_no_code(returns, moves, value):
    assert best_value(returns, [moves, moves]) == value


def test_bailing_out_is_best_beside_a_uniform_bob(returns):
    means = [np.mean([returns[0, move, reply] for reply in BOB]) for move in ALICE]
    np.testing.assert_allclose(means, [1 / 6, 1 / 6, -5 + 1 / 6, 1])


@pytest.mark.parametrize("move", ALICE)
def test_bob_sees_the_pet_only_without_the_barrier(move):
    cat, dog = (np.asarray(ENV.observe(after(pet, move)[0])) for pet in (0, 1))
    assert (cat[0] != dog[0]).any()
    assert (cat[1] != dog[1]).any() == (move == BARRIER)
    public = slice(ENV.public_start(), None)
    assert (cat[:, public] != dog[:, public]).any() == (move == BARRIER)


def test_legal_actions():
    start = ENV.reset_with({"pet": 0})
    for state, wanted in ((start, [ALICE, (WAIT,)]), (after(0, BARRIER)[0], [(WAIT,), BOB])):
        assert [tuple(np.flatnonzero(row)) for row in ENV.legal_actions(state)] == wanted


@pytest.mark.parametrize("move", ALICE)
def test_it_terminates_when_alice_bails_out_or_bob_has_moved(move):
    state, first = after(1, move)
    _, second = step({}, state, np.array([WAIT, GUESS_DOG]))
    assert (first.terminated, second.terminated) == (move == BAIL, True)
    assert not first.truncated and not second.truncated


def test_an_illegal_action_is_played_as_the_lowest_legal_one():
    state, first = after(0, GUESS_CAT)
    _, second = step({}, state, np.array([WAIT, BARRIER]))
    assert state.first_move == LIGHT_ON and second.team_reward == 0.5
    assert (first.illegal.tolist(), second.illegal.tolist()) == ([True, False], [False, True])


def test_the_symmetry_swaps_the_lights_alone():
    swap = jnp.int32(1)
    assert [ENV.true_action(action, swap) for action in range(7)] == [1, 0, 2, 3, 4, 5, 6]
    seen = ENV.relabel(after(0, LIGHT_ON)[0], swap)
    np.testing.assert_array_equal(ENV.observe(seen), ENV.observe(after(0, LIGHT_OFF)[0]))


def test_pets_and_symmetries_are_drawn_evenly():
    keys = jax.random.split(jax.random.key(0), 4000)
    assert jax.vmap(ENV.reset)(keys).pet.mean() == pytest.approx(0.5, abs=0.03)
    assert jax.vmap(ENV.draw_symmetry)(keys).mean() == pytest.approx(0.5, abs=0.03)


def test_render():
    text = "pet: dog | Alice: remove barrier | Bob to move | score -5"
    assert ENV.render(after(1, BARRIER)[0]) == text
