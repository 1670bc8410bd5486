"""The loss, against values recorded from the original program and against its own invariants."""

import gzip
import json
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from algorithms import r2d2
from algorithms._q_learning.loss import Objective, sequence_losses, weighted_loss
from algorithms._q_learning.sequences import Sequences
from algorithms._q_learning.setup import ReplaySetup
from algorithms.core.steps import Sight, Step
from jaxmarl_coop.env.bits import pack_bits
from jaxmarl_coop.networks import build_network
from jaxmarl_coop.parallel import DeviceAxis
from tests.helpers import DATA, assert_same
from tests.toy_games import Counter

with gzip.open(DATA / "r2d2_losses.json.gz") as file:
    CASES = {case["name"]: case for case in json.load(file)["cases"]}

HEADS = {
    "fc_v": "value",
    "fc_a": "advantage",
    "pred_1st": "labels",
    "emb": "embedding",
    "fc": "classes",
}
STACKS = {"net": "encoder", "publ_net": "encoder", "priv_net": "private"}
losses_of = jax.jit(sequence_losses, static_argnums=0)
gradient_of = jax.jit(jax.value_and_grad(weighted_loss, has_aux=True), static_argnums=1)


def from_torch(weights):
    params = {}
    for name, value in weights.items():
        parts = re.split(r"[.]", name)
        if lstm := re.fullmatch(r"lstm\.\w+_(ih|hh)_l(\d)", name):
            layer = f"lstm_{'input' if lstm[1] == 'ih' else 'hidden'}_{lstm[2]}"
        elif parts[0] == "auto_regress":
            layer = "slot_input" if "_ih_" in name else "slot_hidden"
        else:
            layer = HEADS.get(parts[0]) or f"{STACKS[parts[0]]}_{int(parts[1]) // 2}"
        leaf = "kernel" if "weight" in name else "bias"
        params.setdefault(layer, {})[leaf] = np.array(value, "f").T
    return {"params": params}


def arguments(case):
    """The case as (setup, params, target_params, batch, objective)."""

    def field(name, dtype):  # batch first, and one step longer
        values = np.array(case[name], dtype).swapaxes(0, 1)
        return np.concatenate([values, values[:, -1:]], axis=1)

    action = field("action", "i")
    time, length = np.indices(action.shape)[1], np.array(case["seq_len"])[:, None, None]
    legal = field("legal", bool)
    legal[..., -1] |= ~legal.any(axis=-1)
    sight = Sight(
        obs=field("priv_s", "f"),
        legal=pack_bits(legal),
        seat=np.indices(action.shape)[2],
        first=time == 0,
        valid=time < length,
        labels=field("trinary", "i") if case["aux_weight"] else None,
        temperature=field("temperature", "f") if case["boltzmann"] else None,
    )
    reward = np.broadcast_to(field("reward", "f")[..., None], action.shape)
    steps = Step(sight, action, reward, np.zeros_like(reward), time == length - 1)
    extra = {"lstm": {"layers": 2}, "publ-lstm": {"layers": 2, "public_start": 4}, "ffwd": {}}
    sizes = {"inputs": 9, "actions": 6, "width": 6, "label_shape": (5, 3), **extra[case["net"]]}
    config = r2d2.Config(
        method="vdn" if case["vdn"] else "iql", n_step=case["n_step"], aux_weight=case["aux_weight"]
    )

    class Recorded(ReplaySetup):
        network = build_network({"net": case["net"], **sizes})

    setup = Recorded(Counter(agents=2), config, DeviceAxis())
    objective = Objective(case["gamma"], 1.0, case["eta"], 1.0)
    params = (from_torch(case["online"]), None), (from_torch(case["target"]), None)
    return setup, *params, Sequences(steps, None), objective


@pytest.mark.parametrize("name", [name for name in CASES if not CASES[name]["off_belief"]])
def test_recorded_cases(name):
    result, expected = losses_of(*arguments(CASES[name])), CASES[name]["expect"]
    valid = np.asarray(result.valid)
    np.testing.assert_allclose(result.q[valid], np.array(expected["q"])[valid], atol=1e-4)
    np.testing.assert_allclose(result.td_error, expected["td"], atol=1e-4)
    np.testing.assert_allclose(result.loss, expected["loss"], atol=1e-4)
    np.testing.assert_allclose(result.priority, expected["priority"], atol=1e-4)


def test_recorded_case_with_stored_targets():
    case = CASES["obl"]
    setup, params, target, batch, objective = arguments(case)
    stored, usable = (
        np.pad(np.array(case[name], "f").T, [(0, 0), (0, 1)])[..., None]
        for name in ("stored_target", "valid_fict")
    )
    batch = Sequences(batch.steps._replace(target=stored, usable=usable > 0), None)
    result = losses_of(setup, params, target, batch, objective)
    np.testing.assert_allclose(result.td_error, case["expect"]["td"], atol=1e-4)
    np.testing.assert_allclose(result.loss, case["expect"]["loss"], atol=1e-4)
    np.testing.assert_allclose(result.priority, case["expect"]["priority"], atol=1e-4)


def test_weights_scale_each_sequence_and_padding_has_no_effect():
    case = CASES["vdn_publ_aux"]
    setup, params, target, batch, objective = arguments(case)
    weight, steps = jnp.array([1.0, 0.5, 0.25]), batch.steps
    (loss, _), grads = gradient_of(params, setup, target, batch, weight, objective)
    np.testing.assert_allclose(loss, np.mean(weight * np.array(case["expect"]["loss"])), atol=1e-4)
    assert all(np.isfinite(leaf).all() and leaf.any() for leaf in jax.tree.leaves(grads))

    valid = steps.sight.valid
    sight = steps.sight._replace(
        obs=np.where(valid[..., None], steps.sight.obs, 50),
        legal=np.where(valid[..., None], steps.sight.legal, 0),
        labels=np.where(valid[..., None], steps.sight.labels, 1),
    )
    junk = Sequences(steps._replace(sight=sight, reward=np.where(valid, steps.reward, 1e6)), None)
    (other_loss, _), other_grads = gradient_of(params, setup, target, junk, weight, objective)
    assert_same((loss, grads), (other_loss, other_grads))


def test_permuting_sequences_permutes_every_result():
    setup, params, target, batch, objective = arguments(CASES["vdn_publ_aux"])
    order = np.array([2, 0, 1])
    plain = losses_of(setup, params, target, batch, objective)
    moved = losses_of(setup, params, target, jax.tree.map(lambda x: x[order], batch), objective)
    np.testing.assert_allclose(moved.loss, plain.loss[order], atol=1e-5)
    np.testing.assert_allclose(moved.q, plain.q[:, order], atol=1e-5)


def test_the_part_of_a_penalty_that_is_not_yet_phased_in_is_given_back():
    setup, params, target, batch, objective = arguments(CASES["iql_ffwd_aux"])
    batch = Sequences(batch.steps._replace(penalty=np.full_like(batch.steps.reward, 8)), None)
    full = losses_of(setup, params, target, batch, objective)
    part = losses_of(setup, params, target, batch, objective._replace(penalty_share=0.25))
    np.testing.assert_allclose(full.td_error, CASES["iql_ffwd_aux"]["expect"]["td"], atol=1e-4)
    np.testing.assert_allclose(part.td_error - full.td_error, 6 * full.valid, atol=1e-4)
