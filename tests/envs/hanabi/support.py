"""Replaying recorded games, and reading a state back into plain Python."""

import functools
import gzip
import json
from collections import Counter
from pathlib import Path

import jax
import numpy as np

from envs.hanabi import Hanabi

BASES = ("minimal", "canonical", "seer")  # by the engine's observation_type


def compiled(function, static=()):
    """`jax.jit` without optimising: these tests spend their time compiling."""
    options = {"xla_backend_optimization_level": 0}
    return jax.jit(function, static_argnums=static, compiler_options=options)


reset_with = compiled(Hanabi.reset_with, 0)
step_with = compiled(Hanabi.step_with, 0)
observe = compiled(Hanabi.observe, (0, 2))
legal_actions = compiled(Hanabi.legal_actions, 0)
relabel = compiled(Hanabi.relabel, 0)
metrics = compiled(Hanabi.metrics, 0)


@functools.cache
def traces(name):
    with gzip.open(Path(__file__).parents[2] / "data" / f"hanabi_{name}.json.gz") as file:
        return json.load(file)["games"]


def env_of(trace):
    options = {key: value for key, value in trace["params"].items() if key != "observation_type"}
    options.pop("random_start_player", None)  # A replay is given its first seat.
    return Hanabi(**options, bomb=trace.get("bomb", 0), max_len=trace.get("max_len"))


def longest_trace(players):
    """A game of the full rules that runs to the end of the deck."""
    games = [trace for trace in traces("canonical") if env_of(trace) == Hanabi(players=players)]
    return max(games, key=lambda trace: len(trace["moves"]))


def replay(env, deck, moves, start_player=0):
    """The states before each move and after the last, and the outcomes. Only the mover acts."""
    dealt = env.players * env.slots
    hands = np.reshape(deck[:dealt], (env.players, -1))
    states, outcomes = [reset_with(env, {"hands": hands, "start_player": start_player})], []
    cards = iter(deck[dealt:])
    for turn, move in enumerate(moves):
        actions = np.full(env.players, env.no_op)
        actions[(start_player + turn) % env.players] = move
        is_hint = env.first_colour_hint <= move < env.no_op
        card = -1 if is_hint else next(cards, -1)
        state, outcome = step_with(env, {"card": card}, states[-1], actions)
        states.append(state)
        outcomes.append(jax.device_get(outcome))
    return states, outcomes


def replay_trace(trace):
    return replay(env_of(trace), trace["deck"], trace["moves"], trace["start_player"])


def all_cards(env):
    return [card for card, copies in enumerate(env.copies * env.colors) for _ in range(copies)]


def hands_of(env, state):
    """Card ids by seat."""

    def card(slot):
        return ((slot & 31).bit_length() - 1) * env.ranks + (slot >> 5 & 31).bit_length() - 1

    hands = np.roll(np.asarray(state.hands), int(state.mover), 0).tolist()
    return [[card(slot) for slot in hand if slot] for hand in hands]


def cards_in(env, suits):
    """Card ids in the deck or the pile."""
    bits = np.asarray(suits)[:, None] >> np.arange(env.suit_size) & 1
    return [card for card, present in zip(all_cards(env), bits.ravel(), strict=True) if present]


def played(env, state):
    return [card for card in range(env.max_score) if int(state.stacks) >> card & 1]


def assert_conserved(env, state):
    deck, held = cards_in(env, state.deck), [c for hand in hands_of(env, state) for c in hand]
    found = deck + held + cards_in(env, state.pile) + played(env, state)
    assert Counter(found) == Counter(all_cards(env))
    assert len(deck) == int(state.cards_left)


def assert_same(tree, other):
    jax.tree.map(np.testing.assert_array_equal, tree, other)
