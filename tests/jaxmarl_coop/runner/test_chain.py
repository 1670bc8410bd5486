"""Runs that are chains of runs, and runs that read other runs."""

import json
import shutil
import signal

import jax
import numpy as np
import pytest

import jaxmarl_coop
from jaxmarl_coop import UserError, load_belief, load_policy
from jaxmarl_coop.runner import batches, chain
from jaxmarl_coop.runner.folder import RunFolder
from jaxmarl_coop.runner.loop import Loop
from jaxmarl_coop.runner.program import Program
from jaxmarl_coop.runner.run import resolve
from jaxmarl_coop.runner.stopping import Interrupted, deferred_signals
from tests.helpers import DATA, assert_same, untraced
from tests.killed import train_until_killed


@pytest.mark.long
@pytest.mark.slow
def test_three_levels_of_tiny_hanabi_earn_eight_nine_and_ten_across_a_kill(tmp_path):
    values = {"env": "tiny-hanabi", "levels": 3, "devices": 1, "reports": 2, "out": str(tmp_path)}
    values |= {"seeds": 3, "steps": 1e5, "belief_steps": 5e4, "eval_games": 1000}
    home = tmp_path / "seed-0"
    train_until_killed("obl", values, stage="level-2")
    first = (home / "level-1" / "summary.json").read_bytes()
    with pytest.raises(UserError, match="its steps cannot change"):
        jaxmarl_coop.resume(tmp_path, steps=10**6)
    summary = jaxmarl_coop.resume(tmp_path)

    assert (home / "level-1" / "summary.json").read_bytes() == first
    scores = {stage["stage"]: stage["scores"] for stage in summary["stages"]}
    assert list(scores) == ["level-1", "belief-1", "level-2", "belief-2", "level-3"]
    assert scores["level-1"] == [8] * 3
    assert scores["level-2"] == pytest.approx([9] * 3, abs=0.15)  # Each game pays 8 or 10.
    assert scores["level-3"] == [10] * 3
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    assert summary["score"] == 10
    assert summary["metrics_by_seed"]["length"] == [2] * 3
    assert_same(load_policy(home).params, load_policy(home / "level-3").params)
    rows = RunFolder(tmp_path).read_metrics()
    assert np.diff([row["step"] for row in rows if row["seed"] == 0]).min() > 0


def test_each_seed_has_its_own_chain_with_warm_starts_and_a_share_of_the_time(tmp_path):
    values = {"env": "hanabi", "env.players": 3, "levels": 3, "seeds": 2, "seed": 5, "minutes": 72}
    planned = chain._stages(resolve("obl", values), tmp_path, 6)
    stages = [resolve(*stage, strict=False) for stage in planned]
    home = tmp_path.resolve() / "seed-6"
    starts = [None, None, *(str(home / name) for name in ("level-1", "belief-1", "level-2"))]
    assert [stage.settings.init for stage in stages] == starts
    assert [stage.settings.minutes for stage in stages] == pytest.approx([10, 3, 10, 3, 10])
    assert {(tuple(stage.seeds), stage.env.players) for stage in stages} == {((6,), 3)}
    assert stages[3].config.policy == str(home / "level-2")
    assert stages[4].config.belief == str(home / "belief-2")
    last = stages[0].config.temperatures[0] * stages[0].config.temperature_end
    assert stages[1].config.temperature == pytest.approx(last)


def test_a_signal_at_the_end_of_one_stage_stops_the_chain(tmp_path, monkeypatch):
    def end_with_a_signal(*_):
        with deferred_signals():
            signal.raise_signal(signal.SIGTERM)
        return {}

    monkeypatch.setattr(chain, "trace", untraced)
    monkeypatch.setattr(chain.Single, "train", end_with_a_signal)
    with pytest.raises(Interrupted, match="between two runs") as stop:
        jaxmarl_coop.train("obl", {"env": "tiny-hanabi", "levels": 2, "out": str(tmp_path)})
    assert stop.value.signal_number == signal.SIGTERM
    assert str(stop.value).endswith(RunFolder(tmp_path).resume_command)
    assert not (tmp_path / "belief-1").exists()


def test_a_mistake_in_a_later_stage_is_refused_at_once(tmp_path):
    (file := tmp_path / "belief.yaml").write_text("widht: 8")
    values = {"env": "tiny-hanabi", "levels": 2, "belief_config": str(file)}
    with pytest.raises(UserError, match="Did you mean 'width'"):
        jaxmarl_coop.train("obl", values | {"out": str(tmp_path / "run")})
    assert not (tmp_path / "run").exists()


def test_files_are_recorded_in_full_and_players_by_name(monkeypatch):
    monkeypatch.chdir(DATA)
    run = resolve("best_response", {"env": "levers", "partners": "[run-v1,random]"})
    assert run.config.partners == (str(DATA.resolve() / "run-v1"), "random")


@pytest.mark.long
@pytest.mark.slow
def test_a_refreshed_partner_is_read_again_after_each_report(tmp_path, monkeypatch):
    shutil.copy(DATA / "run-v1" / "policy.safetensors", file := tmp_path / "partner")
    newer = jax.tree.map(lambda x: x + 1, load_policy(file))
    report = Loop._report

    def replace_and_report(loop, parts):
        jaxmarl_coop.save_policy(newer, file)
        report(loop, parts)

    monkeypatch.setattr(Loop, "_report", replace_and_report)
    values = {"env": "tests.toy_games:Recall", "partners": [str(file)], "refresh": True, "width": 4}
    values |= {"steps": 5000, "reports": 1, "eval_games": 1000, "out": str(tmp_path / "run")}
    jaxmarl_coop.train("best_response", values)
    run, program, _ = batches.trace(resolve("best_response", values), fresh=False)
    state = RunFolder(tmp_path / "run").checkpoint.take(program.shapes)
    for device in range(run.settings.devices):
        held = jax.tree.map(lambda x, i=device: x[i, 0, 0], state.actors.partners[0].policies)
        assert_same(held.params, newer.params)


def test_a_chain_of_format_1_opens():
    """Its checkpoints hold a frozen policy, and a frozen belief."""
    home = DATA / "run-v1-obl"
    inputs = {
        "belief": ("belief-1", {"policy": str(home / "level-1")}),
        "obl": ("level-2", {"belief": str(home / "belief-1")}),
    }
    for name, (stage, values) in inputs.items():
        run = resolve(name, {"config": str(home / stage / "config.yaml"), **values})
        learner = jaxmarl_coop.registry.learner_module(name).build(run.env, run.config, "devices")
        state = RunFolder(home / stage).checkpoint.take(Program(learner, run.seeds, 1).shapes)
    held = jax.tree.map(lambda x: x[0, 0], state.collector.model.params)
    assert_same(held, load_belief(home / "belief-1").params)
    assert_same(load_policy(home).params, jax.tree.map(lambda x: x[0, 0], state.model.params))
