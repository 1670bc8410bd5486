import io
import json
import shutil
import signal
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxmarl_coop import UserError, load_policy, resume, train
from jaxmarl_coop.runner import machine
from jaxmarl_coop.runner.display import Display
from jaxmarl_coop.runner.folder import RunFolder
from jaxmarl_coop.runner.keys import Keys
from jaxmarl_coop.runner.program import Program
from jaxmarl_coop.runner.stopping import Interrupted
from tests.helpers import DATA, SMALL_RUN, untraced

slow = pytest.mark.slow
SWEEP = {"lr": "2e-3,3e38,0,4e-3", "seeds": 2}  # Eight members.


def run(out, stream=None, **changes):
    return train("r2d2", SMALL_RUN | changes | {"out": str(out)}, stream)


def assert_close(a, b):
    first, second = (load_policy(folder).params for folder in (a, b))
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=1e-4), first, second)


def interrupt(monkeypatch, after):
    calls = iter(range(after, -(10**6), -1))
    monkeypatch.setattr(
        Display, "progress", lambda *_: next(calls) or signal.raise_signal(signal.SIGTERM)
    )


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder, said = tmp_path_factory.mktemp("runs") / "sweep", io.StringIO()
    return folder, run(folder, said, **SWEEP), said.getvalue()


