"""The baselines against known optima, and what `eval` concludes from them."""

import io

import jax
import numpy as np
import pytest
from scipy import stats

from algorithms import ppo
from envs.inventory import Inventory
from envs.inventory.baselines import Rule
from envs.inventory.commands.comparison import Comparison
from envs.inventory.commands.fixed_policy import rule_policy
from envs.inventory.commands.intervals import estimate, evaluation
from envs.inventory.commands.searching import rules_for, search_baseline
from jaxmarl_coop import evaluate, load_policy, load_preset, save_policy
from jaxmarl_coop.cli._players import score_as_data
from jaxmarl_coop.evaluation import rollout, summarize
from jaxmarl_coop.runner.evaluators import allowing_for_data, over_seeds, score_interval
from tests.envs.inventory.support import KEY, game
from tests.helpers import SEEDS, train_each

ONE_SHOP = [("outside", "shop", 1)]


def searched(env, rule, rounds=60):
    found = search_baseline(env, rule, SEEDS[0], rounds, io.StringIO())
    return found, evaluate(env.standard(), found.policy, KEY).metrics


@pytest.mark.slow
def test_echelon_base_stock_reaches_the_optimum_of_a_serial_chain():
    found, metrics = searched(Inventory("serial"), "echelon")
    assert -metrics["profit_per_period"] == pytest.approx(21.31, 0.01)
    assert found.columns["s"] == found.columns["S"]


def exact_cost(s, level, mean, lead_time, fixed, holding, backlog):
    """The long-run cost of ordering up to `level` below `s`, by the renewal-reward theorem."""
    positions, demand = np.arange(level, s - 1, -1), np.arange(200)
    left = positions[:, None] - demand
    costs = np.maximum(holding * left, -backlog * left) @ stats.poisson.pmf(
        demand, mean * (lead_time + 1)
    )
    moves = stats.poisson.pmf(positions[:, None] - positions, mean)
    visits = np.linalg.inv(np.eye(len(positions)) - moves)[0]
    return (fixed + visits @ costs) / visits.sum()


@pytest.mark.slow
def test_static_levels_reach_the_exact_optimum_of_a_shop_with_a_fixed_cost():
    assert exact_cost(7, 40, 10, 0, 64, 1, 9) == pytest.approx(35.022, abs=1e-3), "as published"
    shop = {"fixed_cost": 64, "holding_cost": 1, "backlog_cost": 9, "demand": {"poisson": 10}}
    found, metrics = searched(game({"shop": shop}, ONE_SHOP, horizon=200), "static")
    best = min(exact_cost(s, up, 10, 1, 64, 1, 9) for s in range(12, 26) for up in range(40, 62))
    assert exact_cost(*found.columns["s"], *found.columns["S"], 10, 1, 64, 1, 9) < 1.01 * best
    assert -metrics["profit_per_period"] == pytest.approx(best, 0.01)


@pytest.mark.long
@pytest.mark.slow
def test_the_games_own_search_finds_the_newsvendors_level():
    env = game({"shop": {"demand": {"poisson": 5}}}, [("outside", "shop", 2)], horizon=500)
    assert env.search(KEY, 60).columns["S"] == [19]


@pytest.mark.long
@pytest.mark.slow
def test_in_a_season_a_baseline_stops_when_an_order_could_not_be_sold():
    shop = {"initial": 20, "price": 9, "unit_cost": 4, "demand": {"constant": 5}}
    env = game({"shop": shop}, [("outside", "shop", 3)], 12, "season")
    found, metrics = searched(env, "static")
    assert (found.columns["stop"], metrics["closing_stock"], metrics["fill_rate"]) == ([3], 0, 1)


@pytest.mark.long
@pytest.mark.slow
def test_a_forecast_beats_fixed_levels_on_seasonal_demand():
    env = Inventory("seasonal")
    static, forecast = (searched(env, x)[1]["profit_per_period"] for x in ("static", "forecast"))
    assert forecast > 1.08 * static


def test_only_the_rules_that_can_differ_are_searched():
    assert rules_for(Inventory("seasonal")) == ["static", "echelon", "forecast"]
    assert rules_for(Inventory()) == ["static", "echelon"]
    assert (
        rules_for(Inventory("lost-sales")) == rules_for(Inventory(model="reference")) == ["static"]
    )


def test_a_saved_rule_plays_its_formula(tmp_path):
    env = game({"shop": {"demand": {"poisson": 5}}}, ONE_SHOP, ending="season")
    rule = Rule(*np.float32([[20], [30], [2.5], [2]]), 1.0, np.float32([0, 0, 1, 0]))
    save_policy(rule_policy(env, rule), tmp_path / "rule")
    policy = load_policy(tmp_path / "rule")
    for downstream, left, wanted in ((7, 3, [23, 33]), (35, 3, [-5, 5]), (7, 2, [0, 0])):
        plan = np.float32([[downstream, 9, 9, 4, 9, left]])
        assert rule.levels(plan).tolist() == [wanted]
        action = policy.act(KEY, policy.init_memory(), plan[0], np.ones(0), True, 0)[1]
        np.testing.assert_allclose(action, env.actions_for([wanted])[0], atol=1e-6)


