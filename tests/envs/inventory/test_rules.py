"""Both models, against recorded episodes, conservation laws and textbook optima."""

import gzip
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from envs.inventory import Inventory
from envs.inventory.demand import Distribution
from envs.inventory.groups import Groups, scaled
from envs.inventory.reference import deal
from jaxmarl_coop import UserError, check_env
from tests.envs.inventory.support import (
    KEY,
    assert_mean,
    episodes,
    game,
    random_game,
    static,
    uniform,
)
from tests.helpers import DATA

slow = pytest.mark.slow


@pytest.mark.parametrize("size", [6, *(pytest.param(n, marks=slow) for n in (12, 18, 24))])
@pytest.mark.parametrize("model", ["reference", "corrected"])
def test_recorded_episodes_replay(model, size):
    with gzip.open(DATA / f"inventory_{model}.json.gz") as file:
        recorded = [one for one in json.load(file)["episodes"] if one["network"] == size]
    assert recorded
    for target in {one.get("target", 0) for one in recorded}:
        env = Inventory(size, model, target, ending="season")
        own = [one for one in recorded if one.get("target", 0) == target]
        wanted = {k: np.array([one[k] for one in own]) for k in own[0]}

        def period(state, given, env=env):
            state, outcome = env.step_with(given[0], state, given[1])
            return state, (state, outcome, env.observe(state))

        def replay(*given, env=env, period=period):
            return env.observe(start := env.reset_with({})), jax.lax.scan(period, start, given)[1]

        draws = {name: wanted[name] for name in ("demand", "late")}
        first, (state, outcome, obs) = jax.jit(jax.vmap(replay))(draws, wanted["action64"] / 64)
        ours = state._asdict() | state.last._asdict()
        for name in ("order", "arrived", "profit", "on_hand", "backlog", "on_order"):
            np.testing.assert_array_equal(ours[name], wanted[name], name)
        np.testing.assert_array_equal(
            state.shipped, wanted.get("link_shipped", wanted.get("shipped"))
        )
        np.testing.assert_array_equal(state.totals.profit[:, -1], wanted["total_profit"])
        np.testing.assert_allclose(first, wanted["obs"][:, 0], atol=1e-4)
        np.testing.assert_allclose(obs, wanted["obs"][:, 1:], atol=1e-4)
        share = np.broadcast_to(wanted["profit"].mean(-1, keepdims=True), outcome.reward.shape)
        np.testing.assert_allclose(outcome.reward, wanted.get("reward", share), atol=1e-4)
        assert (outcome.terminated == (np.arange(50) == 49)).all()


LEVELS_24 = [
    31,
    25,
    37,
    35,
    17,
    30,
    23,
    23,
    11,
    22,
    31,
    26,
    19,
    8,
    11,
    25,
    9,
    18,
    3,
    21,
    17,
    16,
    24,
    16,
]
BEST_REFERENCE = [86, 25, 61, 17, 92, 14], [100, 25, 82, 17, 100, 18]


@pytest.mark.long
@slow
@pytest.mark.parametrize(
    ("options", "profits", "levels"),
    [
        ((6, "reference"), (-3494, -6216, -21837, 5083), BEST_REFERENCE),
        ((6, "reference", 10), (-2429, -5245, -21279, 6229), BEST_REFERENCE),
        ((12, "reference"), (-43572, -48339), None),
        ((18, "reference"), (-74185, -80351), None),
        ((24, "reference"), (-122798, -125789), None),
        ((6,), (-2805, -3526, -8263, 3065), ([20, 23, 29, 16, 16, 23], [24, 23, 29, 17, 17, 23])),
        ((12,), (-9502, -11020, None, 3246), ([28, 30, 27, 24, 1, 10, 20, 17, 22, 8, 8, 45],)),
        (
            (18,),
            (-16262, -18484, None, 3301),
            ([32, 29, 29, 32, 0, 20, 23, 21, 9, 9, 29, 37, 17, 3, 6, 18, 22, 20],),
        ),
        ((24,), (-23638, -26531, None, 2864), (LEVELS_24,)),
    ],
)
def test_the_profits_of_uniform_normal_idle_and_static_play(options, profits, levels):
    env = Inventory(*options, ending="season")
    shape = env.num_agents, 2
    keys = jax.random.split(KEY, (50, 2))
    fixed = static(env, *levels)(None) if levels else np.zeros(shape)
    rng, count = np.random.default_rng(0), 300
    drawn = rng.uniform(-1, 1, (count, 50, *shape)), rng.normal(size=(count, 50, *shape))

    @jax.jit
    @jax.vmap
    def profit(number, actions):
        def period(state, given):
            return env.step(jax.random.fold_in(given[0][0], number), state, given[1])[0], None

        return jax.lax.scan(period, env.reset(KEY), (keys, actions))[0].totals.profit

    for actions, expected in zip((*drawn, -1.0, fixed), profits, strict=False):
        if expected is not None:
            actions = np.broadcast_to(np.float32(actions), drawn[0].shape)
            assert_mean(profit(np.arange(count), actions), expected)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=slow) for seed in range(1, 4))])
