"""Behaviour cloning."""

import json
import shutil

import jax
import numpy as np
import pytest

from algorithms import belief, clone
from algorithms.core.transitions import without_last
from envs.hanabi.play.match import Record
from envs.hanabi.play.records import exports
from jaxmarl_coop import UserError, make, resume
from jaxmarl_coop.cli import main
from jaxmarl_coop.env.records import Records
from jaxmarl_coop.losses import legal_surprise
from jaxmarl_coop.runner.checkpoint import Checkpoint
from tests.envs.hanabi.records.test_records import deals, dealt, with_moves
from tests.helpers import DATA, raw, train_each

KEY = jax.random.key(0)


def signalling(games=400):
    """Alice's light shows the pet. Bob guesses it in 3 games of 4, and else bails out."""
    pet, bails = np.arange(games) % 2, np.arange(games) // 2 % 4 == 0
    actions = np.stack([pet, np.where(bails, 3, 4 + pet)], axis=1)[..., None]
    return Records({"pet": pet}, {}, actions, np.full(games, 2))


def test_the_loss_counts_legal_moves_alone():
    logits, legal = np.log(np.array([1, 3, 100], "f")), np.array([True, True, False])
    found = [legal_surprise(logits, legal, np.array(action)) for action in range(3)]
    np.testing.assert_allclose(found, [np.log(4), np.log(4 / 3), 0], rtol=1e-6)


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"sharing": "independent"}], ids=["mover", "all"])
def test_it_learns_the_recorded_frequencies(settings):
    config = clone.Config(width=16, steps=150_000, lr=2e-2, held_out=0.25, **settings)
    learner = clone.build(make("cat-or-dog"), config, records=signalling())
    for state in train_each(learner):
        result = learner.score(learner.policy(state), KEY, 250)
        bails = [np.mean(part.actions[:, 1] == 3) for part in learner.data[:2]]
        loss = -(bails[1] * np.log(bails[0]) + (1 - bails[1]) * np.log(1 - bails[0])) / 2
        assert result.score == 10
        assert result.metrics["accuracy"] == pytest.approx(1 - bails[1] / 2)
        assert result.metrics["held_out_loss"] == pytest.approx(loss, abs=0.01)


def test_only_training_games_are_followed_through_a_symmetry_and_only_to_their_last_move():
    records = signalling(2)._replace(length=np.array([1, 1]))
    config = clone.Config(width=4, games=16, rollout_length=4, other_play=True, held_out=0.5)
    learner = clone.build(make("cat-or-dog"), config, records=records)
    steps = raw(
        jax.jit(lambda key: without_last(learner.play(learner.init(key), key)[1].steps))(KEY)
    )
    obs, action = steps.observation.obs[:, :, 0], steps.action[..., 0]
    assert steps.observation.valid[..., 0].T.tolist() == [[True, False, True, False]] * 16
    assert (obs[::2, :, 1] == learner.data.training.deal["pet"]).all()
    assert set(action[::2].ravel()) == {0, 1}, "each Alice names the lights in her own way"


def test_a_belief_can_follow_records_too():
    learner = belief.build(make("cat-or-dog"), belief.Config(width=8), play=signalling())
    result = learner.score(learner.product(jax.jit(learner.init)(KEY)), KEY, 1000)
    assert result.games == 20, "the other half of the held-out games choose the best belief"
    assert result.metrics["grounded_loss"] == pytest.approx(np.log(2) / 2)


def test_it_needs_records_and_a_game_that_reads_them():
    with pytest.raises(UserError, match="name a file or folder with records="):
        clone.build(make("hanabi"))
    with pytest.raises(UserError, match=r"clone needs a game with a file format.*Levers"):
        clone.build(make("levers"))


def exported(folder, games):
    """`games` games in `folder`, each in every format, as `watch` leaves them."""
    for seed in range(games):
        (home := folder / f"g{seed}").mkdir(parents=True)
        for end, content in exports(Record(make("hanabi"), ["a", "b"], **dealt(seed))).items():
            (home / f"game{end}").write_bytes(content)
    return (str(folder),)


