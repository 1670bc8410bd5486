"""Opening a file imports no module that the user has not named."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest

import jaxmarl_coop
from jaxmarl_coop import UserError, load_policy, registry
from jaxmarl_coop._io.tensor_file import load_arrays, save_tree
from jaxmarl_coop.cli import main
from jaxmarl_coop.runner import single
from jaxmarl_coop.settings import trust
from tests.helpers import DATA

GAME, OURS = "received.notes:Game", "tests.toy_games:Recall"
NOTES = """
from algorithms import r2d2
from jaxmarl_coop import Learner
from tests.toy_games import Recall

class Game(Recall):
    pass

class Own(Learner):
    Config = r2d2.Config
"""


def imported():
    return "received.notes" in sys.modules


def rename_game(file, name):
    header, arrays = load_arrays(file, "policy", 1)
    save_tree(file, arrays, "policy", 1, header | {"game": name})


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


@pytest.fixture(autouse=True)
def received(tmp_path, monkeypatch):
    """Someone's folder, with a run and a sweep that name the module beside them."""
    import tests.toy_games  # noqa: F401

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, stored in (("run", "run-v1"), ("learner", "run-v1"), ("sweep", "sweep-v1")):
        shutil.copytree(DATA / stored, Path("received", name))
    Path("received/notes.py").write_text(NOTES)
    rename_game(Path("received/run/policy.safetensors"), GAME)
    edit("received/run/config.yaml", OURS, GAME)
    edit("received/sweep/2-lr-0/config.yaml", OURS, GAME)
    edit("received/learner/config.yaml", "algorithm: r2d2", "algorithm: received.notes:Own")
    Path("games.yaml").write_text(f"sweep:\n  env: [levers, '{GAME}']")
    yield
    for name in ("received", "received.notes"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    "line",
    [
        "eval received/run",
        "eval received/run env=levers",
        "watch received/run",
        "crossplay received/run random",
        "resume received/run",
        "resume received/learner",
        "resume received/sweep",
        "adapt received/run",
        "train r2d2 config=received/run/config.yaml",
        "train r2d2 config=received/run/config.yaml --help",
        "train r2d2 config=games.yaml",
        "train r2d2 env=levers init=received/run",
        "train best_response env=levers partners=received/run",
        "train belief env=cat-or-dog policy=received/run",
    ],
)
def test_a_module_that_only_a_file_names_is_refused_with_the_command(line, capsys):
    assert main(line.split()) == 2
    assert not imported() and not Path("runs").exists()
    message = capsys.readouterr().err
    if not line.startswith("adapt"):  # That is no modular run, which is said first.
        assert f"run: jaxmarl-coop {line} trust=received.notes" in message


def test_a_report_needs_no_module():
    assert main(["report", "received/run", "received/learner"]) == 0
    assert not imported()


@pytest.mark.parametrize("key", ["trust=received.notes", "trust=[a,received.notes]", f"env={GAME}"])
def test_a_module_that_the_command_names_is_imported(key, capsys):
    assert main(["train", "r2d2", "config=received/run/config.yaml", key, "--help"]) == 0
    assert imported()


@pytest.mark.parametrize("key", ["trust=received", "trust=notes", "trust=received.notes.more"])
def test_another_module_is_not_enough(key, capsys):
    assert main(["eval", "received/run", key]) == 2
    assert not imported()
    (word,) = (x for x in shlex.split(capsys.readouterr().err) if x.startswith("trust="))
    assert {*word.removeprefix("trust=").split(",")} == {key[6:], "received.notes"}


def test_from_python():
    for opener in (load_policy, jaxmarl_coop.resume):
        with pytest.raises(UserError, match=r"trust=\['received.notes'\]"):
            opener("received/run")
    assert not imported()
    assert type(load_policy("received/run", trust=["received.notes"]).env).__name__ == "Game"
    assert load_policy("received/run"), "a module that is imported already needs no trust"


def test_trust_ends_with_its_call():
    with trust.trusting(["received.notes"]):
        pass
    with pytest.raises(UserError, match="runs its code"):
        load_policy("received/run")


def test_a_file_cannot_grant_trust(capsys):
    Path("own.yaml").write_text(f"trust: [received.notes]\nenv: {GAME}")
    assert main(["train", "r2d2", "config=own.yaml"]) == 2
    assert not imported()


def test_an_imported_module_is_not_asked_to_import_more(monkeypatch):
    monkeypatch.delitem(vars(jaxmarl_coop), "train", raising=False)
    monkeypatch.setattr(jaxmarl_coop, "__getattr__", pytest.fail)
    with pytest.raises(UserError, match="runs its code"):
        trust.check(["jaxmarl_coop:train"], "a file")


@pytest.mark.parametrize(
    "line", [f"train r2d2 env={GAME} out=a", "resume received/run steps=1280 trust=received.notes"]
)
def test_the_resume_line_carries_the_trust_that_it_needs(line, monkeypatch, capsys):
    def stop(jobs, program, home, *_):
        raise UserError(home.resume_command)

    monkeypatch.setattr(single, "train_together", stop)
    assert main(line.split()) == 2
    folder = "a" if line.startswith("train") else "received/run"
    assert capsys.readouterr().err == f"error: jaxmarl-coop resume {folder} trust=received.notes\n"


@pytest.mark.parametrize("algorithm", ['["x:Y"]', "jaxmarl:Y"])
def test_an_odd_spelling_imports_nothing(algorithm, monkeypatch):
    monkeypatch.setattr(registry, "_import_users", pytest.fail)
    edit("received/learner/config.yaml", "received.notes:Own", algorithm)
    assert main(["resume", "received/learner"]) == 2
    rename_game(file := Path("received/run/policy.safetensors"), " os:path")
    assert main(["eval", str(file)]) == 2
