"""Redrawing a hand."""

import jax
import numpy as np
import pytest

from envs.hanabi import Hanabi
from jaxmarl_coop import RandomPolicy, rollout
from jaxmarl_coop.env.unseen import draw_grounded, grounded_nll
from tests.envs.hanabi import support
from tests.jaxmarl_coop.test_unseen import assert_exact


def recorded(players):
    trace = support.longest_trace(players)
    states, _ = support.replay_trace(trace)
    return support.env_of(trace), jax.tree.map(lambda *x: np.stack(x), *states), trace


@pytest.mark.parametrize("players", [2, pytest.param(5, marks=pytest.mark.slow)])
def test_a_fictitious_state_keeps_the_cards_the_hints_and_what_is_seen(players):
    env, states, _ = recorded(players)

    def redraw(key, state, seat):
        unseen = env.unseen(state, seat)
        items, accepted = draw_grounded(key, unseen)
        redrawn = env.with_unseen(state, seat, items)
        seen = jax.vmap(lambda x: env.observe(x, "v0"))(
            jax.tree.map(lambda *x: jax.numpy.stack(x), state, redrawn)
        )
        odds = env.priv_ar_v0(state, seat).reshape(env.slots, -1)
        return unseen, items, accepted, redrawn, seen, odds, grounded_nll(unseen)

    steps = np.arange(len(states.mover))
    keys, seats = jax.random.split(jax.random.key(0), len(steps)), steps // 2 % players
    results = jax.device_get(support.compiled(jax.vmap(redraw))(keys, states, seats))
    assert results[2].all(), "Hanabi's hints never make the sampler reject"
    assert (results[1] != results[0].items).mean() > 0.3
    for step, seat in zip(steps, seats, strict=True):
        state, (unseen, items, _, redrawn, seen, odds, surprise) = jax.tree.map(
            lambda x, step=step: x[step], (states, results)
        )
        support.assert_conserved(env, redrawn)
        hands, held = support.hands_of(env, state), np.flatnonzero(unseen.items >= 0)
        hands[seat] = items[held].tolist()
        assert support.hands_of(env, redrawn) == hands
        assert (redrawn.hands >> 10 == state.hands >> 10).all()
        assert (redrawn.hands >> 10 & redrawn.hands & 1023 == redrawn.hands & 1023).all()
        np.testing.assert_array_equal(*seen[:, seat])
        np.testing.assert_array_equal(*seen[:, :, env.public_start("v0") :])
        np.testing.assert_allclose(np.exp(-surprise[held]), odds[held, unseen.items[held]], 1e-5)


def test_late_in_a_game_the_draws_follow_the_exact_belief():
    env, states, _ = recorded(2)
    state = jax.tree.map(lambda x: x[np.argmax(states.cards_left == 4)], states)
    unseen = jax.device_get(support.compiled(env.unseen)(state, 0))
    assert unseen.stock.sum() == 9
    assert assert_exact(unseen) == 1


def test_what_was_known_of_a_played_card():
    env = Hanabi(colors=2, hand_size=3)
    # Seat 1 holds R1, R2 and Y1, and is told of its reds and then of its ones.
    deck = [5, 5, 6, 0, 1, 5, 0, 0, 1, 2]
    states, _ = support.replay(env, deck, [env.first_colour_hint, env.first_rank_hint, 8])
    diagnose = support.compiled(env.diagnose)

    def kinds(state, action):
        return [k.split()[-1] for k, v in diagnose(state, np.full(2, action)).items() if v]

    assert kinds(states[0], 3) == ["neither"]
    assert kinds(states[1], 3) == ["colour"]
    assert kinds(states[2], 3) == ["rank"]
    assert [kinds(states[3], action) for action in (3, 4, 5)] == [["both"], ["colour"], ["both"]]
    assert kinds(states[3], 0) == kinds(states[3], 6) == []


@pytest.mark.slow
def test_a_common_deck_is_drawn_in_one_order_whatever_is_played():
    env = Hanabi(colors=2, hand_size=2, max_life_tokens=20)

    class Eager(RandomPolicy):
        def act(self, key, memory, obs, legal, acting, seat):
            return memory, env.slots

    def decks(policy):
        game = support.compiled(lambda key: rollout(env, policy, key, True))(jax.random.key(0))
        states = jax.device_get(game.states)
        return dict(zip(states.cards_left.tolist(), states.deck.tolist(), strict=True)), game.length

    (ours, short), (theirs, long) = decks(Eager(env)), decks(RandomPolicy(env))
    assert short < long
    assert len(ours) > 10
    assert ours == theirs


def test_every_action_has_a_name():
    names = Hanabi(players=3).action_names()
    assert len(set(names)) == Hanabi(players=3).action_spec.n
    assert [names[i] for i in (0, 9, 10, 16, 20, 30)] == [
        *("discard 1", "play 5", "hint R", "hint Y +2", "hint 1", "wait")
    ]
