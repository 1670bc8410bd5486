import json

import pytest

from benchmarks import parameter_sharing as benchmark
from jaxmarl_coop.cli import run_command

TINY = "learners=[a2c] steps=64 games=2 hidden=[4] reports=1 env.max_steps=3 env.n_pursuers=2"


def run(line, out):
    return run_command(benchmark.command, [*line.split(), f"out={out}", "--json"])


@pytest.mark.long
@pytest.mark.slow
def test_it_trains_once_and_refuses_to_mix_settings(tmp_path, capsys):
    assert run(TINY, tmp_path) == 0
    first = json.loads(capsys.readouterr().out)
    assert [run["sharing"] for run in first["runs"]] == ["shared", "independent"]
    assert first["runs"][0]["study"] is None, "the study played another game"
    assert len((tmp_path / "table.md").read_text().splitlines()) == 4
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")

    assert run(TINY, tmp_path) == 0
    assert json.loads(capsys.readouterr().out) == first
    assert run(f"{TINY} lr=0.5", tmp_path) == 2
    assert "holds a run with lr=" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("learners=[rainbo]", "Did you mean 'rainbow'"),
        ("sharing=both", "unknown sharing"),
        ("env=hanabi", "Choices: pursuit"),
        ("learners=[]", "at least one"),
        ("learners=[dqn] net=lstm", "net=lstm has a memory"),
        ("learners=[dqn] clip=0.1", "unknown key 'clip'"),
    ],
)
def test_mistakes_are_refused_before_any_run(line, message, tmp_path, capsys):
    assert run(line, tmp_path) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_table_sets_the_study_beside_our_result():
    summary = {"score": 601.4, "error": 3.2, "metrics": {"captures": 17.25}, "steps": 2e6}
    study = benchmark.STUDY["a2c", "shared"]
    result = benchmark.Result("a2c", "shared", summary | {"seconds": 95}, [], study)
    row = "| `a2c` | shared | 601 ± 3 | 17.2 | 2.0M | 0:01:35 | 664.4 | 629 | 5.8 |"
    assert benchmark.table([result]).splitlines()[-1] == row
