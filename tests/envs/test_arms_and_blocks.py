"""The games of the conventions study, against recorded games and exact returns."""

import functools
import gzip
import itertools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs.arms import Arms
from envs.blocks import Blocks
from jaxmarl_coop import UserError, check_env, evaluate, make
from jaxmarl_coop.evaluation.players import players
from tests.helpers import DATA

KEY = jax.random.key(0)


@functools.cache
def recorded(name):
    with gzip.open(DATA / f"conventions_{name}.json.gz") as file:
        return json.load(file)


def one_hot_blocks(codes, turns):
    codes = np.asarray(codes)
    cells = np.eye(4)[codes[..., :-1]].reshape(*codes.shape[:-1], -1)
    return np.concatenate([cells, np.eye(turns + 1)[codes[..., -1]]], axis=-1)


def test_arms_replays():
    for entry in recorded("arms"):
        env = (
            Arms(human=True) if entry["human"] else Arms(entry["n"], entry["m"], entry["inverted"])
        )

        def play(row, env=env):
            return env.step_with({}, env.reset_with({"context": row[0]}), row[1:3])[1].team_reward

        rows = np.array(entry["games"])
        np.testing.assert_array_equal(jax.jit(jax.vmap(play))(rows), rows[:, 3])


@pytest.mark.parametrize("usual", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_blocks_replays(usual):
    def options(game):
        return game["side"], game["T"], game["inverted"], game["one_sided"]

    games = sorted(recorded("blocks")[:340] if usual else recorded("blocks")[340:], key=options)
    for same, group in itertools.groupby(games, options):
        env, own = Blocks(*same), list(group)
        goal, hidden, actions, obs, rewards = (
            np.array([game[key] for game in own])
            for key in ("goal", "hidden", "actions", "obs", "rewards")
        )

        def move(state, action, env=env):
            reached, outcome = env.step_with({}, state, jnp.full(2, action))
            return reached, (env.observe(state)[state.stage % 2], outcome.team_reward)

        def play(goal, hidden, actions, env=env, move=move):
            return jax.lax.scan(move, env.reset_with({"goal": goal, "hidden": hidden}), actions)[1]

        seen, paid = jax.device_get(jax.jit(jax.vmap(play))(goal, hidden, actions))
        np.testing.assert_array_equal(seen, one_hot_blocks(obs[:, :-1], env.turns))
        # The original pays on one more step, whose action it ignores.
        np.testing.assert_array_equal(paid, np.roll(rewards, -1, axis=1))
        if made := [i for i, game in enumerate(own) if game["partner"]]:
            tables = np.array([own[i]["partner"] for i in made])
            answer = jax.jit(jax.vmap(jax.vmap(env.table_action, (None, 0))))
            np.testing.assert_array_equal(answer(tables, seen[made, 1::2]), actions[made, 1::2])


@pytest.mark.slow
def test_one_colour_hanabi_replays():
    env = make("hanabi-one-color")
    step = jax.jit(env.step_with)
    look = jax.jit(lambda s: (env.observe(s)[env.mover(s)], env.legal_actions(s)[env.mover(s)]))
    for game in recorded("hanabi"):
        state, deck = (
            env.reset_with({"hands": np.reshape(game["deck"][:4], (2, 2))}),
            game["deck"][4:],
        )
        for obs, legal, move, reward in zip(
            game["obs"], game["legal"], game["move"], game["rewards"], strict=False
        ):
            seen, allowed = look(state)
            assert "".join(str(int(bit)) for bit in seen.tolist()) == obs
            assert np.flatnonzero(allowed).tolist() == legal
            state, outcome = step({"card": deck.pop(0) if move < 4 and deck else 0}, state, move)
            assert outcome.team_reward == reward
        assert outcome.terminated


def expected(env, starts, policies):
    """The exact mean return, by following every move. A policy maps a state to chances."""
    actions = np.arange(env.action_spec.n)
    pairs = np.array(list(itertools.product(actions, repeat=2)))
    pairs = np.stack([actions, actions], 1) if env.turn_based else pairs

    def value(state, left):
        if not left:
            return state.score
        chances = [policy(state) for policy in policies]
        weights = jnp.outer(*chances).ravel()
        if env.turn_based:
            weights = chances[(env.max_steps - left) % 2]
        values = jax.vmap(lambda pair: value(env.step_with({}, state, pair)[0], left - 1))(pairs)
        return jnp.where(jnp.isnan(weights[0]), values.max(), weights @ values)

    every = jax.vmap(lambda draws: value(env.reset_with(draws), env.max_steps))
    return float(jax.jit(every)(starts).mean())


def kinds(env):
    count, table = env.action_spec.n, jnp.asarray(env.hand_made(test=True)[1].table)
    return {
        "uniform": lambda state: jnp.full(count, 1 / count),
        "good": lambda state: env.good_actions(state) / env.good_actions(state).sum(),
        "table": lambda state: jax.nn.one_hot(
            env.table_action(table, env.observe(state)[1]), count
        ),
        "best": lambda state: jnp.full(count, jnp.nan),
    }


@pytest.mark.parametrize(
    ("env", "returns"),
    [(Arms(rules=2), (3 / 128, 1 / 8, 3 / 4)), (Arms(human=True), (5 / 48, 1 / 4, 2 / 3))],
)
def test_exact_returns_of_arms(env, returns):
    starts, of = {"context": np.arange(len(env.good))}, kinds(env)
    tables = ("uniform", "uniform"), ("uniform", "table"), ("good", "table")
    assert [expected(env, starts, [of[a], of[b]]) for a, b in tables] == pytest.approx(returns)


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize(
    ("inverted", "returns"),
    [
        (False, (20, 82555 / 23328, 85 / 27, 1115 / 108, 40 / 3)),
        (True, (20, 195755 / 23328, 865 / 108, 1085 / 108, 10 / 3)),
    ],
)
def test_exact_returns_of_blocks(inverted, returns):
    env, goals = Blocks(inverted=inverted), np.array(list(itertools.permutations(range(4), 2)))
    starts, of = {"goal": goals, "hidden": np.zeros((12, 2, 4))}, kinds(env)
    tables = "best table", "uniform uniform", "uniform table", "best uniform", "good table"
    found = [expected(env, starts, [of[name] for name in table.split()]) for table in tables]
    assert found == pytest.approx(returns, rel=1e-5)


@pytest.mark.parametrize("rules", range(5))
@pytest.mark.parametrize("inverted", [False, True])
def test_the_training_partners_of_arms_average_to_the_marginal(rules, inverted):
    env = Arms(rules=rules, inverted=inverted)
    _, chances = env.marginal()
    np.testing.assert_array_equal(np.eye(8)[[p.table for p in env.hand_made()]].mean(0), chances)
    assert np.abs(chances - 1 / 8).sum(axis=1).mean() == (24 + rules) / 16
    assert all(env.good[range(4), partner.table].all() for partner in env.hand_made(test=True))


def test_the_partners_of_blocks_are_the_nine_derangements():
    tables = [tuple(p.table) for test in (False, True) for p in Blocks().hand_made(test)]
    wanted = [p for p in itertools.permutations(range(4)) if all(map(int.__ne__, p, range(4)))]
    assert sorted(tables) == wanted


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ({}, {(0, 4)}),
        ({"red_sees": "half", "blue_sees": "either"}, {(2, 0), (2, 4)}),
        ({"side": 3, "blue_sees": "complement"}, {(4, 5)}),
    ],
)
def test_what_each_seat_sees_of_the_goal(options, counts):
    env = Blocks(**options)
    state = jax.device_get(jax.jit(jax.vmap(env.reset))(jax.random.split(KEY, 1500)))
    assert set(map(tuple, state.hidden.sum(-1))) == counts
    assert set(map(tuple, state.goal)) == set(itertools.permutations(range(env.cells), 2))
    assert env.blue_sees != "complement" or (state.hidden.sum(axis=1) == 1).all()


@pytest.mark.slow
def test_the_oracle_keeps_the_contract_and_a_table_has_a_name():
    check_env(Blocks(optimal_mask=True, turns=4, blue_sees="half"))
    env = Arms(rules=2, optimal_mask=True)
    assert evaluate(env, players(["random", "table-0167"], env), KEY).score == pytest.approx(
        0.75, abs=0.05
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Arms(rules=5), "must not exceed contexts"),
        (lambda: Arms(human=True).inverted_task(), "no inverted task"),
        (lambda: Arms(contexts=5).hand_made(), "only for contexts=4"),
        (lambda: Blocks(turns=3), "2, 4, 6 or 8"),
        (lambda: players(["table-0169"], Arms()), "4 entries from 0 to 7"),
        (lambda: players(["hand-made"], make("levers")), "needs a game with hand-made partners"),
    ],
)
def test_mistakes_are_refused(call, message):
    with pytest.raises(UserError, match=message):
        call()
