"""Every option is checked, and every option matters."""

import dataclasses

import jax
import numpy as np
import pytest

import jaxmarl_coop
from envs.hanabi import Hanabi
from jaxmarl_coop import UserError

from . import support
from .test_rules import DECK, DISCARD, HINT, LAST_LIFE, PLAY, TINY


def test_equal_games_have_one_spelling():
    assert jaxmarl_coop.make("hanabi", players="3") == Hanabi(players=3, hand_size=5, max_len=-1)
    assert [Hanabi(players=players).hand_size for players in range(2, 6)] == [5, 5, 4, 4]
    assert Hanabi(observation="V0+grouped+sad").default_view == "v0+sad+grouped"
    assert hash(Hanabi(observation="seer+sad+sad")) == hash(Hanabi(observation="seer+sad"))


def test_the_standard_game_drops_only_the_training_aids():
    assert Hanabi(players=4, bomb=1, max_len=80).standard() == Hanabi(players=4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"players": 6}, "players must be from 2 to 5"),
        ({"colors": 0}, "colors must be from 1 to 5"),
        ({"ranks": 2.5}, "ranks must be a whole number"),
        ({"hand_size": 9}, "hand_size must be from 1 to 8"),
        ({"colors": 1, "players": 3}, "need 15 cards"),
        ({"max_information_tokens": -1}, "max_information_tokens must be from 0"),
        ({"max_life_tokens": 0}, "max_life_tokens must be from 1"),
        ({"random_start_player": "maybe"}, "true or false"),
        ({"bomb": 2}, "bomb must be from -1 to 1"),
        ({"max_len": 0}, "max_len must be at least 1"),
        ({"observation": "canon"}, "Did you mean 'canonical'"),
        ({"observation": "v0+groups"}, "Did you mean 'grouped'"),
        ({"observation": "sad"}, r"as in 'canonical\+sad'"),
        ({"colours": 3}, "Did you mean 'colors'"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(UserError, match=message):
        jaxmarl_coop.make("hanabi", **options)


@pytest.mark.parametrize(
    ("option", "value", "moves"),
    [
        ("players", 3, [HINT] * 2 + [DISCARD] * 2),  # nothing to draw, so it ends sooner
        ("colors", 2, [PLAY, HINT, PLAY, PLAY + 1]),  # three points are no longer all
        ("ranks", 4, [PLAY, HINT, PLAY, PLAY + 1]),
        ("hand_size", 1, [PLAY]),  # the same number is now a hint
        ("max_information_tokens", 1, [HINT, HINT]),
        ("max_life_tokens", 1, LAST_LIFE[:2]),
        ("bomb", 1, LAST_LIFE),
        ("max_len", 4, [PLAY, HINT, HINT, DISCARD]),
    ],
)
def test_an_option_changes_the_outcome_of_the_same_moves(option, value, moves):
    changed = dataclasses.replace(TINY, **{option: value})
    usual, other = (support.replay(env, DECK, moves)[1][-1] for env in (TINY, changed))
    summary = [(last.reward[0], last.terminated, last.illegal.any()) for last in (usual, other)]
    assert summary[0] != summary[1]


def test_random_start_player_changes_the_first_seat_but_not_the_deal():
    keys = jax.random.split(jax.random.key(0), 64)
    envs = Hanabi(players=3, hand_size=2), Hanabi(3, hand_size=2, random_start_player=True)
    fixed, drawn = (jax.device_get(support.compiled(jax.vmap(env.reset))(keys)) for env in envs)
    assert set(fixed.mover) == {0}
    assert set(drawn.mover) == {0, 1, 2}
    for hands, rotated, mover in zip(fixed.hands, drawn.hands, drawn.mover, strict=True):
        np.testing.assert_array_equal(np.roll(rotated, mover, 0), hands)


def test_observation_names_the_default_view():
    env, state = (
        dataclasses.replace(TINY, observation="v0+sad"),
        support.replay(TINY, DECK, [])[0][0],
    )
    expected = support.observe(TINY, state, "v0+sad")
    np.testing.assert_array_equal(support.observe(env, state, None), expected)
    assert env.observation_spec.shape == expected.shape[1:] != TINY.observation_spec.shape


def test_hints_are_numbered_by_kind_then_seat_then_value():
    env = Hanabi(players=3, colors=4, ranks=5)
    hints = [(False, seat, colour) for seat in range(2) for colour in range(4)]
    hints += [(True, seat, rank) for seat in range(2) for rank in range(5)]
    actions = list(range(10, env.no_op))
    assert [env.hint_action(*hint) for hint in hints] == actions
    assert [env.hint_parts(action) for action in actions] == hints
