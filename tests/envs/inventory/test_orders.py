"""From the state of a real business to today's orders."""

import csv
import dataclasses
import json
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import openpyxl
import pytest

from envs.inventory import Inventory
from envs.inventory.baselines import Rule
from envs.inventory.commands.fixed_policy import rule_policy
from envs.inventory.files.state_file import read_state
from jaxmarl_coop import load_policy, save_policy
from jaxmarl_coop.cli import main
from jaxmarl_coop.network_policy import NetworkPolicy
from jaxmarl_coop.networks import Mlp
from jaxmarl_coop.runner.folder import RunFolder
from tests.helpers import DATA

NETWORK = """horizon: 40
defaults: {capacity: 200, holding_cost: 0.5, backlog_cost: 2}
nodes:
  "=plant": {capacity: 400, initial: 30, pack_size: 10}
  shop: {demand: {csv: sales.csv, column: units, where: {store: S}, sample: bootstrap}}
  web: {unmet: lost, min_order: 4, demand: {csv: sales.csv, column: units, where: {store: W}}}
edges:
  - {from: "=plant", to: web, lead_time: 1, share: 3}
  - {from: outside, to: "=plant", lead_time: 2, late_prob: 0.3}
  - {from: "=plant", to: shop, lead_time: 1, late_prob: 0.3}
  - {from: outside, to: web, lead_time: 2}
"""
STATE = """node,supplier,stock,backlog,unshipped,due_in_1,due_in_2,sales_1_ago,sales_2_ago
'=plant,outside,0,n/a,n/a,20,10,n/a,n/a
shop,'=plant,0,3,5,8,n/a,12,9
web,'=plant,6,n/a,2,,n/a,7,0
web,outside,n/a,n/a,n/a,1,4,n/a,n/a
"""


def long_sales(rows):
    lines = (f"{week},S,{s}\n{week},W,{w}\n" for week, (s, w) in enumerate(rows, 1))
    return "week,store,units\n" + "".join(lines)


def rule(env, cover):
    levels, nodes = np.array([65.0, 30, 29]), np.ones(3)
    return rule_policy(env, Rule(levels, levels, cover * nodes, 0 * nodes, 0.0, np.eye(4)[0]))


def untrained(env):
    """A network with random weights, whose levels depend on all that it observes."""
    network = Mlp(inputs=env.observation_spec.shape[0], actions=4, hidden=(), has_value=False)
    shapes, rng = jax.eval_shape(network.init_params, jax.random.key(0)), np.random.default_rng(1)
    params = jax.tree.map(lambda x: np.float32(rng.normal(0, 0.3, x.shape)), shapes)
    return NetworkPolicy(params, network, env, calibration=env.calibration())


