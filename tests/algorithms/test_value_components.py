"""What DQN, Ape-X, Rainbow and PQN add to the value core, against values computed step by step."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from algorithms import apex, dqn, pqn, rainbow
from algorithms._q_learning.loss import sequence_losses
from algorithms._q_learning.mixers import Mixer
from algorithms._q_learning.q_function import QFunction, QNetworks
from jaxmarl_coop import UserError, evaluate, make, registry
from jaxmarl_coop.runner.machine import tree_bytes
from jaxmarl_coop.runner.run import resolve
from tests.algorithms.test_r2d2_loss import hyper
from tests.helpers import assert_same, raw, seeds_of
from tests.toy_games import Counter

KEY, GAMMA = jax.random.key(0), 0.9
NETWORK = {"games": 5, "rollout_length": 7, "hidden": [8], "head_gain": 1, "gamma": GAMMA}
SIZES = NETWORK | {"batch_size": 6, "capacity": 300, "warmup": 300, "gradient_steps": 1}
slow = pytest.mark.slow


@functools.cache
def stored(config, truncate=True):
    """The state after one update with no learning, and its rows. Games last 3 to 5 steps."""
    learner = dqn.build(Counter(length=5, spread=3, truncate=truncate), config)
    state = raw(jax.jit(lambda key: learner.update(learner.init(key))[0])(KEY))
    size = np.min(state.replay.size)
    cut = (lambda x: x[:, :size]) if config.independent else (lambda x: x[:size])
    return learner.spec, state, jax.tree.map(cut, state.replay.items)


def other(params):
    rng = np.random.default_rng(0)
    return jax.tree.map(lambda x: rng.normal(0, 0.5, x.shape).astype("f"), params)


def read(spec, params, rows):
    """The outputs [N, 2, ...] of both steps of each row, and their legal masks."""
    obs = rows.steps.observation.obs[:, :, 0]
    return raw(spec.network.apply(params, None, obs)[1]), np.arange(3) != obs[..., 1:2] % 3


def losses_of(spec, state, target, rows):
    losses = functools.partial(sequence_losses, QFunction(spec, Mixer(joint=False)), hyper(GAMMA))
    return jax.jit(losses)(QNetworks(state.model.params), QNetworks(target), rows)


@pytest.mark.parametrize("truncate", [True, False])
def test_a_row_adds_up_rewards_until_its_game_or_its_rollout_ends(truncate):
    _, _, rows = stored(apex.Config(**SIZES), truncate)
    (tag, later_tag), (time, later), (seat, later_seat) = rows.steps.observation.obs[:, :, 0].T
    left = 5 - np.round(tag * 2**20) % 3 - time
    assert (left > 0).all(), "the step that only shows a final observation is no row"
    assert len({*zip(tag, time, seat, strict=True)}) == len(tag) >= 5 * 6 * 3
    assert set(rows.span) == {1, 2, 3}
    first_game = np.isin(tag, tag[:15])
    np.testing.assert_array_equal(rows.span[first_game], np.minimum(left, 3)[first_game])

    paid = sum(GAMMA**k * (time + k + 1) * (k < rows.span) for k in range(3))
    np.testing.assert_allclose(rows.steps.reward[:, 0, 0], paid, rtol=1e-6)
    ended = rows.steps.terminated[:, 0, 0]
    np.testing.assert_array_equal(ended, (left == rows.span) & (not truncate))
    for now, then in ((tag, later_tag), (time + rows.span, later), (seat, later_seat)):
        np.testing.assert_array_equal(now[~ended], then[~ended])


def td_errors(spec, params, target, rows):
    (online, legal), (fixed, _) = read(spec, params, rows), read(spec, target, rows)
    q, target_q = online.advantage, fixed.advantage
    if spec.config.dueling:
        q, target_q = (
            x.value[..., None] + x.advantage - (x.advantage * legal).mean(-1, keepdims=True)
            for x in (online, fixed)
        )
    each = np.arange(len(q))
    best = np.where(legal, q if spec.config.double else target_q, -np.inf)[:, 1].argmax(-1)
    discount = GAMMA**rows.span * ~rows.steps.terminated[:, 0, 0]
    returns = rows.steps.reward[:, 0, 0] + discount * target_q[each, 1, best]
    return returns - q[each, 0, rows.steps.action[:, 0, 0]]


@pytest.mark.parametrize("module", [pytest.param(dqn, marks=slow), apex])
def test_the_loss_of_rows(module):
    spec, state, rows = stored(module.Config(**SIZES), False)
    target = other(state.model.params)
    result, error = (
        losses_of(spec, state, target, rows),
        td_errors(spec, state.model.params, target, rows),
    )
    huber = np.where(abs(error) < 1, error**2 / 2, abs(error) - 0.5)
    np.testing.assert_allclose(result.loss, huber, atol=1e-4)
    np.testing.assert_allclose(result.priority, abs(error), atol=1e-4)


@pytest.mark.parametrize("truncate", [True, False])
def test_apex_gives_new_rows_their_td_errors(truncate):
    spec, state, rows = stored(apex.Config(**SIZES), truncate)
    error = td_errors(spec, state.model.params, state.model.params, rows)
    np.testing.assert_allclose(state.replay.priority[: len(error)], abs(error), atol=1e-4)


def test_the_categorical_loss():
    config = rainbow.Config(**SIZES, atoms=7, value_min=-2, value_max=10)
    spec, state, rows = stored(config, False)
    target, atoms = other(state.model.params), np.linspace(-2, 10, 7)
    (online, legal), (fixed, _) = (read(spec, p, rows) for p in (state.model.params, target))
    expected = []
    for i, span in enumerate(rows.span):
        best = np.where(legal[i, 1], softmax(online.atom_logits[i, 1], -1) @ atoms, -99).argmax()
        discount, wanted = GAMMA**span * ~rows.steps.terminated[i, 0, 0], np.zeros(8)
        for atom, mass in zip(atoms, softmax(fixed.atom_logits[i, 1, best]), strict=True):
            below, part = divmod(
                np.clip(rows.steps.reward[i, 0, 0] + discount * atom + 2, 0, 12), 2
            )
            wanted[int(below) : int(below) + 2] += mass * np.array([1 - part / 2, part / 2])
        logits = online.atom_logits[i, 0, rows.steps.action[i, 0, 0]]
        expected.append(-wanted[:7] @ log_softmax(logits))
    result = losses_of(spec, state, target, rows)
    np.testing.assert_allclose(result.loss, expected, atol=1e-4)
    np.testing.assert_allclose(result.priority, expected, atol=1e-4)


@slow
def test_independent_seats_fill_buffers_of_their_own():
    whole = apex.build(Counter(), apex.Config(**SIZES, sharing="independent", sizes_per_seat=True))
    assert (whole.storage.capacity, whole.storage.batch_size) == (300, 6)
    _, state, rows = stored(apex.Config(**SIZES, sharing="independent"))
    assert state.replay.priority.shape == (3, 100)
    assert (rows.steps.observation.obs[..., 2].reshape(3, -1) == np.arange(3)[:, None]).all()


@slow
def test_apex_acts_with_a_copy_that_is_renewed_each_period():
    learner = apex.build(Counter(), apex.Config(**SIZES | {"warmup": 0}, acting_period=3))
    state, update, past = jax.jit(learner.init)(KEY), jax.jit(learner.update), []
    for i in range(8):
        past.append(state.model.params)
        assert_same(state.stale.online.network, past[i - i % 3])
        state, _ = update(state)
    assert not np.array_equal(*(jax.tree.leaves(params)[0] for params in past[-2:]))


@slow
def test_pqn_fits_lambda_returns_of_the_best_legal_values():
    """One seat of one game that ends on its fifth step, so the window's steps are known."""
    sizes = NETWORK | {"games": 1, "rollout_length": 5, "minibatch_size": 0}
    config = pqn.Config(**sizes, q_lambda=0.6, epsilon=0, epsilon_boost=0)
    learner = pqn.build(Counter(agents=1), config)
    state = jax.jit(learner.init)(KEY)
    obs = np.array([[state.actors.game.tag[0] / 2**20, time, 0] for time in range(5)], "f")
    q = raw(learner.spec.network.apply(state.model.params, None, obs)[1].advantage)
    best = np.max(q, axis=-1, where=np.arange(3) != obs[:, 1:2] % 3, initial=-np.inf)
    target = [5.0]
    for time in (3, 2, 1, 0):
        target.insert(0, time + 1 + GAMMA * (0.4 * best[time + 1] + 0.6 * target[0]))
    _, metrics = jax.jit(learner.update)(state)
    assert metrics["loss"] == pytest.approx(np.mean((np.array(target) - best) ** 2) / 2, rel=1e-5)


