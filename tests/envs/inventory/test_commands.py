"""From an analyst's files to a run, a baseline and a report."""

import csv
import json
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl_coop
from jaxmarl_coop import UserError, load_policy, make
from jaxmarl_coop.capabilities import Fixed, Itemised, Searched
from jaxmarl_coop.cli import main
from jaxmarl_coop.report.saved import read_run
from jaxmarl_coop.runner.folder import RunFolder
from jaxmarl_coop.runner.run import resolve
from tests.helpers import DATA
from tests.toy_games import Steering

STORED = DATA / "run-v1-inventory"
CONSTANT = """horizon: 10
nodes:
  "=1+1": {capacity: 20, initial: 4, price: 3, unit_cost: 1, holding_cost: 0.5, backlog_cost: 2,
           demand: {constant: 4}}
edges: [{from: outside, to: "=1+1", lead_time: 1}]
"""


class Audited(Steering, Itemised, Searched):
    """A user's game, in which the action (2, 2) costs each seat 2 whatever the goal is."""

    def seat_names(self):
        return [f"seat {seat}" for seat in range(self.agents)]

    def items(self, state):
        return {"cost": jnp.full(self.agents, -state.score / self.agents)}

    def item_summary(self, totals):
        return totals

    def plotted_items(self):
        return ("cost",)

    def search(self, key, rounds):
        return Fixed(np.full((self.agents, 2), 2.0), {"rounds": [rounds] * self.agents})


def command(capsys, *words):
    assert main([*map(str, words), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


@pytest.mark.long
@pytest.mark.slow
def test_the_baseline_and_the_report_on_a_network_with_a_known_answer(tmp_path, capsys):
    (network := tmp_path / "my.yaml").write_text(CONSTANT)
    base, out = tmp_path / "base", tmp_path / "report"
    found = command(capsys, "baseline", "inventory", f"env.network={network}", f"out={base}")
    assert found["levels"]["=1+1"]["S"] == 8 and found["score"] == 10 * 4 * (3 - 1)
    assert rows(base / "levels.csv")[0]["name"] == "'=1+1"

    network.unlink()
    same = command(capsys, "eval", base, f"baseline={base}", f"out={tmp_path / 'same'}", "games=9")
    assert same["difference"] == {"mean": 0, "error": 0, "interval": [0, 0]}
    assert (same["verdict"], same["per_period"]["mean"]) == ("unclear", 8)
    wanted = {"profit": 80, "fill_rate": 1, "mean_stock": 0, "mean_backlog": 0, "mean_order": 4}
    assert same["by_seat"]["=1+1"] == pytest.approx(wanted)

    network.write_text(CONSTANT)
    keys = "env=inventory", f"env.network={network}", f"out={out}", "games=300"
    result = command(capsys, "eval", "random", *keys)
    assert result["difference"]["mean"] == pytest.approx(result["score"] - 80)
    assert (result["verdict"], result["baseline"]["rule"]) == ("behind", "static")
    assert result["interval"][0] < result["score"] < result["interval"][1] < 80
    assert result["by_seat"]["=1+1"]["profit"] == pytest.approx(result["score"])
    assert [row["player"] for row in rows(out / "summary.csv")] == ["policy", "baseline"]
    assert [row["order"] for row in rows(out / "episode.csv")][10:] == ["4"] * 10
    assert (out / "episode.png").read_bytes().startswith(b"\x89PNG")


def test_baseline_and_eval_serve_a_users_game_with_the_same_capabilities(tmp_path, capsys):
    game, base = f"{__name__}:Audited", tmp_path / "base"
    found = command(capsys, "baseline", game, "rounds=3", "games=9", f"out={base}")
    assert found["levels"]["seat 0"] == {"rounds": 3}
    result = command(capsys, "eval", base, "games=9", f"out={tmp_path / 'report'}")
    assert result["by_seat"]["seat 0"] == pytest.approx({"cost": 2})
    assert result["baseline"]["score"] == result["score"] == found["score"]


@pytest.mark.parametrize("history", ["sales.csv", "../elsewhere/sales.csv"])
def test_a_run_folder_outlives_the_files_that_it_read(history, tmp_path):
    mine, text = tmp_path / "user" / "mine", (STORED / "inputs" / "network.yaml").read_text()
    mine.mkdir(parents=True)
    (mine / history).parent.mkdir(exist_ok=True)
    shutil.copy(STORED / "inputs" / "sales.csv", mine / history)
    (mine / "my.yaml").write_text(text.replace("sales.csv", history))
    run, folder = (
        resolve("ppo", {"env": "inventory", "env.network": str(mine / "my.yaml")}),
        RunFolder(tmp_path / "a"),
    )
    with folder.locked():
        folder.write_config(run)
    shutil.rmtree(tmp_path / "user")
    moved = folder.path.rename(tmp_path / "b")
    assert resolve("ppo", {"config": str(moved / "config.yaml")}).env == run.env
    assert ((moved / "inputs" / "network.yaml").read_text() == text) == (history == "sales.csv")


@pytest.mark.slow
def test_a_stored_run_resumes_and_is_scored_on_held_out_demand(tmp_path):
    shutil.copytree(STORED, tmp_path / "run")
    before = json.loads((STORED / "summary.json").read_text())
    policy = load_policy(STORED)
    assert policy.env == make(
        "inventory", network=STORED / "inputs" / "network.yaml", net_of_demand=True, ending="season"
    )
    scores = [
        jaxmarl_coop.evaluate(env, policy, jax.random.key(0)).score
        for env in (policy.env.standard(), policy.env)
    ]
    assert np.isclose(scores[0], before["score"], atol=5 * before["error"] + 1e-3)
    assert not np.isclose(scores[1], before["score"], atol=10 * before["error"] + 1)
    assert jaxmarl_coop.resume(tmp_path / "run", 2 * before["steps"])["steps"] > before["steps"]


def test_what_was_stored_before_the_key_ending_is_a_season():
    assert load_policy(DATA / "policy-v2.safetensors").env.ending == "season"
    assert resolve("ppo", {"config": str(STORED / "config.yaml")}).env.ending == "season"
    assert resolve("ppo", {"env": "inventory", "init": str(STORED)}).env.ending == "season"
    assert read_run(STORED, "old").settings["env.ending"] == "season"
    assert resolve("ppo", {"env": "inventory"}).values()["env.ending"] == "continuing"


def test_a_calibrated_policy_refuses_a_network_of_another_size():
    policy = load_policy(STORED)
    with pytest.raises(UserError, match=r"<2 nodes>.* cannot play"):
        jaxmarl_coop.evaluate(make("inventory"), policy, jax.random.key(0))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("baseline", "name a game"),
        ("baseline levers", "baseline needs a game with a search"),
        ("baseline inventory env.model=reference rule=echelon", "needs a supply network with"),
        ("baseline inventory env.model=reference env.ending=continuing", "needs model=corrected"),
        ("eval random env=levers baseline=random", "needs a game with accounts"),
        ("eval random env=inventory baseline=nowhere", "unknown run folder"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(line, message, tmp_path, capsys):
    assert main([*line.split(), f"out={tmp_path / 'out'}"]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
