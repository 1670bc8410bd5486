"""Real processes on loopback."""

import json
import os
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest
from safetensors.numpy import load_file

from jaxmarl_coop import load_policy
from jaxmarl_coop.runner import launch
from jaxmarl_coop.runner.folder import SHARED, RunFolder
from jaxmarl_coop.runner.keys import HostSettings, Keys
from tests.helpers import ROOT, SMALL_RUN, cpu_only, python, words

# Every update is reported and saved. With no schedule, the length of a run changes no update.
VALUES = SMALL_RUN | {"steps": 3_200_000, "reports": 100_000, "checkpoint_seconds": 0, "devices": 2}
VALUES |= {"lr_end": 1, "epsilon_boost": 0, "net": "mlp", "hidden": "[4]", "snapshot_every": 0}
del VALUES["width"]
TRAIN, TRUST = ["train", "r2d2", *words(VALUES)], "trust=tests.toy_games"


@pytest.fixture
def pair():
    """Starts a command in two processes, which are told of each other by keys or by SLURM."""
    started = []

    def start(*arguments, slurm=False):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        for number in range(2):
            keys = [f"coordinator=127.0.0.1:{port}", "processes=2", f"process={number}"]
            step = {"JOB_ID": 1, "STEP_NODELIST": "localhost", "NTASKS": 2, "PROCID": number}
            found = {f"SLURM_{k}": str(v) for k, v in (step | {"LOCALID": number}).items()}
            found["JAX_COORDINATOR_PORT"] = str(port)
            command = [
                sys.executable,
                "-m",
                "jaxmarl_coop",
                *map(str, arguments),
                *keys * (not slurm),
            ]
            options = {"cwd": ROOT, "env": os.environ | (found if slurm else {}), "text": True}
            pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
            started.append(subprocess.Popen(command, **options, **pipes))
        return started[-2:]

    yield start
    for process in started:
        process.kill()


def kill_and_hear(pair, folder, victim):
    processes = pair(*TRAIN, f"out={folder}")
    reports = (line for line in processes[0].stdout if line.startswith("step"))
    assert all(next(reports, None) for _ in range(3)), processes[0].stderr.read()
    processes[victim].kill()
    said = processes[1 - victim].communicate(timeout=120)[1]
    assert "another process of this run has stopped" in said
    assert f"in every process: jaxmarl-coop resume {folder}" in said
    assert "Traceback" not in said
    assert processes[1 - victim].returncode == 1


def finish(pair, folder, **how):
    steps = 32 * (RunFolder(folder).checkpoint.progress.updates + 3)
    processes = pair("resume", folder, f"steps={steps}", TRUST, "--json", **how)
    outputs = [process.communicate(timeout=300) for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outputs
    first, second = (json.loads(out) for out, _ in outputs)
    assert first == second
    assert (first["steps"], first["hardware"]["processes"]) == (steps, 2)
    assert [row["step"] for row in RunFolder(folder).read_metrics()] == [*range(32, steps + 1, 32)]
    return steps


def test_slurm_s_tasks_join_only_for_several_devices(monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "4")
    assert HostSettings().wanted(8) == 1  # The batch script itself, outside srun.
    monkeypatch.setenv("SLURM_STEP_NODELIST", "node[1-2]")
    assert [HostSettings().wanted(devices) for devices in (None, 1, 8)] == [1, 1, 4]
    assert HostSettings(processes=1).wanted(8) == 1


@pytest.mark.slow
@cpu_only
def test_when_a_process_is_killed_the_other_says_so_and_the_run_resumes(pair, tmp_path):
    kill_and_hear(pair, tmp_path, victim=1)
    finish(pair, tmp_path, slurm=True)
    # Each process has written its own device's rows, and the shards of earlier saves are gone.
    files = [tmp_path / "checkpoint.safetensors", *tmp_path.glob("checkpoint.shards/*/*")]
    assert [{len(x) for x in load_file(file).values()} for file in files] == [{1}, {1}]


@pytest.mark.slow
@pytest.mark.long
@cpu_only
def test_losing_the_coordinator_too_and_the_result_is_that_of_one_process(pair, tmp_path):
    kill_and_hear(pair, tmp_path / "two", victim=0)
    keys = f"steps={finish(pair, tmp_path / 'two')}", f"out={tmp_path / 'one'}"
    assert python("-m", "jaxmarl_coop", *TRAIN, *keys).returncode == 0
    one, two = (
        load_policy(tmp_path / name, trust=["tests.toy_games"]).params for name in ("one", "two")
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), one, two)


def test_the_devices_that_one_process_recorded_do_not_join_slurm_s_tasks(tmp_path):
    (file := tmp_path / "config.yaml").write_text("algorithm: r2d2\nenv: levers\ndevices: 2\n")
    recorded = Keys.read("r2d2", {"config": str(file)})
    assert launch._recorded_alone(recorded)
    assert not launch._recorded_alone(Keys.read("r2d2", {"config": str(file), "devices": 2}))
    (tmp_path / SHARED).write_text("2\n")
    assert not launch._recorded_alone(recorded)
