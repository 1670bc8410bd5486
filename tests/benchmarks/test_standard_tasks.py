import contextlib
import functools
import io
import json
from types import SimpleNamespace

import jax
import pytest

from algorithms import ppo
from benchmarks import standard_tasks as benchmark
from jaxmarl_coop.cli import run_command
from jaxmarl_coop.runner.folder import RunFolder
from jaxmarl_coop.runner.run import resolve
from tests.benchmarks.test_race import one_update

TINY = "tasks=[cramped_room] presets=[fast] env.horizon=5 steps=256 games=4 hidden=[4] reports=2"


def run(line, out):
    return run_command(benchmark.command, [*line.split(), f"out={out}", "--json"])


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.peers
def test_a_finished_run_keeps_its_cpu_time(tmp_path, capsys):
    # As it is imported, JaxMARL prints, and then sets both streams back to the real ones.
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        pytest.importorskip("jaxmarl")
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


def timed(folder, monkeypatch, finish):
    """Return the result of a sitting that takes 10 seconds, and 20 of CPU time."""
    clocks = {"process_time": iter([0, 20]).__next__, "monotonic": iter([0, 10]).__next__}
    monkeypatch.setattr(benchmark, "time", SimpleNamespace(**clocks))
    planned = SimpleNamespace(folder=RunFolder(folder), finish=finish)
    return benchmark._result("coord_ring", "fast", planned, SimpleNamespace(stream=None))


@pytest.mark.parametrize(
    ("at_once", "reported", "seconds", "cpu_seconds"),
    [("null", 10, 10, 10), (1, 5, 10, 10), ("null", 30, 30, 30)],
    ids=["together", "in turn", "after a kill"],
)
def test_a_curve_ends_at_a_seeds_cpu_time(
    at_once, reported, seconds, cpu_seconds, tmp_path, monkeypatch
):
    (tmp_path / "config.yaml").write_text(f"at_once: {at_once}\n")
    rows = [{"seed": seed, "step": 9, "seconds": reported, "score": seed} for seed in (0, 1)]
    RunFolder(tmp_path).append_metrics(rows)
    summary = {"seeds": [0, 1], "scores": [0, 1], "steps": 9, "seconds": seconds}
    result = timed(tmp_path, monkeypatch, lambda _: summary)
    assert (result.cpu_seconds, result.curve) == (cpu_seconds, [(cpu_seconds, 0.5)])


def test_a_run_that_never_began_leaves_its_folder_free(tmp_path, monkeypatch):
    with pytest.raises(ZeroDivisionError):
        timed(tmp_path, monkeypatch, lambda _: 1 / 0)
    RunFolder(tmp_path).check_unused()


def test_the_table_gives_wins_in_percent_and_counts_diverged_seeds():
    results = [
        benchmark.Result("3m", "fast", [0.996], 10**6, 100.0, []),
        benchmark.Result("2s3z", "fast", [1, 0.99], 10**6, 100.0, []),
        benchmark.Result("coord_ring", "peer", [200.0, None], 10**6, 100.0, []),
    ]
    text = benchmark.table(results)
    assert "| `3m`, % won | `fast` | 99.6 |" in text
    assert "99.5 (95%: 93.1 to 100.0)" in text
    assert "1 of 2 seeds diverged" in text


@pytest.mark.parametrize(
    ("line", "message"),
    [("tasks=[2s3]", "2s3z"), ("preset=gpu", "sets preset itself"), ("tasks=[]", "at least one")],
)
def test_mistakes_are_refused_before_any_run(line, message, tmp_path, capsys):
    assert run(line, tmp_path) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
