import json
import shutil
from pathlib import Path

import pytest

from benchmarks import conventions as benchmark
from benchmarks.runs import plan, where_they_apply
from jaxmarl_coop import UserError
from jaxmarl_coop.cli import run_command
from tests.helpers import DATA

STORED = "width=4 games=4 epochs=2 steps=64 seeds=2 reports=1 eval_games=1000 snapshot_every=0"


def run(line, out):
    return run_command(benchmark.command, [*line.split(), f"out={out}", "--json"])


@pytest.fixture
def results(tmp_path):
    """Fills the benchmark's folder with a run and its two tests."""
    shutil.copytree(DATA / "run-v1-modular", tmp_path / "arms-1" / "modular")
    figure = {"mean": 0.5, "interval": [0.25, 0.75]}
    curves = {"steps": [0, 16], "scores": [[[0.1, 0.9]], [[0.2, 0.8]]]}
    results = {
        "adapt": dict.fromkeys(("start", "curve", "end"), figure) | curves,
        "transfer": dict.fromkeys(("before", "retrained", "zero_shot"), figure),
    }
    for name, result in results.items():
        (folder := tmp_path / "arms-1" / f"modular-{name}").mkdir()
        (folder / f"{name}.json").write_text(json.dumps(result))
    return results


def test_it_reuses_what_its_folder_holds(results, tmp_path):
    assert run(f"tasks=[arms-1] methods=[modular] {STORED}", tmp_path) == 0
    lines = (tmp_path / "table.md").read_text().splitlines()
    assert lines[2] == "| arms-1 | modular | 0.12 | 1.56 |" + " 0.50 ± 0.25 |" * 3
    assert lines[-1] == "| arms-1 | modular |" + " 0.50 ± 0.25 |" * 3
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_other_weights_are_tested_again_whatever_their_dates(results, tmp_path, monkeypatch):
    def adapt(arguments):
        (out := Path(arguments.values["out"])).mkdir()
        fresh = results["adapt"] | {"end": {"mean": 0.9, "interval": None}}
        (out / "adapt.json").write_text(json.dumps(fresh))
        return fresh

    monkeypatch.setattr("jaxmarl_coop.cli.adapt.run", adapt)
    monkeypatch.setattr(benchmark, "figure", lambda rows: b"")
    line, home = f"tasks=[arms-1] methods=[modular] transfer=false {STORED}", tmp_path / "arms-1"
    assert run(line, tmp_path) == 0
    shutil.copy2(home / "modular/seed-1/policy.safetensors", home / "modular/seed-0")
    for _ in range(2):
        assert run(line, tmp_path) == 0
        assert (tmp_path / "table.md").read_text().endswith("| 0.90 |\n")
    assert [path.name for path in home.glob("*-old-*")] == ["modular-adapt-old-1"]


@pytest.mark.parametrize(
    ("recorded", "keys", "message"),
    [
        ({"minutes": 1}, {"minutes": 10}, "minutes=1, not 10"),
        ({"versions": {"env": 0}}, {"steps": 64}, "version 0 of its game"),
    ],
)
def test_a_run_of_another_length_or_game_is_not_reused(recorded, keys, message, tmp_path):
    shutil.copytree(DATA / "run-v1-modular", out := tmp_path / "run")
    summary = json.loads((out / "summary.json").read_text())
    (out / "summary.json").write_text(json.dumps(summary | recorded))
    with pytest.raises(UserError, match=message):
        plan("modular", {"config": str(out / "config.yaml"), "out": str(out)} | keys)


def test_a_run_is_reused_while_its_partners_hold_the_same_weights(tmp_path):
    shutil.copytree(DATA / "run-v1-modular", out := tmp_path / "run")
    for home in (out / "inputs" / "partners" / "0", tmp_path):
        shutil.copytree(out / "seed-0", home / "friend")
    file = out / "config.yaml"
    file.write_text(
        file.read_text().replace("partners: []", "partners: [inputs/partners/0/friend]")
    )
    values = {"config": str(file), "out": str(out), "partners": str(tmp_path / "friend")}
    assert plan("modular", values).folder.path == out
    shutil.copy(out / "seed-1" / "policy.safetensors", tmp_path / "friend")
    with pytest.raises(UserError, match="other partners"):
        plan("modular", values)


def test_a_key_goes_to_the_runs_in_which_it_has_an_effect():
    both = {
        x: ("modular", {"env": "arms", "variant": x, "inner_lr": 1}) for x in ("maml", "baseline")
    }
    assert ["inner_lr" in keys for _, keys in where_they_apply(both).values()] == [True, False]
    with pytest.raises(UserError, match="no effect"):
        where_they_apply({"baseline": both["baseline"]})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tasks=[block]", "Did you mean 'blocks'"),
        ("methods=[]", "unknown method"),
        ("variant=maml", "sets variant itself"),
        ("tasks=[hanabi] epoch=2", "Did you mean 'epochs'"),
    ],
)
def test_mistakes_are_refused_before_any_run(line, message, tmp_path, capsys):
    assert run(line, tmp_path) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
