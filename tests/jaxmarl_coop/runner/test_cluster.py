"""A cluster as its variables and files describe it. JAX's own joining is replaced by a recorder."""

import os
import socket

import jax
import pytest

from jaxmarl_coop import UserError
from jaxmarl_coop.runner import hosts, launch, machine
from jaxmarl_coop.runner.keys import Keys

GPU_OPTIONS = "jax_cuda_visible_devices", "jax_rocm_visible_devices"


@pytest.fixture
def connect(monkeypatch):
    """Starts a command as a task of a SLURM step. Returns what JAX is asked to join with."""
    asked = {}

    def initialize(address, processes, process, **options):
        asked.update(options, address=address, processes=processes, process=process)

    def start(devices, place=(), **variables):
        step = {"JOB_ID": 4097, "STEP_NODELIST": "gpu[07-09,12],cpu1", "NTASKS": 4, "PROCID": 1}
        for name, value in (step | {"LOCALID": 0, "STEP_NUM_NODES": 4} | variables).items():
            monkeypatch.setenv(name if "DEVICE" in name else f"SLURM_{name}", str(value))
        launch._connect(dict(place), Keys.read("ppo", {"devices": devices}), {}, None)
        return asked

    for name in list(os.environ):
        if name.startswith(("SLURM_", "JAX_COORDINATOR")) or name.endswith("_VISIBLE_DEVICES"):
            monkeypatch.delenv(name)
    jax.devices()  # Once JAX has started, no number of CPU devices can be set for later tests.
    monkeypatch.setattr(jax.distributed, "initialize", initialize)
    monkeypatch.setattr(hosts, "_joined", False)
    monkeypatch.setattr(hosts, "gathered", lambda value: [value])
    options = (*GPU_OPTIONS, "jax_enable_preemption_service")
    before = {name: jax.config.values[name] for name in options}
    for name in GPU_OPTIONS:
        jax.config.update(name, "all")
    yield start
    for name, value in before.items():
        jax.config.update(name, value)


@pytest.mark.parametrize(
    ("devices", "local_task", "visible", "own"),
    [
        pytest.param(16, 0, "0,1,2,3", [0, 1, 2, 3], id="one task a node"),
        pytest.param(4, 3, "0,1,2,3", [3], id="one task a GPU"),
        pytest.param(8, 1, "4,5,6,7", [2, 3], id="two GPUs of four"),
        pytest.param(4, 3, "0", [0], id="gpus-per-task=1"),
        pytest.param(8, 1, "GPU-a1,GPU-b2", [0, 1], id="gpus-per-task=2"),
        pytest.param(8, 1, "0", [0], id="too few"),
        pytest.param(8, 1, "", [2, 3], id="not listed"),
    ],
)
def test_a_task_of_a_shared_run_asks_for_its_own_gpus(connect, devices, local_task, visible, own):
    asked = connect(devices, LOCALID=local_task, CUDA_VISIBLE_DEVICES=visible)
    assert asked["local_device_ids"] == own


@pytest.mark.parametrize(
    ("devices", "variables", "own"),
    [
        (None, {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, "2"),
        (None, {"ROCR_VISIBLE_DEVICES": "2"}, "0"),
        (2, {"CUDA_VISIBLE_DEVICES": "0,1,2,3,4,5,6,7"}, "4,5"),
        (None, {"CUDA_VISIBLE_DEVICES": "0,1,2,3", "NTASKS": 1}, "all"),
        (None, {"CUDA_VISIBLE_DEVICES": "0,1,2,3", "JAX_LOCAL_DEVICE_IDS": "3,1"}, "3,1"),
    ],
)
def test_tasks_that_train_their_own_runs_take_different_gpus(connect, devices, variables, own):
    assert not connect(devices, {"processes": 1}, LOCALID=2, **variables)
    assert [jax.config.values[name] for name in GPU_OPTIONS] == [own, own]


@pytest.mark.parametrize(
    ("place", "nodes", "address"),
    [
        ({}, "gpu[07-09,12],cpu1", "gpu07:61441"),
        ({}, "rack[2-3]-n[10,12]", "rack2-n10:61441"),
        ({}, "a1,b[1-3]", "a1:61441"),
        ({"coordinator": "node0:7000"}, "a1,b[1-3]", "node0:7000"),
    ],
)
def test_the_coordinator_listens_on_its_host_s_address_alone(connect, place, nodes, address):
    asked = connect(4, place, STEP_NODELIST=nodes)
    assert (asked["address"], asked["coordinator_bind_address"]) == (address, address)


def test_process_0_refuses_an_address_at_which_none_could_reach_it(connect, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(UserError, match=f"cannot listen on 127.0.0.1:{port}"):
            connect(4, {"coordinator": f"127.0.0.1:{port}"}, PROCID=0)
    found = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", port))]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
    with pytest.raises(UserError, match=r"gpu07 stands for 127\.0\.0\.1"):
        connect(4, PROCID=0)
    assert connect(4, PROCID=0, STEP_NUM_NODES=1)["coordinator_bind_address"] == "gpu07:61441"


V1, V2 = ("memory.limit_in_bytes", "total_rss"), ("memory.max", "anon")


@pytest.mark.parametrize(
    ("lines", "job", "names", "no_limit"),
    [
        ("0::/slurm/job_7/step_0/task_0", "slurm/job_7", V2, "max"),
        ("5:cpu,cpuacct:/\n4:memory:/slurm/job_7/step_0\n0::/", "memory/slurm/job_7", V1, 2**63),
        ("4:memory:/docker/not-shown", "memory", V1, 2**63),
    ],
    ids=["version 2", "version 1", "a container"],
)
def test_a_job_s_memory_limit_counts_from_a_group_above(
    tmp_path, monkeypatch, lines, job, names, no_limit
):
    (step := tmp_path / job / "step_0").mkdir(parents=True)
    (step / names[0]).write_text(f"{no_limit}\n")
    (step.parent / names[0]).write_text("40000000\n")
    (step.parent / "memory.stat").write_text(f"{names[1]} 10000000\nfile 25000000\n")
    (tmp_path / "cgroup").write_text(lines + "\n")
    monkeypatch.setattr(machine, "CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(machine, "CGROUP_MOUNT", tmp_path)
    machine.check_memory(9_000_000, 0, 1)
    with pytest.raises(machine.DoesNotFit, match=r"and 30\.0 MB is free"):
        machine.check_memory(16_000_000, 0, 1)


def test_a_host_needs_memory_for_the_rows_of_its_own_processes(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "cpu")
    monkeypatch.setattr(machine, "_free_host_bytes", lambda: 10**9)
    monkeypatch.setattr(hosts, "count", lambda: 8)
    monkeypatch.setattr(hosts, "count_here", lambda: 2)
    machine.check_memory(10**9, 0, 8)
    monkeypatch.setattr(hosts, "count_here", lambda: 4)
    with pytest.raises(machine.DoesNotFit, match=r"needs 1\.5 GB"):
        machine.check_memory(10**9, 0, 8)
