import dataclasses
import shutil

import jax
import pytest

from jaxmarl_coop import registry
from jaxmarl_coop._io.identity import digest_of, digest_of_files, digest_of_policy
from jaxmarl_coop._io.policy_file import load_policy, save_policy
from jaxmarl_coop.errors import UserError
from tests.helpers import DATA


def test_files_and_folders_are_the_same_by_what_they_hold(tmp_path):
    (tmp_path / "a" / "deep").mkdir(parents=True)
    (tmp_path / "a" / "deep" / "x.csv").write_text("1\n")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    shutil.copy(tmp_path / "a" / "deep" / "x.csv", tmp_path / "y.csv")
    assert digest_of_files(tmp_path / "a") == digest_of_files(tmp_path / "b")
    assert digest_of_files(tmp_path / "y.csv") == digest_of_files(tmp_path / "a/deep/x.csv")
    (tmp_path / "b" / "deep" / "x.csv").write_text("2\n")
    assert digest_of_files(tmp_path / "a") != digest_of_files(tmp_path / "b")
    with pytest.raises(UserError, match=r"cannot read .*gone"):
        digest_of_files(tmp_path / "gone")


def test_a_policy_is_the_same_by_what_decides_its_play(tmp_path):
    policy = dataclasses.replace(load_policy(DATA / "policy-v1.safetensors"), greedy=True)
    save_policy(policy, tmp_path / "copy.safetensors")
    same = [
        load_policy(tmp_path / "copy.safetensors"),
        jax.device_get(policy),
        dataclasses.replace(policy, temperature=2.0),
    ]
    assert set(map(digest_of_policy, same)) == {digest_of_policy(policy)}
    different = [
        policy,
        jax.tree.map(lambda x: x + 1e-3, jax.device_get(policy)),
        dataclasses.replace(policy, greedy=False),
        dataclasses.replace(policy, greedy=False, temperature=2.0),
        dataclasses.replace(policy, own_turns_only=not policy.own_turns_only),
    ]
    assert len(set(map(digest_of_policy, different))) == len(different)


def test_scripted_players_differ_by_class_and_table():
    hanabi, arms = registry.make("hanabi"), registry.make("arms")
    players = [registry.make_player(name, hanabi) for name in ("random", "rule-based", "random")]
    assert len(set(map(digest_of_policy, players))) == 2
    tables = arms.hand_made(False)
    assert len(set(map(digest_of_policy, tables * 2))) == len({x.table.tobytes() for x in tables})


def test_nesting_counts_and_the_order_of_a_dictionary_does_not():
    assert digest_of({"a": 1, "b": 2}) == digest_of({"b": 2, "a": 1})
    assert digest_of([[1], 2]) != digest_of([[1, 2]])
