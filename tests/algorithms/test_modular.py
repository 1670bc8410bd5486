"""Modular policies: the loss against the original's, their structure, and the protocols."""

import dataclasses
import json
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from algorithms import modular
from algorithms._actor_critic.estimators import Samples
from algorithms._actor_critic.loss import ActorCritic, Objective
from algorithms._modular.loss import PartnerLoss, marginal_gap
from algorithms.core.rollout import bootstrap_transition
from algorithms.core.schedule import Schedule
from algorithms.core.transitions import Observation
from jaxmarl_coop import UserError, evaluate, load_policy, make
from jaxmarl_coop.cli import main
from jaxmarl_coop.env.bits import pack_bits
from jaxmarl_coop.networks import Modular
from jaxmarl_coop.networks.modular import modules_of
from jaxmarl_coop.runner.run import resolve
from tests.envs.test_arms_and_blocks import one_hot_blocks, recorded
from tests.helpers import DATA, assert_same, raw, seeds_of

KEY = jax.random.key(0)


def built(game="arms", **values):
    run = resolve("modular", {"env": game, **values})
    return modular.build(run.env, run.config)


def as_params(branches):
    def module(policy, value):
        return {
            f"{name}_{i}": {"kernel": np.float32(layer["w"]), "bias": np.float32(layer["b"])}
            for name, layers in (("policy", policy), ("value", value))
            for i, layer in enumerate(layers)
        }

    each = map(module, branches["partner_policy"], branches["partner_value"])
    task = module(branches["task_policy"], branches["task_value"])
    return {"params": {"task": task, "partners": jax.tree.map(lambda *x: np.stack(x), *each)}}


@pytest.mark.parametrize("case", range(3), ids=["modular", "no-main", "baseline"])
def test_the_loss_and_its_gradients_are_the_originals(case):
    entry = recorded("loss")[case]
    variant = "baseline" if entry["baseline"] else "no-main" if entry["no_main"] else "modular"
    pull = {"regularizer": entry["lambda"]} if variant == "modular" else {}
    learner = built("blocks", width=6, latent_width=5, variant=variant, **pull)
    yes, action = np.ones((1, 16, 1), bool), np.array(entry["actions"])[None]
    obs, legal = (
        one_hot_blocks(entry["obs"], 6)[None, :, None],
        pack_bits(np.ones((1, 16, 1, 6), bool)),
    )
    observation = Observation(obs, legal, 0 * action, yes, yes, yes, {})
    steps = bootstrap_transition(learner.spec, observation)._replace(
        observation=observation, action=action
    )
    # Logits under which each action has its recorded probability.
    old = np.exp(entry["old_log_prob"])[None, :, None, None]
    acted = np.log(np.where(np.eye(6)[action], old, (1 - old) / 5))
    returns, advantages = (np.array([entry[name]]) for name in ("returns", "advantages"))
    samples = Samples(steps, acted, returns, None, returns, advantages)
    objective = Objective(Schedule(learner.resolve_hyper()))
    loss = PartnerLoss(learner.spec, learner.ppo, entry["partner"])

    def of_params(params):
        return loss(objective, samples, jnp.zeros((16, 2, 0)), ActorCritic(params))

    both = jax.jit(jax.value_and_grad(of_params, has_aux=True))
    (total, metrics), grads = both(as_params(entry["weights"]))
    ours = [total, metrics["policy_loss"], metrics["value_loss"]]
    np.testing.assert_allclose(
        ours, [entry[k] for k in ("loss", "policy_loss", "value_loss")], atol=1e-5
    )
    jax.tree.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5),
        grads,
        as_params(entry["gradients"]),
    )


@pytest.mark.parametrize("case", range(4))
def test_the_modules_and_the_regulariser_are_the_originals(case):
    entry = recorded("loss")[case]
    params, actions = as_params(entry["weights"]), len(entry["task_logits"][0])
    obs = one_hot_blocks(entry["obs"], 6) if case < 3 else np.eye(4)[np.ravel(entry["obs"])]
    network = Modular(inputs=obs.shape[1], actions=actions, partners=3, width=6, latent_width=5)
    parts = jax.jit(lambda p: network.apply(p, obs, method="parts"))(params)
    own = entry["partner"] % len(parts.logits)
    np.testing.assert_allclose(parts.task_logits, entry["task_logits"], atol=1e-5)
    np.testing.assert_allclose(parts.logits[own] - parts[0], entry["partner_logits"], atol=1e-5)
    np.testing.assert_allclose(parts.values[own], entry["values"], atol=1e-5)
    if entry["lambda"]:
        assert marginal_gap(parts, True).mean() == pytest.approx(entry["regulariser"], abs=1e-5)
    silent = parts._replace(logits=jnp.stack([parts.task_logits] * 2))
    assert not marginal_gap(silent, True).any()


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize(("frozen", "other"), [("task", "partners"), ("partners", "task")])
def test_a_frozen_module_keeps_every_bit(frozen, other):
    learner = built(freeze=frozen, weight_decay=0.1, epochs=1)
    before = jax.jit(learner.init)(KEY)
    old, new = (raw(s.model.params["params"]) for s in (before, jax.jit(learner.update)(before)[0]))
    assert_same(old[frozen], new[frozen])
    assert all(jax.tree.leaves(jax.tree.map(lambda a, b: (a != b).any(), old[other], new[other])))


