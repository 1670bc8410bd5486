"""Games recorded from the two originals replay exactly."""

import functools
import gzip
import json
import zlib

import jax
import numpy as np
import pytest

from envs.pursuit import Pursuit
from tests.helpers import DATA

from .support import VARIANTS, compiled


def recorded(variant):
    return json.loads(gzip.decompress((DATA / f"pursuit_{variant}.json.gz").read_bytes()))


EPISODES = {
    f"{variant}-{episode['name']}": (variant, episode)
    for variant in VARIANTS
    for episode in recorded(variant)["episodes"]
}


@functools.partial(jax.jit, static_argnums=0)
def read(env, state):
    return env.observe(state), *env.positions(state), env.metrics(state)


def digits(lines):
    return np.array([list(map(int, line)) for line in lines])


def replay(env, episode):
    """The outcomes of the T steps, and what the T + 1 states show."""
    reset, step = compiled(env)
    draws = {name: np.array(episode[name]) for name in ("pursuers", "evaders")}
    if "memory" in episode:
        draws["memory"] = np.reshape(episode["memory"], (-1, 2, env.obs_range, env.obs_range))
    state = reset(draws)
    outcomes, shown = [], [read(env, state)]
    moves = zip(digits(episode["actions"]), digits(episode["evader_actions"]), strict=True)
    for actions, evader_actions in moves:
        state, outcome = step({"evader_actions": evader_actions}, state, actions)
        outcomes.append(outcome)
        shown.append(read(env, state))
    return (jax.tree.map(lambda *x: np.array(x), *steps) for steps in (outcomes, shown))


def counts_in(env, obs):
    """uint8[T + 1, N, 3 * R * R], once the scale and the identity entry are checked."""
    if env.variant == "pettingzoo":
        np.testing.assert_array_equal(obs, obs.astype(np.uint8))
        return obs.astype(np.uint8).reshape(*obs.shape[:2], -1)
    counts = np.round(10 * obs[..., :-1])
    np.testing.assert_allclose(obs[..., :-1], counts / np.float32(10), rtol=2e-7)
    assert np.allclose(obs[..., -1], np.arange(env.num_agents) / env.num_agents, 2e-7, 0)
    return counts.astype(np.uint8)


@pytest.mark.parametrize(("variant", "episode"), EPISODES.values(), ids=EPISODES)
def test_a_recorded_game_replays(variant, episode):
    env = Pursuit(variant=variant, **episode["config"])
    outcomes, (obs, pursuers, evaders, metrics) = replay(env, episode)
    counts, rewards = counts_in(env, obs), np.array(episode["rewards"])

    assert [zlib.crc32(step.tobytes()) for step in counts] == episode["obs_crc"]
    for snapshot in episode["snapshots"]:
        for name, found in (("pursuers", pursuers), ("evaders", evaders), ("obs", counts)):
            np.testing.assert_array_equal(found[snapshot["t"]], snapshot[name])
    np.testing.assert_allclose(outcomes.reward, rewards, rtol=0, atol=1e-6)
    np.testing.assert_allclose(outcomes.team_reward, rewards.sum(1), rtol=0, atol=1e-5)
    np.testing.assert_allclose(metrics["score"][1:], rewards.sum(1).cumsum(), rtol=0, atol=1e-4)
    np.testing.assert_array_equal(env.n_evaders - metrics["captures"][1:], episode["n_alive"])
    for flag in ("terminated", "truncated"):
        assert getattr(outcomes, flag).tolist() == [False] * (len(rewards) - 1) + [episode[flag]]
    assert not outcomes.illegal.any()


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_defaults_are_the_originals(variant):
    config = EPISODES[f"{variant}-random"][1]["config"]
    assert len(config) == 12
    assert Pursuit(variant=variant) == Pursuit(variant=variant, **config)
