"""Real processes, really killed."""

import json
import os
import pty
import random
import signal
import subprocess
import sys
import time

import pytest

from tests.helpers import ROOT, SMALL_RUN, cpu_only, python, words

pytestmark = [pytest.mark.slow, cpu_only]

# Saving after every call makes it likely that a kill lands in the middle of a save.
VALUES = SMALL_RUN | {"steps": 192_000, "reports": 300, "checkpoint_seconds": 0, "devices": 2}
TRUST = "trust=tests.toy_games"


def start(*arguments):
    pipe = subprocess.PIPE
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, stdout=pipe, stderr=pipe, text=True)


def stop(process, number, after, lines, delay=0.0):
    """Send a signal once `lines` lines have begun with `after`."""
    for line in process.stdout:
        lines -= line.startswith(after)
        if not lines:
            break
    time.sleep(delay)
    process.send_signal(number)
    return process.communicate(timeout=120)[1]


def status_after_its_terminal_closes(*arguments):
    """As with a disowned job, no hangup is sent. The terminal closes once the bar is drawn."""
    terminal, line = pty.openpty()
    command, shown = [sys.executable, "-m", *map(str, arguments)], b""
    env = os.environ | {"TERM": "xterm", "PYTHONUNBUFFERED": ""}
    process = subprocess.Popen(command, cwd=ROOT, env=env, stdin=line, stdout=line, stderr=line)
    os.close(line)
    while b"steps/s" not in shown:
        shown += os.read(terminal, 4096)
    os.close(terminal)
    return process.wait(timeout=600)


def reports(folder):
    lines = (folder / "metrics.jsonl").read_text().splitlines()
    return [(row["step"], row["score"]) for row in map(json.loads, lines)]


@pytest.mark.long
def test_a_run_stopped_again_and_again_ends_bit_equal(tmp_path):
    straight, broken, rng = tmp_path / "straight", tmp_path / "broken", random.Random(0)
    assert (
        status_after_its_terminal_closes("algorithms.r2d2", *words(VALUES), f"out={straight}") == 0
    )
    assert reports(straight)[-1][0] == VALUES["steps"]

    process = start("algorithms.r2d2", *words(VALUES), f"out={broken}")
    stop(process, signal.SIGKILL, "r2d2 on", 1)  # before there is any checkpoint
    for number in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGHUP):
        process = start("jaxmarl_coop", "resume", broken, TRUST)
        said = stop(process, number, "step", rng.randint(2, 15), rng.uniform(0, 0.03))
        if number == signal.SIGKILL:
            assert process.returncode == -number
        else:
            assert process.returncode == 128 + number
            assert "Stopped and saved at step" in said
            assert "Traceback" not in said

    result = python("-m", "jaxmarl_coop", "resume", broken, TRUST)
    assert result.returncode == 0, result.stderr
    assert "Resuming at step 0." not in result.stdout
    for name in ("policy.safetensors", "best.safetensors"):
        assert (broken / name).read_bytes() == (straight / name).read_bytes()
    assert reports(broken) == reports(straight)
