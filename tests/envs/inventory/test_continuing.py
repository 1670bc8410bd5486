"""A business that goes on: its accounts, what it sees, and the costs of real orders."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs.inventory import Inventory
from envs.inventory.flows import echelons, unit_values
from envs.inventory.forecast import RATES, Forecast
from envs.inventory.state import state_from
from jaxmarl_coop import UserError
from tests.envs.inventory.support import KEY, episodes, game, static, uniform

SHOP = {"price": 10, "unit_cost": 1, "demand": {"constant": 5}}
TWO_SUPPLIERS = [
    ("outside", "depot", 1, {"unit_cost": 2}),
    ("depot", "shop", 1, {"share": 3, "fixed_cost": 7}),
    ("outside", "shop", 2, {"unit_cost": 6}),
]


def test_the_horizon_is_a_truncation_and_no_view_shows_the_time():
    env = Inventory()
    first = env.reset(KEY)
    last = first._replace(time=jnp.int32(49))
    for view in (None, "plan"):
        np.testing.assert_array_equal(env.observe(first, view), env.observe(last, view))
    _, outcome = jax.jit(env.step)(KEY, last, np.zeros((6, 2)))
    assert outcome.truncated and not outcome.terminated


def test_emptying_the_chain_gains_only_in_a_season():
    def profit(ending, last_order):
        shop = SHOP | {"initial": 15, "unit_cost": 6, "holding_cost": 0}
        env = game({"shop": shop}, [("outside", "shop", 3)], 10, ending)
        levels = np.where(np.arange(10) <= last_order, 20, 0)[:, None, None] * np.ones((1, 2))

        def period(state, levels):
            return env.step(KEY, state, env.actions_for(levels))[0], None

        return jax.lax.scan(period, env.reset(KEY), levels)[0].totals.profit

    assert profit("continuing", 9) == profit("continuing", 6) == 50 * (10 - 6)
    assert profit("season", 6) == profit("season", 9) + 3 * 5 * 6


def test_the_two_endings_differ_by_the_value_of_the_goods_in_the_chain():
    envs = [Inventory("depot", ending=ending) for ending in ("continuing", "season")]
    going_on, season = (episodes(env, uniform(env), 8, lambda state: state) for env in envs)
    np.testing.assert_array_equal(going_on.on_hand, season.on_hand)
    gained = season.position + season.waiting - envs[0].supply.of_nodes("initial")
    wanted = season.totals.profit + gained @ np.array([2, 2.3, 2.3, 2.3, 2.225])
    np.testing.assert_allclose(going_on.totals.profit, wanted, rtol=1e-4, atol=0.1)

    metrics = envs[0].metrics(jax.tree.map(lambda x: x[0, -1], going_on))
    assert metrics["profit_per_period"] == pytest.approx(going_on.last.profit[0, 13:].sum() / 39)
    assert metrics["closing_stock"] == season.on_hand[0, -1].sum() + season.pipeline[0, -1].sum()


@pytest.mark.parametrize(("ending", "cost"), [("season", 9 + 3 * 6), ("continuing", 1.0 * 3)])
def test_orders_cost_what_their_edges_say(ending, cost):
    """Of 9 units 6 come from the depot at 3 each and 3 from outside at 7, where 4 is the mean."""
    nodes = {"depot": {"initial": 6}, "shop": SHOP | {"fixed_cost": 20}}
    env = game(nodes, TWO_SUPPLIERS, ending=ending)
    np.testing.assert_allclose(unit_values(env.supply)[0], [2, 4])
    step = jax.jit(env.step_with)
    for level, wanted in ((9, -20 - 7 - cost), (0, 0)):
        state, _ = step({"demand": [0]}, env.reset(KEY), env.actions_for([[0, 0], [level] * 2]))
        assert state.last.profit[1] == wanted


@pytest.mark.parametrize(
    ("position", "level", "by_link"),
    [
        (10, 10, [0, 0]),
        (10, 11, [12, 6]),  # The least order of 14 takes three packs.
        (10, 29, [18, 6]),
        (0, 60, [30, 12]),  # max_order leaves room for seven packs,
        (40, 60, [12, 6]),  # the capacity for three,
        (43, 60, [0, 0]),  # and here for no order at all.
    ],
)
def test_orders_come_in_whole_packs_that_fit(position, level, by_link):
    limits = {"initial": position, "capacity": 60, "max_order": 45, "min_order": 14, "pack_size": 6}
    env = game({"depot": {}, "shop": SHOP | limits}, TWO_SUPPLIERS)
    ordered, new = env.rules.orders(env.reset(KEY), env.actions_for([[0, 0], [level] * 2]))
    assert new[1:].tolist() == by_link and ordered[1] == sum(by_link)
    assert Inventory(env.self_contained().network) == env


def test_a_node_that_could_never_order_is_refused():
    with pytest.raises(UserError, match="no order below 120, which exceeds capacity=100"):
        game({"shop": SHOP | {"min_order": 70, "pack_size": 60}}, [("outside", "shop", 1)])


def test_a_forecast_is_a_weighted_mean_of_the_demand_so_far():
    forecast, demands = Forecast.before_first(np.array([99.0])), [4, 10, 7]
    for demand in demands:
        forecast = forecast.after(jnp.array([demand]))
    wanted = [np.average(demands, weights=(1 - rate) ** np.arange(3)[::-1]) for rate in RATES]
    np.testing.assert_allclose(forecast.demand[0], wanted, 1e-6)


def test_a_node_sees_its_echelon():
    env = game({"depot": {}, "shop": SHOP}, TWO_SUPPLIERS)
    np.testing.assert_array_equal(echelons(env.supply), [[1, 0.75], [0, 1]])
    goods = {"stock": [0, 2], "waiting": [0, 0], "owed": [0, 6, 0], "sales": [[8]]}
    state = state_from(env.supply, pipeline=[[20, 0], [3, 0], [0, 1]], **goods)
    depot = (env.observe(state)[0] + 1) / 2 * np.array([100] * 4 + [175] * 2 + [100] * 6)
    np.testing.assert_allclose(depot, [0, 6, 20, 14, 9, 23, 6, 6, 6, 6, 20, 0], atol=1e-4)


@pytest.mark.parametrize("ending", ["continuing", "season"])
def test_a_state_is_rebuilt_from_what_a_business_knows(ending):
    env = Inventory("depot", ending=ending)
    states = jax.tree.map(lambda x: x[0], episodes(env, uniform(env), 8, lambda state: state))
    state = jax.tree.map(lambda x: x[20], states)
    rebuilt = state_from(
        env.supply,
        stock=state.on_hand,
        waiting=state.waiting,
        owed=state.owed,
        pipeline=state.pipeline,
        sales=states.last.demand[:21, env.supply.retailers],
        last_orders=state.shipped + state.owed - states.owed[19],
        period=21,
    )
    for view in (None, "plan"):
        np.testing.assert_allclose(env.observe(rebuilt, view), env.observe(state, view), atol=1e-4)


def test_the_training_aid_charges_nothing_for_the_wait_of_a_payment():
    env = game({"shop": SHOP}, [("outside", "shop", 2)], horizon=6)
    aided = Inventory(env.network, net_of_demand=True)

    def period(state, _):
        state, outcome = aided.step(KEY, state, static(env, [15])(None))
        return state, (outcome.reward[0], outcome.team_reward)

    rewards, profits = jax.lax.scan(period, env.reset(KEY), length=4)[1]
    assert rewards.tolist() == [-2.5 * 5, -2.5 * 10, 0, 0]
    assert profits.sum() == rewards.sum() + 20 * 9


@pytest.mark.parametrize(
    ("options", "periods"),
    [((6,), 12), ((24,), 21), (("seasonal",), 13), ((24, "corrected", 0, 0, 0, "season", 9), 4)],
)
def test_the_warm_up_covers_the_longest_route(options, periods):
    assert Inventory(*options).supply.warm_up == periods