@pytest.mark.slow
def test_the_program_does_not_grow_with_the_partners():
    def lines(count):
        learner = built(partners=["table-0123", "table-0167"] * count)
        return len(
            str(jax.make_jaxpr(learner.update)(jax.eval_shape(learner.init, KEY)).eqns).split(" = ")
        )

    assert lines(1) == lines(20)


@pytest.mark.long
@pytest.mark.slow
def test_it_learns_each_convention_and_their_marginal_and_then_adapts():
    learner = built(**{"env.rules": 2})
    for policy in seeds_of(learner, 3, seed=301)[0]:
        result = learner.score(policy, KEY, 1000)
        assert result.score > 0.95 and result.metrics["distance"] < 0.1
    wrong = evaluate(learner.env, [modular.for_partner(policy, 0), learner.pool.partners[1]], KEY)
    assert wrong.score == pytest.approx(0.5, abs=0.07), "these two agree only on the rules"

    config = dataclasses.replace(learner.config, freeze="task")
    adapted = modular.adapt(learner.env, config, [policy], learner.env.hand_made(True), KEY)
    curve = adapted.scores.mean(axis=(0, 1))
    assert curve[0] == pytest.approx(0.75, abs=0.06) and curve[-1] > 0.9
    assert_same(adapted.policies[0][3].params["params"]["task"], policy.params["params"]["task"])


@pytest.mark.long
@pytest.mark.slow
def test_maml_steps_the_common_weights_by_the_adapted_ones_gradient():
    """With no inner step it is the baseline, on the second of its two rollouts."""
    learner = built(variant="maml", epochs=1, games=16, minibatch_size=0)
    update, init = jax.jit(learner.update), jax.jit(learner.init)
    still, moved = (update(init(KEY, {"inner_lr": x, "lr": 0.0})) for x in (0.0, 3.0))
    assert_same(moved[0].model.params, init(KEY).model.params)
    assert moved[1]["entropy"] < still[1]["entropy"] - 0.01, "the loss sees the adapted weights"
    assert moved[1]["kl"] < 1e-6, "and those are the ones that played"


@pytest.mark.long
@pytest.mark.slow
def test_the_commands_on_a_stored_run(tmp_path, capsys):
    def command(name, *keys):
        assert main([name, str(DATA / "run-v1-modular"), *keys, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    trained = [load_policy(DATA / "run-v1-modular" / f"seed-{seed}") for seed in range(2)]
    assert command("distance")["distance"]["by_seed"] == list(map(modular.distance, trained))

    keys = "partners=[table-0123,random]", "optimal_mask=true", "scratch=true", "adapt_updates=1"
    scores = np.array(command("adapt", *keys, f"out={tmp_path / 'a'}")["scores"])
    assert scores.shape == (2, 2, 2)
    np.testing.assert_allclose(scores[..., 0].mean(axis=0), [5 / 8, 1 / 8], atol=0.08)
    assert load_policy(tmp_path / "a" / "seed-1" / "partner-1").network.partners == 1

    assert command("transfer", "transfer_updates=[1,1]", f"out={tmp_path / 't'}")["seeds"] == [0, 1]
    joined, old = (p.params["params"] for p in (load_policy(tmp_path / "t" / "seed-1"), trained[1]))
    assert_same(joined["partners"], old["partners"])
    assert (joined["task"]["policy_2"]["bias"] != old["task"]["policy_2"]["bias"]).any()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("adapt", "name the folder"),
        ("adapt nowhere", "not a run folder"),
        ("adapt {}/run-v1", "is for the learner 'r2d2'"),
        ("adapt {}/run-v1-modular width=7", "another network"),
        ("adapt {}/run-v1-modular partners=runs/none", "unknown run folder"),
        ("transfer {}/run-v1-modular partners=random", "each of the hand-made partners"),
        ("distance {}/run-v1-modular games=3", "unknown key 'games'"),
        ("train modular env=org env.agents=3", "two seats and discrete actions"),
        ("train modular env=arms critic=central", "leave out critic"),
    ],
)
def test_mistakes_are_refused(line, message, capsys):
    assert main(line.format(DATA).split()) == 2
    assert message in capsys.readouterr().err


def test_one_module_serves_any_partner_and_many_check_the_number():
    policy = load_policy(DATA / "run-v1-modular" / "seed-0")
    one = modular.for_partner(policy, 3)
    assert_same(modules_of(one.params, 2), one.params)
    with pytest.raises(UserError, match="from 0 to 3"):
        modular.for_partner(policy, 4)
    assert policy.env == make("arms")


def test_many_seeds_get_orthogonal_weights_without_a_batched_qr_which_can_hang_a_cpu():
    network = built().spec.network

    def init(key):
        return network.init(key, jnp.zeros((1, 7)), method=Modular.parts)["params"]

    keys = jax.random.split(KEY, 3)
    traced = jax.jit(jax.vmap(init)).trace(keys)
    shapes = re.findall(r":f32\[([\d,]+)\] = qr\[", str(traced.jaxpr))
    assert shapes and all(shape.count(",") == 1 for shape in shapes)
    kernels = np.asarray(traced.lower().compile()(keys)["partners"]["policy_1"]["kernel"])
    products = kernels @ kernels.swapaxes(-1, -2)
    np.testing.assert_allclose(products - 2 * np.eye(network.width), 0, atol=1e-4)
    assert len(np.unique(kernels[..., 0, 0])) == 3 * network.partners
