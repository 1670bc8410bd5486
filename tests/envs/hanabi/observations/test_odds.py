"""The `+odds` features, against sums over plain Python cards."""

import numpy as np
import pytest

from envs.hanabi import Hanabi
from envs.hanabi.observations import views
from envs.hanabi.observations.layout import layout_of
from envs.hanabi.options import View
from jaxmarl_coop import UserError

from .. import support
from ..support import compiled, observe, replay_trace


def expected(env, bits):
    """[kinds, 2, players·slots], from one seat's canonical observation."""
    layout, held = layout_of(env, View.parse("canonical")), env.players * env.slots
    tops = [
        row.argmax() + 1 if row.any() else 0 for row in bits[layout.span("stacks")].reshape(5, 5)
    ]
    pile = np.add.reduceat(bits[layout.span("pile")].reshape(5, 10), [0, 3, 5, 7, 9], axis=1)
    left = np.array([3, 2, 2, 2, 1]) - pile - (np.arange(5) < np.c_[tops])
    playable, dead = np.zeros((2, 5, 5))
    for colour, rank in np.ndindex(5, 5):
        playable[colour, rank] = rank == tops[colour]
        dead[colour, rank] = rank < tops[colour] or 0 in left[colour, tops[colour] : rank]
    kinds = np.reshape([playable, dead, (left == 1) * (1 - dead)], (3, 25))
    others = bits[layout.span("cards")].reshape(-1, 25)
    possible = bits[-held * 35 :].reshape(held, 35)[:, :25]
    own = possible[: env.slots] * (left.ravel() - others.sum(axis=0))
    weights = np.vstack([possible * left.ravel(), own, others])
    return (kinds @ weights.T / np.maximum(weights.sum(axis=1), 1)).ravel()


@pytest.mark.parametrize("players", [2, pytest.param(4, marks=pytest.mark.slow)])
def test_the_odds_follow_the_grouped_view_and_are_those_of_the_cards(players):
    env, view = Hanabi(players=players), View.parse("v0+odds")
    from_engine = compiled(lambda bits: views.from_engine(env, bits, view))
    for state in replay_trace(support.longest_trace(players))[0]:
        bits, grouped, full = (
            np.asarray(observe(env, state, name))[1]
            for name in ("canonical", "v0+grouped", "v0+odds")
        )
        np.testing.assert_allclose(full, [*grouped, *expected(env, bits)], atol=1e-6)
        np.testing.assert_allclose(from_engine(bits), full, atol=1e-6)


def test_odds_imply_grouping_and_need_hints():
    assert Hanabi().feature_groups("v0+odds").view == "v0+grouped+odds"
    assert Hanabi().view_spec("v0+odds").shape == (658 + 60,)
    with pytest.raises(UserError, match="needs the hints"):
        Hanabi(observation="minimal+odds")
