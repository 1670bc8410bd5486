import functools

import jax
import pytest

from algorithms.core.rollout import by_learner
from benchmarks import race
from jaxmarl_coop import registry
from jaxmarl_coop.runner.run import resolve


@pytest.mark.peers
def test_only_the_game_differs_in_the_race_of_speed():
    pytest.importorskip("jaxmarl")
    runs = {name: resolve(*entry) for name, entry in race.entries(race.Config()).items()}
    for learner in ("ppo", "pqn"):
        theirs, ours = (runs[f"{learner}-on-{side}"] for side in ("theirs", "ours"))
        assert theirs.config == ours.config
        assert theirs.env.observation_spec.shape == ours.env.observation_spec.shape


def one_update(learner, key):
    """The next state, and metrics of the shape [epochs, minibatches]."""
    state, rollout = learner.play(learner.init(key), key)
    return learner.learn(state, by_learner(learner.spec, rollout), key)


@pytest.mark.slow
@pytest.mark.peers
def test_their_runs_have_jaxmarls_published_sizes():
    pytest.importorskip("jaxmarl")
    runs = [resolve(*entry) for entry in race.entries(race.Config(parts=("theirs",))).values()]
    learners = [registry.learner_module(x.algorithm).build(x.env, x.config) for x in runs]
    found = []
    for learner in learners:
        state, metrics = jax.eval_shape(functools.partial(one_update, learner), jax.random.key(0))
        kernels = sorted(x.shape for x in jax.tree.leaves(state.model.params) if x.ndim == 2)
        found.append((learner.steps_per_update, metrics["loss"].shape, kernels))
    # Both networks happen to have the same matrices, joined in different ways.
    kernels = [(512, 1), (512, 21), (512, 512), (512, 512), (658, 512)]
    assert found == [(1024, (1, 1), kernels), (1024 * 128, (4, 4), kernels)]
