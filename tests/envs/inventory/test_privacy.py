"""A policy file is passed round, so it holds no sales history."""

import json
import shutil

import jax
import numpy as np
import pytest

from envs.inventory.commands.fixed_policy import fixed_policy
from envs.inventory.files.network_file import as_data
from jaxmarl_coop import UserError, evaluate, load_policy, make, save_policy
from jaxmarl_coop.cli import main
from jaxmarl_coop.evaluation import misfit
from jaxmarl_coop.runner.folder import RunFolder
from tests.helpers import DATA

NETWORK = """horizon: 3
nodes:
  shop: {capacity: 90000, holding_cost: 1, backlog_cost: 2, demand: {csv: sales.csv, holdout: 0.5}}
edges: [{from: outside, to: shop, lead_time: 1}]
"""
SALES = [1234, 2345, 3456, 4567, 5678, 6789]
STORED = DATA / "run-v1-inventory"


def shop(folder, sales=SALES):
    folder.mkdir(exist_ok=True)
    (folder / "sales.csv").write_text("\n".join(map(str, ["shop", *sales])))
    (folder / "my.yaml").write_text(NETWORK)
    return make("inventory", network=folder / "my.yaml")


def save(env, file):
    save_policy(fixed_policy(env, np.zeros((1, 2))), file)
    return file


def test_a_policy_file_holds_no_sales(tmp_path):
    content = save(shop(tmp_path), tmp_path / "policy.safetensors").read_bytes()
    assert not [value for value in SALES if f"{value},".encode() in content]
    assert np.int32(SALES[:2]).tobytes() not in content and b"values" not in content


def test_saving_a_policy_of_format_1_again_takes_its_sales_out(tmp_path):
    assert b"values" in (STORED / "policy.safetensors").read_bytes()
    save_policy(load_policy(STORED), tmp_path / "new")
    assert b"values" not in (tmp_path / "new").read_bytes()


@pytest.mark.parametrize("inline", [False, True])
@pytest.mark.parametrize("place", ["policy.safetensors", "seed-3/best.safetensors"])
def test_a_policy_finds_its_sales_in_its_run_folder(place, inline, tmp_path):
    env = shop(tmp_path / "mine")
    if inline:
        env = make("inventory", network=json.dumps(as_data(env.supply)))
    RunFolder(tmp_path / "run").write_game_files(env)
    save(env, tmp_path / "run" / place)
    shutil.rmtree(tmp_path / "mine")
    assert load_policy((tmp_path / "run").rename(tmp_path / "moved") / place).env == env


def test_other_sales_are_not_taken_for_its_own(tmp_path, capsys):
    RunFolder(tmp_path / "run").write_game_files(shop(tmp_path / "other", SALES[::-1]))
    file = save(env := shop(tmp_path / "mine"), tmp_path / "run" / "policy.safetensors")
    policy = load_policy(file)
    assert misfit(env, policy) is None
    with pytest.raises(UserError, match=r"env\.network=FILE"):
        evaluate(policy.env, policy, jax.random.key(0))
    assert main(["eval", str(file), f"out={tmp_path / 'out'}"]) == 2
    assert "env.network=FILE" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_policy_of_format_2_plays_the_network_that_is_named(tmp_path, capsys):
    network = f"env.network={STORED / 'inputs' / 'network.yaml'}"
    scores = []
    for words in ([str(DATA / "policy-v2.safetensors"), network], [str(STORED)]):
        out = f"out={tmp_path / str(len(scores))}"
        assert main(["eval", *words, out, "baseline=none", "games=9", "--json"]) == 0
        scores.append(json.loads(capsys.readouterr().out)["score"])
    assert scores[0] == scores[1]


def test_a_baseline_of_several_seeds_is_no_silent_choice(tmp_path, capsys):
    for seed in range(2):
        (home := tmp_path / "two" / f"seed-{seed}").mkdir(parents=True)
        shutil.copy(STORED / "policy.safetensors", home)
    assert main(["eval", str(STORED), f"baseline={tmp_path / 'two'}"]) == 2
    assert "holds 2 seeds" in capsys.readouterr().err
