"""Continuous actions whose bounds are open, or differ from axis to axis."""

import dataclasses

import jax
import numpy as np
import pytest

from algorithms import ppo
from jaxmarl_coop import Box, RandomPolicy, UserError, evaluate, load_policy, save_policy
from jaxmarl_coop.exploration import into_box
from tests.helpers import train_each
from tests.toy_games import Crane, Steering

KEY, INF, LARGEST = jax.random.key(0), float("inf"), float(np.finfo("f").max)


@pytest.mark.parametrize(
    ("bounds", "low", "high"),
    [
        ((), -1, 1),
        ((5.0, INF), 5, 6),
        ((-INF, 3.0), -1, 3),
        ((-LARGEST, LARGEST), -1, 1),
        (([0, -INF], [4, -2]), [0, -3], [4, -2]),
    ],
)
def test_random_actions_are_finite_and_fill_their_range(bounds, low, high):
    policy = RandomPolicy(type("Game", (Steering,), {"action_spec": Box((2,), *bounds)})())
    act = jax.vmap(lambda key: policy.act(key, (), None, None, True, 0)[1])
    actions = np.asarray(jax.jit(act)(jax.random.split(KEY, 1000)))
    assert ((actions >= low) & (actions <= high)).all()
    np.testing.assert_allclose(actions.min(axis=0), low, atol=0.05)
    np.testing.assert_allclose(actions.max(axis=0), high, atol=0.05)


def test_a_draw_is_scaled_on_the_closed_axes_and_clipped_on_all():
    draws = np.array([[0.5, 0.5, 7, 7], [-9, 9, -9, -9]], "f")
    wanted = [[0.5, 17.5, 7, 7], [-1, 20, 5, -9]]
    np.testing.assert_array_equal(into_box(draws, Crane().action_spec), wanted)


def test_boxes_are_equal_and_hashed_by_their_bounds():
    box = Box((3, 2), np.array([0, 1]), 4)
    assert {box} == {Box((3, 2), [[0.0, 1.0]] * 3, np.float32(4))}
    assert box != Box((3, 2), [0, 2], 4)
    with pytest.raises(UserError, match=r"shape \(3, 2\) cannot have a high of shape \(3,\)"):
        Box((3, 2), 0, [1, 2, 3])


@pytest.mark.slow
def test_ppo_finds_the_optimum_of_every_axis_and_stays_within_its_bounds(tmp_path):
    sizes = {"games": 64, "rollout_length": 4, "hidden": [8], "minibatch_size": 64}
    learner = ppo.build(Crane(), ppo.Config(**sizes, steps=60_000, lr=1e-2))
    for state in train_each(learner):
        save_policy(learner.policy(state), tmp_path / "policy")
        policy = dataclasses.replace(load_policy(tmp_path / "policy"), greedy=True)
        # An axis that learned nothing would cost at least 0.5.
        assert -0.3 < evaluate(policy.env, policy, KEY, 10).score <= 0
