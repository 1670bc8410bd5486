import numpy as np
import pytest

from jaxmarl_coop import UserError, registry

suite = pytest.importorskip("pettingzoo.test")
from jaxmarl_coop.adapters.pettingzoo import aec_env, parallel_env  # noqa: E402

pytestmark = [pytest.mark.peers, pytest.mark.filterwarnings("ignore::UserWarning")]
OPTIONS = {"pursuit": {"max_steps": 20}, "hanabi": {"players": 3}}


@pytest.mark.parametrize("name", registry.GAMES)
def test_pettingzoo_s_own_tests(name):
    options = OPTIONS.get(name, {})
    suite.api_test(aec_env(name, **options), num_cycles=60)
    suite.parallel_api_test(parallel_env(name, **options), num_cycles=60)


def test_turns_pay_the_score_and_a_seed_repeats_a_game():
    def play(seed):
        env, rng, totals = aec_env("tiny-hanabi", render_mode="ansi"), np.random.default_rng(0), {}
        env.reset(seed=seed)
        for agent in env.agent_iter():
            obs, reward, over, _, info = env.last()
            totals[agent] = totals.get(agent, 0) + reward
            env.step(None if over else rng.choice(np.flatnonzero(obs["action_mask"])))
        assert list(totals.values()) == [info["score"]] * 2
        return env.render()

    games = [play(seed) for seed in range(6)]
    assert play(3) == games[3]
    assert len(set(games)) > 1


@pytest.mark.parametrize("truncate", [False, True])
def test_a_time_limit_is_a_truncation_and_an_ending_a_termination(truncate):
    options = {"agents": 2, "length": 2, "truncate": truncate}
    env, ending = parallel_env("tests.toy_games:Counter", **options), (not truncate, truncate)
    env.reset(seed=0)
    agents = list(env.agents)
    for wanted in ((False, False), ending):
        terminations, truncations = env.step(dict.fromkeys(agents, 2))[2:4]
        assert [(terminations[x], truncations[x]) for x in agents] == [wanted] * 2
    assert not env.agents

    for turns, moves in ((False, 4), (True, 2)):
        env, seen = aec_env("tests.toy_games:Counter", turns=turns, **options), []
        env.reset(seed=0)
        for _ in env.agent_iter(max_iter=10):
            seen.append(env.last()[2:4])
            env.step(None if any(seen[-1]) else 2)
        assert seen == [(False, False)] * moves + [ending] * 2


def test_a_bad_action_is_refused_and_changes_nothing():
    env = parallel_env("hanabi", render_mode="ansi", players=3)
    with pytest.raises(UserError, match="call reset"):
        env.step({})
    env.reset(seed=0)
    before = env.render()
    for action in (0, -1, 99, 5.0, None, "5", True, [5, 6]):  # 0 discards, with all tokens in hand
        with pytest.raises(UserError, match=r"agent_0 must be one of \[5, 6"):
            env.step({"agent_0": action})
    with pytest.raises(UserError, match="unknown agent"):
        env.step({"agent_0": 5, "agent_7": 5})
    assert env.render() == before
    env = parallel_env("inventory")
    env.reset()
    with pytest.raises(UserError, match="finite"):
        env.step({x: env.action_space(x).sample() * np.nan for x in env.agents})
