"""Games recorded by the reference engine and by the engine of off-belief learning."""

import gzip
import json
import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs.hanabi import Hanabi

from . import support
from .support import env_of, replay_trace, traces


def cases(name, quick):
    """Each new set of options costs a compilation, so only some games are in the quick subset."""
    return [
        pytest.param(trace, id=str(index), marks=() if quick(env_of(trace)) else pytest.mark.slow)
        for index, trace in enumerate(traces(name))
    ]


def assert_outcomes(trace, outcomes):
    for outcome, reward in zip(outcomes, trace["rewards"], strict=True):
        assert outcome.reward.tolist() == [reward] * trace["params"]["players"]
        assert outcome.terminated == (outcome is outcomes[-1])
        assert not outcome.truncated
        assert not outcome.illegal.any()
    assert sum(outcome.team_reward for outcome in outcomes) == trace["score"]


@pytest.mark.parametrize("trace", cases("canonical", lambda env: env.colors >= 3))
def test_the_reference_engines_games_replay_bit_for_bit(trace):
    env, view = env_of(trace), support.BASES[trace["params"]["observation_type"]]
    states, outcomes = replay_trace(trace)
    assert_outcomes(trace, outcomes)
    assert env.view_spec(view).shape == (trace["obs_size"],)
    for state, seats in zip(states, trace["obs"], strict=True):
        bits = np.unpackbits([np.frombuffer(bytes.fromhex(text), np.uint8) for text in seats], 1)
        np.testing.assert_array_equal(
            support.observe(env, state, view), bits[:, : trace["obs_size"]]
        )
        support.assert_conserved(env, state)
    for state, legal in zip(states, trace["legal"], strict=False):
        expected = [[env.no_op]] * env.players
        expected[int(state.mover)] = sorted(legal)
        masks = np.asarray(support.legal_actions(env, state))
        assert [np.flatnonzero(mask).tolist() for mask in masks] == expected
    stacks = np.bincount(np.array(support.played(env, states[-1]), int) // env.ranks, minlength=5)
    assert stacks.tolist()[: env.colors] == trace["fireworks"]


def obl_vectors(env, state, seat, symmetry, view):
    seen = env.relabel(state, symmetry)
    return {
        "priv_s": env.observe(seen, view)[seat],
        "publ_s": env.observe_public(seen, view)[seat],
        "trinary": jax.nn.one_hot(env.labels(seen, seat), 3).ravel(),
        "own_hand": env.own_hand(seen, seat),
        "belief_input": env.belief_input(seen, seat),
        "priv_v0": env.priv_v0(seen, seat),
        "priv_ar_v0": env.priv_ar_v0(seen, seat),
        "legal": env.seat_legal_actions(seen, seat),
    }


compiled_obl_vectors = support.compiled(obl_vectors, (0, 4))


@pytest.mark.parametrize("trace", cases("obl", lambda env: env.players == 2 and env.bomb == 0))
def test_the_off_belief_engines_games_replay(trace):
    env = env_of(trace)
    states, outcomes = replay_trace(trace)
    assert_outcomes(trace, outcomes)
    final = support.metrics(env, states[-1])
    assert (final["score"], final["lives"]) == (trace["score"], trace["lives"])
    assert final["points"] == sum(trace["fireworks"])

    view = "v0" + "+sad" * trace["sad"] + "+hide_action" * trace["hide_action"]
    for sample in trace["views"]:
        seat, cards = sample["player"], env.max_score
        symmetry = np.array(trace["color_perm"][seat], np.int32)
        found = compiled_obl_vectors(env, states[sample["t"]], seat, symmetry, view)
        assert np.flatnonzero(found.pop("legal")).tolist() == sorted(sample["legal"])
        expected = {
            **sample,
            "publ_s": sample["priv_s"][(env.players - 1) * env.slots * cards :],
            "belief_input": [0] * cards + sample["own_hand"][:-cards],
        }
        for name, vector in found.items():
            np.testing.assert_allclose(vector, expected[name], rtol=0, atol=2e-6, err_msg=name)


@pytest.mark.slow
@pytest.mark.skipif("HANABI_GAMES" not in os.environ, reason="HANABI_GAMES names no file of games")
def test_a_file_of_two_player_games_replays_to_its_scores():
    """The file is gzipped JSON lines, each with a `deck`, its `moves` and the `score`."""
    with gzip.open(os.environ["HANABI_GAMES"]) as file:
        games = [json.loads(line) for line in file]
    env = Hanabi()

    def replay(deck, moves):
        def step(state, move):
            card = deck[env.deck_size - state.cards_left]
            return env.step_with({"card": card}, state, jnp.full(2, move))

        first = env.reset_with({"hands": deck[:10].reshape(2, 5), "start_player": 0})
        last, outcomes = jax.lax.scan(step, first, moves)
        return env.metrics(last)["score"], outcomes

    decks = np.array([game["deck"] for game in games])
    moves = np.array([np.pad(game["moves"], (0, 90 - len(game["moves"]))) for game in games])
    scores, outcomes = jax.device_get(jax.jit(jax.vmap(replay))(decks, moves))
    assert scores.tolist() == [game["score"] for game in games]
    assert outcomes.team_reward.sum(1).tolist() == scores.tolist()
    assert (outcomes.terminated.argmax(1) + 1).tolist() == [len(game["moves"]) for game in games]
    assert not outcomes.illegal.any()
