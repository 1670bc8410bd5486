import functools
import json

import jax
import pytest

from algorithms import ppo
from benchmarks import standard_tasks as benchmark
from jaxmarl_coop.cli import run_command
from jaxmarl_coop.runner.run import resolve
from tests.benchmarks.test_race import one_update

TINY = "tasks=[cramped_room] presets=[fast] env.horizon=5 steps=256 games=4 hidden=[4] reports=2"


def run(line, out):
    return run_command(benchmark.command, [*line.split(), f"out={out}", "--json"])


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.peers
def test_a_finished_run_keeps_its_cpu_time(tmp_path, capsys):
    pytest.importorskip("jaxmarl")
    capsys.readouterr()  # JaxMARL prints as it is imported.
    found = []
    for _ in range(2):
        assert run(f"{TINY} devices=1", tmp_path) == 0
        found.append(json.loads(capsys.readouterr().out)["runs"])
    assert found[0] == found[1]
    assert 0 < found[0][0]["curve"][-1][0] <= found[0][0]["cpu_seconds"]
    assert "| `cramped_room` | `fast` |" in (tmp_path / "table.md").read_text()
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.peers
@pytest.mark.parametrize(("task", "minibatches"), [("3m", 4), ("2s3z", 4), ("coord_ring", 16)])
def test_the_peers_runs_have_its_published_sizes(task, minibatches):
    pytest.importorskip("jaxmarl")
    (entry,) = benchmark.entries(benchmark.Config((task,), ("peer",)), {}).values()
    learner = ppo.build((peer := resolve(*entry)).env, peer.config)
    _, metrics = jax.eval_shape(functools.partial(one_update, learner), jax.random.key(0))
    assert (learner.steps_per_update, metrics["loss"].shape) == (16384, (4, minibatches))


def test_the_table_gives_wins_in_percent_and_counts_diverged_seeds():
    results = [
        benchmark.Result("3m", "fast", [0.996], 10**6, 100.0, []),
        benchmark.Result("coord_ring", "peer", [200.0, None], 10**6, 100.0, []),
    ]
    text = benchmark.table(results)
    assert "| `3m`, % won | `fast` | 99.6 |" in text
    assert "1 of 2 seeds diverged" in text


@pytest.mark.parametrize(
    ("line", "message"),
    [("tasks=[2s3]", "2s3z"), ("preset=gpu", "sets preset itself"), ("tasks=[]", "at least one")],
)
def test_mistakes_are_refused_before_any_run(line, message, tmp_path, capsys):
    assert run(line, tmp_path) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
