import io
import json
import shutil
import signal

import jax
import numpy as np
import pytest
import yaml

from jaxmarl_coop import UserError, load_policy, resume, train
from jaxmarl_coop.evaluation import Evaluation
from jaxmarl_coop.runner import batches, loop
from jaxmarl_coop.runner.display import Display
from jaxmarl_coop.runner.folder import RunFolder
from jaxmarl_coop.runner.run import resolve
from jaxmarl_coop.runner.stopping import Diverged, Interrupted
from tests.helpers import DATA, SMALL_RUN, assert_same, cpu_only, raw

slow = pytest.mark.slow


def run(out, **changes):
    values = {key: value for key, value in (SMALL_RUN | changes).items() if value is not None}
    return train("r2d2", values | {"out": str(out)})


def planned(**changes):
    return batches.trace(resolve("r2d2", SMALL_RUN | changes)).program


def rows(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "original"
    run(folder, snapshot_every=2)
    return folder


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def test_the_run_folder(original):
    assert {path.name for path in original.iterdir()} == {
        *("config.yaml", "metrics.jsonl", "summary.json", "curve.png"),
        *(f"{name}.safetensors" for name in ("policy", "best", "checkpoint")),
        *(f"snapshot-{step}.safetensors" for step in (320, 640)),
    }
    assert [row["step"] for row in rows(original)] == [32, 160, 320, 480, 640]
    assert {"seconds", "seed", "score", "loss"} <= rows(original)[0].keys()
    summary = json.loads((original / "summary.json").read_text())
    assert (summary["algorithm"], summary["steps"], summary["games"]) == ("r2d2", 640, 1000)
    assert summary["scores"] == [summary["score"]] == [rows(original)[-1]["score"]]
    assert summary["steps_per_second"] > 640 / summary["seconds"]
    assert summary["versions"]["jax"] == jax.__version__
    assert (original / "curve.png").read_bytes().startswith(b"\x89PNG")


@cpu_only
def test_its_config_repeats_a_run_and_another_seed_does_not(original, tmp_path):
    for seed, same in ((0, True), (1, False)):
        out = tmp_path / str(seed)
        train("r2d2", {"config": str(original / "config.yaml"), "out": str(out), "seed": seed})
        policies = [(folder / "policy.safetensors").read_bytes() for folder in (original, out)]
        assert (policies[0] == policies[1]) == same


def test_keeping_the_best_report_scores_its_policy_on_other_games(tmp_path, monkeypatch):
    seen, scores = [], iter([1, 5, 2, 3, 4, 0.5])

    def evaluate(env, policy, key, games):
        seen.append((policy, raw(key).tobytes(), games))
        return Evaluation(next(scores), 0.0, games, {})

    monkeypatch.setattr("algorithms.core.spec.evaluate", evaluate)
    assert run(tmp_path, keep="best")["score"] == 0.5
    policies, keys, games = zip(*seen, strict=True)
    assert (games, len(set(keys))) == ((250,) * 5 + (1000,), 6)
    assert_same(policies[-1], policies[1])
    assert_same(load_policy(tmp_path), policies[1])


def test_nothing_is_overwritten(copy, tmp_path):
    for out, message in (
        (copy, "already holds a run"),
        (tmp_path, "not empty"),
        (copy / "curve.png", "is a file"),
    ):
        with pytest.raises(UserError, match=message):
            run(out)


def test_two_processes_cannot_share_a_folder(copy):
    with RunFolder(copy).locked(), pytest.raises(UserError, match="another process"):
        resume(copy)


def test_more_steps_stretch_the_run_and_it_says_so(copy):
    with (copy / "metrics.jsonl").open("a") as file:
        file.write('{"step": 9999, "seed": 0, "score": 1}\n{"step": 99')
    said, leftover = io.StringIO(), copy / ".tmp2D6EZW"
    leftover.write_bytes(b"half a checkpoint")
    assert resume(copy, "1.28e3", said)["steps"] == 1280
    assert not leftover.exists()
    assert "schedules are stretched" in said.getvalue()
    assert [row["step"] for row in rows(copy)][4:] == [640, 960, 1280]
    assert yaml.safe_load((copy / "config.yaml").read_text())["steps"] == 1280
    assert RunFolder(copy).checkpoint.take(planned().shapes).hyper["steps"] == 1280


def test_an_edited_rate_applies_on_resuming(copy):
    config, before = copy / "config.yaml", load_policy(copy).params
    config.write_text(config.read_text().replace("lr: 0.002", "lr: 0"))
    resume(copy, 1280)
    assert_same(load_policy(copy).params, before)


def test_a_refused_or_needless_resume_changes_nothing(copy):
    before = {path: path.read_bytes() for path in copy.iterdir()}
    assert resume(copy)["steps"] == 640
    with pytest.raises(UserError, match="below the 640 already trained"):
        resume(copy, 100)
    assert before == {path: path.read_bytes() for path in copy.iterdir()}
    (copy / "checkpoint.safetensors").write_bytes(before[copy / "checkpoint.safetensors"][:-9])
    with pytest.raises(UserError, match="damaged"):
        resume(copy, 2000)
    for lost in ("checkpoint.safetensors", "summary.json"):
        (copy / lost).unlink()
        with pytest.raises(UserError, match="is missing"):
            resume(copy, 2000)
    assert (copy / "policy.safetensors").read_bytes() == before[copy / "policy.safetensors"]


@cpu_only
@pytest.mark.parametrize("survivors", ["config.yaml", "*.*[ls]"], ids=["start", "end"])
def test_a_run_killed_at_its_very_start_or_end_resumes(original, tmp_path, survivors):
    for path in original.glob(survivors):  # never summary.json or curve.png
        shutil.copy(path, tmp_path)
    assert resume(tmp_path)["score"] == rows(original)[-1]["score"]
    assert_same(load_policy(tmp_path).params, load_policy(original).params)


@cpu_only
def test_a_signal_saves_and_resuming_continues_bit_for_bit(original, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Interrupted, match="saved at step 32"):
        patch.setattr(Display, "progress", lambda *_: signal.raise_signal(signal.SIGTERM))
        run(tmp_path)
    resume(tmp_path)
    shapes = planned().shapes
    assert_same(*(RunFolder(path).checkpoint.take(shapes) for path in (tmp_path, original)))


def test_steps_pass_two_to_the_31(copy):
    folder, updates = RunFolder(copy), 2**31 // 32 - 2
    state = folder.checkpoint.take(planned().shapes)
    folder.checkpoint.progress.updates = updates
    folder.checkpoint.write(state._replace(updates=np.full((1, 1), updates, np.int32)))
    assert resume(copy, 2**31 + 64)["steps"] == rows(copy)[-1]["step"] == 2**31 + 64
    later = folder.checkpoint.take(planned().shapes)
    assert later.updates == updates + 4
    assert later.model.gradient_steps == state.model.gradient_steps + 4
    # The rate has fallen to its floor, a hundredth, and has not jumped back.
    moved = jax.tree.map(lambda a, b: np.abs(a - b).max(), later.model.params, state.model.params)
    assert 0 < max(jax.tree.leaves(moved)) < 1e-3


@slow
def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_checkpoint(tmp_path):
    poisoned = {"env": "tests.toy_games:Poisoned", "steps": 100_000, "checkpoint_seconds": 0}
    with pytest.raises(Diverged, match="last good checkpoint"):
        run(tmp_path, **poisoned)
    state = RunFolder(tmp_path).checkpoint.take(planned(**poisoned).shapes)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state.model))
    assert_same(load_policy(tmp_path).params, jax.tree.map(lambda x: x[0, 0], state.model.params))
    assert not (tmp_path / "summary.json").exists()


