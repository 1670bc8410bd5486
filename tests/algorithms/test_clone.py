"""Behaviour cloning."""

import json

import jax
import numpy as np
import pytest

from algorithms import belief, clone
from algorithms._core.steps import moves
from jaxmarl_coop import UserError, make
from jaxmarl_coop.cli import main
from jaxmarl_coop.losses import legal_surprise
from jaxmarl_coop.records import Records
from tests.envs.hanabi.test_records import ours, with_moves
from tests.helpers import raw, train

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
    result = learner.score(learner.policy(train(learner)), KEY, 250)
    bails = [np.mean(part.actions[:, 1] == 3) for part in learner.data[:2]]
    loss = -(bails[1] * np.log(bails[0]) + (1 - bails[1]) * np.log(1 - bails[0])) / 2
    assert result.score == 10
    assert result.metrics["accuracy"] == pytest.approx(1 - bails[1] / 2)
    assert result.metrics["held_out_loss"] == pytest.approx(loss, abs=0.01)


def test_only_training_games_are_followed_through_a_symmetry_and_only_to_their_last_move():
    records = signalling(2)._replace(length=np.array([1, 1]))
    config = clone.Config(width=4, games=16, rollout_length=4, other_play=True, held_out=0.5)
    learner = clone.build(make("cat-or-dog"), config, records=records)
    steps = raw(jax.jit(lambda key: moves(learner._play(learner.init(key), key)[1].steps))(KEY))
    obs, action = steps.sight.obs[:, :, 0], steps.action[..., 0]
    assert steps.sight.valid[..., 0].T.tolist() == [[True, False, True, False]] * 16
    assert (obs[::2, :, 1] == learner.data.training.deal["pet"]).all()
    assert set(action[::2].ravel()) == {0, 1}, "each Alice names the lights in her own way"


def test_a_belief_can_follow_records_too():
    learner = belief.build(make("cat-or-dog"), belief.Config(width=8), play=signalling())
    result = learner.score(learner.product(jax.jit(learner.init)(KEY)), KEY, 1000)
    assert result.games == 40
    assert result.metrics["grounded_loss"] == pytest.approx(np.log(2) / 2)


def test_it_needs_records_and_a_game_that_reads_them():
    with pytest.raises(UserError, match="name a file or folder with records="):
        clone.build(make("hanabi"))
    with pytest.raises(UserError, match=r"clone needs a game with a file format.*Levers"):
        clone.build(make("levers"))


@pytest.mark.long
@pytest.mark.slow
def test_the_command_refuses_a_bad_game_or_counts_it_and_memorises_the_rest(tmp_path, capsys):
    games = [with_moves(*ours()["moves"][:12])] * 4 + [with_moves(0)]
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
