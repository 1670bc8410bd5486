import jax
import numpy as np
import pytest
from scipy.special import softmax

from jaxmarl_coop.networks import Mlp, unroll
from jaxmarl_coop.networks.mixer import QMixer

KEY = jax.random.key(0)
OBS = np.random.default_rng(0).normal(size=(6, 5)).astype("f")


def made(**options):
    network = Mlp(inputs=5, actions=3, hidden=(7,), **options)
    return network, jax.jit(network.init_params)(KEY)


def linear(params, name, x):
    return x @ params["params"][name]["kernel"] + params["params"][name]["bias"]


def test_a_categorical_value_duels_atom_by_atom_on_the_scaled_input():
    network, params = made(atoms=4, support=(-1.0, 5.0), input_scale=10.0)
    trunk = np.maximum(linear(params, "trunk_0", 10 * OBS), 0)
    advantage = linear(params, "advantage_0", trunk).reshape(6, 3, 4)
    logits = linear(params, "value_0", trunk)[:, None] + advantage - advantage.mean(1)[:, None]
    _, outputs = network.apply(params, None, OBS)
    np.testing.assert_allclose(outputs.atom_logits, logits, atol=1e-4)
    np.testing.assert_allclose(outputs.advantage, softmax(logits, -1) @ [-1, 1, 3, 5], atol=1e-4)


def test_noisy_weights_vary_about_the_ones_that_a_policy_plays_with():
    network, params = made(noisy=0.5)
    table = np.zeros((6, 1, 0)), OBS[None, :, None], np.zeros((1, 6), bool)

    def draw(key):
        return unroll(network, params, *table, noise=key)[1].advantage[0, :, 0]

    drawn = jax.jit(jax.vmap(draw))(jax.random.split(KEY, 4000))
    np.testing.assert_allclose(
        drawn.mean(0), network.apply(params, None, OBS)[1].advantage, atol=0.04
    )
    # A factor sign(e)·sqrt|e| has the variance sqrt(2/π); weights have two, and biases one.
    trunk, factor = np.maximum(linear(params, "trunk_0", OBS), 0), np.sqrt(2 / np.pi)
    variance = 0.5**2 / 7 * (factor**2 * np.square(trunk).sum(-1) + factor)
    assert drawn.var(0).mean(-1) == pytest.approx(variance, rel=0.1)


def test_the_mixer_never_falls_as_a_seats_value_rises():
    rng, mixer = np.random.default_rng(0), QMixer(4)
    values, state = rng.normal(0, 3, (200, 3)).astype("f"), rng.normal(size=(200, 5)).astype("f")
    shapes = jax.eval_shape(mixer.init, KEY, values, state)
    params = jax.tree.map(lambda x: rng.normal(size=x.shape).astype("f"), shapes)
    slope = jax.jit(jax.grad(lambda v: mixer.apply(params, v, state).sum()))(values)
    assert slope.min() >= 0
    assert slope.std(axis=0).min() > 0.1