@slow
@pytest.mark.long
def test_a_seed_among_others_gives_what_it_gives_alone(original, tmp_path):
    summary = run(tmp_path, seeds=3)
    assert len(summary["scores"]) == 3
    assert summary["score"] == pytest.approx(np.mean(summary["scores"]))
    assert summary["metrics_by_seed"]["length"] == [x["eval_length"] for x in rows(tmp_path)[-3:]]
    assert [row["seed"] for row in rows(tmp_path)[:4]] == [0, 1, 2, 0]
    folders = (original, tmp_path / "seed-0", tmp_path / "seed-1")
    alone, among, other = (jax.tree.leaves(load_policy(f).params)[1] for f in folders)
    np.testing.assert_allclose(among, alone, atol=1e-4)
    assert not np.allclose(other, alone, atol=1e-2)
    with pytest.raises(UserError, match="holds 3 seeds"):
        load_policy(tmp_path)


@slow
@cpu_only
def test_two_devices_play_different_games_and_keep_one_model():
    program = planned(devices=2, sequences="episodes", warmup=20)
    state = raw(program.advance(program.init({}), 10)[0])
    assert_same(*(jax.tree.map(lambda x, i=i: x[i], state.model) for i in range(2)))
    assert 0 < state.model.gradient_steps[0, 0] < 10
    assert state.actors.game.tag.shape == (2, 1, 4)
    assert len(np.unique(state.actors.game.tag)) == 8
    assert state.replay.priority.shape == (2, 1, 32)


