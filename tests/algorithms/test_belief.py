"""Belief models: the recorded case, their draws, and a posterior that is known exactly."""

import dataclasses
import gzip
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from algorithms import belief
from algorithms._supervised.belief import per_item
from jaxmarl_coop import Policy, UserError, load_belief, load_policy, make
from jaxmarl_coop._io.policy_file import save_model
from jaxmarl_coop.env.unseen import Unseen, fits
from jaxmarl_coop.networks import build_network, unroll
from jaxmarl_coop.networks.belief_model import BeliefModel
from jaxmarl_coop.runner.run import resolve
from tests.algorithms.test_r2d2_loss import from_torch
from tests.helpers import DATA, train_each

KEY = jax.random.key(0)


def test_the_recorded_case():
    with gzip.open(DATA / "r2d2_losses.json.gz") as file:
        case = json.load(file)["belief"]
    sizes = {"inputs": 9, "actions": 1, "width": 8, "layers": 2, "unseen_shape": (5, 25)}
    network = build_network({"net": "belief-lstm", "grounded": False, **sizes})
    model = BeliefModel(from_torch(case["weights"]), network, None)
    cards, valid = np.array(case["cards"]), np.arange(3)[:, None] < case["seq_len"]
    unseen = Unseen(cards, np.ones((3, 2, 5, 25), bool), np.full((3, 2, 25), 5))

    @jax.jit
    def run(obs):
        memory, first = jnp.zeros((2, 1, network.memory_size)), np.zeros((3, 2), bool)
        context = unroll(network, model.params, memory, obs[:, :, None], first)[1].advantage[
            :, :, 0
        ]
        means = jax.vmap(per_item, (None, 1, 1, 1))(model, context, unseen, valid)["loss"]
        return network.apply(model.params, context, unseen, method="logits"), means

    logits, means = run(np.array(case["priv_s"], "f"))
    np.testing.assert_allclose(logits[valid], np.array(case["expect"]["logits"])[valid], atol=1e-4)
    np.testing.assert_allclose(means * valid.sum(axis=0), case["expect"]["loss"], atol=1e-4)


def test_the_papers_network_has_its_number_of_parameters():
    run = resolve("belief", {"env": "hanabi", "preset": "paper"})
    params = jax.eval_shape(belief.build(run.env, run.config).spec.network.init_params, KEY)
    assert sum(leaf.size for leaf in jax.tree.leaves(params)) == 7_049_305


def test_draws_follow_the_models_own_likelihood_and_keep_to_hints_and_counts():
    sizes = {"width": 8, "row_width": 4, "memory_width": 0, "row_size": 2, "row_actions": [[], []]}
    own = {"inputs": 5, "actions": 1, "unseen_shape": (3, 4), "grounded": True}
    network, count = build_network({"net": "belief-equivariant", **sizes, **own}), 20_000
    allowed = np.array([[0, 1, 1, 1], [1, 1, 1, 1], [0, 0, 0, 0]], bool)
    hands = np.array([[a, b, -1] for a in (1, 2, 3) for b in range(4) if a != b or a == 2])

    def unseen(items):
        tiled = (
            np.broadcast_to(x, (len(items), *x.shape)) for x in (allowed, np.array([1, 1, 2, 1]))
        )
        return Unseen(items, *tiled)

    @jax.jit
    def run():
        params = jax.tree.map(lambda x: 4 * x, network.init_params(KEY))
        model, obs = BeliefModel(params, network, None), jnp.arange(5) / 20
        context = network.apply(params, jnp.zeros(0), obs)[1].advantage
        drawn = model.draw(KEY, jnp.tile(context, (count, 1)), unseen(hands[[0] * count]))
        surprise = model.nll(jnp.tile(context, (len(hands), 1)), unseen(hands))
        return drawn, jnp.exp(-surprise.sum(axis=1)), fits(unseen(drawn), drawn)

    drawn, chance, fitting = jax.device_get(run())
    assert fitting.all()
    assert chance.sum() == pytest.approx(1, abs=1e-5)
    assert chance.max() > 0.2, "the network has moved it from the grounded belief"
    np.testing.assert_allclose((drawn[:, None] == hands).all(-1).mean(0), chance, atol=0.015)


@dataclasses.dataclass(frozen=True)
class Signaller(Policy):
    """Alice's light is on for the cat. Not a pytree, as a user's player need not be."""

    env: object

    def act(self, key, memory, obs, legal, acting, seat):
        return memory, jnp.where(seat == 0, obs[1].astype(int), 3)


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize("stepping", ["mover", "all"])
def test_it_learns_the_exact_posterior_of_an_exploring_policy(stepping, tmp_path):
    """At epsilon 0.4 the light shows the pet 7 times in 10, and the other light once."""
    env = make("cat-or-dog")
    config = belief.Config(width=16, epsilons=[0.4], stepping=stepping, minibatch_size=0, lr=2e-2)
    learner = belief.build(env, config, play=Signaller(env))
    for state in train_each(learner):
        save_model(learner.product(state), tmp_path / "belief.safetensors", "belief")
        result = learner.score(load_belief(tmp_path), KEY, 5000)
        # Bob is in doubt after a light, on one step of two. Off turn he is at the start, too.
        after_light, at_start = -(0.875 * np.log(0.875) + 0.125 * np.log(0.125)), np.log(2)
        shares = (0.8 / 2, 0) if stepping == "mover" else (0.8 / 4, 0.9 / 4 + 0.1 / 2)
        assert result.metrics["grounded_loss"] == pytest.approx(sum(shares) * at_start, abs=0.01)
        assert result.metrics["loss"] == pytest.approx(
            np.dot(shares, [after_light, at_start]), abs=0.01
        )
        assert result.score == pytest.approx(
            result.metrics["grounded_loss"] - result.metrics["loss"]
        )
    with pytest.raises(UserError, match="holds a belief, not a policy"):
        load_policy(tmp_path)


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        ("levers", {}, "belief needs a game with a way to redraw"),
        ("tiny-hanabi", {"records": "a"}, "a file format for recorded games"),
        ("hanabi", {"records": "a", "policy": "random"}, "policy= or records="),
        ("hanabi", {"policy": str(DATA / "policy-v1.safetensors")}, "cannot play"),
    ],
)
def test_what_cannot_work_is_refused(game, settings, message):
    with pytest.raises(UserError, match=message):
        belief.build(make(game), belief.Config(**settings))


@pytest.mark.slow
def test_on_the_digest_renaming_the_colours_renames_the_guesses():
    env = make("hanabi", players=4, observation="digest")
    sizes = {"width": 8, "row_width": 4, "memory_width": 0, "slot_width": 2}
    network = belief.build(env, belief.Config(net="equivariant", **sizes)).spec.network
    names = np.array([2, 0, 1, 4, 3])

    @jax.jit
    def guesses(names):
        params = jax.tree.map(lambda x: 2 * x, network.init_params(KEY))
        state = env.relabel(env.reset(KEY), names)
        obs = env.observe(state, "digest+slots")[0]
        context = network.apply(params, jnp.zeros(network.memory_size), obs)[1].advantage
        logits = network.apply(params, context, env.unseen(state, 0), method="logits")
        return logits.reshape(env.slots, 5, 5), env.unseen(state, 0).stock

    (plain, stock), (renamed, _) = guesses(np.arange(5)), guesses(names)
    np.testing.assert_allclose(renamed[:, names], plain, atol=1e-3)
    tilt = plain[0, :, 0] - np.log(stock[::5])
    assert np.ptp(tilt) > 0.01, "the colours' rows differ, and so do their guesses"
