"""With `jax_enable_x64` on, games, policies and learners compute as they do without it."""

import dataclasses
import re
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_coop import RandomPolicy, evaluate, load_policy, make, registry, resume, rollout
from jaxmarl_coop.conformance import check_shapes
from tests.helpers import DATA, assert_same
from tests.toy_games import Counter

KEY = jax.random.key(0)


@pytest.fixture
def x64():
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)


def wide_types(function, *arguments):
    return set(re.findall(r"\b[fiu]64\[", str(jax.make_jaxpr(function)(*arguments))))


@pytest.mark.parametrize("name", [n for n in registry.GAMES if not n.startswith("hanabi-")])
def test_a_game_keeps_the_dtypes_of_the_contract(name, x64):
    check_shapes(make(name))


@pytest.mark.filterwarnings("ignore:Explicitly requested dtype")
def test_a_users_game_may_hold_wide_constants(x64):
    tags = jnp.arange(5)

    @dataclasses.dataclass(frozen=True)
    class Tabled(Counter):
        def reset(self, key):
            return super().reset(key)._replace(tag=tags[jax.random.randint(key, (), 0, 5)])

    assert jax.eval_shape(Tabled().reset, KEY).tag.dtype == jnp.int32 != tags.dtype


def test_a_key_deals_the_same_game_and_wide_actions_are_taken(x64):
    env = make("tiny-hanabi")

    def play(key):
        return env.step(key, env.reset(key), jnp.array([2, 3]))

    keys = jax.random.split(KEY, 20)
    wide = jax.jit(jax.vmap(play))(keys)
    with jax.enable_x64(False):
        assert_same(wide, jax.jit(jax.vmap(play))(keys))
    assert not wide_types(lambda key: rollout(env, RandomPolicy(env), key), KEY)


@pytest.mark.parametrize(
    ("name", "game"),
    [("ppo", "inventory"), ("rainbow", "two-step"), ("ia2c", "org"), ("belief", "cat-or-dog")],
)
def test_each_core_trains_in_32_bits(name, game, x64):
    learner = registry.learner_module(name).build(make(game))
    assert not wide_types(lambda key: learner.update(learner.init(key)), KEY)


@pytest.mark.slow
def test_a_stored_run_resumes_and_its_policy_scores_the_same(x64, tmp_path):
    folder = shutil.copytree(DATA / "run-v1", tmp_path / "run")
    assert resume(folder, steps=704)["steps"] == 704
    policy = load_policy(folder)
    assert {x.dtype for x in jax.tree.leaves(policy)} == {np.dtype("float32")}
    wide = evaluate(policy.env, policy, KEY, 100)
    with jax.enable_x64(False):
        assert wide == evaluate(policy.env, policy, KEY, 100)
