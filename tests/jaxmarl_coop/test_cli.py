import json
import os
import signal
import subprocess
import sys

import pytest

from jaxmarl_coop import registry
from jaxmarl_coop.cli import main, run_command
from jaxmarl_coop.runner.folder import RunFolder
from jaxmarl_coop.runner.program import Program
from tests.helpers import DATA, ROOT, python

POLICY = DATA / "policy-v1.safetensors"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("trian", "Did you mean 'train'"),
        ("env=hanabi", "name a command"),
        ("train", "name a learner"),
        ("train r2d3 env=hanabi", "Did you mean 'r2d2'"),
        ("train r2d2", "name a game"),
        ("train r2d2 hanabi", "unexpected 'hanabi'"),
        ("train r2d2 env=hanabi --steps 5", "key=value"),
        ("train r2d2 env=hanabi step=5", "Did you mean 'steps'"),
        ("train r2d2 env=hanabi lr=fast", "lr must be a number"),
        ("train r2d2 env=hanabi lr=0,001", "decimal point"),
        ("train r2d2 env=hanabi env.players=6", "players must be from 2 to 5"),
        ("train r2d2 env=hanabi seeds=5000", "from 1 to 4096"),
        ("train r2d2 env=hanabi config=missing.yaml", "cannot read missing.yaml"),
        ("train r2d2 env=hanabi init=missing", "there is no policy"),
        ("train r2d2 env=hanabi devices=99", "devices=99, but JAX has"),
        ("train r2d2 env=hanabi steps=1e17", "steps must be at most"),
        ("train r2d2 env=hanabi capacity=1e9", "this run needs"),
        ("train r2d2 env=levers sad=true", "sad needs a game with"),
        ("train r2d2 env=levers out=~no-such-user/a", "unknown home folder"),
        ("resume", "name the run folder"),
        ("resume missing", "not a run folder"),
        ("resume missing lr=1", "only steps="),
        ("eval", "name a run folder"),
        ("eval rule-base env=hanabi", "Did you mean 'rule-based'"),
        ("eval rule-based env=levers", "unknown player of levers"),
        ("eval random", "name a game"),
        ("eval random env=levers game=5", "Did you mean 'games'"),
        ("eval random random random env=levers", "one for each of the 2"),
        ("eval . env=levers", "there is no policy"),
        ("eval {policy} env.players=3", "): its actions are"),
        ("eval random env=levers greedy=true", "applies to trained policies"),
        ("eval random env=levers rounds=5", "rounds= needs a game with a search"),
        ("eval random env=levers baseline=search", "needs a game with accounts"),
        ("eval random env=inventory baseline=none rounds=5", "needs baseline=search"),
        ("baseline inventory env.held_out=true", "a sales history with a holdout"),
        ("crossplay", "name two or more"),
        ("crossplay {policy}", "needs two policies"),
        ("crossplay random random", "name a game"),
        ("crossplay random random env=levers seating=all", "Did you mean 'seatings'"),
        ("import-obl", "name the safetensors file"),
        ("import-obl {policy}", "is no publ-lstm checkpoint"),
        ("train obl env=hanabi belief={policy}", "is not a belief file"),
        ("train obl env=levers levels=2", "obl needs a game with"),
        ("train clone env=hanabi records=missing", "cannot read missing"),
        ("list games", "unexpected 'games'"),
    ],
)
def test_a_mistake_exits_with_2_and_one_message(line, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(Program, "compiled")
    assert main([word.format(policy=POLICY) for word in line.split()]) == 2
    out, err = capsys.readouterr()
    assert message in err
    assert (out, err.count("\n")) == ("", 1)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("line", ["", "train r2d2", *registry.COMMANDS])
def test_every_command_has_help(line, capsys):
    assert main([*line.split(), "--help"]) == 0
    assert capsys.readouterr().out.startswith("usage:")


def test_help_loads_no_heavy_library_and_starts_no_backend():
    script = (
        "import sys, jax\nfrom jaxmarl_coop.cli import main\n"
        "main(['train', 'r2d2', 'env=hanabi', '--help'])\n"
        "assert not {'flax', 'optax', 'matplotlib'} & set(sys.modules)\n"
        "jax.config.update('jax_num_cpu_devices', 3)"  # refused once a backend runs
    )
    result = python("-c", script)
    assert result.returncode == 0, result.stderr


def test_help_without_a_game_does_not_wait_for_jax():
    script = (
        "import sys\nfrom jaxmarl_coop import cli, registry\n"
        "for name in registry.LEARNERS: assert cli.main(['train', name, '--help']) == 0\n"
        "assert 'jax' not in sys.modules"
    )
    result = python("-c", script)
    assert result.returncode == 0, result.stderr


def test_list(capsys):
    assert main(["list", "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)
    assert list(listed["games"]) == list(registry.GAMES)
    assert "paper-sad" in listed["games"]["hanabi"]["presets"]["r2d2"]
    assert "ppo" not in listed["games"]["levers"]["presets"]
    assert main(["list"]) == 0
    assert "rule-based" in capsys.readouterr().out


def test_eval_prints_one_json_object(capsys):
    assert main(["eval", "random", "env=tiny-hanabi", "games=5000", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["games"] == 5000
    assert abs(result["score"] - 67 / 18) < 4 * result["error"] < 0.3


@pytest.mark.slow
def test_eval_seats_a_trained_policy_beside_a_scripted_one_under_the_standard_rules(capsys):
    assert main(["eval", str(POLICY), "rule-based", "games=250", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["env"], result["options"]["max_len"]) == ("hanabi-small", None)
    assert 0 < result["score"] < 10


def test_one_game_has_no_error(capsys):
    assert main(["eval", "random", "env=tiny-hanabi", "games=1"]) == 0
    assert "+-" not in capsys.readouterr().out
    assert main(["eval", "random", "env=tiny-hanabi", "games=1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["error"] is None


def test_a_closed_standard_output_is_no_error(monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    assert main(["--help"]) == 0


def test_json_never_holds_a_bare_nan(capsys):
    assert run_command(lambda _: {"low": -float("inf"), "mean": float("nan")}, ["--json"]) == 0
    assert capsys.readouterr().out == '{"low": null, "mean": null}\n'


@pytest.mark.parametrize("line", ["list --json", "--help", "--version"])
def test_a_reader_that_has_gone_is_met_with_silence(line):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "jaxmarl_coop", *line.split()]
    result = subprocess.run(command, cwd=ROOT, stdout=writer, stderr=subprocess.PIPE, timeout=120)
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, b"")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_any_command_cleanly_and_leaves_no_empty_folder(number, tmp_path, capsys):
    def command(_):
        with RunFolder.new(str(tmp_path / "out"), "").locked():
            signal.raise_signal(number)

    # A shell starts a background job with some signals ignored.
    before = signal.signal(number, signal.default_int_handler)
    try:
        assert run_command(command, []) == 128 + number
    finally:
        signal.signal(number, before)
    assert capsys.readouterr().err == "Stopped.\n"
    assert not list(tmp_path.iterdir())


def test_commands_that_start_together_get_a_folder_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("time.strftime", lambda _: "noon")
    first, second = RunFolder.new(None, "ppo"), RunFolder.new(None, "ppo")
    with first.claimed(), second.claimed():
        assert len(list((tmp_path / "runs").iterdir())) == 2
