import io
import json
import time

import numpy as np
import pytest

from benchmarks import gpu, gpu_checks
from jaxmarl_coop import registry
from jaxmarl_coop.cli import run_command
from jaxmarl_coop.runner.run import resolve
from tests.helpers import cpu_only


def test_every_learner_and_game_has_a_run_whose_keys_are_accepted():
    entries = [*gpu_checks.brief_runs(False).values(), *gpu_checks.race_runs(False).values()]
    runs = [resolve(name, keys) for name, keys in entries if keys["preset"] == "gpu"]
    assert {run.algorithm for run in runs} == set(registry.LEARNERS)
    assert {run.settings.env for run in runs} == set(registry.GAMES)


def test_checks_that_use_all_their_time_end_within_nine_minutes(monkeypatch):
    deadlines = {}

    def run_apart(name, words, out, deadline):
        deadlines[name] = deadline
        return gpu.Row(name, "passed", 0, "")

    monkeypatch.setattr(gpu, "run_apart", run_apart)
    checks = {name: x._replace(needs=None) for name, x in gpu_checks.all_checks(False).items()}
    gpu.run_all(checks, gpu.Config(), 0, io.StringIO())
    assert deadlines.keys() == checks.keys()
    timed = {name: x.seconds for name, x in checks.items() if x.seconds}
    assert np.diff([deadlines[name] for name in ("bf16", *timed)]).tolist() == [*timed.values()]
    assert deadlines["bf16"] > 4 * 60 and max(deadlines.values()) < 9 * 60


def test_a_check_that_fails_or_hangs_loses_no_other_row(tmp_path, monkeypatch):
    programs = {
        "bf16": "raise ValueError('a | b')",
        "resume": "import os; os._exit(7)",
        "sweep": "import time; time.sleep(600)",
        "stepping": """print('{"result": "fine", "device": "Card 9"}')""",
    }
    real = gpu.run_apart

    def run_apart(name, words, out, deadline):
        deadline = time.monotonic() + 0.2 if name == "sweep" else deadline
        return real(name, ["-c", programs[name]], out, deadline)

    monkeypatch.setattr(gpu, "run_apart", run_apart)
    assert run_command(gpu.command, [f"checks=[{','.join(programs)}]", f"out={tmp_path}"]) == 1
    table = (tmp_path / "table.md").read_text()
    assert table.startswith("Checks on Card 9")
    assert r"| bf16 | failed | exit status 1. ValueError: a \| b |" in table
    assert "| resume | failed | exit status 7. |" in table
    assert "| sweep | failed | it ran out of time |" in table
    assert "| stepping | passed | fine |" in table


@pytest.mark.parametrize("found", [1.1, np.nan])
def test_weights_that_differ_fail(found):
    with pytest.raises(gpu_checks.Failed, match="differs by"):
        gpu_checks._compared("it", np.array([found]), np.ones(1), np.zeros(1))


@cpu_only
@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["checks=bf61"], "bf16"),
        (["here=true"], "one check"),
        (["checks=bf16", "here=true"], "GPU"),
    ],
)
def test_mistakes_are_refused(words, message, capsys):
    assert run_command(gpu.command, words) == 2
    assert message in capsys.readouterr().err


@pytest.mark.long
def test_the_quick_checks_pass(tmp_path, capsys):
    assert run_command(gpu.command, ["quick=true", f"out={tmp_path}", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    statuses = {row["name"]: row["status"] for row in result["rows"]}
    assert statuses == dict.fromkeys(gpu_checks.all_checks(True), "passed")
    assert result["device"] in (tmp_path / "table.md").read_text()