def with_history(rows, horizon, sample="window"):
    demand = {"csv": "sales", "values": [5] * 2 * rows, "holdout": 0.5, "sample": sample}
    return game({"shop": {"demand": demand}}, ONE_SHOP, horizon).standard()


@pytest.mark.parametrize(("sample", "rows"), [("window", 60), ("window", 200), ("bootstrap", 30)])
def test_the_interval_covers_the_truth_behind_a_short_history(sample, rows):
    env, rng, covered = with_history(rows, 20, sample), np.random.default_rng(0), []
    for history in rng.normal(size=(400, rows)):
        drawn = rng.integers(rows - 19, size=(500, 1)) + np.arange(20)
        if sample == "bootstrap":
            drawn = rng.integers(rows, size=(500, 20))
        low, high = estimate(env, "score", history[drawn].sum(axis=1)).interval
        covered.append(low < 0 < high)
    assert 0.9 < np.mean(covered) < 0.99


def test_nine_overlapping_windows_give_no_interval():
    env, scores = with_history(60, 52), np.arange(5000.0) % 9
    assert estimate(env, "score", scores).interval is None
    assert score_as_data(evaluation(env, {"score": scores}))["error"] is None


@pytest.mark.parametrize("seeds", [1, 20])
@pytest.mark.parametrize("rows", [60, 104, 400])
def test_a_runs_own_interval_is_as_wide_as_that_of_eval_whatever_its_seeds(rows, seeds):
    env, scores = with_history(rows, 52), np.arange(5000.0) % 9
    result = summarize({"score": scores})
    summary = over_seeds([result.score] * seeds, [result.error] * seeds)
    summary = allowing_for_data(summary, [result] * seeds, env)
    ends = score_interval(summary | {"seeds": range(seeds), "diverged": [], "games": 5000})
    wanted = estimate(env, "score", scores).interval
    assert ends == (wanted and pytest.approx(wanted, 0.03))


@pytest.mark.parametrize("held_out", [False, True])
def test_a_lead_on_the_training_rows_is_called_that(held_out):
    env = with_history(200, 20) if held_out else with_history(200, 20).for_selection()
    teams = {
        name: dict.fromkeys(("score", "profit_per_period"), profit + np.arange(4.0))
        for name, profit in (("policy", 9), ("static", 1))
    }
    compared = Comparison(env, teams, {name: name for name in teams})
    assert ("The policy is ahead of every simple rule." in compared.as_text()) == held_out
    assert ("shows nothing about new demand" in compared.as_text()) != held_out
    assert compared.as_data()["on_training_rows"] != held_out


@pytest.mark.parametrize(
    ("profit", "words"),
    [
        (7, "The simple rule wins: echelon base-stock does better than the policy."),
        (8, "not clearly ahead or behind"),
        (9, "The policy is ahead of every simple rule."),
    ],
)
def test_the_verdict_is_on_the_profit_a_period_of_the_best_baseline(profit, words):
    def games(score, per_period):
        return {"score": np.full(4, score), "profit_per_period": per_period + np.arange(4.0)}

    teams = {"policy": games(999, profit), "static": games(2, 6), "echelon": games(1, 8)}
    titles = {"policy": "policy", "static": "static", "echelon": "echelon base-stock"}
    compared = Comparison(Inventory(), teams, titles)
    assert words in compared.as_text()
    assert compared.as_data()["difference_per_period"]["mean"] == profit - 8


@pytest.mark.long
@pytest.mark.slow
def test_the_default_policy_orders_to_the_end_and_earns_as_much_over_ten_times_the_horizon():
    shop = {"initial": 12, "price": 9, "unit_cost": 1, "demand": {"poisson": 5}}
    nodes = {"depot": {"initial": 12, "unit_cost": 3, "holding_cost": 0.2}, "shop": shop}
    env = game(nodes, [("outside", "depot", 2), ("depot", "shop", 1)], horizon=30)
    learner = ppo.build(*load_preset("ppo", env, steps=200_000))
    longer = Inventory(env.network, horizon=300)

    @jax.jit
    def mean_orders(policy):
        games = jax.vmap(lambda key: rollout(env, policy, key))(jax.random.split(KEY, 1000))
        return games.states.last.order[:, 11:21].mean((0, 1)), games.final.last.order.mean(0)

    for policy in map(learner.policy, train_each(learner)):
        np.testing.assert_allclose(mean_orders(policy), 5, rtol=0.06)
        short, long = (evaluate(x, policy, KEY).metrics["profit_per_period"] for x in (env, longer))
        assert long == pytest.approx(short, 0.02) and long > 20
