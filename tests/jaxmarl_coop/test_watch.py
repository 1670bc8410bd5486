"""`watch`, and the shipped policies."""

import json
import os
import signal
from pathlib import Path

import jax
import pytest
from PIL import Image

from jaxmarl_coop import UserError, evaluate, load_policy, registry, resume
from jaxmarl_coop.cli import main
from jaxmarl_coop.report.runs import read_runs
from jaxmarl_coop.runner.run import resolve
from tests.helpers import DATA

long = pytest.mark.long


def watch(capsys, out, *words):
    assert main(["watch", *map(str, words), f"out={out}", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    return result["score"], Path(result["files"][0])


@pytest.mark.parametrize("name", registry.POLICIES)
def test_a_shipped_name_stands_for_a_run_folder(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).mkdir()  # A folder that holds no run does not hide it.
    assert sum(file.stat().st_size for file in registry.run_path(name).iterdir()) < 2e6
    game = registry.describe(load_policy(name).env)[0]
    assert resolve("ppo", {"env": game, "init": name}).settings.init == name
    assert read_runs([name])[0][0].name == name
    with pytest.raises(UserError, match=f"init={name}"):
        resume(name)


LEAST = {"hanabi-2p": 24.1, "hanabi-2p-obl": 22.4, "hanabi-2p-v1": 23.7, "pursuit": 800}
LEAST |= {"hanabi-3p": 23.4, "hanabi-4p": 23.2, "hanabi-5p": 22.2, "hanabi-2p-obl-v1": 20.6}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=() if x == "hanabi-2p" else long) for x in registry.POLICIES]
)
def test_a_shipped_policy_earns_its_recorded_score(name):
    policy, (run,) = load_policy(name), read_runs([name])[0]
    result = evaluate(policy.env.standard(), policy, jax.random.key(1), 250)
    assert result.score == pytest.approx(run.summary["score"], abs=4 * result.error)
    assert run.summary["score"] > LEAST[name]


@pytest.mark.parametrize(
    ("words", "kind", "frames"),
    [
        (["corner-posts", "env=pursuit", "env.max_steps=6"], "GIF", 7),
        (["random", "env=blocks"], "GIF", 7),
        (["always-balance", "env=org"], "PNG", 1),
        pytest.param(["random", "env=inventory"], "PNG", 1, marks=long),
        pytest.param(["random", "env=tests.toy_games:Steering"], "PNG", 1, marks=long),
    ],
)
def test_pictures(words, kind, frames, tmp_path, capsys):
    score, file = watch(capsys, tmp_path, *words)
    with Image.open(file) as image:
        assert (image.format, image.n_frames) == (kind, frames)
    assert (tmp_path / "game.txt").read_text().startswith("step 0\n")
    assert "env=org" not in words or score == pytest.approx(166.05, abs=0.01)


@pytest.mark.slow
def test_a_watched_game_of_hanabi_opens_again_from_each_export(tmp_path, capsys):
    score, page = watch(capsys, tmp_path / "first", "hanabi-2p-obl", "seed=2")
    assert score > 10
    assert '"worth"' in page.read_text("utf-8")
    assert '"unit": "points"' in page.read_text("utf-8")
    for name in ("game.jsonl", "game-live3.json", "game-live4.json"):
        again, same = watch(capsys, tmp_path / name[:-1], tmp_path / "first" / name, "coach=false")
        assert (again, same.read_bytes()) == (score, page.read_bytes())


PLAYED = DATA / "played-v1" / "game.jsonl"


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (["random", "env=org", "frames=5"], "a board to draw"),
        (["random", "env=hanabi", "frames=5"], "a board to draw"),
        ([PLAYED, "frames=5"], "a board to draw"),
        (["random", "env=blocks", "game=2"], "a FILE of games"),
        ([PLAYED, "seed=3"], "a game that is played"),
        (["random", "env=hanabi", "env.random_start_player=true"], "seat 0 begins"),
        (["random", "env=hanabi", "env.bomb=1"], "the standard score"),
        ([PLAYED, "env.max_len=5"], "shown to its end"),
    ],
)
def test_a_key_without_an_effect_is_refused(words, why, tmp_path, capsys):
    assert main(["watch", *map(str, words), f"out={tmp_path / 'out'}"]) == 2
    message = capsys.readouterr().err
    assert f"{words[-1]} would have no effect" in message
    assert why in message
    assert not (tmp_path / "out").exists()


def test_a_signal_lets_the_writing_end(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGINT))
    _, file = watch(capsys, tmp_path, "random", "env=blocks", "frames=2")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["game.gif", "game.txt"]
    with Image.open(file) as image:
        assert image.n_frames == 3
