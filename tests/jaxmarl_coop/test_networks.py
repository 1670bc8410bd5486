import functools
import json

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_coop.networks import build_network, describe_network, unroll
from jaxmarl_coop.networks.base import JoinedDense
from jaxmarl_coop.networks.encoder import Cnn, Encoder
from jaxmarl_coop.networks.mlp import gru_step
from jaxmarl_coop.precision import products_in
from tests.toy_networks import Plain

ROW_ACTIONS = ((1, 4), (2, 5), (3, 6))
EXTRA = {
    "lstm": {"layers": 2},
    "publ-lstm": {"layers": 2, "public_start": 4},
    "ffwd": {},
    "cnn": {"heads": "mlp", "channels": (2,), "obs_shape": (3, 3), "features": 18}
    | {"hidden": (5,), "memory_width": 4},
    "equivariant": {"row_size": 3, "row_actions": ROW_ACTIONS, "row_width": 5, "memory_width": 4},
}
T, B, SEATS = 7, 5, 3
run = jax.jit(unroll, static_argnums=0)


@functools.cache
def made(net):
    sizes = {"inputs": 11, "actions": 8, "label_shape": (2, 3)}
    sizes |= {} if net == "cnn" else {"width": 6}
    network = build_network({"net": net, **sizes, **EXTRA[net]})
    shapes, rng = jax.eval_shape(network.init_params, jax.random.key(0)), np.random.default_rng(0)
    return network, jax.tree.map(lambda x: rng.normal(0, 0.6, x.shape).astype("f"), shapes)


def inputs(network, stepping):
    rng = np.random.default_rng(1)
    memory = rng.normal(size=(B, SEATS, network.memory_size)).astype("f")
    obs = rng.normal(size=(T, B, stepping, 11)).astype("f")
    mover = rng.integers(0, SEATS, (T, B)) if stepping == 1 else None
    return memory, obs, rng.random((T, B)) < 0.25, mover


@pytest.mark.parametrize(
    ("net", "extra", "count"),
    [
        ("lstm", {"layers": 2}, 4_558_885),
        ("publ-lstm", {"layers": 2, "public_start": 125}, 5_357_605),
        ("ffwd", {}, 881_701),
    ],
)
def test_parameter_counts_of_the_paper(net, extra, count):
    sizes = {"inputs": 658, "actions": 21, "width": 512, "label_shape": (5, 3)}
    network = build_network({"net": net, **sizes, **extra})
    shapes = jax.eval_shape(network.init_params, jax.random.key(0))
    assert sum(leaf.size for leaf in jax.tree.leaves(shapes)) == count


def test_first_weights_and_biases_are_uniform_within_one_over_root_fan_in():
    network = build_network(
        {"net": "lstm", "inputs": 400, "actions": 99, "width": 100, "layers": 1}
    )
    for name, layer in jax.jit(network.init_params)(jax.random.key(0))["params"].items():
        bound = 0.05 if name == "encoder_0" else 0.1
        assert 0.9 * bound < np.abs(layer["kernel"]).max() <= bound
        assert 0 < np.abs(layer["bias"]).max() <= bound


@pytest.mark.parametrize("net", EXTRA)
@pytest.mark.parametrize("stepping", [1, SEATS], ids=["mover", "all"])
def test_unroll_equals_one_seat_at_a_time(net, stepping):
    network, params = made(net)
    memory, obs, first, mover = inputs(network, stepping)
    final, outputs = run(network, params, memory, obs, first, mover)
    step, memory = jax.jit(network.apply), memory.copy()
    for t, game in np.ndindex(T, B):
        if first[t, game]:
            memory[game] = 0
        for row in range(stepping):
            seat = row if mover is None else mover[t, game]
            memory[game, seat], expected = step(params, memory[game, seat], obs[t, game, row])
            for whole, one in zip(*map(jax.tree.leaves, (outputs, expected)), strict=True):
                np.testing.assert_allclose(np.asarray(whole)[t, game, row], one, atol=1e-4)
    np.testing.assert_allclose(final, memory, atol=1e-4)


