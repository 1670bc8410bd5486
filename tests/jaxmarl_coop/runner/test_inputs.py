"""A run goes on after it is moved and its inputs have changed."""

import io
import shutil
import signal
from pathlib import Path

import jax
import pytest

import jaxmarl_coop
from jaxmarl_coop import UserError, load_policy, save_policy
from jaxmarl_coop._io.identity import digest_of_policy
from jaxmarl_coop.runner import batches, inputs, launch, single, sweep
from jaxmarl_coop.runner.folder import RunFolder
from jaxmarl_coop.runner.run import resolve
from tests.helpers import DATA, SMALL_RUN, untraced

RESPONSE = SMALL_RUN | {"steps": 64, "reports": 1}


def retrain(folder):
    policy = jax.tree.map(lambda x: -x, load_policy(folder))
    save_policy(policy, Path(folder, "policy.safetensors"))


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    import tests.toy_games  # noqa: F401

    monkeypatch.chdir(tmp_path)
    shutil.copytree(DATA, "mine", ignore=shutil.ignore_patterns("*.gz"))


@pytest.mark.parametrize(
    ("learner", "game", "key", "value", "files"),
    [
        ("best_response", "levers", "partners", "[mine/run-v1,random]", 1),
        ("modular", "arms", "partners", "mine/run-v1-modular", 2),
        ("obl", "cat-or-dog", "belief", "mine/run-v1-obl/belief-1", 1),
        ("belief", "cat-or-dog", "policy", "mine/run-v1-obl/level-1/policy.safetensors", 1),
        ("clone", "hanabi", "records", "mine/played-v1", 3),
        ("r2d2", "hanabi-small", "init", "mine/policy-v1.safetensors", 1),
        ("best_response", "hanabi", "partners", "hanabi-2p-obl", 1),
    ],
)
def test_a_run_folder_holds_what_its_keys_name(learner, game, key, value, files):
    run = resolve(learner, {"env": game, key: value})
    before = inputs.by_content(run)
    assert inputs.by_content(RunFolder(Path("a")).write_config(run)) == before
    shutil.rmtree("mine")
    moved = Path("a").rename("b")
    assert inputs.by_content(resolve(learner, {"config": "b/config.yaml"})) == before
    assert sum(map(Path.is_file, (moved / "inputs").rglob("*"))) == files
    assert str(Path.cwd()) not in (moved / "config.yaml").read_text()


def test_partners_that_are_read_again_are_not_copied():
    run = resolve("best_response", {"env": "levers", "partners": "mine/run-v1", "refresh": True})
    assert RunFolder(Path("a")).write_config(run) == run
    assert not Path("a/inputs").exists()


def test_a_received_run_cannot_have_other_files_copied_into_it():
    Path("private").mkdir()
    Path("private/letter.txt").touch()
    RunFolder(Path("a")).write_config(resolve("r2d2", {"env": "levers", "init": "private"}))
    assert not Path("a/inputs").exists()


@pytest.mark.slow
def test_a_best_response_keeps_the_partner_that_it_trained_with():
    values = RESPONSE | {"partners": "mine/run-v1"}
    jaxmarl_coop.train("best_response", values | {"out": "a"})
    shutil.copytree("a", "b")
    wanted = jaxmarl_coop.resume("a", 128)
    retrain("mine/run-v1")
    assert jaxmarl_coop.resume("b", 128)["scores"] == wanted["scores"]
    assert digest_of_policy(load_policy("b")) == digest_of_policy(load_policy("a"))

    retrain("b/inputs/partners/0/run-v1")
    with pytest.raises(UserError, match="no longer holds"):
        jaxmarl_coop.resume("b", 192)


def test_a_partner_that_is_saved_as_the_run_starts_is_read_again(monkeypatch):
    def trace(run):
        planned = real(run)
        if not seen:
            retrain("mine/run-v1")
        seen.append(planned[1].learner.spec.partners.partners[0])
        return planned

    def stop(jobs, program, *_):
        assert program.learner.spec.partners.partners[0] is seen[-1]
        raise KeyboardInterrupt

    seen, real = [], batches.trace
    for module in (launch, batches):
        monkeypatch.setattr(module, "trace", trace)
    monkeypatch.setattr(single, "train_together", stop)
    with pytest.raises(KeyboardInterrupt):
        jaxmarl_coop.train("best_response", RESPONSE | {"partners": "mine/run-v1", "out": "a"})
    kept = load_policy("a/inputs/partners/0/run-v1")
    assert digest_of_policy(seen[-1]) == digest_of_policy(kept) != digest_of_policy(seen[0])


