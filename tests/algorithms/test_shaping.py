"""A shaped reward is added to what a learner is paid, and fades out."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from algorithms import core, ppo
from jaxmarl_coop import UserError
from jaxmarl_coop.capabilities import PhasedPenalty
from tests.toy_games import Counter, Encouraged

KEY = jax.random.key(0)
SIZES = {"games": 1, "rollout_length": 2, "steps": 16, "hidden": [2], "reward_scale": 0.5}


@pytest.mark.parametrize(
    ("turns", "keys", "shaped"),
    [
        (False, {}, [[10, 20], [10, 20]]),
        (False, {"team_reward": True}, [[30, 30], [30, 30]]),
        (True, {}, [[30], [30]]),
    ],
    ids=["each seat its own", "the team's", "a lone mover the team's"],
)
def test_the_shaped_reward_falls_linearly_to_nothing(turns, keys, shaped):
    config = ppo.Config(shaping_end=0.5, **SIZES, **keys)
    learner = ppo.build(Encouraged(agents=2, turns=turns), config)
    state, played = jax.jit(lambda: learner.play(learner.init(KEY), KEY))()
    steps = core.without_last(played.steps)
    plain = np.broadcast_to([[1], [2]], np.shape(shaped))
    np.testing.assert_array_equal(steps.reward[:, 0], plain / 2)
    by_seat = jax.tree.map(lambda x: jnp.swapaxes(x, 1, 2), steps._replace(observation=None))
    for updates, end, left in ((0, 0.5, 1), (1, 0.5, 0.75), (4, 0.5, 0), (7, 0.5, 0), (0, 0, 0)):
        now = state._replace(updates=updates, hyper=state.hyper | {"shaping_end": end})
        paid, _ = core.reward_and_discount(by_seat, learner.schedule(now))
        np.testing.assert_allclose(paid, (plain + left * np.array(shaped)) / 2)


class Both(Encouraged, PhasedPenalty):
    def penalty(self, before, after):
        return jnp.float32(0)


@pytest.mark.parametrize(
    ("env", "keys", "message"),
    [
        (Counter(), {"shaping_end": 1}, "shaping_end needs.*Counter"),
        (Encouraged(), {"shaping_end": 1, "sign_rewards": True}, "no shaping to fade out"),
        (Both(), {}, "can phase only one"),
    ],
)
def test_shaping_that_cannot_be_done_is_refused(env, keys, message):
    with pytest.raises(UserError, match=message):
        ppo.build(env, ppo.Config(**keys))