def test_the_public_memory_holds_nothing_private():
    network, params = made("publ-lstm")
    memory, obs, first, _ = inputs(network, SEATS)
    other = obs.copy()
    other[..., :4] += 1
    (a, seen), (b, unseen) = (run(network, params, memory, x, first, None) for x in (obs, other))
    np.testing.assert_array_equal(a, b)
    assert not np.allclose(seen.advantage, unseen.advantage)


def test_permuting_rows_permutes_their_actions_and_nothing_else():
    network, params = made("equivariant")
    memory, obs, first, _ = inputs(network, SEATS)
    order = np.array([2, 0, 1])
    columns = np.concatenate([np.arange(9).reshape(3, 3)[order].ravel(), [9, 10]])
    actions = np.arange(8)
    actions[np.array(ROW_ACTIONS)] = np.array(ROW_ACTIONS)[order]
    _, plain = run(network, params, memory, obs, first, None)
    _, moved = run(network, params, memory, obs[..., columns], first, None)
    np.testing.assert_allclose(moved.advantage, plain.advantage[..., actions], atol=1e-4)
    np.testing.assert_allclose(moved.value, plain.value, atol=1e-4)
    assert not jnp.allclose(moved.advantage, plain.advantage, atol=1e-2)


@pytest.mark.parametrize("net", EXTRA)
def test_a_description_survives_json(net):
    network, _ = made(net)
    rebuilt = build_network(json.loads(json.dumps(describe_network(network))))
    assert rebuilt == network
    assert hash(rebuilt) == hash(network)


@pytest.mark.parametrize("net", ["lstm", "publ-lstm", "ffwd", "cnn"])
def test_the_features_are_what_the_heads_read(net):
    network, params = made(net)
    _, outputs = run(network, params, *inputs(network, SEATS))
    head = params["params"]["advantage_0" if net == "cnn" else "advantage"]
    wanted = outputs.features @ head["kernel"] + head["bias"]
    np.testing.assert_allclose(outputs.advantage, wanted, atol=1e-4)


def test_the_gru_is_that_of_flax():
    x, h = np.random.default_rng(0).normal(size=(2, 4)).astype("f")
    cell = nn.GRUCell(4)
    layers = jax.jit(cell.init)(jax.random.key(0), h, x)["params"]
    of_input, of_memory = (
        np.hstack([given @ layers[side + gate]["kernel"] for gate in "rzn"])
        for side, given in (("i", x), ("h", h))
    )
    wanted, _ = cell.apply({"params": layers}, h, x)
    np.testing.assert_allclose(gru_step(of_input, of_memory, h), wanted, atol=1e-5)


@pytest.mark.parametrize(("module", "features"), [(Cnn((32,)), 288), (Plain(32), 32)])
def test_bf16_reaches_the_layers_of_an_encoder(module, features):
    encoder, x = Encoder(module, (3, 3, 4), features), np.linspace(0, 1, 72, dtype="f")
    params = jax.jit(encoder.init)(jax.random.key(0), x := x.reshape(2, 36))

    def gradient(precision):
        with products_in(precision):
            grads = jax.jit(jax.grad(lambda p: jnp.square(encoder.apply(p, x)).sum()))(params)
        return np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(grads)])

    exact, rounded = gradient("f32"), gradient("bf16")
    assert 1e-5 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.05


def test_a_joined_layer_is_a_dense_layer_of_its_concatenated_inputs():
    key = jax.random.key(0)
    x = jax.random.normal(key, (2, 4, 7))
    dense, joined, parts = nn.Dense(3), JoinedDense(3), (x[..., :2], x[..., 2:])
    params = joined.init(key, *parts)
    jax.tree.map(np.testing.assert_array_equal, params, dense.init(key, x))
    params = jax.tree.map(lambda x: x + 1, params)
    np.testing.assert_allclose(joined.apply(params, *parts), dense.apply(params, x), atol=1e-5)
