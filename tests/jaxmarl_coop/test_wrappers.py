import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_coop import AutoReset, Box, Discrete, Env, Outcome
from jaxmarl_coop.env import reset_if


class CountState(NamedTuple):
    count: jax.Array  # int32[], from 1, so that a blanked observation is not the first one
    deal: jax.Array  # f32[], drawn at reset
    noise: jax.Array  # f32[], drawn at the last step


@dataclasses.dataclass(frozen=True)
class Counting(Env[CountState]):
    """Shows its count, which is also the one legal action, and ends after three steps."""

    truncates: bool = True

    num_agents, max_steps = 2, 3
    observation_spec, action_spec = Box((1,)), Discrete(5)

    def reset(self, key):
        return CountState(jnp.int32(1), jax.random.uniform(key), jnp.float32(0))

    def step(self, key, state, actions):
        state = state._replace(count=state.count + 1, noise=jax.random.uniform(key))
        over = state.count == 4
        flags = over & (not self.truncates), over & self.truncates
        return state, Outcome(jnp.ones(2), *flags, jnp.float32(1), jnp.zeros(2, bool))

    def observe(self, state, view=None):
        return jnp.full((2, 1), state.count, jnp.float32)

    def legal_actions(self, state):
        return jnp.tile(jnp.arange(5) == state.count, (2, 1))

    def acting(self, state):
        return jnp.full(2, state.count < 4)

    def metrics(self, state):
        return {"score": state.count - 1.0}


@pytest.fixture(scope="module", params=[True, False], ids=["truncated", "terminated"])
def stream(request):
    """The game, and seven steps of its wrapper: (state, outcome, reached), stacked in time."""
    env = Counting(truncates=request.param)
    wrapped = AutoReset(env)

    def step(state, key):
        result = wrapped.step(key, state, jnp.zeros(2, jnp.int32))
        return result[0], result

    start, keys = wrapped.reset(jax.random.key(0)), jax.random.split(jax.random.key(1), 7)
    return env, *jax.lax.scan(step, start, keys)[1]


def test_the_final_observation_and_score_are_kept(stream):
    env, _, _, reached = stream
    assert jax.vmap(env.observe)(reached)[:, 0, 0].tolist() == [2, 3, 4, 2, 3, 4, 2]
    assert jax.vmap(env.metrics)(reached)["score"].tolist() == [1, 2, 3, 1, 2, 3, 1]


def test_the_next_observation_and_mask_are_those_of_a_new_game(stream):
    env, states, _, _ = stream
    counts = [2, 3, 1, 2, 3, 1, 2]
    assert jax.vmap(env.observe)(states)[:, 0, 0].tolist() == counts
    assert jax.vmap(env.legal_actions)(states)[:, 0].argmax(axis=-1).tolist() == counts
    assert jax.vmap(env.acting)(states).all()


def test_the_two_flags_stay_apart_and_the_last_reward_is_paid(stream):
    env, _, outcomes, _ = stream
    ends = np.arange(7) % 3 == 2
    np.testing.assert_array_equal(outcomes.truncated, ends & env.truncates)
    np.testing.assert_array_equal(outcomes.terminated, ends & (not env.truncates))
    assert outcomes.team_reward.tolist() == [1] * 7


def test_each_game_has_its_own_deal_from_a_key_that_the_step_did_not_use(stream):
    _, states, _, reached = stream
    assert np.unique(reached.deal, return_inverse=True)[1].max() == 2
    assert states.deal[2] != reached.noise[2]


def test_only_finished_games_of_a_batch_restart():
    env, keys = Counting(), jax.random.split(jax.random.key(0), 3)
    states = jax.vmap(env.reset)(keys)._replace(count=jnp.array([2, 4, 3]))
    after = jax.vmap(reset_if, (None, 0, 0, 0))(env, keys, states, states.count == 4)
    assert after.count.tolist() == [2, 1, 3]