def test_sizes_that_do_not_divide_use_one_device_unless_two_were_asked_for():
    assert planned(devices=None, games=7).devices == 1
    with pytest.raises(UserError, match="devices=2"):
        planned(devices=2, games=7)


def test_the_predicted_size_is_the_allocated_one_and_does_not_grow():
    program = planned()
    state, _ = program.advance(program.init({}), 30)
    assert program.state_bytes == sum(leaf.nbytes for leaf in jax.tree.leaves(raw(state)))
    assert program.state_bytes == planned(steps=10**10).state_bytes


def test_a_run_that_cannot_fit_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(UserError, match=r"needs [\d,.]+ GB of"):
        run(tmp_path / "big", capacity=10**9, rollout_length=1000)
    assert not (tmp_path / "big").exists()


def test_scratch_space_that_cannot_fit_leaves_the_folder_free(tmp_path, monkeypatch):
    monkeypatch.setattr(batches.Program, "working_bytes", 10**15)
    with pytest.raises(UserError, match="this run needs"):
        run(tmp_path)
    assert not list(tmp_path.iterdir())


@slow
def test_init_starts_both_networks_from_a_saved_policy(original):
    state = planned(init=str(original), seed=5).init({})
    for params in (state.model.params, state.target.network):
        assert_same(jax.tree.map(lambda x: x[0, 0], params), load_policy(original).params)
    with pytest.raises(UserError, match="has width=8, but this run has width=9"):
        planned(init=str(original), width=9)
    with pytest.raises(UserError, match="cannot play"):
        planned(init=str(original), env="levers")


@slow
def test_minutes_chooses_steps_and_records_them(tmp_path):
    summary = run(tmp_path, steps=None, minutes=0.01)
    recorded = yaml.safe_load((tmp_path / "config.yaml").read_text())
    assert (recorded["steps"], recorded["minutes"]) == (summary["steps"], None)


@slow
def test_a_run_folder_of_format_1_resumes(tmp_path):
    folder = shutil.copytree(DATA / "run-v1", tmp_path / "run")
    assert resume(folder, 960)["steps"] == 960
    assert rows(folder)[:5] == rows(DATA / "run-v1")


@pytest.mark.parametrize(
    ("total", "reports", "expected"),
    [(10, 4, [1, 3, 5, 8, 10]), (3, 40, [1, 2, 3]), (1, 5, [1]), (9, 1, [1, 9])],
)
def test_reports_are_the_first_update_and_evenly_spaced_ones(total, reports, expected):
    seen = [0]
    while seen[-1] < total:
        seen.append(loop.next_report(seen[-1], total, reports))
    assert seen[1:] == expected


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_is_a_bar_on_a_terminal_and_plain_lines_elsewhere(terminal, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    display = Display(stream)
    display.progress(1_500_000, 6_000_000, 21.5, 50_000, new=True)
    display.say("runs/[bold]a")
    display.close()
    assert "step 1.5M/6.0M  score 21.50  50,000 steps/s  0:01:30 left" in stream.getvalue()
    assert "runs/[bold]a" in stream.getvalue()
    assert ("\x1b[" in stream.getvalue()) == terminal
