"""The loss, against values recorded from the original program and against its own invariants."""

import dataclasses
import functools
import gzip
import json
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from algorithms import r2d2
from algorithms._q_learning.collector import Targets
from algorithms._q_learning.loss import sequence_losses
from algorithms._q_learning.q_function import QNetworks
from algorithms._q_learning.replay_learner import weighted_loss
from algorithms._q_learning.storage import Sequences
from algorithms.core.loss_terms import configured_terms
from algorithms.core.schedule import Schedule
from algorithms.core.transitions import Observation, Transition
from jaxmarl_coop.env.bits import pack_bits
from jaxmarl_coop.networks import build_network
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


def hyper(gamma, priority_mix=0.9):
    fixed = {"huber_delta": 1.0, "temperature_end": 1.0}
    return Schedule({"gamma": gamma, "priority_mix": priority_mix} | fixed)


def moves_of(batch):
    """bool[T, N]: the valid moves."""
    return np.asarray(batch.steps.observation.valid[:, :-1, 0].T)


def losses_of(q, params, target, batch, schedule):
    return jax.jit(functools.partial(sequence_losses, q))(schedule, params, target, batch)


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
    """The case as (q, params, target_params, batch, schedule)."""

    def field(name, dtype):  # batch first, and one step longer
        values = np.array(case[name], dtype).swapaxes(0, 1)
        return np.concatenate([values, values[:, -1:]], axis=1)

    action = field("action", "i")
    time, length = np.indices(action.shape)[1], np.array(case["seq_len"])[:, None, None]
    legal = field("legal", bool)
    legal[..., -1] |= ~legal.any(axis=-1)
    observation = Observation(
        obs=field("priv_s", "f"),
        legal=pack_bits(legal),
        seat=np.indices(action.shape)[2],
        first=time == 0,
        valid=time < length,
        acting=None,
        extras=({"labels": field("trinary", "i")} if case["aux_weight"] else {})
        | ({"temperature": field("temperature", "f")} if case["boltzmann"] else {}),
    )
    reward = np.broadcast_to(field("reward", "f")[..., None], action.shape)
    steps = Transition(observation, action, reward, np.zeros_like(reward), time == length - 1)
    extra = {"lstm": {"layers": 2}, "publ-lstm": {"layers": 2, "public_start": 4}, "ffwd": {}}
    sizes = {"inputs": 9, "actions": 6, "width": 6, "label_shape": (5, 3), **extra[case["net"]]}
    config = r2d2.Config(
        method="vdn" if case["vdn"] else "iql", n_step=case["n_step"], aux_weight=case["aux_weight"]
    )
    q = r2d2.build(Counter(agents=2), dataclasses.replace(config, aux_weight=0)).q
    network = build_network({"net": case["net"], **sizes})
    spec = dataclasses.replace(q.spec, network=network, loss_terms=configured_terms(config))
    params = (QNetworks(from_torch(case[name])) for name in ("online", "target"))
    return q._replace(spec=spec), *params, Sequences(steps, None), hyper(case["gamma"], case["eta"])


@pytest.mark.parametrize("name", [name for name in CASES if not CASES[name]["off_belief"]])
def test_recorded_cases(name):
    result, expected = losses_of(*arguments(CASES[name])), CASES[name]["expect"]
    valid = moves_of(arguments(CASES[name])[3])
    np.testing.assert_allclose(result.q[valid], np.array(expected["q"])[valid], atol=1e-4)
    np.testing.assert_allclose(result.td_error, expected["td"], atol=1e-4)
    np.testing.assert_allclose(result.loss, expected["loss"], atol=1e-4)
    np.testing.assert_allclose(result.priority, expected["priority"], atol=1e-4)


def test_targets_value_the_softmax_as_far_as_it_has_cooled():
    case = next(x for x in CASES.values() if x["boltzmann"] and not x["off_belief"])
    hot = case | {"temperature": 2.5 * np.array(case["temperature"])}
    *given, schedule = arguments(hot)
    falling = schedule._replace(hyper=schedule.hyper | {"temperature_end": 0.2})
    errors = [losses_of(*given, falling._replace(progress=x)).td_error for x in (0.75, 0.0)]
    np.testing.assert_allclose(errors[0], case["expect"]["td"], atol=1e-4)
    assert np.abs(errors[1] - errors[0]).max() > 1e-3


def test_recorded_case_with_stored_targets():
    case = CASES["obl"]
    q, params, target, batch, schedule = arguments(case)
    stored, usable = (
        np.pad(np.array(case[name], "f").T, [(0, 0), (0, 1)])[..., None]
        for name in ("stored_target", "valid_fict")
    )
    batch = Sequences(batch.steps._replace(extras=Targets(stored, usable > 0)), None)
    result = losses_of(q, params, target, batch, schedule)
    np.testing.assert_allclose(result.td_error, case["expect"]["td"], atol=1e-4)
    np.testing.assert_allclose(result.loss, case["expect"]["loss"], atol=1e-4)
    np.testing.assert_allclose(result.priority, case["expect"]["priority"], atol=1e-4)


def test_weights_scale_each_sequence_and_padding_has_no_effect():
    case = CASES["vdn_publ_aux"]
    q, params, target, batch, schedule = arguments(case)
    weight, steps = jnp.array([1.0, 0.5, 0.25]), batch.steps

    @jax.jit
    def gradient_of(batch):
        loss = functools.partial(weighted_loss, q, schedule, target, batch, weight, None)
        return jax.value_and_grad(loss, has_aux=True)(params)

    (loss, _), grads = gradient_of(batch)
    np.testing.assert_allclose(loss, np.mean(weight * np.array(case["expect"]["loss"])), atol=1e-4)
    assert all(np.isfinite(leaf).all() and leaf.any() for leaf in jax.tree.leaves(grads))

    valid = steps.observation.valid
    observation = steps.observation._replace(
        obs=np.where(valid[..., None], steps.observation.obs, 50),
        legal=np.where(valid[..., None], steps.observation.legal, 0),
        extras={"labels": np.where(valid[..., None], steps.observation.extras["labels"], 1)},
    )
    junk = Sequences(
        steps._replace(observation=observation, reward=np.where(valid, steps.reward, 1e6)), None
    )
    (other_loss, _), other_grads = gradient_of(junk)
    assert_same((loss, grads), (other_loss, other_grads))


def test_permuting_sequences_permutes_every_result():
    q, params, target, batch, schedule = arguments(CASES["vdn_publ_aux"])
    order = np.array([2, 0, 1])
    plain = losses_of(q, params, target, batch, schedule)
    moved = losses_of(q, params, target, jax.tree.map(lambda x: x[order], batch), schedule)
    np.testing.assert_allclose(moved.loss, plain.loss[order], atol=1e-5)
    np.testing.assert_allclose(moved.q, plain.q[:, order], atol=1e-5)


def test_the_part_of_a_penalty_that_is_not_yet_phased_in_is_given_back():
    q, params, target, batch, schedule = arguments(CASES["iql_ffwd_aux"])
    batch = Sequences(batch.steps._replace(penalty=np.full_like(batch.steps.reward, 8)), None)
    full = losses_of(q, params, target, batch, schedule)
    part = losses_of(q, params, target, batch, schedule._replace(penalty_share=0.25))
    np.testing.assert_allclose(full.td_error, CASES["iql_ffwd_aux"]["expect"]["td"], atol=1e-4)
    np.testing.assert_allclose(part.td_error - full.td_error, 6 * moves_of(batch), atol=1e-4)
