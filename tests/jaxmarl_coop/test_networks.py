import functools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxmarl_coop.networks import build_network, describe_network, unroll

ROW_ACTIONS = ((1, 4), (2, 5), (3, 6))
EXTRA = {
    "lstm": {"layers": 2},
    "publ-lstm": {"layers": 2, "public_start": 4},
    "ffwd": {},
    "equivariant": {"row_size": 3, "row_actions": ROW_ACTIONS, "row_width": 5, "memory_width": 4},
}
T, B, SEATS = 7, 5, 3
run = jax.jit(unroll, static_argnums=0)


@functools.cache
def made(net):
    sizes = {"inputs": 11, "actions": 8, "width": 6, "label_shape": (2, 3)}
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
            for whole, one in zip(outputs[:3], expected[:3], strict=True):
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