def test_goods_are_conserved_on_any_network(seed):
    env = random_game(np.random.default_rng(seed), size=7 + 3 * seed)
    supply, nodes = env.supply, np.arange(env.num_agents)
    state = episodes(env, uniform(env), 16, lambda state: state)
    state = jax.tree.map(lambda x: x.astype(np.int64), state)
    leaves, enters = (supply.of_links(end)[:, None] == nodes for end in ("supplier", "receiver"))

    # What a node sold is what it lost and did not ship; it must be what its customers are owed.
    opening = np.broadcast_to(supply.of_nodes("initial"), state.on_hand[:, :1].shape)
    sold = (
        state.last.arrived
        - np.diff(state.on_hand, axis=1, prepend=opening)
        - state.shipped @ leaves
    )
    demand = state.last.demand - (np.diff(state.owed, axis=1, prepend=0) + state.shipped) @ leaves
    waiting = np.pad(state.waiting, ((0, 0), (1, 0), (0, 0)))[:, :-1]
    available = state.on_hand + state.shipped @ leaves + sold
    np.testing.assert_array_equal(sold, np.minimum(available, waiting + demand))

    made = state.shipped[..., supply.of_links("supplier") < 0].sum(-1)
    held = state.on_hand.sum(-1) + state.pipeline.sum((-2, -1))
    np.testing.assert_array_equal(opening.sum(-1) + np.cumsum(made - sold.sum(-1), axis=1), held)
    np.testing.assert_array_equal(state.backlog, state.waiting + state.owed @ leaves)
    np.testing.assert_array_equal(state.on_order, (state.owed + state.pipeline.sum(-1)) @ enters)
    assert (state.on_hand >= 0).all() and (state.on_hand <= supply.of_nodes("capacity")).all()
    assert (state.owed >= 0).all() and not (state.on_hand * state.backlog).any()
    assert state.shipped.any() and state.backlog.any()


@pytest.mark.parametrize(("level", "cost"), [(18, 3.0528), (19, 3.0112), (20, 3.1369)])
def test_the_newsvendor(level, cost):
    env = game({"shop": {"demand": {"poisson": 5}}}, [("outside", "shop", 2)], horizon=1100)
    costs = -episodes(env, static(env, [level]), 400)[:, 100:].mean(axis=1)
    assert_mean(costs, cost)
    assert costs.std() / 20 < 0.008


def clark_scarf(horizon):
    nodes = {"a": {"holding_cost": 1}, "b": {"holding_cost": 2}}
    nodes["c"] = {"holding_cost": 4, "backlog_cost": 20, "demand": {"poisson": 5}}
    return game(nodes, [("outside", "a", 2), ("a", "b", 1), ("b", "c", 1)], horizon)


def test_clark_and_scarfs_chain():
    env = clark_scarf(1100)
    assert_mean(-episodes(env, static(env, [17, 11, 15]), 400)[:, 100:].mean(axis=1), 30.845)


