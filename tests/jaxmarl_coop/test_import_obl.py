"""Importing weights that are generated in the released layouts, against a plain NumPy model."""

import os
import signal

import jax
import numpy as np
import pytest
from safetensors.numpy import save_file

from jaxmarl_coop import UserError, load_policy
from jaxmarl_coop.adapters.obl import import_policy
from jaxmarl_coop.cli import main
from tests.helpers import assert_same


def torch_layout(width=8):
    shapes = {"priv_net.0": 658, "priv_net.2": width, "priv_net.4": width, "publ_net.0": 533}
    shapes = {f"{name}.weight": (width, inputs) for name, inputs in shapes.items()}
    shapes |= {f"{k}.weight": (n, width) for k, n in (("fc_a", 21), ("fc_v", 1), ("pred_1st", 15))}
    shapes |= {f"lstm.weight_{s}h_l{n}": (4 * width, width) for s in "ih" for n in (0, 1)}
    shapes |= {name.replace("weight", "bias"): shape[:1] for name, shape in shapes.items()}
    rng = np.random.default_rng(0)
    return {k: (rng.normal(size=s) / np.sqrt(s[-1])).astype("f") for k, s in shapes.items()}


def flax_layout(width=8):
    torch = torch_layout(width)
    names = {f"priv_net_dense_{i}": f"priv_net.{2 * i}" for i in range(3)}
    arrays = {}
    for ours, theirs in (names | {"publ_net_dense_0": "publ_net.0", "fc_a": "fc_a"}).items():
        arrays[f"params,{ours},kernel"] = torch[f"{theirs}.weight"].T.copy()
        arrays[f"params,{ours},bias"] = torch[f"{theirs}.bias"]
    for n, block in np.ndindex(2, 4):
        rows, gate = slice(block * width, (block + 1) * width), "ifgo"[block]
        for side in "ih":
            kernel = torch[f"lstm.weight_{side}h_l{n}"][rows].T.copy()
            arrays[f"params,lstm,l{n},{side}{gate},kernel"] = kernel
        bias = torch[f"lstm.bias_ih_l{n}"] + torch[f"lstm.bias_hh_l{n}"]
        arrays[f"params,lstm,l{n},h{gate},bias"] = bias[rows]
    return arrays


def advantages(weights, observations):
    def layer(name, x):
        return weights[f"{name}.weight"] @ x + weights[f"{name}.bias"]

    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    h, c = np.zeros((2, 2, len(weights["publ_net.0.bias"])))
    for private in observations:
        x = np.maximum(layer("publ_net.0", private[125:]), 0)
        for i in (0, 2, 4):
            private = np.maximum(layer(f"priv_net.{i}", private), 0)
        for n in (0, 1):
            gates = weights[f"lstm.weight_ih_l{n}"] @ x + weights[f"lstm.weight_hh_l{n}"] @ h[n]
            gates += weights[f"lstm.bias_ih_l{n}"] + weights[f"lstm.bias_hh_l{n}"]
            i, f, g, o = np.split(gates, 4)
            c[n] = sigmoid(f) * c[n] + sigmoid(i) * np.tanh(g)
            x = h[n] = sigmoid(o) * np.tanh(c[n])
        yield layer("fc_a", private * x)


LAYOUTS = {
    "flax": lambda: flax_layout(512),
    "torch": lambda: {f"online_net.{k}": v for k, v in torch_layout(8).items()},
}


@pytest.mark.parametrize(("layout", "width"), [("flax", 512), ("torch", 8)])
def test_an_imported_policy_computes_what_the_original_would(layout, width, tmp_path):
    save_file(arrays := LAYOUTS[layout](), file := tmp_path / "a.safetensors")
    assert len(arrays) == (34 if layout == "flax" else 22)
    assert main(["import-obl", str(file), f"out={tmp_path / 'run'}"]) == 0
    assert main(["import-obl", str(file), f"out={file}"]) == 2
    policy = load_policy(tmp_path / "run")
    assert (policy.view, policy.rests, policy.greedy) == ("v0", False, True)
    observations = np.random.default_rng(1).random((4, 658), "f")
    memory, consider = policy.init_memory(), jax.jit(type(policy).consider)
    for obs, wanted in zip(
        observations, advantages(torch_layout(width), observations), strict=True
    ):
        memory, found = consider(policy, memory, obs, False, 0)
        np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("params,lstm,l1,hg,bias", None, "lacks the tensor params,lstm,l1,hg,bias"),
        ("params,publ_net_dense_0,bias", None, "is no publ-lstm checkpoint"),
        ("params,fc_a,kernel", np.zeros((8, 31), "f"), r"of shape \[8, 31\], not \[8, 21\]"),
        ("params,fc_a,bias", np.full(21, np.nan, "f"), "is not finite"),
        ("params,lstm,l2,ii,kernel", np.zeros(1, "f"), "unexpected tensor params,lstm,l2"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(name, value, message, tmp_path):
    arrays = {k: v for k, v in (flax_layout() | {name: value}).items() if v is not None}
    save_file(arrays, tmp_path / "a")
    with pytest.raises(UserError, match=message):
        import_policy(tmp_path / "a")


def test_the_layers_that_the_authors_drop_are_dropped_and_no_others(tmp_path):
    layers = "core_ffn.1", "core_ffn.3", "pred_2nd", "pred_t"
    spare = {f"{name}.{part}": np.ones(3, "f") for name in layers for part in ("weight", "bias")}
    save_file(torch_layout(), tmp_path / "bare")
    save_file(torch_layout() | spare, tmp_path / "released")
    assert_same(*(import_policy(tmp_path / name).params for name in ("released", "bare")))
    for stranger in ("core_ffn.5.weight", "pred_3rd.bias"):
        save_file(torch_layout() | spare | {stranger: np.ones(3, "f")}, tmp_path / "other")
        with pytest.raises(UserError, match=f"unexpected tensor {stranger}"):
            import_policy(tmp_path / "other")


@pytest.mark.parametrize("out", ["run", "policy.safetensors"])
def test_a_signal_lets_the_writing_end(out, tmp_path, monkeypatch):
    save_file(torch_layout(), file := tmp_path / "a")
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGINT))
    assert main(["import-obl", str(file), f"out={tmp_path / out}"]) == 0
    assert load_policy(tmp_path / out).view == "v0"


def test_a_pickle_is_never_loaded(tmp_path):
    (tmp_path / "model0.pthw").write_bytes(b"PK\x03\x04" + bytes(100))
    with pytest.raises(UserError, match=r"not a safetensors file.*pickle"):
        import_policy(tmp_path / "model0.pthw")
