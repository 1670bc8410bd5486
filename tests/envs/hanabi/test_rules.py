"""Moves, endings and chance, on hand-built and recorded games."""

import dataclasses
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl_coop
from envs.hanabi import Hanabi
from jaxmarl_coop.policy import random_legal

from . import support
from .support import assert_conserved, assert_same, cards_in, compiled, hands_of, played, replay

# Seat 0 holds R1 R2, seat 1 holds R1 R3, and R1 R2 are left to draw.
TINY = Hanabi(colors=1, ranks=3, hand_size=2, max_information_tokens=2, max_life_tokens=2)
DECK = [0, 1, 0, 2, 0, 1]
DISCARD, PLAY, PLAY_SECOND, HINT = 0, 2, 3, 4
LAST_LIFE = [PLAY, PLAY, PLAY, PLAY_SECOND]  # R1, R1 again, R2, R2 again
FULL_SCORE = [PLAY, HINT, PLAY, PLAY_SECOND]
LONGEST = [HINT, HINT, DISCARD, HINT, DISCARD, HINT, DISCARD]


@pytest.mark.parametrize(
    ("options", "moves", "rewards", "score"),
    [
        pytest.param({}, LAST_LIFE, [1, 0, 1, -2], 0, id="last life"),
        pytest.param({"bomb": 1}, LAST_LIFE, [1, 0, 1, 0], 2, id="bomb 1"),
        pytest.param({"bomb": -1}, LAST_LIFE, [1, 0, 1, -1], 1, id="bomb -1"),
        pytest.param({}, FULL_SCORE, [1, 0, 1, 1], 3, id="full score"),
        pytest.param({}, LONGEST, [0] * 7, 0, id="last round"),
        pytest.param({"max_len": 4}, FULL_SCORE, [1, 0, 1, -2], 3, id="max_len on a win"),
        pytest.param({"max_len": 4}, [*FULL_SCORE[:3], HINT], [1, 0, 1, -2], 2, id="max_len"),
    ],
)
def test_a_game_ends_on_exactly_its_last_move_and_then_stays(options, moves, rewards, score):
    env = dataclasses.replace(TINY, **options)
    states, outcomes = replay(env, DECK, [*moves, PLAY, 99])
    assert [outcome.reward[1] for outcome in outcomes] == [*rewards, 0, 0]
    assert [outcome.terminated for outcome in outcomes] == [False] * (len(moves) - 1) + [True] * 3
    assert not any(outcome.truncated or outcome.illegal.any() for outcome in outcomes)
    assert sum(outcome.team_reward for outcome in outcomes) == score
    assert support.metrics(env, states[-1])["score"] == score
    assert_same(states[-1], states[-3])


def test_a_finished_game_has_no_actor_and_only_the_no_op():
    final = replay(TINY, DECK, FULL_SCORE)[0][-1]
    assert not compiled(TINY.acting)(final).any()
    assert np.argwhere(support.legal_actions(TINY, final)).tolist() == [[0, 8], [1, 8]]


def test_metrics_tell_a_perfect_game_from_a_lost_one():
    won, lost = (
        support.metrics(TINY, replay(TINY, DECK, m)[0][-1]) for m in (FULL_SCORE, LAST_LIFE)
    )
    assert won == {"score": 3, "points": 3, "lives": 2, "perfect": 1, "lost": 0}
    assert lost == {"score": 0, "points": 2, "lives": 0, "perfect": 0, "lost": 1}


@pytest.mark.parametrize(
    ("options", "penalty"), [({}, 2), ({"bomb": -1}, 1), ({"bomb": 1}, 0), ({"max_len": 4}, 0)]
)
def test_the_penalty_is_the_score_lost_with_the_last_life(options, penalty):
    env = dataclasses.replace(TINY, **options)
    states, _ = replay(env, DECK, [*LAST_LIFE, PLAY])
    assert list(map(compiled(env.penalty), states, states[1:])) == [0, 0, 0, penalty, 0]


def test_max_len_at_the_longest_game_has_no_effect():
    assert (Hanabi().max_steps, Hanabi(max_len=89).max_steps) == (90, 89)
    assert Hanabi(max_len=1000).max_steps == 90
    # With no card to draw, a game ends by the rules on exactly its last possible move.
    env = Hanabi(colors=1, ranks=2, hand_size=2, max_information_tokens=0, max_len=2)
    assert env.longest_game == 2
    _, outcomes = replay(env, [0, 0, 0, 1], [PLAY, PLAY])
    assert [(outcome.reward[0], outcome.terminated) for outcome in outcomes] == [(1, 0), (0, 1)]


def expected_move(env, state, action):
    """The rule book in plain Python: (legal, kind, slot or target seat, hinted card ids)."""
    hands, mover = hands_of(env, state), int(state.mover)
    table = [("discard", slot, None) for slot in range(env.slots)]
    table += [("play", slot, None) for slot in range(env.slots)]
    ids = np.arange(env.max_score).reshape(env.colors, env.ranks)
    for groups in (ids, ids.T):
        seats = [(mover + places) % env.players for places in range(1, env.players)]
        table += [("hint", seat, set(group.tolist())) for seat in seats for group in groups]
    if 0 <= action < len(table):
        kind, index, cards = table[action]
        if kind == "hint":
            legal = int(state.tokens) > 0 and bool(cards & set(hands[index]))
        else:
            legal = kind == "play" or int(state.tokens) < env.max_information_tokens
        if legal:
            return True, kind, index, cards
    return False, "discard", 0, None