@pytest.mark.slow
def test_a_stage_of_a_chain_goes_on_alone_after_a_move():
    jaxmarl_coop.train("best_response", RESPONSE | {"levels": 2, "out": "chain"})
    Path("chain/level-2").rename("alone")
    shutil.rmtree("chain")
    assert jaxmarl_coop.resume("alone", 128)["steps"] == 128


@pytest.mark.slow
def test_a_moved_chain_of_format_1_goes_on_and_takes_copies():
    moved = Path("mine/run-v1-obl").rename("moved")
    Path("run-v1-obl").mkdir()  # Its old place is in use again.
    steps = 2 * resolve("obl", {"config": "moved/level-2/config.yaml"}).config.steps
    assert jaxmarl_coop.resume(moved / "level-2", steps)["steps"] >= steps
    assert (moved / "level-2/inputs/belief/0/belief-1/belief.safetensors").is_file()


def test_a_stored_run_refuses_an_input_that_has_changed():
    retrain("mine/run-v1-obl/level-1")
    with pytest.raises(UserError, match="no longer holds"):
        jaxmarl_coop.resume("mine/run-v1-obl/belief-1", 10_000)


def test_an_input_within_the_run_folder_stays_where_it_is():
    folder, file = RunFolder(Path("mine/run-v1-clone")), {"config": "mine/run-v1-clone/config.yaml"}
    before = resolve("clone", file)
    assert folder.write_config(before) == before == resolve("clone", file)


def test_a_kill_while_inputs_are_copied_leaves_a_folder_that_can_be_used(monkeypatch):
    run = resolve("best_response", {"env": "levers", "partners": "mine/run-v1"})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RunFolder, "write_settings", lambda *_: signal.default_int_handler(2, None))
        RunFolder(Path("a")).write_config(run)
    with RunFolder.new("a", "").claimed():
        assert [path.name for path in Path("a").iterdir()] == [".lock"]
    Path("b/inputs").mkdir(parents=True)
    with pytest.raises(UserError, match="not empty"):
        RunFolder.new("b", "")


def test_a_sweep_with_merged_points_resumes_from_its_copies(monkeypatch):
    def stop(jobs, *_):
        raise UserError(f"training with {jobs[0].run.config.partners[0]}")

    monkeypatch.setattr(sweep, "trace", untraced)
    monkeypatch.setattr(sweep, "_finish", stop)
    values = {"env": "levers", "partners": "mine/run-v1", "net": "mlp,lstm", "width": "8,16"}
    with pytest.raises(UserError, match=r"training with .*inputs"):
        jaxmarl_coop.train("best_response", values | {"out": "a"})
    shutil.rmtree("mine")
    monkeypatch.setattr(sweep, "trace", pytest.fail)
    with pytest.raises(UserError, match=r"training with .*inputs"):
        jaxmarl_coop.resume("a")


def test_a_copied_file_of_settings_keeps_the_run_that_it_starts_from():
    Path("mine/run-v1-obl/b.yaml").write_text("init: belief-1")
    values = {"env": "cat-or-dog", "levels": 2, "belief_config": "mine/run-v1-obl/b.yaml"}
    kept = RunFolder(Path("a")).write_config(resolve("obl", values))
    shutil.rmtree("mine")
    stage = resolve("belief", {"env": "cat-or-dog", "config": kept.config.belief_config})
    assert Path(stage.settings.init, "belief.safetensors").is_file()


@pytest.mark.long
@pytest.mark.slow
def test_a_stored_chain_whose_first_stage_must_train_again_keeps_what_the_later_ones_read():
    home, said = Path("mine/run-v1-obl"), io.StringIO()
    before = digest_of_policy(load_policy(home / "level-1"))
    assert len(jaxmarl_coop.resume(home, stream=said)["stages"]) == 3
    assert digest_of_policy(load_policy(home / "belief-1/inputs/policy/0/level-1")) == before
    assert f"into {(home / 'level-1').resolve()}. Compiling" in said.getvalue()


@pytest.mark.parametrize(("version", "name"), [("", "-v1"), ("format_version: 2\n", "")])
def test_a_run_of_format_1_keeps_the_shipped_policy_that_it_named(version, name):
    """Such a run has no copy of it."""
    run = resolve(
        "best_response", {"env": "hanabi", "partners": "[hanabi-2p,hanabi-2p-obl,rule-based]"}
    )
    Path("old.yaml").write_text(run.to_yaml().replace("format_version: 2\n", version))
    partners = resolve("best_response", {"config": "old.yaml"}).config.partners
    assert partners == (f"hanabi-2p{name}", f"hanabi-2p-obl{name}", "rule-based")
