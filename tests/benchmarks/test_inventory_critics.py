import json

import pytest

from benchmarks import inventory_critics as benchmark
from jaxmarl_coop.cli import run_command

TINY = "critics=[noisy-graph-pool] networks=[6] seeds=2 steps=50 games=2 reports=1 eval_games=1000"


def run(line, out):
    return run_command(benchmark.command, [*line.split(), f"out={out}", "--json"])


@pytest.mark.long
@pytest.mark.slow
def test_it_reports_an_interval_over_seeds(tmp_path, capsys):
    assert run(f"{TINY} devices=1", tmp_path) == 0
    (row,) = json.loads(capsys.readouterr().out)["runs"]
    assert row["interval"][0] < min(row["scores"]) < max(row["scores"]) < row["interval"][1]
    assert "| 6 | `noisy-graph-pool` |" in (tmp_path / "table.md").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("critics=[grap]", "Did you mean 'graph'"),
        ("networks=[7]", "unknown network"),
        ("critic=local", "sets critic itself"),
        ("seeds=1", "seeds must be from 2"),
    ],
)
def test_mistakes_are_refused_before_any_run(line, message, tmp_path, capsys):
    assert run(line, tmp_path) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