def test_splits_are_exact():
    groups = Groups(np.array([0, 1, -1, 1, 0, 1, 2]), 4)
    parts = groups.split(jnp.array([7, 10, 3, 9]), jnp.array([1, 5, 8, 3, 1, 7, 0]))
    assert parts.tolist() == [3, 3, 0, 2, 4, 5, 0]
    rng = np.random.default_rng(0)
    whole = rng.integers(1, 2 ** rng.integers(1, 31, 10**5))
    x, part = rng.integers(0, 10**6 + 1, 10**5), rng.integers(0, whole + 1)
    part[::7] = whole[::7]
    np.testing.assert_array_equal(scaled(*map(jnp.int32, (x, part, whole))), x * part // whole)


def test_the_original_finishes_a_round_after_the_stock_has_run_out():
    assert deal(jnp.int32(5), jnp.array([4, 4])).tolist() == [3, 3]
    assert deal(jnp.int32(7), jnp.array([1, 9, -2])).tolist() == [1, 6, 0]


def test_lost_sales_are_charged_once_and_late_goods_wait():
    shop = {"initial": 3, "price": 2, "unmet": "lost", "demand": {"constant": 5}}
    env = game({"shop": shop}, [("outside", "shop", 1)])
    state, seen, step = env.reset(KEY), [], jax.jit(env.step_with)
    for late in (0, 1, 0):
        state, outcome = step({"demand": [5], "late": [late]}, state, env.actions_for([[9, 9]]))
        seen.append((outcome.team_reward, state.backlog[0], state.last.arrived[0]))
    assert seen == [(2 * 3 - 2.5 * 2, 0, 0), (-2.5 * 5, 0, 0), (2 * 5 - 0.5 * 4, 0, 9)]
    assert env.metrics(state)["fill_rate"] == pytest.approx(8 / 15)


@pytest.mark.parametrize("model", ["corrected", "reference"])
def test_the_training_aid_depends_on_demand_alone(model):
    env = Inventory(model=model, net_of_demand=True)
    step = jax.jit(env.step_with)
    for action in (-1.0, 0.3):
        _, outcome = step({"demand": [1, 2, 4]}, env.reset(KEY), np.full((6, 2), action))
        assert outcome.team_reward - env.joint_reward(outcome) == pytest.approx(7 * (8 - 3), 1e-4)
    assert env.standard() == Inventory(model=model)


KINDS = {
    ("poisson", (5,)): stats.poisson(5),
    ("poisson", (90_000,)): stats.poisson(90_000),
    ("negative_binomial", (6, 9)): stats.nbinom(36 / 75, 6 / 81),
    ("uniform", (2, 5)): stats.randint(2, 6),
    ("normal", (2, 3)): stats.norm(1.5, 3),
    ("normal", (2, 0)): stats.randint(2, 3),
    ("poisson", (0,)): stats.randint(0, 1),
    ("constant", (7,)): stats.randint(7, 8),
}


def test_every_kind_of_demand_and_lateness_has_its_distribution():
    nodes = {f"n{i}": {"demand": {kind: list(numbers)}} for i, (kind, numbers) in enumerate(KINDS)}
    edges = [("outside", name, 1, {"late_prob": 0.3 * (name == "n0")}) for name in nodes]
    env = game(nodes, edges)
    demand, due, arrived = episodes(
        env,
        static(env, [100] * len(nodes)),
        200,
        lambda state: (state.last.demand, state.pipeline[0, 0], state.last.arrived[0]),
    )
    for drawn, (given, exact) in zip(demand.reshape(-1, len(nodes)).T, KINDS.items(), strict=True):
        ours = Distribution(*given)
        values = np.arange(ours.span[0], ours.span[1] + 1)
        np.testing.assert_allclose(ours.cumulative, exact.cdf(values), atol=1e-8)
        shares = np.searchsorted(np.sort(drawn), values, side="right") / len(drawn)
        assert np.abs(shares - ours.cumulative).max() < 0.02
    assert abs(np.corrcoef(demand[..., 0].ravel(), demand[..., 3].ravel())[0, 1]) < 0.04
    assert_mean((arrived[:, 1:] == 0)[due[:, :-1] > 0], 0.3)


@slow
@pytest.mark.parametrize(
    "options", [{"model": "reference"}, {"network": "seasonal", "ending": "season"}]
)
def test_conformance(options):
    check_env(Inventory(**options), games=4)


def test_wild_actions_are_clipped_or_flagged():
    env = Inventory()
    actions = np.tile([9.0, np.inf], (6, 1))
    actions[1, 0] = np.nan
    state, outcome = jax.jit(env.step)(KEY, env.reset(KEY), actions)
    assert state.last.order.tolist() == [70, 0, 70, 70, 70, 70]
    assert outcome.illegal.tolist() == [False, True, False, False, False, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": 7}, "unknown network or file '7'"),
        ({"network": "depot", "model": "reference"}, "only the built-in networks"),
        ({"target": 10}, "target belongs to model=reference"),
        ({"model": "reference", "horizon": 9}, "horizon belongs to model=corrected"),
        ({"network": "seasonal", "horizon": 105}, "longer than the 104 rows .* for evaluation"),
        ({"network": "{nodes"}, "begins like JSON"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        Inventory(**options)