def test_bare_commas_make_axes_and_brackets_do_not(tmp_path):
    (file := tmp_path / "a,b.yaml").write_text("sweep:\n  gamma: [0.9, 0.99]\nsweep.lr: [1, 2]\n")
    given = {"hidden": "[8,8],[4]", "epsilons": "[0.1,0]", "LR": "3", "out": "x,y", "config": file}
    grid = Keys.read("r2d2", given).split()
    assert grid.axes == {"gamma": ["0.9", "0.99"], "hidden": ["[8,8]", "[4]"]}
    assert len(grid.points()) == 4


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"lr": "0,001"}, "decimal point"),
        ({"steps": "1,000,000"}, "no commas"),
        ({"lr": "1e-3,"}, "empty value"),
        ({"lr": "1e-3,0.001"}, "lr=0.001: it repeats"),
        ({"gamma": "0.9,2"}, "gamma=2: gamma must be from 0 to 1"),
        ({"lrr": "1,2"}, "Did you mean 'lr'"),
        ({"lr": "1,2", "seeds": 2049}, "at most 4,096 runs, seeds included, not 4,098"),
        ({"log": "tensorbord"}, "Did you mean 'tensorboard'"),
        ({"process": 1}, "also needs coordinator= and processes="),
        ({"coordinator": "nowhere"}, "HOST:PORT"),
        ({"coordinator": "localhost:1", "processes": 2, "process": 2}, "below processes=2"),
        ({"coordinator": "localhost:1", "processes": 2, "process": 0}, "Try devices=2"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(tmp_path, values, message):
    with pytest.raises(UserError, match=message):
        run(tmp_path / "out", **values)
    assert not (tmp_path / "out").exists()


@slow
def test_a_sweep_shares_a_program_survives_a_divergence_ranks_and_resumes(
    swept, tmp_path, monkeypatch
):
    folder, summary, said = swept
    assert said.count("Compiling") == 1
    stored = Keys.read(None, {"config": folder / "config.yaml"})
    assert stored.axes == {"lr": SWEEP["lr"].split(",")}
    assert "The others go on" in said
    scores = [row["score"] for row in summary["runs"]]
    assert scores[:3] == sorted(scores[:3], reverse=True)
    assert summary["score"] == scores[0]
    assert summary["runs"][3] | {"out": 0} == {
        "out": 0,
        "values": {"lr": "3e38"},
        **dict.fromkeys(("score", "error", "interval", "scores")),
        "diverged": [0, 1],
    }
    assert len((folder / "sweep.csv").read_text().splitlines()) == 5

    # A seed among eight gives what it gives alone, and its own folder repeats it.
    member = folder / "4-lr-4e-3"
    values = {"config": str(member / "config.yaml"), "seed": 1, "seeds": 1}
    train("r2d2", values | {"out": str(tmp_path / "alone")})
    assert_close(tmp_path / "alone", member / "seed-1")
    with pytest.raises(AssertionError):
        assert_close(tmp_path / "alone", folder / "1-lr-2e-3" / "seed-1")

    with (
        monkeypatch.context() as patch,
        pytest.raises(Interrupted, match=r"resume \S*again trust="),
    ):
        interrupt(patch, after=0)
        train("r2d2", {"config": str(folder / "config.yaml"), "out": str(tmp_path / "again")})
    assert [row["score"] for row in resume(tmp_path / "again")["runs"]] == scores


@slow
def test_seeds_that_do_not_fit_train_in_batches_and_resume(tmp_path, monkeypatch):
    def check(state, *_):
        sizes.append(state)
        if state > sizes[0]:
            raise machine.DoesNotFit("too large", sizes[0] / state)
        return state

    sizes = []
    monkeypatch.setattr(machine, "check_memory", check)
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(Program, "advance", counting(Program.advance))
        run(tmp_path / "a", seeds=3)
    assert "at_once: 1" in (tmp_path / "a" / "config.yaml").read_text()
    assert (tmp_path / "a" / "checkpoint-seed-1.safetensors").exists()
    summary = resume(tmp_path / "a")
    rows = RunFolder(tmp_path / "a").read_metrics()
    assert [row["seed"] for row in rows] == [0] * 5 + [1] * 5 + [2] * 5
    assert summary["scores"] == [row["score"] for row in rows[4::5]]
    assert run(tmp_path / "b", seed=1)["score"] == summary["scores"][1]
    assert_close(tmp_path / "b", tmp_path / "a" / "seed-1")


def counting(advance):
    """Sends SIGTERM a few updates into the second seed."""
    done = []

    def counted(program, state, updates):
        done.append(updates)
        if sum(done) > 23:
            signal.raise_signal(signal.SIGTERM)
        return advance(program, state, updates)

    return counted


@slow
@pytest.mark.long
def test_shapes_run_in_turn_and_one_seed_may_diverge_alone(tmp_path):
    said = io.StringIO()
    summary = run(tmp_path / "a", said, width="8,4")
    assert said.getvalue().count("Compiling") == 2
    widths = {load_policy(row["out"]).network.width for row in summary["runs"]}
    assert widths == {4, 8}
    summary = run(tmp_path / "b", env="tests.toy_games:Poisoned", seeds=8, **{"env.rarity": 300})
    assert 0 < len(summary["diverged"]) < 8
    assert [seed for seed in range(8) if summary["scores"][seed] is None] == summary["diverged"]
    json.loads((tmp_path / "b" / "summary.json").read_text(), parse_constant=pytest.fail)


def test_a_signal_at_the_end_of_one_program_stops_the_sweep(tmp_path, monkeypatch):
    monkeypatch.setattr("jaxmarl_coop.runner.sweep.trace", untraced)
    monkeypatch.setattr(
        "jaxmarl_coop.runner.sweep.train_together", lambda *_: signal.raise_signal(signal.SIGTERM)
    )
    with pytest.raises(Interrupted, match="between two runs"):
        run(tmp_path, width="4,8")


@pytest.mark.parametrize(
    ("learner", "keys", "programs"),
    [
        ("ppo", {"hidden": "[4],[8]", "lr": "1,2"}, 2),
        ("best_response", {"levels": 2}, 1),
        ("best_response", {"levels": 2, "lr": "1,2"}, 2),
    ],
)
def test_a_program_that_checked_the_plan_is_the_one_that_trains(
    tmp_path, monkeypatch, learner, keys, programs
):
    def trace(run):
        made.append(untraced(run))
        return made[-1]

    def stop(jobs, program, *_):
        assert program is made[0].program
        raise KeyboardInterrupt

    made = []
    for module in ("sweep", "chain"):
        monkeypatch.setattr(f"jaxmarl_coop.runner.{module}.trace", trace)
    for module in ("sweep", "single"):
        monkeypatch.setattr(f"jaxmarl_coop.runner.{module}.train_together", stop)
    with pytest.raises(KeyboardInterrupt):
        train(learner, {"env": "levers", "out": tmp_path} | keys)
    assert len(made) == programs


def test_a_stored_sweep_is_ranked_again(tmp_path):
    folder = shutil.copytree(DATA / "sweep-v1", tmp_path / "sweep")
    assert [Path(row["out"]).name for row in resume(folder)["runs"]] == ["1-lr-2e-3", "2-lr-0"]


@pytest.mark.parametrize("text", ["sweep: [1, 2]", "sweep: lr", "sweep.lr: 1"])
def test_a_file_s_sweep_must_give_lists_for_keys(tmp_path, text):
    (file := tmp_path / "sweep.yaml").write_text(text)
    with pytest.raises(UserError, match="sweep"):
        run(tmp_path / "out", config=str(file))
