"""The example learner, which proves that the public names are enough to write one."""

import ast
import runpy

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import logsumexp

from algorithms import core
from examples.munchausen import Munchausen, munchausen_targets
from jaxmarl_coop import evaluate
from jaxmarl_coop.cli import main
from tests.algorithms.test_every_learner import answers
from tests.helpers import ROOT, raw, train_each
from tests.toy_games import Counter, Exam

KEY = jax.random.key(0)


def test_it_uses_only_public_names():
    tree = ast.parse((ROOT / "examples" / "munchausen.py").read_text("utf-8"))
    public_names = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))["public_names"]
    homes = {name: f"jaxmarl_coop.{name}" for name in ("exploration", "losses", "replay")}
    homes["core"] = "algorithms.core"
    used = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    ours = [(x.attr, homes[x.value.id]) for x in used if getattr(x.value, "id", "") in homes]
    assert len(ours) > 20
    assert not [name for name, home in ours if name not in public_names(home)]
    assert not {x.attr for x in used if x.attr.startswith("_")} - {"_replace", "__init__"}


def test_its_targets_are_the_papers():
    config = Munchausen.Config(
        games=3, rollout_length=5, hidden=[4], tau=0.5, gamma=0.9, head_gain=3
    )
    learner = Munchausen(Counter(length=3), config)

    @jax.jit
    def run(key):
        state = learner.init(key)
        _, played = learner.play(state, key)
        steps, memory = jax.tree.map(lambda x: x[:, :, :1], (played.steps, played.memory))
        given = learner.spec, learner.schedule(state), state.target, memory[0], steps
        return steps, played.outputs.advantage[:, :, 0], munchausen_targets(*given)

    steps, q, found = raw(run(KEY))
    legal = np.asarray(
        core.legal_actions(learner.spec, jax.tree.map(jnp.asarray, steps.observation))
    )
    q = np.where(legal[:, :, 0], np.float64(q), -np.inf)
    log_policy = q / 0.5 - logsumexp(q / 0.5, axis=-1, keepdims=True)
    soft = np.sum(
        np.exp(log_policy) * np.nan_to_num(q - 0.5 * np.nan_to_num(log_policy), neginf=0), -1
    )
    taken = np.take_along_axis(log_policy, steps.action, -1)[:-1, :, 0]
    wanted = steps.reward[:-1, :, 0] + 0.9 * np.clip(0.5 * taken, -1, 0)
    wanted += 0.9 * ~steps.terminated[:-1, :, 0] * soft[1:]
    assert steps.terminated.any()
    np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.slow
def test_it_learns_the_optimum():
    sizes = {"games": 16, "rollout_length": 8, "hidden": [16], "capacity": 512, "batch_size": 32}
    learner = Munchausen(Exam(), Munchausen.Config(**sizes, gamma=0.9, lr=1e-2, steps=600 * 128))
    for state in train_each(learner):
        policy = learner.policy(state)
        assert answers(policy).all()
        result = evaluate(Exam(), policy, KEY, 250)
        assert result.score == pytest.approx(2 * result.metrics["length"]), "1 a seat and step"


@pytest.mark.slow
def test_the_runner_trains_it_on_two_devices_and_resumes_it(tmp_path, capsys):
    keys = "env=levers steps=2048 reports=1 eval_games=1000 devices=2 memory=gru"
    assert main(["train", "examples.munchausen:Munchausen", *keys.split(), f"out={tmp_path}"]) == 0
    assert main(["resume", str(tmp_path), "steps=4096"]) == 0
    assert "Resuming at step 2,048" in "".join(capsys.readouterr())
