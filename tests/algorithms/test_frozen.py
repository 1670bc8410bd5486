"""A learner trains and is scored beside the same frozen weights, also after it resumes."""

import jax
import pytest

from algorithms import belief, best_response, modular, obl
from jaxmarl_coop import UserError, load_belief, load_policy
from jaxmarl_coop.runner.checkpoint import Checkpoint
from jaxmarl_coop.runner.run import resolve
from tests.helpers import DATA

CHAIN = DATA / "run-v1-obl"


def stored(folder):
    return Checkpoint(folder / "checkpoint.safetensors").stored


def retrained(model):
    return jax.tree.map(lambda x: x + 1, model)


def test_a_belief_resumes_only_with_the_policy_that_it_watched():
    policy, saved = load_policy(CHAIN / "level-1"), stored(CHAIN / "belief-1")
    run = resolve("belief", {"config": str(CHAIN / "belief-1" / "config.yaml")})
    learner = belief.build(run.env, run.config, play=policy)
    assert learner.resumed(saved) is learner
    with pytest.raises(UserError, match="policy= no longer holds the weights"):
        belief.build(run.env, run.config, play=retrained(policy)).resumed(saved)


def test_obl_resumes_only_with_its_belief():
    model, saved = load_belief(CHAIN / "belief-1"), stored(CHAIN / "level-2")
    run = resolve("obl", {"config": str(CHAIN / "level-2" / "config.yaml")})
    learner = obl.build(run.env, run.config, belief=model)
    assert learner.resumed(saved) is learner
    with pytest.raises(UserError, match="belief= no longer holds the weights"):
        obl.build(run.env, run.config, belief=retrained(model)).resumed(saved)


def test_modular_resumes_only_with_its_partners():
    folder = DATA / "run-v1-modular"
    run = resolve("modular", {"config": str(folder / "config.yaml")})
    learner = modular.build(run.env, run.config)
    assert learner.resumed(stored(folder)) is learner
    swapped = modular.build(run.env, run.config, partners=learner.pool.partners[::-1])
    with pytest.raises(UserError, match="partners= no longer holds the weights"):
        swapped.resumed(stored(folder))


def test_a_best_response_is_scored_beside_its_refreshed_partners():
    found = [load_policy(CHAIN / "level-1")]
    learner = best_response.build(found[0].env, best_response.Config(refresh=True), partners=found)
    state = jax.eval_shape(learner.init, jax.random.key(0))
    found[0] = retrained(found[0])
    learner.refresh(state)
    assert learner.spec.partners.partners == found