@pytest.fixture
def env(tmp_path, monkeypatch):
    """The network, in a working folder with today.csv, and the rules static/ and forecast/."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.yaml").write_text(NETWORK)
    (tmp_path / "sales.csv").write_text(long_sales((7 + i % 9, i % 13) for i in range(50)))
    (tmp_path / "today.csv").write_text(STATE)
    env = Inventory(network="my.yaml")
    for name, cover in (("static", 0), ("forecast", 2)):
        RunFolder(tmp_path / name).write_game_files(env)
        save_policy(rule(env, cover), tmp_path / name / "policy.safetensors")
    return env


def orders(capsys, *words):
    assert main(["orders", *map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def amounts(result):
    return [row["order"] for row in result["orders"]]


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def simulate(env, policy, periods):
    """The states before each period, and after the last."""

    def period(state, key):
        def act(obs, seat):
            return policy.act(key, policy.init_memory(), obs, None, True, seat)[1]

        actions = jax.vmap(act)(env.observe(state, policy.view), jnp.arange(env.num_agents))
        return env.step(key, state, actions)[0], state

    keys = jax.random.split(jax.random.key(3), periods + 1)
    return jax.device_get(jax.jit(lambda: jax.lax.scan(period, env.reset(keys[0]), keys)[1])())


def fill(path, network, states, now):
    """Fill in the blank cells of a template, as the simulator stands before the period `now`."""
    placed, table = states.shipped[1:] + np.diff(states.owed, axis=0), rows(path)
    links = [(network.name(x.receiver), network.name(x.supplier)) for x in network.links]
    ends = [links.index((row["node"].lstrip("'"), row["supplier"].lstrip("'"))) for row in table]
    for row, link in zip(table, ends, strict=True):
        node = network.links[link].receiver
        known = {"stock": states.on_hand[now, node], "backlog": states.waiting[now, node]}
        known |= {"unshipped": states.owed[now, link], "last_order": placed[now - 1, link]}
        known |= {f"due_in_{i + 1}": x for i, x in enumerate(states.pipeline[now, link])}
        known |= {f"sales_{i + 1}_ago": states.last.demand[now - i, node] for i in range(now)}
        row |= {name: known.get(name, "") for name, cell in row.items() if not cell}
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([table[0], *(row.values() for row in table)])
    return placed[now, ends].tolist()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["network", "rule", "stored season"])
def test_the_orders_are_those_of_the_simulator(kind, env, tmp_path, capsys):
    if kind == "stored season":
        policy, times = load_policy(DATA / "run-v1-inventory"), (0, 2)
        env, name = policy.env, DATA / "run-v1-inventory"
    else:
        policy, times = untrained(env) if kind == "network" else rule(env, 1.5), (3, 14, 29)
        # A policy file alone has no sales history, and one that samples gives its mean.
        save_policy(dataclasses.replace(policy, greedy=False), name := tmp_path / "policy")
    states, placed = simulate(env, policy, times[-1] + 1), []
    for now in times:
        orders(capsys, name, f"template={now}.csv")
        placed.append(fill(tmp_path / f"{now}.csv", env.supply, states, now))
        period = [f"period={now}"] * (not env.continuing)
        assert amounts(orders(capsys, name, f"state={now}.csv", *period)) == placed[-1]
    assert np.any(placed, axis=1).all(), "something was ordered at each time"


def test_the_table_and_the_file_give_the_orders_worked_out_by_hand(env, tmp_path, capsys):
    assert main(["orders", "static", "state=today.csv", "out=new/orders.csv"]) == 0
    wanted = [
        ["node", "supplier", "order", "lead_time", "position", "reorder_point", "order_up_to"],
        ["=plant", "outside", "50", "2", "23", "65", "65"],  # 42, in packs of 10
        ["shop", "=plant", "20", "1", "10", "30", "30"],
        ["web", "=plant", "12", "1", "13", "29", "29"],  # 16, in shares of 3 and 1
        ["web", "outside", "4", "2", "13", "29", "29"],
    ]
    out, err = capsys.readouterr()
    assert [line.split() for line in out.splitlines()[:5]] == wanted and not err
    saved = (tmp_path / "new" / "orders.csv").read_text("utf-8-sig").splitlines()
    assert saved == [",".join(row).replace("=", "'=") for row in wanted]


def test_recent_sales_come_from_the_state_or_from_an_export(env, tmp_path, capsys):
    wanted = amounts(orders(capsys, "forecast", "state=today.csv"))
    assert wanted[1] == 30 + 2 * 12 - 10
    bare = "\n".join(line.rsplit(",", 2)[0] for line in STATE.splitlines())
    (tmp_path / "bare.csv").write_text(bare)
    (tmp_path / "new.csv").write_text(long_sales([(9, 0), (12, 7)]))
    result = orders(capsys, "forecast", "state=bare.csv", "sales=new.csv")
    assert amounts(result) == wanted == [int(x["order"]) for x in rows(tmp_path / result["out"])]
    assert result["notes"][0].startswith("new.csv: read 4 rows as 2 weeks, 1 to 2.")

    assert amounts(orders(capsys, "static", "state=bare.csv")) == [50, 20, 12, 4]
    assert main(["orders", "forecast", "state=bare.csv"]) == 2
    assert "orders by recent sales, and the state has none" in capsys.readouterr().err

    shutil.copy(tmp_path / "forecast" / "policy.safetensors", tmp_path / "alone")
    (tmp_path / "new.csv").write_text(long_sales([(63, 0), (84, 7)]))
    result = orders(capsys, "alone", "state=bare.csv", "sales=new.csv", "env.network=my.yaml")
    assert result["notes"][-1].startswith("'shop' has lately sold 73.5 a period, but the policy")


def test_a_state_reads_alike_however_it_is_saved(env, tmp_path):
    wanted, _ = read_state(tmp_path / "today.csv", env.supply, False)
    header, *body = STATE.replace("'", "").replace("n/a", "").upper().splitlines()
    lines = ["Stock count", "", header.replace("_", " ") + ",Note", *body[::-1], "Total,,6"]
    text = "\r\n".join(lines).replace("OUTSIDE,,", "OUTSIDE,6,").replace(",", ";")
    (tmp_path / "a.csv").write_text(text.replace(";20;", ";20,00;"), "utf-16")
    book = openpyxl.Workbook()
    for line in STATE.splitlines():
        book.active.append([int(x) if x.isdigit() else x for x in line.split(",")])
    book.save(tmp_path / "a.xlsx")
    for name, others in (("a.csv", ["note"]), ("a.xlsx", [])):
        today, unread = read_state(tmp_path / name, env.supply, False)
        np.testing.assert_equal(today, wanted)
        assert unread == others
    assert wanted.sales.tolist() == [[9, 0], [12, 7]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("shop,'=plant,0,3,5,8,n/a,12,9\n", "", "has no row for the node 'shop'"),
        ("shop,", "shoop,", "row 3: unknown node 'shoop'. Did you mean 'shop'?"),
        ("web,outside,n/a,n/a,n/a,1,4,n/a,n/a\n", "", "no row for 'web' with supplier 'outside'"),
        ("web,outside", "web,shop", "row 5: unknown supplier of 'web': 'shop'"),
        ("web,outside", "web,", "row 5: 'web' needs a row for each 'supplier'"),
        ("web,outside", "web,=plant", "is in row 4 already"),
        ("web,outside,n/a", "web,outside,5", "'web' has 6 in one row and 5 in another"),
        ("plant,0,3", "plant,,3", "row 3, column 'stock': it is blank for 'shop'"),
        ("plant,0,3", "plant,-2,3", "column 'stock': a quantity must be from 0"),
        ("plant,0,3", "plant,1.5,3", "must be a whole number"),
        ("plant,0,3", "plant,1.000,3", "may be 1 or 1000"),
        ("outside,0,n/a", "outside,0,7", "'=plant' has no customers"),
        ("6,n/a", "6,1", "'web' loses the customers that it cannot serve"),
        ("n/a,20", "4,20", "column 'unshipped': 'outside' ships at once"),
        ("due_in_2", "later", "no column 'due_in_2'"),
        ("sales_2_ago", "due_in_3", "column 'due_in_3': that is beyond the longest lead time"),
        ("sales_2_ago", "due_in_0", "goods that arrive in this period are due_in_1"),
        ("sales_1_ago", "sales", "no column 'sales_1_ago'"),
        ("7,0", "7,", "column 'sales_2_ago': it is blank for 'web'"),
        ("10,n/a", "10,19", "'=plant' has no customers, so it has no sales"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_in_the_state_is_named(old, new, message, env, tmp_path, capsys):
    assert old in STATE
    (tmp_path / "today.csv").write_text(STATE.replace(old, new, 1))
    assert main(["orders", "static", "state=today.csv"]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("static", "give either template=FILE"),
        ("static template=today.csv", "exists already"),
        ("static state=today.csv out=today.csv", "exists already"),
        ("static template=a.xlsx", "Name it .csv"),
        ("static template=a.csv period=3", "period= needs state="),
        ("static state=today.csv period=3", "period= has no effect"),
        ("static state=today.csv sales=sales.csv", "has sales too"),
        ("static state=nowhere.csv", "cannot read nowhere.csv"),
        ("static state=today.csv env.network=depot", "other nodes or capacities"),
        ("echelon state=today.csv", "baseline inventory env.network=FILE rule=echelon"),
        ("random state=today.csv", "no trained policy or baseline"),
        ("season state=today.csv", "Say how many are over with period=, from 0 to 39"),
        ("memory state=today.csv", "has a memory of earlier periods"),
        ("reference state=today.csv", "model=reference"),
    ],
)
def test_a_mistake_in_the_command_is_named(line, message, env, tmp_path, capsys):
    games = {"season": dataclasses.replace(env, ending="season"), "memory": env}
    if game := (games | {"reference": Inventory(model="reference")}).get(name := line.split()[0]):
        network = Mlp(inputs=3, actions=4, hidden=(2,), memory_width=2 * (name == "memory"))
        shapes = jax.eval_shape(network.init_params, jax.random.key(0))
        params = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes)
        save_policy(NetworkPolicy(params, network, game), name)
    assert main(["orders", *line.split()]) == 2
    assert message in capsys.readouterr().err
    assert (tmp_path / "today.csv").read_text() == STATE
