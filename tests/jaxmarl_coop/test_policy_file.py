import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from algorithms import r2d2
from jaxmarl_coop import RandomPolicy, UserError, evaluate, load_policy, make, save_policy
from jaxmarl_coop._io.policy_file import network_keys, seed_folders
from jaxmarl_coop.runner.run import resolve
from tests.helpers import DATA, assert_same


def untrained(env, **settings):
    learner = r2d2.build(
        env, r2d2.Config(**({} if "hidden" in settings else {"width": 8}), **settings)
    )
    shapes = jax.eval_shape(lambda key: learner.policy(learner.init(key)), jax.random.key(0))
    rng = np.random.default_rng(0)
    return jax.tree.map(lambda x: rng.normal(0, 0.5, x.shape).astype("f"), shapes)


def test_a_policy_comes_back_whole(tmp_path):
    env = make("hanabi-small", players=3, bomb=1, observation="v0")
    policy = dataclasses.replace(untrained(env, net="equivariant", sad=True), greedy=False)
    save_policy(policy, tmp_path / "a")
    loaded = load_policy(tmp_path / "a")
    assert jax.tree.structure(loaded) == jax.tree.structure(policy)
    assert (loaded.env, loaded.own_turns_only, loaded.greedy) == (env, True, False)
    assert_same(loaded, policy)
    save_policy(loaded, tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_different_networks_and_views_sit_at_one_table_by_path_alone(tmp_path):
    env = make("tiny-hanabi")
    save_policy(untrained(env, net="ffwd"), tmp_path / "a")
    save_policy(untrained(env, net="publ-lstm", sad=True, stepping="all"), tmp_path / "b")
    a, b = load_policy(tmp_path / "a"), load_policy(tmp_path / "b")
    for table in ([a, b], [b, RandomPolicy(env)]):
        result = evaluate(a.env, table, jax.random.key(0), 100)
        assert result.metrics["length"] == 2
        assert 0 < result.score <= 10


@pytest.mark.parametrize(("stepping", "moves_off_turn"), [("mover", False), ("all", True)])
def test_memory_moves_off_turn_only_if_it_was_trained_so(stepping, moves_off_turn):
    policy = untrained(make("tiny-hanabi"), stepping=stepping)
    act, legal = jax.jit(policy.act), jnp.array([False, False, True, False])
    for acting in (False, True):
        memory, action = act(
            jax.random.key(0), policy.init_memory(), jnp.ones(10), legal, acting, 0
        )
        assert memory.any() == (acting or moves_off_turn)
        assert action == 2


def test_a_policy_that_is_not_greedy_samples_legal_actions():
    policy = dataclasses.replace(untrained(make("tiny-hanabi")), greedy=False)
    seen = (policy.init_memory(), jnp.ones(10), jnp.array([True, False, True, True]), True, 0)
    keys = jax.random.split(jax.random.key(0), 500)
    _, actions = jax.jit(jax.vmap(lambda key: policy.act(key, *seen)))(keys)
    assert set(actions.tolist()) == {0, 2, 3}


def test_a_scripted_player_cannot_be_saved(tmp_path):
    with pytest.raises(UserError, match="RandomPolicy"):
        save_policy(RandomPolicy(make("levers")), tmp_path / "a")


def test_a_policy_of_format_1_still_plays_as_well():
    policy = load_policy(DATA / "policy-v1.safetensors")
    result = evaluate(policy.env.standard(), policy, jax.random.key(0), 1000)
    assert result.score == pytest.approx(3.22, abs=0.3)


def test_a_file_gives_the_keys_that_rebuild_its_network(tmp_path):
    sizes = {"net": "mlp", "hidden": (6, 5), "linear_width": 7, "head_width": 3}
    env = make("hanabi-small", observation="v0")
    save_policy(saved := untrained(env, **sizes), tmp_path / "a")
    given = {"env": "hanabi-small", "init": str(tmp_path / "a")}
    run = resolve("r2d2", given)
    assert {key: getattr(run.config, key) for key in sizes} == sizes
    assert run.env.default_view == saved.env.default_view
    assert network_keys(tmp_path / "missing", "hanabi") == {}


@pytest.mark.parametrize("view", [None, "brief"])
def test_a_file_says_whether_it_reads_the_digest_whatever_the_game_calls_that(view, tmp_path):
    policy = untrained(make(game := "tests.toy_games:Brief"), net="mlp", hidden=(4,))
    save_policy(dataclasses.replace(policy, view=view), tmp_path / "a")
    assert resolve("ppo", {"env": game, "init": str(tmp_path / "a")}).config.digest == bool(view)


def test_the_seeds_of_a_run_are_in_order_and_leave_out_the_diverged(tmp_path):
    for seed in (9, 10, 11):
        (tmp_path / f"seed-{seed}").mkdir()
        (tmp_path / f"seed-{seed}" / "policy.safetensors").touch()
    assert [folder.name for folder in seed_folders(tmp_path)] == ["seed-9", "seed-10", "seed-11"]
    (tmp_path / "summary.json").write_text('{"diverged": [10]}')
    assert [folder.name for folder in seed_folders(tmp_path)] == ["seed-9", "seed-11"]
