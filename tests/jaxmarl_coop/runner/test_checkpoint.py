"""Checkpoints in shards. One process plays each of a run's processes in turn."""

import contextlib
import shutil
from typing import Any, NamedTuple

import jax
import numpy as np
import pytest

from jaxmarl_coop import UserError, load_policy, resume
from jaxmarl_coop.runner import checkpoint, hosts
from jaxmarl_coop.runner.checkpoint import Checkpoint
from jaxmarl_coop.runner.folder import RunFolder
from tests.helpers import DATA, assert_same, cpu_only

DEVICES = 6


class State(NamedTuple):
    hyper: dict[str, Any]
    replay: Any


class Killed(Exception):
    pass


def state_after(updates, devices=DEVICES):
    replay = np.arange(devices * 4, dtype=np.int32).reshape(devices, 1, 4) + 100 * updates
    return State({"lr": np.full((devices, 1), updates, np.float32)}, replay)


@contextlib.contextmanager
def acting_as(process, processes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hosts, "count", lambda: processes)
        patch.setattr(hosts, "index", lambda: process)
        patch.setattr(hosts, "from_leader", lambda work: work())
        yield patch


def own(state, process, processes):
    return jax.tree.map(lambda x: np.split(x, processes)[process], state)


def write(file, updates, processes, only=None):
    """The leader comes last, as it waits for the others."""
    for process in reversed(range(processes)) if only is None else only:
        with acting_as(process, processes) as patch:
            patch.setattr(checkpoint.secrets, "randbits", lambda _: updates)
            if process:
                patch.setattr(Checkpoint, "_commit", lambda *_: None)
            (saved := Checkpoint(file)).progress.updates = updates
            saved.write(own(state_after(updates), process, processes))


def check(file, processes=1):
    """Returns the updates of the checkpoint, after seeing that all of its rows are of those."""
    for process in range(processes):
        with acting_as(process, processes):
            saved = Checkpoint(file)
            state, updates = saved.take(state_after(0)), saved.progress.updates
            assert saved.stored("hyper") == {"lr": updates}
        assert_same(state, own(state_after(updates), process, processes))
    return updates


@pytest.fixture
def file(tmp_path):
    return tmp_path / "checkpoint.safetensors"


@pytest.mark.parametrize("writers", [1, 2, 3, 6])
def test_any_number_of_processes_reads_what_any_number_wrote(file, writers):
    write(file, 1, processes=2)
    write(file, 2, writers)
    assert [check(file, readers) for readers in (1, 2, 3, 6)] == [2] * 4
    assert len(list(file.parent.rglob("*.safetensors"))) == writers
    assert (list(file.parent.iterdir()) == [file]) == (writers == 1)


@pytest.mark.parametrize(("dies_in", "left"), [("save_tree", 1), ("shutil.rmtree", 2)])
def test_a_kill_during_a_save_leaves_one_whole_checkpoint(file, monkeypatch, dies_in, left):
    def die(*_, **__):
        raise Killed

    write(file, 1, processes=3)
    for process in (2, 1):
        write(file, 2, processes=3, only=[process])
        assert check(file) == 1
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(f"jaxmarl_coop.runner.checkpoint.{dies_in}", die)
        write(file, 2, processes=3, only=[0])
    assert check(file) == left
    write(file, 3, processes=3)
    assert (check(file), len(list(file.parent.rglob("*.safetensors")))) == (3, 3)


def test_a_shard_that_the_leader_cannot_see_is_refused_and_the_last_checkpoint_stays(file):
    write(file, 1, processes=2)
    with pytest.raises(UserError, match="file system that they share"):
        write(file, 2, processes=2, only=[0])
    assert check(file) == 1


def test_a_missing_or_misplaced_shard_is_named(file):
    write(file, 1, processes=3)
    first, second = sorted(file.parent.rglob("process-*"))
    second.replace(first)
    with pytest.raises(UserError, match=r"process-1\S* belongs to another"):
        check(file)
    first.unlink()
    with pytest.raises(UserError, match=r"no checkpoint shard at \S*process-1"):
        check(file)


@pytest.mark.parametrize(("writers", "devices"), [(1, 3), (1, 12), (2, 2), (2, 12), (3, 2)])
def test_another_number_of_devices_is_refused(file, writers, devices):
    write(file, 1, writers)
    with pytest.raises(UserError, match="does not fit these settings"):
        Checkpoint(file).take(state_after(0, devices))


def test_the_arrays_are_held_only_until_they_are_taken(file):
    write(file, 1, processes=1)
    saved = Checkpoint(file)
    assert (saved.progress.updates, saved.held_bytes) == (1, 0)
    saved.stored("hyper")
    assert saved.held_bytes == sum(x.nbytes for x in jax.tree.leaves(state_after(1)))
    file.unlink()
    assert_same(saved.take(state_after(0)), state_after(1))
    assert saved.held_bytes == 0


def test_a_header_whose_progress_is_damaged_is_refused(file):
    write(file, 1, processes=1)
    file.write_bytes(file.read_bytes().replace(b"reports", b"repor_s"))
    with pytest.raises(UserError, match="is damaged"):
        _ = Checkpoint(file).progress


@pytest.mark.slow
@cpu_only
def test_two_processes_stored_run_of_format_2_resumes_in_one(tmp_path):
    """It was stopped in its last report, after the first of two seeds."""
    folder = shutil.copytree(DATA / "run-v2", tmp_path / "run")
    (scored,) = RunFolder(folder).checkpoint.progress.evaluations.values()
    summary = resume(folder, trust=["tests.toy_games"])
    assert (list(scored), summary["scores"][0]) == (["0"], scored["0"]["score"])
    assert [row["step"] for row in RunFolder(folder).read_metrics()][-3:] == [480, 640, 640]
    for seed in ("seed-0", "seed-1"):
        assert_same(load_policy(folder / seed).params, load_policy(DATA / "run-v2" / seed).params)
    assert not (folder / "checkpoint.shards").exists()
