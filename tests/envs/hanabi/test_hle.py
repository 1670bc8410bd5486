"""Policies as agents of the reference engine."""

import dataclasses
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl_coop
from envs.hanabi import Hanabi
from envs.hanabi.play.match import Match, Record
from envs.hanabi.rule_based import RuleBased
from jaxmarl_coop import Policy, RandomPolicy, UserError
from jaxmarl_coop.adapters.hle import Agent, SearchAgent, engine_score
from tests.helpers import assert_same
from tests.jaxmarl_coop.search import support as searching

from . import support

FULL = Hanabi()


@dataclasses.dataclass(frozen=True)
class Hasher(Policy):
    """Its moves depend on every input that it has been given, on turn or not. It never plays a
    card while it has another move, so its games are long."""

    env: Hanabi
    view: str | None

    def init_memory(self):
        return jnp.uint32(1)

    def act(self, key, memory, obs, legal, acting, seat):
        inputs = jnp.hstack([jnp.round(obs * 1009), legal, acting, seat]).astype(jnp.uint32)
        weights = np.random.default_rng(0).integers(2**32, size=len(inputs), dtype=np.uint32)
        memory = memory * 31 + jnp.sum(inputs * weights)
        is_play = np.arange(len(legal)) // self.env.slots == 1
        liking = (memory * weights[: len(legal)] >> 8) + 1
        return memory, jnp.argmax(legal * jnp.where(is_play, 1, liking))


@pytest.fixture
def rl_env():
    return pytest.importorskip("hanabi_learning_environment.rl_env")


def play(engine, agents):
    """The first seat, the cards dealt and the moves of one game."""
    observations, done = engine.reset(), False
    first = observations["current_player"]
    while not done:
        seats = zip(agents, observations["player_observations"], strict=True)
        moves = [agent.act(observation) for agent, observation in seats]
        move = moves.pop(observations["current_player"])
        assert moves == [None] * len(moves)
        observations, _, done, _ = engine.step(move)
    history = [(item.player(), item.move()) for item in engine.state.move_history()]
    deck = [move.color() * 5 + move.rank() for seat, move in history if seat < 0]
    return first, deck, [engine.game.get_move_uid(move) for seat, move in history if seat >= 0]


@pytest.mark.peers
@pytest.mark.parametrize(
    ("players", "view", "shared", "engine_type"),
    [
        (2, "canonical+grouped", True, 1),
        (2, "v0+sad+hide_action", False, 1),
        (2, "minimal", True, 0),
        (2, "minimal", False, 1),
        (3, "seer+sad", True, 2),
    ],
)
def test_the_agent_moves_as_the_policy_does_in_our_game(rl_env, players, view, shared, engine_type):
    env = Hanabi(players=players)
    policy = Hasher(dataclasses.replace(env, observation=view), None)
    agents = [Agent(policy)] * players if shared else [Agent(policy) for _ in range(players)]
    config = {"observation_type": engine_type, "random_start_player": True, "seed": 1}
    engine = rl_env.HanabiEnv({**agents[0].config, **config})
    act = support.compiled(jax.vmap(policy.act, (None, 0, 0, 0, 0, 0)))
    seats = np.arange(players)
    for game in range(3):
        for agent in agents if game < 2 else []:  # A new game is noticed without a reset too.
            agent.reset({})
        first, deck, moves = play(engine, agents)
        memory = np.ones(players, np.uint32)
        for state, move in zip(support.replay(env, deck, moves, first)[0], moves, strict=False):
            obs, legal = support.observe(env, state, view), support.legal_actions(env, state)
            memory, actions = act(None, memory, obs, legal, seats == int(state.mover), seats)
            assert np.asarray(actions)[int(state.mover)] == move


@pytest.mark.peers
def test_engine_score_plays_the_games_of_an_agent(rl_env, monkeypatch):
    monkeypatch.setattr("envs.hanabi.hle._BATCH", 4)
    agent, scores = Agent(RuleBased(FULL)), []
    for seed in range(7, 13):
        engine = rl_env.HanabiEnv({**agent.config, "seed": seed})
        play(engine, [agent, agent])
        scores.append(engine.state.score())
    expected = np.mean(scores), np.std(scores, ddof=1) / np.sqrt(6)
    assert engine_score(RuleBased(FULL), 6, seed=7) == pytest.approx(expected)
    assert np.mean(scores) > 18


