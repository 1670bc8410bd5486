"""The learner as a pure function: its bookkeeping, its schedules and its refusals."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from algorithms import r2d2
from algorithms._q_learning.exploration import epsilons
from algorithms.core.gradient import optimizer_of
from jaxmarl_coop import UserError, make
from jaxmarl_coop.runner.machine import tree_bytes
from jaxmarl_coop.runner.run import resolve
from tests.helpers import assert_same, raw
from tests.toy_games import Counter, Steering

KEY = jax.random.key(0)
SIZES = {"games": 5, "rollout_length": 7, "batch_size": 6, "capacity": 60, "width": 8}


@pytest.fixture(scope="module")
def compiled():
    config = r2d2.Config(**SIZES, gradient_steps=2, warmup=30, target_period=4, target_rate=1)
    learner, traces = r2d2.build(Counter(), config), []

    def update(state):
        traces.append(1)
        return learner.update(state)

    return learner, jax.jit(learner.init), jax.jit(update, donate_argnums=0), traces


def history(compiled, updates, **hyper):
    learner, init, update, _ = compiled
    state, states = init(KEY, learner.resolve_hyper(hyper)), []
    for _ in range(updates):
        state, _ = update(state)
        states.append(jax.tree.map(np.array, raw(state)))
    return states


def test_the_ratio_of_data_to_gradient_steps_is_a_setting(compiled):
    states = history(compiled, 5)
    assert compiled[0].steps_per_update == 35
    assert [state.replay.size for state in states] == [15, 30, 45, 60, 60]
    assert [state.model.gradient_steps for state in states] == [0, 2, 4, 6, 8]


def test_the_target_is_copied_at_each_multiple_of_its_period(compiled):
    states = history(compiled, 5)
    assert_same(states[2].target.network, states[0].model.params)
    assert_same(states[3].target.network, states[2].model.params)
    assert_same(states[4].target.network, states[2].model.params)
    assert not np.array_equal(*(jax.tree.leaves(states[i].model.params)[0] for i in (2, 4)))


def test_sampled_sequences_get_new_priorities_and_new_ones_the_largest(compiled):
    first, second, third = (state.replay.priority for state in history(compiled, 3))
    assert (first[:15] == 1).all()
    assert 1 <= (second[:30] != 1).sum() <= 12
    assert (third[30:45] == second.max()).any()


def test_one_trace_serves_every_update_and_every_traced_value(compiled):
    frozen, plain = history(compiled, 3, lr=0), history(compiled, 3)
    assert_same(frozen[0].model.params, frozen[2].model.params)
    assert_same(frozen[0].actors, plain[0].actors)
    assert len(compiled[3]) == 1
    with pytest.raises(UserError, match="'width'"):
        compiled[0].init(KEY, {"width": 3})


def test_schedules():
    config = r2d2.Config(
        steps=102_400,
        penalty_start=0.3,
        penalty_end=0.8,
        epsilons=(0.1,),
        boost_end=0.1,
        lr_end=0.2,
    )
    learner = r2d2.build(make("hanabi-small"), config)
    state = jax.eval_shape(learner.init, KEY)._replace(hyper=learner.resolve_hyper())
    for updates, epsilon, share, rate in (
        (0, 0.4, 0, 1),
        (5, 0.25, 0, 0.96),
        (55, 0.1, 0.5, 0.56),
        (200, 0.1, 1, 0.2),
    ):
        now = learner.schedule(state._replace(updates=jnp.int32(updates)))
        np.testing.assert_allclose(epsilons(config, now), [epsilon], atol=1e-6)
        np.testing.assert_allclose(now.penalty_share, share, atol=1e-6)
        adam, one = optimizer_of(learner.spec, now), jnp.ones(())
        change, _ = adam.update(one, adam.init(one), one)
        np.testing.assert_allclose(change, -config.lr * rate, rtol=1e-4)


def test_no_key_is_used_twice():
    settings = {"other_play": True, "boltzmann": True, "epsilon_per": "seat", "method": "vdn"}
    learner = r2d2.build(make("hanabi-small"), r2d2.Config(**settings))
    with jax.debug_key_reuse(True):
        state = jax.eval_shape(jax.jit(lambda key: learner.update(learner.init(key))[0]), KEY)
        with pytest.raises(jax.errors.KeyReuseError):
            jax.eval_shape(jax.jit(lambda s: (learner.update(s), learner.update(s))), state)


@pytest.mark.parametrize(("view", "most"), [("v0", 136), ("digest", 220)])
def test_hanabi_is_stored_packed(view, most):
    run = resolve("r2d2", {"env": "hanabi", "env.observation": view})
    steps = jax.eval_shape(r2d2.build(run.env, run.config).init, KEY).replay.items.steps
    assert tree_bytes(steps) / steps.action.size < most  # As floats, over 2,400 bytes.


def test_vdn_divides_the_sizes_by_the_seats():
    run = resolve("r2d2", {"env": "hanabi", "preset": "paper-vdn"})
    storage = r2d2.build(run.env, run.config).storage
    assert (storage.batch_size, storage.capacity, storage.spec.mover_only) == (64, 65_536, False)


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        (Steering(), {}, "discrete actions.*Steering"),
        (Counter(), {"stepping": "mover"}, "turn-based game, and Counter"),
        (Counter(), {"sad": True}, "sad needs.*Counter"),
        (Counter(), {"hide_action": True}, "hide_action needs.*Counter"),
        (Counter(), {"other_play": True}, "other_play needs.*Counter"),
        (Counter(), {"aux_weight": 1}, "aux_weight needs.*Counter"),
        (Counter(), {"penalty_end": 1}, "penalty_end needs.*Counter"),
        (Counter(), {"net": "equivariant"}, "net=equivariant needs.*Counter"),
        (Counter(), {"net": "publ-lstm"}, "net=publ-lstm needs.*Counter"),
        (make("hanabi"), {"aux_labels": "card"}, "Did you mean 'cards'"),
        (Counter(), {"method": "vdn", "stepping": "mover"}, "needs stepping=all"),
        (Counter(), {"warmup": 5000}, "must not exceed capacity"),
        (Counter(), {"capacity": 128}, "at least 192"),
        (Counter(), {"sequences": "rows"}, "net=lstm has a memory"),
        (Counter(), {"atoms": 5}, "atoms needs net=mlp"),
        (Counter(), {"noisy": 0.5}, "noisy needs net=mlp"),
        (Counter(), {"net": "mlp", "atoms": 5, "method": "vdn"}, "not categorical"),
        (Counter(), {"net": "mlp", "atoms": 5, "value_min": 20}, "value_min below value_max"),
        (Counter(), {"initial_priority": "acting", "sequences": "episodes"}, "needs sequences="),
        (Counter(), {"sharing": "independent", "stepping": "mover"}, "needs stepping=all"),
        (
            Counter(),
            {"method": "qmix", "state": "global"},
            "state needs a game with a global state.*Counter",
        ),
        (Counter(), {"sign_rewards": True, "penalty_end": 1}, "no penalty to phase in"),
        (Counter(), {"hidden": [1] * 33}, "at most 32 layers"),
    ],
)
def test_refusals_name_the_cause(env, settings, message):
    with pytest.raises(UserError, match=message):
        config = dataclasses.replace(r2d2.Config(), **settings)
        jax.eval_shape(r2d2.build(env, config).init, KEY)
