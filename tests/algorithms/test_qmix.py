"""QMIX's loss on the sequences that replay stores, against the same sums done in NumPy."""

import jax
import numpy as np
import pytest

from algorithms import qmix
from algorithms._q_learning.loss import sequence_losses
from algorithms._q_learning.q_function import QNetworks
from tests.algorithms.test_r2d2_loss import hyper
from tests.algorithms.test_value_components import other
from tests.helpers import raw
from tests.toy_games import Counter

GAMMA, SEATS, WIDTH = 0.9, 3, 4
SIZES = {"games": 5, "rollout_length": 7, "batch_size": 4, "capacity": 60, "warmup": 60}


def mixed(params, values, state):
    """The team's value from f32[seats] values and the f32[features] state."""
    one, two = params["params"]["Dense_0"], params["params"]["Dense_1"]
    made = np.maximum(state @ one["kernel"] + one["bias"], 0) @ two["kernel"] + two["bias"]
    *first, first_bias, second = made[:-1].reshape(SEATS + 2, WIDTH)
    hidden = values @ np.abs(1 + np.array(first)) + first_bias
    hidden = np.where(hidden > 0, hidden, np.expm1(np.minimum(hidden, 0)))
    return np.mean(hidden * np.abs(1 + second)) + made[-1]


@pytest.mark.parametrize(("sequences", "truncate"), [("windows", True), ("episodes", False)])
def test_each_step_is_mixed_in_its_own_state_and_each_target_by_the_target_mixer(
    sequences, truncate
):
    """Games last 3 to 5 steps, and each observation tells its game and its time."""
    network = {"net": "ffwd", "width": 8, "mixer_width": WIDTH, "dueling": False}
    config = qmix.Config(**SIZES, **network, sequences=sequences, n_step=2, gradient_steps=1)
    learner = qmix.build(Counter(SEATS, length=5, spread=3, truncate=truncate), config)
    state = raw(jax.jit(lambda key: learner.update(learner.init(key))[0])(jax.random.key(0)))
    batch = jax.tree.map(lambda x: x[: state.replay.size], state.replay.items)
    online = other(QNetworks(state.model.params, state.mixer.params))
    target = jax.tree.map(lambda x: 0.2 - x, online)

    @jax.jit
    def run(batch):
        spec, obs = learner.spec, batch.steps.observation.obs
        memory = np.zeros((*obs.shape[:-1], 0), "f")
        q = [spec.network.apply(own, memory, obs)[1].advantage for own, _ in (online, target)]
        return q, sequence_losses(learner.q, hyper(GAMMA), online, target, batch)

    (q, target_q), result = raw(run(batch))
    obs, action, seats = batch.steps.observation.obs, batch.steps.action, np.arange(SEATS)
    time, length = obs[:, :, 0, 1], 5 - obs[:, :, 0, 0] * 2**20 % 3

    def value(row, step):
        best = np.where(np.arange(3) != time[row, step] % 3, q[row, step], -np.inf).argmax(-1)
        return mixed(target[1], target_q[row, step, seats, best], obs[row, step].ravel())

    def returns(row, step, moves):
        reward = time[row, step] + 1
        ends = reward == length[row, step]
        if ends and not truncate:
            return reward
        if ends or moves == 1 or step + 2 == obs.shape[1]:
            return reward + GAMMA * value(row, step + 1)
        return reward + GAMMA * returns(row, step + 1, moves - 1)

    played, wanted = batch.steps.observation.valid[:, :-1, 0], np.zeros(result.td_error.T.shape)
    assert (time + 1 == length)[:, :-1][played].sum() >= 5 and not played.all()
    for row, step in np.argwhere(played):
        chosen = q[row, step, seats, action[row, step]]
        wanted[row, step] = returns(row, step, 2) - mixed(online[1], chosen, obs[row, step].ravel())
    np.testing.assert_allclose(result.td_error.T, wanted, rtol=1e-4, atol=1e-3)
