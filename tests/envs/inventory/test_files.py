"""Network files, as people write them."""

import re

import numpy as np
import pytest

from envs.inventory import Inventory
from jaxmarl_coop import UserError
from tests.envs.inventory.support import episodes, static
from tests.helpers import ROOT

NETWORK = """horizon: 4
defaults: {capacity: 200, holding_cost: 0.5, backlog_cost: 1}
nodes:
  plant: {initial: 50}
  a: {demand: {csv: sales.csv, holdout: 0.25}}
  c: {demand: {constant: 3}}
  b: {demand: {csv: sales.csv, column: twice}}
edges:
  - {from: outside, to: plant, lead_time: 1}
  - {from: plant, to: a, lead_time: 1}
  - {from: plant, to: b, lead_time: 1}
  - {from: plant, to: c, lead_time: 1}
"""


def load(folder, old="", new=""):
    assert old in NETWORK
    (folder / "sales.csv").write_text("a,twice\n" + "".join(f"{i},{2 * i}\n" for i in range(20)))
    (folder / "my.yaml").write_text(NETWORK.replace(old, new, 1))
    return Inventory(network=str(folder / "my.yaml"))


def demands(env):
    return episodes(env, static(env, [9] * 4), 300, lambda state: state.last.demand[1:])


@pytest.mark.parametrize("sample", ["window", "bootstrap"])
def test_training_never_sees_the_held_out_rows(sample, tmp_path):
    env = load(tmp_path, "holdout", f"sample: {sample}, holdout")
    for own, rows in ((env, range(15)), (env.standard(), range(15, 20))):
        a, c, b = np.moveaxis(demands(own), -1, 0)
        assert set(a.ravel()) == set(rows)
        assert (b == 2 * a).all() and (c == 3).all(), "nodes on one file share their rows"
        assert (np.diff(a) == 1).all() == (sample == "window")


def test_policies_are_chosen_on_the_training_rows(tmp_path):
    env = load(tmp_path).standard().for_selection().standard()
    assert set(demands(env)[..., 0].ravel()) == set(range(15))
    assert Inventory().for_selection().standard() == Inventory().standard()


def test_the_calibration_ignores_the_held_out_rows(tmp_path):
    before = load(tmp_path).calibration()
    (tmp_path / "sales.csv").write_text((tmp_path / "sales.csv").read_text().replace("19,", "99,"))
    assert Inventory(network=tmp_path / "my.yaml").calibration() == before


def test_a_game_is_its_content(tmp_path):
    env = load(tmp_path)
    shared = env.self_contained()
    assert shared == Inventory(network=shared.network) != env
    assert hash(env) == hash(load(tmp_path, "to: a, lead_time", "To: A, Lead Time"))
    assert env == load(tmp_path, "{initial: 50}", "{<<: {initial: 9}, initial: 50.0}")
    assert env != load(tmp_path, "initial: 50", "initial: 51")


@pytest.mark.parametrize("name", ["depot", "seasonal"])
def test_the_examples_load_without_a_warning(name, recwarn):
    env = Inventory(network=name.upper())
    assert Inventory(network=env.self_contained().network) == env
    assert not recwarn.list


def test_the_manuals_example(tmp_path):
    page = (ROOT / "docs" / "network-files.md").read_text()
    (tmp_path / "my.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    (tmp_path / "sales.csv").write_text("shop_b\n" + "7\n" * 260)
    assert Inventory(network=str(tmp_path / "my.yaml")).edges().tolist() == [[0, 1], [0, 2]]


def test_a_node_that_is_always_short_gets_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="'plant' has capacity 40, below the 48 units"):
        load(tmp_path, "{initial: 50}", "{capacity: 40}")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("initial", "intial", "node 'plant': unknown key 'intial'. Did you mean 'initial'"),
        ("initial: 50", "initial: 500", "initial=500 exceeds capacity=200"),
        ("holdout: 0.25", "holdout: ", "'holdout' has no value"),
        ("initial: 50", "price: -1", "price must be from 0"),
        ("initial: 50", "price: 1,5", "a stray '5'"),
        ("initial: 50", "capacity: 1e7", "capacity must be from 1 to 1000000"),
        ("horizon: 4", "version: 2", "format version 2"),
        ("horizon: 4", "", "'horizon' is required"),
        ("horizon: 4", "horizon: 6", "leaves 5 for evaluation, but sample=window needs 6"),
        (", backlog_cost: 1", "", "node 'a': 'backlog_cost' is required"),
        ("  c:", "  Outside:", "that name is taken"),
        ("to: a,", "to: aa,", "edge 2: unknown node under 'to': 'aa'"),
        ("to: a,", "to: b,", "from 'plant' to 'b' is given twice"),
        ("to: a,", "to: outside,", "'outside' only supplies"),
        ("from: outside", "from: a", "cycle: (plant -> a -> plant|a -> plant -> a)"),
        ("  - {from: outside, to: plant, lead_time: 1}\n", "", "no edge leads to 'plant'"),
        ("{demand: {constant: 3}}", "", "'c' has neither demand nor an outgoing edge"),
        ("lead_time: 1", "lead_time: 0", "edge 1: lead_time must be from 1"),
        ("lead_time: 1", "lead_time: 1, late_prob: 1", "late_prob must be below 1"),
        ("constant: 3", "constant: 2.5", "whole number"),
        ("constant: 3", "constant: 3, poisson: 2", "exactly one of"),
        ("constant: 3", "uniform: [5, 2]", "5 exceeds 2"),
        ("constant: 3", "normal: 3", "normal takes mean and sd"),
        ("constant: 3", "negative_binomial: {mean: 9, sd: 3}", "sd squared above the mean"),
        ("constant: 3", "poisson: 999999", "can exceed 1,000,000"),
        ("column: twice", "column: twic", "Did you mean 'twice'"),
        ("column: twice", "column: twice, holdout: 0.5", "one holdout, not 0.25 and 0.5"),
        ("column: twice", "column: twice, where: a", "where takes columns with a value"),
        ("column: twice", "column: twice, where: {a: }", "where takes columns with a value"),
        ("column: twice", "column: twice, gaps: skip", "unknown gaps 'skip'"),
        ("column: twice", "xlsx: sales.csv", "exactly one of"),
        ("sales.csv", "sale.csv", "cannot read"),
        ("nodes:\n", "nodes:\n" + "".join(f"  n{i}:\n" for i in range(999)), "1 to 1,000 nodes"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named(old, new, message, tmp_path):
    with pytest.raises(UserError, match=f"my.yaml: .*{message}"):
        load(tmp_path, old, new)
