"""Live comparisons with the reference engine and with JaxMARL."""

import jax
import numpy as np
import pytest

from benchmarks.peers import peer_of
from envs.hanabi import Hanabi

from . import support

pytestmark = pytest.mark.peers


def cheat(env, state, legal, rng, slips):
    """Play well by looking at one's own cards, but move at random with chance `slips`."""
    hand, heights = state.player_hands()[state.cur_player()], state.fireworks()
    gaps = [card.rank() - heights[card.color()] for card in hand]
    plays = [env.slots + slot for slot, gap in enumerate(gaps) if gap == 0]
    spent = [slot for slot, gap in enumerate(gaps) if gap < 0 and slot in legal]
    hints = [move for move in legal if move >= env.first_colour_hint]
    sensible = plays or (spent if state.deck_size() > 5 else []) or hints or legal[:1]
    return int(rng.choice(legal if rng.random() < slips else sensible))


def engine_game(pyhanabi, env, view, seed, slips):
    """Play one game in the engine, and record it."""
    game = pyhanabi.HanabiGame(
        {
            "players": env.players,
            "observation_type": support.BASES.index(view),
            "random_start_player": True,
            "seed": seed,
        }
    )
    state, encoder = game.new_initial_state(), pyhanabi.ObservationEncoder(game)
    rng, record = np.random.default_rng(seed), []
    while True:
        while state.cur_player() == pyhanabi.CHANCE_PLAYER_ID:
            state.deal_random_card()
        obs = [encoder.encode(state.observation(seat)) for seat in range(env.players)]
        record.append({"obs": obs, "score": state.score(), "mover": state.cur_player()})
        if state.is_terminal():
            break
        legal = sorted(game.get_move_uid(move) for move in state.legal_moves())
        record[-1] |= {"legal": legal, "move": cheat(env, state, legal, rng, slips)}
        state.apply_move(game.get_move(record[-1]["move"]))
    deals = [item.move() for item in state.move_history() if item.player() == -1]
    return [deal.color() * env.ranks + deal.rank() for deal in deals], record


@pytest.mark.parametrize(
    ("players", "view"),
    [
        *((players, "canonical") for players in range(2, 6)),
        (2, "seer"),
        (3, "seer"),
        (2, "minimal"),
    ],
)
def test_games_agree_with_the_reference_engine(players, view):
    pyhanabi = pytest.importorskip("hanabi_learning_environment.pyhanabi")
    env, scores = Hanabi(players=players), []
    for seed, slips in enumerate([0, 0, 0, 0.1, 0.1, 0.3, 1, 1, 1]):
        deck, record = engine_game(pyhanabi, env, view, seed, slips)
        moves = [turn["move"] for turn in record[:-1]]
        states, outcomes = support.replay(env, deck, moves, record[0]["mover"])
        for state, turn in zip(states, record, strict=True):
            np.testing.assert_array_equal(support.observe(env, state, view), turn["obs"])
            if "legal" in turn:
                mask = np.asarray(support.legal_actions(env, state))[turn["mover"]]
                assert np.flatnonzero(mask).tolist() == turn["legal"]
        gains = np.diff([turn["score"] for turn in record])
        assert [outcome.team_reward for outcome in outcomes] == gains.tolist()
        assert [outcome.done for outcome in outcomes] == [False] * (len(moves) - 1) + [True]
        scores.append(record[-1]["score"])
    assert (min(scores), max(scores)) == (0, 25)  # The games reach both extremes.


def test_v0_agrees_with_jaxmarl():
    env, trace = Hanabi(), support.longest_trace(2)
    assert trace["start_player"] == 0  # JaxMARL has no other.
    if (found := peer_of(env)) is None:
        pytest.skip("jaxmarl is not installed")
    peer = found.game
    step = support.compiled(peer.step_env)
    pairs = np.stack(np.divmod(trace["deck"], env.ranks), axis=1)
    obs, theirs = support.compiled(peer.reset_from_deck_of_pairs)(pairs)
    states, _ = support.replay(env, trace["deck"], trace["moves"])
    for state, move in zip(states, trace["moves"], strict=False):
        expected = [obs[name] for name in peer.agents]
        np.testing.assert_allclose(support.observe(env, state, "v0"), expected, atol=2e-6)
        obs, theirs, *_ = step(jax.random.key(0), theirs, dict.fromkeys(peer.agents, move))