@pytest.mark.peers
@pytest.mark.parametrize(
    ("view", "config", "message"),
    [
        ("canonical", {"players": 3}, "players=2, but the engine's game has players=3"),
        ("canonical", {"colors": 4}, "colors=5"),
        ("canonical", {"ranks": 4}, "'ranks': 5"),
        ("canonical", {"hand_size": 4}, "hand_size"),
        ("canonical", {"max_information_tokens": 7, "max_life_tokens": 4}, "tokens=8"),
        ("v0", {"observation_type": 0}, "'observation_type': 1"),
        ("canonical", {"observation_type": 2}, "'observation_type': 1"),
        ("seer", {}, "'observation_type': 2"),
    ],
)
def test_another_game_is_refused_at_its_first_observation(rl_env, view, config, message):
    observations = rl_env.HanabiEnv({"players": 2, **config}).reset()
    with pytest.raises(UserError, match=message):
        Agent(Hasher(FULL, view)).act(observations["player_observations"][0])


@pytest.mark.peers
def test_an_illegal_move_never_reaches_the_engine(rl_env):
    class Discarder(RandomPolicy):
        def act(self, key, memory, obs, legal, acting, seat):
            return memory, jnp.int32(0)

    with pytest.raises(ValueError, match="chose action 0"):
        engine_score(Discarder(FULL), 1)
    with pytest.raises(ValueError, match="chose action 0"):
        play(rl_env.make(), [Agent(Discarder(FULL))] * 2)


def test_a_path_is_loaded(monkeypatch, tmp_path):
    saved = {str(tmp_path): RuleBased(FULL)}
    monkeypatch.setattr(jaxmarl_coop, "load_policy", saved.get)
    assert Agent(tmp_path).policy == Agent(str(tmp_path)).policy == RuleBased(FULL)


def test_mistakes_are_refused_without_the_engine():
    agent = Agent(RuleBased(FULL))
    with pytest.raises(UserError, match="hand_size=5"):
        agent.reset({"players": 2, "hand_size": 4})
    with pytest.raises(UserError, match="one seat's entry"):
        agent.act({"current_player": 0, "player_observations": []})
    with pytest.raises(UserError, match="plays Hanabi"):
        Agent(RandomPolicy(jaxmarl_coop.make("levers")))
    with pytest.raises(UserError, match="games must be at least 1"):
        engine_score(RuleBased(FULL), 0)


@pytest.mark.peers
@pytest.mark.slow
@pytest.mark.parametrize("table", [(2, True), pytest.param((3, False), marks=pytest.mark.long)])
def test_a_searching_agent_builds_our_own_record_from_the_engines_view(rl_env, table):
    blueprint = searching.blueprint_of(*table)
    env, agent = blueprint.env, SearchAgent(blueprint.policy, 0, searching.CONFIG, seats=[1])
    for seed in range(3):
        engine, kept = rl_env.HanabiEnv({**agent.config, "seed": seed}), []
        seen, done = engine.reset(), False
        while not done:
            moves = [agent.act(observation) for observation in seen["player_observations"]]
            kept += [agent._memories[1].record] * (seen["current_player"] == 1)
            seen, _, done, _ = engine.step(moves[seen["current_player"]])
        history = [(item.player(), item.move()) for item in engine.state.move_history()]
        deck = [move.color() * env.ranks + move.rank() for seat, move in history if seat < 0]
        deck += (Counter(support.all_cards(env)) - Counter(deck)).elements()
        moves = [engine.game.get_move_uid(move) for seat, move in history if seat >= 0]
        match = Match(Record(env, [], deck, moves), [blueprint.policy])
        assert_same(kept, searching.records_of(agent._team.blueprint, match, 1, kept[0].doubt))
    if env.players == 2:
        (plain, _), (searched, error) = engine_score(blueprint.policy, 60), agent.score(60)
        assert searched > plain + 2 * error


@pytest.mark.peers
@pytest.mark.slow
def test_a_searching_agent_refuses_a_game_with_a_turn_left_out(rl_env):
    agent = SearchAgent(searching.blueprint_of().policy, seats=[])
    engine = rl_env.HanabiEnv({**agent.config, "seed": 0})
    seen = engine.step(agent.act(engine.reset()["player_observations"][0]))[0]
    with pytest.raises(UserError, match="seat 1's observation once on every turn"):
        agent.act(seen["player_observations"][1])
    seen = engine.step(seen["player_observations"][1]["legal_moves"][-1])[0]
    with pytest.raises(UserError, match="seat 0's observation once on every turn"):
        agent.act(seen["player_observations"][0])
