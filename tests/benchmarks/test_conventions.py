import json
import shutil

import pytest

from benchmarks import conventions as benchmark
from jaxmarl_coop.cli import run_command
from tests.helpers import DATA

STORED = "width=4 games=4 epochs=2 steps=64 seeds=2 reports=1 eval_games=1000 snapshot_every=0"


def run(line, out):
    return run_command(benchmark.command, [*line.split(), f"out={out}", "--json"])


def test_it_reuses_what_its_folder_holds(tmp_path, capsys):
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
    assert run(f"tasks=[arms-1] methods=[modular] {STORED}", tmp_path) == 0
    lines = (tmp_path / "table.md").read_text().splitlines()
    assert lines[2] == "| arms-1 | modular | 0.12 | 1.56 |" + " 0.50 ± 0.25 |" * 3
    assert lines[-1] == "| arms-1 | modular |" + " 0.50 ± 0.25 |" * 3
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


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