@pytest.mark.long
@slow
@pytest.mark.parametrize(
    ("module", "settings", "earns"),
    [
        (dqn, {"method": "vdn"}, 7),
        (dqn, {"method": "qmix", "mixer_width": 8}, 8),
        (pqn, {"method": "qmix", "mixer_width": 8, "sharing": "independent"}, 8),
    ],
)
def test_qmix_solves_the_two_step_game_that_a_sum_cannot(module, settings, earns):
    """Branch A pays 7, as in the QMIX paper. A sum values B at 6.5, and a mixer at its 8."""
    sizes = {"rollout_length": 4, "hidden": [32], "steps": 100_000, "lr": 5e-3}
    uniform = {"epsilons": [1], "gamma": 1, "huber_delta": 100}
    own = {"q_lambda": 0} if module is pqn else {"priority_exponent": 0, "capacity": 8192}
    env = make("two-step", x=7)
    learner = module.build(env, module.Config(**sizes, **uniform, **own, **settings))
    for policy in seeds_of(learner, 3)[0]:
        assert evaluate(env, policy, KEY, 250).score == earns


def test_a_hundred_thousand_pursuit_rows_take_under_40_mb():
    run = resolve("dqn", {"env": "pursuit", "capacity": 100_000})
    buffer = jax.eval_shape(dqn.build(run.env, run.config).init, KEY).replay
    assert len(buffer.priority) == 100_000
    assert tree_bytes(buffer) < 40e6


@pytest.mark.parametrize(
    ("name", "count"),
    [("ppo", 181_706), ("a2c", 181_706), ("impala", 181_706)]  # noqa: RUF005
    + [("dqn", 324_033), ("apex", 171_270), ("rainbow", 248_370)],
)
def test_the_studys_networks_have_its_parameter_counts(name, count):
    run = resolve(name, {"env": "pursuit", "preset": "paper"})
    network = registry.learner_module(name).build(run.env, run.config).spec.network
    assert tree_bytes(jax.eval_shape(network.init_params, KEY)) == 4 * count


def test_independent_seats_can_start_from_a_shared_policy_but_not_the_reverse():
    shared, own = (
        dqn.build(Counter(), dqn.Config(**SIZES, sharing=sharing))
        for sharing in ("shared", "independent")
    )
    one, each = (jax.eval_shape(learner.init, KEY) for learner in (shared, own))
    policy = other(shared.policy(one))
    started = own.warm_start(each._replace(model=other(each.model)), policy)
    for params in (started.model.params, started.target.network):
        assert_same(params, jax.tree.map(lambda x: jnp.stack([x] * 3), policy.params))
    with pytest.raises(UserError, match="sharing=independent, but this run has sharing=shared"):
        shared.warm_start(one, own.policy(each))