def assert_effect(env, before, after, drawn, kind, index, cards):
    hands, pile, stacks = hands_of(env, before), cards_in(env, before.pile), played(env, before)
    tokens, lives = int(before.tokens), int(before.lives)
    if kind == "hint":
        tokens -= 1
        slots = np.roll(after.hands, int(after.mover), 0)[index].tolist()
        field = 20 if len({card // env.ranks for card in cards}) == 1 else 25
        told = [slot >> field & 31 != 0 for slot in slots]
        assert all(told[slot] for slot, card in enumerate(hands[index]) if card in cards)
    else:
        card = hands[int(before.mover)].pop(index)
        hands[int(before.mover)] += drawn
        fits = card not in stacks and (card % env.ranks == 0 or card - 1 in stacks)
        (stacks if kind == "play" and fits else pile).append(card)
        lives -= kind == "play" and not fits
        tokens += kind == "discard" or (fits and card % env.ranks == env.ranks - 1)
    assert hands_of(env, after) == hands
    assert (cards_in(env, after.pile), played(env, after)) == (sorted(pile), sorted(stacks))
    assert (after.tokens, after.lives) == (min(tokens, env.max_information_tokens), lives)
    assert after.mover == (before.mover + 1) % env.players


@pytest.mark.parametrize("players", [2, 3, 4, 5])
def test_every_action_does_what_its_number_says_and_conserves_the_cards(players):
    env = Hanabi(players=players)
    states = jax.device_get(support.replay_trace(support.longest_trace(players))[0][:-1])
    no_tokens = states[5]._replace(tokens=np.int32(0))
    for state in [*states[:-3:12], no_tokens, *states[-3:]]:
        mask = np.asarray(support.legal_actions(env, state))[state.mover]
        drawn = cards_in(env, state.deck)[-1:]
        for action in [*range(-2, env.no_op + 3), 2**31 - 1, -(2**31)]:
            actions = np.where(np.arange(players) == state.mover, action, 1)
            after, outcome = jax.device_get(
                support.step_with(env, {"card": (*drawn, -1)[0]}, state, actions)
            )
            legal, *move = expected_move(env, state, action)
            assert legal == (0 <= action < len(mask) and mask[action])
            assert np.flatnonzero(outcome.illegal).tolist() == ([] if legal else [state.mover])
            assert_effect(env, state, after, drawn, *move)
            assert_conserved(env, after)


def test_nothing_but_illegal_actions_ends_the_game_without_a_penalty():
    states, outcomes = replay(TINY, DECK, [TINY.no_op] * 4)
    assert [outcome.terminated for outcome in outcomes] == [False, False, False, True]
    assert all(outcome.illegal.sum() == 1 and outcome.team_reward == 0 for outcome in outcomes)
    assert states[-1].lives == 2


@pytest.mark.slow
def test_plain_python_values_work_without_jit():
    state = TINY.reset_with({"hands": [[0, 1], [0, 2]], "start_player": 1})
    state, outcome = TINY.step_with({"card": 1}, state, [TINY.no_op, PLAY])
    assert hands_of(TINY, state) == [[0, 1], [2, 1]]
    assert outcome.reward.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("draws", "message"),
    [
        ({"hands": [[0, 1, 0, 2]]}, "shape"),
        ({"hands": [[2, 1], [0, 2]]}, "2 of card 2, but the game has 1"),
        ({"hands": [[3, 1], [0, 2]]}, "1 of card 3, but the game has 0"),
        ({"hands": [[0, 1], [0, 2]], "start_player": 2}, "start_player"),
    ],
)
def test_an_impossible_deal_is_refused(draws, message):
    with pytest.raises(jaxmarl_coop.UserError, match=message):
        TINY.reset_with(draws)


def assert_frequencies(samples, expected):
    """Each row of `samples` occurs as often as `expected` says, within five standard errors."""
    rows, counts = np.unique(samples, axis=0, return_counts=True)
    chances = np.array([expected(*row) for row in rows.tolist()])
    assert chances.sum() == pytest.approx(1)
    assert np.all(np.abs(counts - chances * len(samples)) < 5 * np.sqrt(chances * len(samples)))


def test_the_deal_the_first_seat_and_the_draw_are_uniform_and_independent():
    env = Hanabi(colors=2, ranks=2, hand_size=2, random_start_player=True)

    def start(key):
        deal_key, step_key = jax.random.split(key)
        state = env.reset(deal_key)
        after, _ = env.step(step_key, state, jnp.full(2, PLAY))
        hands = [env.labels(state, seat, "cards") for seat in range(2)]
        return jnp.hstack([state.mover, *hands, env.labels(after, state.mover, "cards")[-1]])

    def chance(seat, *cards):
        deck, result = support.all_cards(env), 1 / 2
        for card in cards:
            result *= deck.count(card) / len(deck)
            deck.remove(card)
        return result

    keys = jax.random.split(jax.random.key(0), 100_000)
    assert_frequencies(np.asarray(compiled(jax.vmap(start))(keys)), chance)


def test_keys_are_used_once_and_the_same_key_repeats():
    def begin(key):
        deal_key, step_key, symmetry_key = jax.random.split(key, 3)
        env = dataclasses.replace(TINY, colors=5, random_start_player=True)
        return env.step(step_key, env.reset(deal_key), PLAY), env.draw_symmetry(symmetry_key)

    with jax.debug_key_reuse(True):
        run = compiled(begin)
        first, again, other = (run(jax.random.key(seed)) for seed in (0, 0, 1))
    assert_same(first, again)
    assert not np.array_equal(first[0][0].hands, other[0][0].hands)


@pytest.mark.parametrize("env", [Hanabi(), Hanabi(players=3, random_start_player=True, max_len=9)])
def test_every_way_to_a_state_gives_the_same_types(env):
    def states(key):
        first = env.reset(key)
        given = env.reset_with({"hands": jnp.zeros_like(first.hands), "start_player": 1})
        after = env.step(key, first, 0)[0]
        shown = env.show_second_move(first, after, 1)
        seen = env.relabel(after, env.identity_symmetry())
        return first, given, after, env.step_with({"card": 0}, given, 0)[0], shown, seen

    first, *others = (
        [(leaf.shape, leaf.dtype, leaf.weak_type) for leaf in state]
        for state in jax.eval_shape(states, jax.random.key(0))
    )
    assert all(other == first for other in others)
    assert not any(weak for _, _, weak in first)


def test_a_batched_step_has_no_gather_scatter_sort_or_branch():
    env = Hanabi(players=3, random_start_player=True)

    def step(key, actions):
        state, _ = env.step(key, env.reset(key), actions)
        packed = env.observe_packed(state, env.mover(state), "canonical+grouped")
        return env.unpack(packed, "canonical+grouped"), env.legal_actions(state)

    keys = jax.random.split(jax.random.key(0), 4)
    program = str(jax.make_jaxpr(jax.vmap(step))(keys, np.zeros((4, 3), int)))
    assert "population_count" in program
    for name in ("gather", "scatter", "sort", "cond", "while", "scan", "dynamic_slice"):
        assert f" {name}[" not in program


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "players", "moves", "points", "score"),
    [
        ("hanabi", 2, (12.68, 0.08), 1.25, 0.0),
        ("hanabi", 5, (19.87, 0.08), 1.26, 0.002),
        ("hanabi-small", 2, (4.19, 0.04), 0.41, 0.001),
        ("hanabi-very-small", 2, (3.82, 0.04), 0.37, 0.028),
    ],
)
def test_random_play_has_the_reference_engines_averages(name, players, moves, points, score):
    env = jaxmarl_coop.make(name, players=players)

    def move(key, state):
        act_key, step_key = jax.random.split(jax.random.fold_in(key, state.moves_made))
        action = random_legal(act_key, env.seat_legal_actions(state, env.mover(state)))
        return env.step(step_key, state, action)[0]

    def play(key):
        deal_key, key = jax.random.split(key)
        state = env.reset(deal_key)
        state = jax.lax.while_loop(lambda s: env.acting(s).any(), lambda s: move(key, s), state)
        return state.moves_made, env.metrics(state)["points"], env.metrics(state)["score"]

    games = compiled(jax.vmap(play))(jax.random.split(jax.random.key(0), 4000))
    found = np.mean(games, axis=1)
    # Both sides are samples: the bounds are some four standard errors of the difference.
    assert found[0] == pytest.approx(moves[0], abs=7 * moves[1])
    assert found[1] == pytest.approx(points, abs=0.08)
    assert found[2] == pytest.approx(score, abs=0.03)


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize(
    "env",
    [
        Hanabi(3, 4, 2, 3, 40, 2, random_start_player=True, bomb=-1, observation="v0"),
        Hanabi(4, 2, 3, 1, 1, 4, max_len=7, bomb=1, observation="minimal+sad"),
    ],
)
def test_unusual_games_conform(env):
    assert jaxmarl_coop.check_env(env, views=["v0+grouped"]) is None


@pytest.mark.slow
def test_importing_the_game_loads_nothing_heavy_and_starts_no_backend():
    program = """
import sys, jax, jaxmarl_coop
import envs.hanabi.rule_based
from jaxmarl_coop.adapters.hle import Agent
env = jaxmarl_coop.make("hanabi")
env.observation_spec, env.feature_groups()
heavy = {"flax", "optax", "distrax", "matplotlib", "hanabi_learning_environment"}
assert not heavy & set(sys.modules), heavy & set(sys.modules)
jax.config.update("jax_num_cpu_devices", 3)  # An error once a backend has started.
assert len(jax.devices("cpu")) == 3
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
