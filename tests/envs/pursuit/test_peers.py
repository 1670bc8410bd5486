"""Live games beside PettingZoo's Pursuit, which chooses the start and the evaders' moves."""

import jax
import numpy as np
import pytest

from benchmarks import peers
from envs.pursuit import Pursuit

from .support import compiled

pytestmark = pytest.mark.peers

CROWDED = {"width": 4, "height": 7, "n_pursuers": 4, "n_evaders": 4, "obs_range": 5}
REWARDS = {"tag_reward": 0.25, "catch_reward": 2, "urgency_reward": -0.5, "shared_reward": False}


class Recorder:
    """Moves PettingZoo's evaders at random, and keeps the moves."""

    def __init__(self, rng):
        self.rng, self.moves = rng, []

    def act(self, _):
        self.moves.append(self.rng.integers(5))
        return self.moves[-1]


def cells(layer):
    return np.array([layer.get_position(i) for i in range(layer.n_agents())]).reshape(-1, 2)


@pytest.mark.parametrize(
    ("options", "seeds", "captures"),
    [
        ({"max_steps": 60}, 1, 0),
        (CROWDED | REWARDS | {"max_steps": 100}, 4, 4),
        (CROWDED | {"max_steps": 100, "surround": False}, 4, 4),
    ],
    ids=["default", "crowded", "no surround"],
)
def test_a_live_game_matches(options, seeds, captures):
    env = Pursuit(variant="pettingzoo", **options)
    if (peer := peers.peer_of(env)) is None:
        pytest.skip("pettingzoo or pygame is not installed")
    game, inner, rng = peer.game, peer.game.unwrapped.env, np.random.default_rng(0)
    reset, step = compiled(env)
    read = jax.jit(lambda state: (env.observe(state), env.global_state(state)))
    caught = 0
    for seed in range(seeds):
        obs, _ = game.reset(seed=seed)
        inner.evader_controller = recorder = Recorder(rng)
        state = reset(
            {"pursuers": cells(inner.pursuer_layer), "evaders": cells(inner.evader_layer)}
        )
        while game.agents:
            np.testing.assert_array_equal(read(state)[0], list(obs.values()))
            actions, recorder.moves = rng.integers(5, size=env.num_agents), []
            obs, reward, *ends, _ = game.step(dict(zip(game.agents, actions, strict=True)))
            moves = np.full(env.n_evaders, 4)
            moves[~inner.evaders_gone] = recorder.moves
            state, outcome = step({"evader_actions": moves}, state, actions)
            np.testing.assert_allclose(outcome.reward, list(reward.values()), rtol=0, atol=1e-6)
            np.testing.assert_array_equal(read(state)[1], game.state())
            flags = [{bool(outcome.terminated)}, {bool(outcome.truncated)}]
            assert [set(end.values()) for end in ends] == flags
        np.testing.assert_array_equal(read(state)[0], list(obs.values()))
        caught += inner.evaders_gone.sum()
    assert caught >= captures
