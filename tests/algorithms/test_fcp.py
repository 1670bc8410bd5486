"""PPO beside frozen partners, and fictitious co-play."""

import json
import shutil

import jax
import numpy as np
import pytest

import jaxmarl_coop
from algorithms import fcp, mappo, ppo
from jaxmarl_coop import UserError, evaluate, load_policy, make
from jaxmarl_coop.cli import main
from jaxmarl_coop.report import runs
from jaxmarl_coop.runner import chain
from jaxmarl_coop.runner.folder import RunFolder
from jaxmarl_coop.runner.run import resolve
from jaxmarl_coop.runner.snapshots import early_middle_and_final
from tests.algorithms.test_every_learner import traces
from tests.helpers import assert_same, seeds_of
from tests.jaxmarl_coop.test_crossplay import Fixed
from tests.killed import train_until_killed

KEY = jax.random.key(0)
SMALL = {"hidden": [16], "games": 64, "rollout_length": 4, "lr": 1e-2, "greedy": True}


@pytest.mark.slow
def test_ppo_pulls_the_lever_that_most_of_its_partners_pull():
    partners = [Fixed(3), Fixed(5), Fixed(5), Fixed(9)]
    learner = ppo.build(make("levers"), ppo.Config(**SMALL, steps=2e4), partners=partners)
    for policy in seeds_of(learner, 3)[0]:
        assert learner.score(policy, KEY, 80).score == 0.5


@pytest.mark.long
@pytest.mark.slow
def test_ppo_answers_random_play_in_cat_or_dog_by_bailing_out():
    config = ppo.Config(**SMALL, steps=2e5, entropy=0.05, partners=["random"])
    learner = ppo.build(env := make("cat-or-dog"), config)
    for policy in seeds_of(learner, 3)[0]:
        result = learner.score(policy, KEY, 4000)
        assert abs(result.score - (1 + 7 / 4) / 2) < 4 * result.error < 0.15
        assert evaluate(env, policy, KEY, 250).score == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "keys"),
    [
        (ppo, {"env": "hanabi", "partners": "rule-based"}),
        (mappo, {"env": "inventory", "partners": "random"}),
    ],
)
def test_presets_serve_beside_partners(learner, keys):
    run = resolve(learner, keys)
    assert traces(learner.build(run.env, run.config), check_keys=False)


@pytest.mark.parametrize(
    ("learner", "keys", "message"),
    [
        ("ppo", {"seat": 0}, "seat needs frozen partners"),
        ("ppo", {"partners": "random", "sharing": "independent"}, "needs sharing=shared"),
        ("fcp", {"critic": "central", "critic_actions": True}, "critic_actions=false"),
        ("fcp", {"minutes": 1, "population_steps": 10}, "population_steps needs minutes=none"),
    ],
)
def test_what_cannot_work_is_refused_before_training(learner, keys, message):
    with pytest.raises(UserError, match=message):
        resolve(learner, {"env": "levers", **keys})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"partners": "typo"}, "unknown run folder"),
        ({"seat": 2}, "seat must be from 0 to 1"),
        ({"games": 24, "partners": "random"}, "cannot seat 25 partners"),
        ({"init": "nowhere"}, "nowhere"),
    ],
)
def test_a_mistake_in_the_response_is_refused_before_the_population_trains(keys, message, tmp_path):
    run = resolve("fcp", {"env": "levers", "devices": 1, **keys})
    with pytest.raises(UserError, match=message):
        chain.Chain.new(run, RunFolder(tmp_path))


def test_only_the_response_starts_from_init(tmp_path):
    run = resolve("fcp", {"env": "levers"}).change(init="runs/a")
    assert [values["init"] for _, values in chain._stages(run, tmp_path, 0)] == [None, "runs/a"]


def test_the_summary_has_the_minutes_of_the_whole_command(tmp_path):
    stage = {"stage": "response", "minutes": 15, "seeds": [0], "scores": [1], "error": 0}
    stage |= {"steps": 1, "seconds": 1, "steps_per_second": 1, "metrics": {}}
    run = resolve("fcp", {"env": "levers", "minutes": 30})
    assert chain._summarize(run, RunFolder(tmp_path), [[stage]])["minutes"] == 30


def test_the_middle_snapshot_is_the_one_halfway_in_score(tmp_path):
    scores = {7: [0, 2, 3, 7, 9, 10], 8: [0, 4, 8, 9, 12, 12]}
    rows = [
        {"seed": k, "step": i, "score": x} for k, own in scores.items() for i, x in enumerate(own)
    ]
    RunFolder(tmp_path).append_metrics(rows)
    for seed in scores:
        (home := tmp_path / f"seed-{seed}").mkdir()
        for name in ["policy", *(f"snapshot-{step}" for step in range(1, 6))]:
            (home / f"{name}.safetensors").touch()
    assert early_middle_and_final(tmp_path) == []
    RunFolder(tmp_path).write_summary({})
    found = [f"{x.parent.name[-1]} {x.stem[-1]}" for x in early_middle_and_final(tmp_path)]
    assert found == ["7 1", "7 3", "7 y", "8 1", "8 2", "8 y"]


def test_no_two_seeds_share_a_member_and_none_has_an_ordinary_seed(tmp_path):
    run = resolve("fcp", {"env": "levers", "seeds": 3, "partners": "random", "seat": 1})
    members = set()
    for seed in run.seeds:
        first, last = (resolve(*x, strict=False) for x in chain._stages(run, tmp_path, seed))
        members |= set(first.seeds)
        assert (first.config.partners, last.config.partners) == ((), ("random",))
        assert (list(last.seeds), last.config.seat) == ([seed], 1)
    assert len(members) == 3 * fcp.Config().population
    assert min(members) >= 10**9


@pytest.mark.long
@pytest.mark.slow
def test_one_command_trains_both_stages_across_a_kill(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    values = SMALL | {"env": "levers", "population": 2, "population_steps": 10240, "steps": 5120}
    values |= {"devices": 1, "reports": 2, "eval_games": 1000, "out": "a"}
    train_until_killed("fcp", values, stage="response")
    home = shutil.move(tmp_path / "a", tmp_path / "b")
    summary = jaxmarl_coop.resume(home)

    assert [x["steps"] for x in summary["stages"]] == [2 * 10240, 5120]
    assert summary == json.loads((home / "summary.json").read_text())
    assert len(list((home / "response" / "inputs" / "partners").iterdir())) == 6
    assert_same(load_policy(home).params, load_policy(home / "response").params)
    rows = RunFolder(home).read_metrics()
    assert ({row["seed"] for row in rows}, rows[-1]["step"]) == ({0}, summary["steps"])
    assert np.diff([row["step"] for row in rows]).min() > 0
    assert list(runs.group(runs.read_folders([home]))) == ["levers, with its own population"]
    assert main(["crossplay", "b", "against=b/population"]) == 2
    assert "b has trained with b/population/seed-1000000000" in capsys.readouterr().err