@pytest.mark.parametrize("module", [clone, belief])
def test_a_game_in_several_files_counts_once_and_stays_on_one_side(module, tmp_path):
    learner = module.build(make("hanabi"), module.Config(records=exported(tmp_path, 10)))
    counts = {"training": 9, "held_out": 1, "skipped": 0, "repeats": 20, "faults": []}
    assert learner.facts() == {"records": counts}
    assert learner.notes == (
        "9 games to train on, 1 held out, 0 skipped; 20 repeats in the files.",
    )
    assert len(deals(learner.data.training) | deals(learner.data.held_out)) == 10


def checkpoint_of(records):
    """What `resumed` reads from a checkpoint that holds `records`."""
    arrays = {"deal/hands": records.deal["hands"], "draws/card": records.draws["card"]}
    return {"actors/partners": arrays | {"actions": records.actions, "length": records.length}}.get


@pytest.mark.parametrize("module", [clone, belief])
def test_a_resumed_run_holds_out_only_what_it_has_never_trained_on(module, tmp_path):
    learner = module.build(make("hanabi"), module.Config(records=exported(tmp_path, 4)))
    training, held_out = learner.data[:2]
    assert learner.resumed(checkpoint_of(training)) is learner
    stored = jax.tree.map(lambda x, y: np.concatenate([x[:1], x[:1], y]), training, held_out)
    data = learner.resumed(checkpoint_of(stored)).data
    assert (data.training.games, deals(data.training)) == (3, deals(stored))
    assert deals(data.held_out) == deals(training.take(slice(1, 3)))


def test_a_resumed_belief_that_has_trained_on_every_game_says_so(tmp_path):
    learner = belief.build(make("hanabi"), belief.Config(records=exported(tmp_path, 2)))
    every = jax.tree.map(lambda *sides: np.concatenate(sides), *learner.data[:2])
    learner = learner.resumed(checkpoint_of(every))
    assert learner.facts()["records"]["held_out"] == 0
    assert "It has trained on every game" in learner.notes[-1]


@pytest.mark.long
@pytest.mark.slow
def test_a_stored_run_that_counted_repeats_as_games_goes_on_with_its_own(tmp_path):
    """Of its ten records it held out three, and one of those is a game that it never met."""
    stored = DATA / "run-v1-clone"
    summary = resume(shutil.copytree(stored, tmp_path / "run"), steps=96)
    counts = {"training": 7, "held_out": 1, "skipped": 0, "repeats": 5, "faults": []}
    assert (summary["steps"], summary["records"]) == (96, counts)
    before, after = (
        Checkpoint(run / "checkpoint.safetensors").stored("actors/partners")["deal/hands"]
        for run in (stored, tmp_path / "run")
    )
    np.testing.assert_array_equal(before, after)


@pytest.mark.long
@pytest.mark.slow
def test_the_command_refuses_a_bad_game_or_counts_it_and_memorises_the_rest(tmp_path, capsys):
    # The games differ only in the one card that is drawn, and have the same moves.
    game = dealt(0, 3)
    games = [
        game | {"deck": game["deck"][:10] + np.roll(game["deck"][10:], i).tolist()}
        for i in range(4)
    ]
    games.append(with_moves(0))
    (file := tmp_path / "games.jsonl").write_text("\n".join(map(json.dumps, games)))
    line = "train clone env=hanabi net=mlp hidden=[16] games=4 rollout_length=8 devices=1 lr=0.03"
    line += " env.observation=minimal optimizer=adam steps=6400 reports=1 eval_games=1000 --json"
    words = [*line.split(), f"records={file}", f"out={tmp_path / 'run'}"]
    assert main(words) == 2
    assert "games.jsonl, game 5 (line 5), move 1: it discards" in capsys.readouterr().err
    assert main([*words, "skip_invalid=true"]) == 0
    out, err = capsys.readouterr()
    assert "3 games to train on, 1 held out, 1 skipped" in err
    assert json.loads(out)["records"]["skipped"] == 1
    assert json.loads(out)["metrics"]["accuracy"] == 1
