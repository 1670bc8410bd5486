"""A stored run never gets other demand than it trained on."""

import shutil

import pytest

import jaxmarl_coop
from jaxmarl_coop import UserError, load_policy, make, save_policy
from jaxmarl_coop.runner.folder import RunFolder
from jaxmarl_coop.runner.single import stored_run
from tests.helpers import DATA

STORED = DATA / "run-v1-misread"
TRAINED, RIGHT = [5, 9, 4, 8], [5, 0, 6, 9, 4, 8]


def demand(env):
    return env.supply.demands[0].values.tolist()


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(STORED, tmp_path / "run")


def test_a_new_run_gets_the_right_reading(tmp_path):
    shutil.copytree(STORED / "inputs", tmp_path / "mine")
    assert demand(make("inventory", network=tmp_path / "mine" / "network.yaml")) == RIGHT


@pytest.mark.parametrize("place", ["policy.safetensors", "seed-1/best.safetensors"])
@pytest.mark.parametrize(
    ("more", "cause"), [("", "does not give the demand"), ("2024-03-04,1,\n", "has a gap")]
)
def test_a_run_of_0_1_0_keeps_what_it_trained_on(place, more, cause, run):
    (run / "seed-1").mkdir()
    (run / "policy.safetensors").rename(run / place)
    with (run / "inputs" / "sales.csv").open("a") as file:
        file.write(more)
    with pytest.warns(UserWarning, match=f"{cause}.* keeps the demand that it trained on"):
        assert demand(stored_run(RunFolder(run)).env) == TRAINED
    assert demand(load_policy(run / place).env) == TRAINED


def test_a_run_whose_sales_were_edited_is_refused(run, recwarn):
    RunFolder(run).write_game_files(stored_run(RunFolder(run)).env)
    save_policy(load_policy(run), run / "policy.safetensors")
    recwarn.clear()
    assert demand(stored_run(RunFolder(run)).env) == TRAINED and not recwarn.list
    (run / "inputs" / "history-0.csv").write_text("sales 0\n8\n4\n9\n5\n")
    with pytest.raises(UserError, match="does not give the demand that its run trained on"):
        stored_run(RunFolder(run))


@pytest.mark.slow
def test_a_misread_run_resumes_and_loses_no_file(run):
    with pytest.warns(UserWarning, match="keeps the demand"):
        assert jaxmarl_coop.resume(run, 32)["steps"] == 32
    assert demand(load_policy(run).env) == TRAINED
    for old, new in (("network.yaml", "network-0.1.0.yaml"), ("sales.csv", "sales.csv")):
        assert (run / "inputs" / new).read_bytes() == (STORED / "inputs" / old).read_bytes()
