"""A user's loss term, under every learner that plays."""

import dataclasses
import functools
import re
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl_coop
from algorithms import belief, ppo
from algorithms.core import Schedule, added_losses, blank_trajectory, forward
from examples.munchausen import Munchausen
from jaxmarl_coop import UserError, load_policy, make, registry
from jaxmarl_coop.cli import main
from jaxmarl_coop.report.runs import group, read_folders
from tests.algorithms.test_declared_conditions import PETS, REPLAY
from tests.helpers import SMALL_RUN, raw, words
from tests.toy_games import Counter

KEY = jax.random.key(0)
HERE = __name__


def three(outputs, batch):
    """Has the value 3 and the gradient of the first output, on every step."""
    first = outputs.advantage[..., 0]
    return 3 + first - jax.lax.stop_gradient(first)


def summed(outputs, batch):
    return outputs.value.sum()


def misspelt(outputs, batch):
    return batch.rewards


def test_a_term_is_weighted_and_averaged_over_the_valid_steps():
    def term(outputs, batch):
        assert batch.obs.shape == (*batch.valid.shape, 3)
        return batch.reward * batch.obs[..., 0]

    config = ppo.Config(games=4, rollout_length=2, extra_loss=term)
    learner = ppo.build(Counter(turns=True), config)
    state = jax.eval_shape(learner.init, KEY)
    blank = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), (state.actors, state.model.params))
    steps, memory = (
        (trajectory := blank_trajectory(learner.spec, blank[0])).steps,
        trajectory.memory,
    )
    reward = np.arange(12, dtype="f").reshape(3, 4, 1)
    seen = steps.observation._replace(obs=steps.observation.obs + 2, valid=reward % 2 == 1)
    outputs = forward(learner.spec, blank[1], memory[0], seen)[1]
    steps = steps._replace(observation=seen, reward=reward)
    total, metrics = added_losses(learner.spec, Schedule({"extra_weight": 0.25}), outputs, steps)
    np.testing.assert_array_equal(total, (0.5 * reward * (reward % 2))[..., 0])
    assert metrics == {"extra_loss": 12}


@pytest.mark.parametrize(
    ("name", "game", "keys"),
    [
        ("ppo", "levers", {"epochs": 1, "minibatch_size": 0}),
        ("dqn", "levers", REPLAY | {"gradient_steps": 1, "priority_exponent": 0}),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("pqn", "two-step", {"method": "qmix", "sharing": "independent"}),
                ("obl", "cat-or-dog", {}),
                ("ia2c", "org", {}),
                ("clone", "cat-or-dog", {"net": "mlp"}),
                ("modular", "arms", {"epochs": 1, "partners": ["random"]}),
            ]
        ),
    ],
)
def test_the_term_is_logged_and_adds_its_weight_to_the_loss_and_the_gradient(name, game, keys):
    module, given = registry.learner_module(name), {"records": PETS} if name == "clone" else {}
    config = module.Config(games=4, rollout_length=2, extra_loss=three, **keys)
    learner = module.build(make(game), config, **given)
    first = jax.jit(lambda weight: learner.update(learner.init(KEY, {"extra_weight": weight}))[1])
    without, weighted = raw(first(0.0)), raw(first(100.0))
    assert without["extra_loss"] == weighted["extra_loss"] == pytest.approx(3)
    assert weighted["loss"] - without["loss"] == pytest.approx(300, rel=1e-4)
    assert weighted["grad_norm"] > 2 * without["grad_norm"]


@pytest.mark.slow
def test_a_run_resumes_with_its_term_and_an_edit_is_another_method(tmp_path, monkeypatch, capsys):
    runs, tmp_path = tmp_path, tmp_path / "a"
    keys = SMALL_RUN | {"extra_loss": f"{HERE}:three", "extra_weight": 0.01, "out": tmp_path}
    assert main(["train", "r2d2", *words(keys)]) == 0
    assert main(["resume", str(tmp_path), "steps=1280"]) == 0
    assert '"extra_loss": 3' in (tmp_path / "metrics.jsonl").read_text().splitlines()[-1]
    assert load_policy(tmp_path).network.width == 8

    monkeypatch.setattr(sys.modules[HERE], "three", lambda outputs, batch: outputs.value**2)
    assert main(["resume", str(tmp_path), "steps=1920"]) == 2
    assert "the code of extra_loss= has changed" in capsys.readouterr().err
    for seed in (1, 2):
        edited = keys | {"steps": 1280, "seed": seed, "out": runs / f"b{seed}"}
        assert main(["train", "r2d2", *words(edited)]) == 0
    (methods,) = group(read_folders(sorted(runs.iterdir()))).values()
    assert sorted(map(len, methods.values())) == [1, 2]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"extra_loss": f"{HERE}:summed"}, "must return one loss for each"),
        ({"extra_loss": f"{HERE}:misspelt"}, "in line .* no attribute 'rewards'"),
        ({"extra_loss": f"{HERE}:HERE"}, "is not a function"),
        ({"extra_loss": f"{HERE}:missing"}, "cannot load"),
        ({"extra_loss": "three"}, "package.module"),
        ({"extra_weight": 2}, "needs a function as extra_loss="),
    ],
)
def test_a_faulty_term_is_refused_before_anything_is_written(keys, message, tmp_path, capsys):
    assert main(["train", "r2d2", *words(SMALL_RUN | keys | {"out": tmp_path / "run"})]) == 2
    assert re.search(message, capsys.readouterr().err)
    assert not list(tmp_path.iterdir())


def test_a_belief_plays_no_move_and_takes_no_term():
    with pytest.raises(UserError, match="one loss"):
        dataclasses.replace(belief.Config(), extra_loss=three)


@pytest.mark.parametrize("term", [lambda *given: three(*given), functools.partial(three)])
def test_a_term_that_a_run_could_not_name_is_refused(term, tmp_path):
    with pytest.raises(UserError, match="could not be resumed"):
        jaxmarl_coop.train("r2d2", SMALL_RUN | {"extra_loss": term, "out": tmp_path / "run"})
    assert not list(tmp_path.iterdir())


def test_a_learner_that_leaves_the_term_out_is_refused():
    class Forgetful(Munchausen):
        def learn(self, state, trajectory, key):
            return state, {"loss": 0.0}

    learner = Forgetful(Counter(), Munchausen.Config(extra_loss=three))
    with pytest.raises(UserError, match="Forgetful leaves extra_loss out"):
        jax.eval_shape(lambda: learner.update(learner.init(KEY)))
