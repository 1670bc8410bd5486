"""The scripted player."""

import jax
import numpy as np
import pytest

import jaxmarl_coop
from envs.hanabi import Hanabi
from envs.hanabi.rule_based import RuleBased
from jaxmarl_coop import registry

from . import support

FULL = Hanabi()
act = support.compiled(RuleBased(FULL).act)


def choice(deck, moves):
    state = support.replay(FULL, deck, moves)[0][-1]
    seat = int(state.mover)
    obs, legal = support.observe(FULL, state, "canonical"), support.legal_actions(FULL, state)
    return int(act(jax.random.key(0), (), obs[seat], legal[seat], True, seat)[1])


def test_it_points_at_a_playable_card_and_its_partner_plays_it():
    deck = [1, 2, 3, 6, 7, 11, 12, 0, 13, 18]
    hint = choice(deck, [])
    assert hint in (10, 15)  # red, or ones
    assert choice(deck, [hint]) == 7


def test_a_colour_hint_asks_for_the_newest_touched_card():
    assert choice([1, 2, 3, 6, 7, 1, 12, 0, 13, 18], [10]) == 7


def test_it_saves_a_last_copy_by_its_rank():
    assert choice([1, 2, 3, 6, 7, 24, 12, 11, 13, 18], []) == 19


def test_it_is_a_registered_player_of_hanabi_alone():
    assert registry.make_player("rule-based", FULL) == RuleBased(FULL)
    with pytest.raises(jaxmarl_coop.UserError, match="plays Hanabi"):
        RuleBased(jaxmarl_coop.make("levers"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "least"),
    [
        (FULL, 20),
        (Hanabi(players=5, observation="minimal"), 17),
        (Hanabi(colors=3, ranks=1, hand_size=1, max_information_tokens=0, bomb=1), 1),
    ],
)
def test_it_plays_legally_and_well(env, least):
    def play(key):
        game = jaxmarl_coop.rollout(env, RuleBased(env), key)
        return game.score, game.outcomes.illegal

    keys = jax.random.split(jax.random.key(0), 24)
    scores, illegal = support.compiled(jax.vmap(play))(keys)
    assert not np.any(illegal)
    assert np.mean(scores) > least
