import os

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy

from jaxmarl_coop import UserError
from jaxmarl_coop._io.tensor_file import load_arrays, load_header, restore_tree, save_tree
from tests.helpers import assert_same


@pytest.fixture
def saved(tmp_path):
    tree = {
        "transposed": np.arange(6.0, dtype="f").reshape(2, 3).T,
        "scalar": jnp.int32(3),
        "flags": (jnp.array([True, False]), None),
        "half": jnp.array([1.5, -2], jnp.bfloat16),
        "empty": jnp.zeros((2, 0)),
        "keys": jax.random.split(jax.random.key(7)),
    }
    save_tree(tmp_path / "file", tree, "test", 1, {"note": 1234})
    return tmp_path / "file", tree


def test_awkward_arrays_round_trip(saved):
    path, tree = saved
    header, arrays = load_arrays(path, "test", 1)
    restored = restore_tree(path, arrays, jax.eval_shape(lambda: tree))
    assert header["note"] == load_header(path, "test", 1)["note"] == 1234
    assert_same(restored, tree)
    assert jax.eval_shape(lambda: restored) == jax.eval_shape(lambda: tree)


def test_an_interrupted_save_leaves_the_previous_file(saved, monkeypatch):
    path, _ = saved
    before = path.read_bytes()

    def die(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", die)
    with pytest.raises(KeyboardInterrupt):
        save_tree(path, {"other": np.ones(2)}, "test", 1, {})
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda raw: raw[:-5], "damaged"),
        (lambda raw: b"", "damaged"),
        (lambda raw: b"some text, long enough to hold a header", "damaged"),
        (lambda raw: raw[:-1] + bytes([raw[-1] ^ 1]), "checksum"),
        (lambda raw: raw.replace(b"1234", b"1235"), "checksum"),
        (lambda raw: safetensors.numpy.save({"x": np.ones(1)}), "not a test file"),
    ],
)
def test_damage_is_named(saved, damage, message):
    path, _ = saved
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UserError, match=message):
        load_arrays(path, "test", 1)


def test_a_newer_format_is_refused(saved):
    with pytest.raises(UserError, match="format version 1"):
        load_arrays(saved[0], "test", 0)


def test_missing_extra_and_misshapen_arrays_are_refused(saved):
    path, tree = saved
    _, arrays = load_arrays(path, "test", 1)
    for like, message in (
        (tree | {"more": np.ones(1)}, "lacks the array more"),
        (tree | {"scalar": None}, "unexpected array scalar"),
        (tree | {"scalar": jnp.ones(2, int)}, r"scalar is int32\[\], not int32\[2\]"),
    ):
        with pytest.raises(UserError, match=message):
            restore_tree(path, arrays, like)
