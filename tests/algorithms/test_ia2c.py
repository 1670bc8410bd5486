"""IA2C, against the original program's recorded updates and against computed values."""

import functools
import gzip
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from algorithms import ia2c
from algorithms._ia2c import filters
from algorithms._ia2c.loss import actor_loss, critic_loss
from algorithms.core.rollout import bootstrap_transition, by_learner
from algorithms.core.schedule import Schedule
from algorithms.core.transitions import Observation, Trajectory
from jaxmarl_coop import UserError, evaluate, make
from jaxmarl_coop.env.bits import pack_bits
from jaxmarl_coop.env.unseen import pick
from jaxmarl_coop.runner.run import resolve
from tests.helpers import DATA, raw, seeds_of
from tests.toy_games import Constant

KEY = jax.random.key(0)


def recorded(name):
    with gzip.open(DATA / f"org_{name}.json.gz") as file:
        return json.load(file)


def built(**values):
    run = resolve("ia2c", {"env": "org", **values})
    return ia2c.build(run.env, run.config)


def test_the_recorded_beliefs():
    step = jax.jit(functools.partial(filters.pair_step, built(preset="paper").spec))
    for case in recorded("belief")["sequences"]:
        models, belief = np.array(case["models"], "f"), np.zeros(len(case["prior"]), "f")
        for time, seen in enumerate(case["seen"]):
            belief, chances = step(models, belief, seen, time == 0)
            np.testing.assert_allclose(belief, case["belief"][time], atol=1e-6)
            np.testing.assert_allclose(chances, case["prediction"][time], atol=1e-6)
            assert jax.jit(pick)(np.float32(case["u"][time]), chances) == case["sampled"][time]


def ours(networks, critic=False):
    """[agent][layer] of the original. Our critic's outputs run over the own action first."""
    layers = {}
    for number, name in enumerate(("trunk_0", "trunk_1", "advantage_0")):
        own = {
            k: np.array([n[number][v] for n in networks], "f")
            for k, v in (("kernel", "W"), ("bias", "b"))
        }
        for values in own.values() if critic and number == 2 else ():
            values[1] = values[1][..., np.arange(9).reshape(3, 3).T.ravel()]
        layers[name] = own
    return {"params": layers}


def steps_of(spec, obs, action, reward, predicted, true):
    """[T, games, seats] steps of whole games, the last of which only gives a value."""
    observation = jax.eval_shape(ia2c.build(spec.env, spec.config).init, KEY).actors.observation
    time, _, seat = np.indices(action.shape)
    observation = observation._replace(
        obs=np.broadcast_to(np.array(obs, "f")[:, :, None], (*action.shape, 6)),
        legal=pack_bits(np.ones((*action.shape, 3), bool)),
        seat=seat,
        first=time == 0,
        valid=time < len(action) - 1,
        acting=time < len(action) - 1,
    )
    reward = np.broadcast_to(
        np.pad(np.array(reward, "f"), [(0, 1), (0, 0)])[..., None], action.shape
    )
    guess = filters.Guess(predicted, true)
    return bootstrap_transition(spec, observation)._replace(
        observation=observation, action=action, reward=reward, extras=guess
    )


def all_acting(first):
    return Observation(None, None, None, first, first | True, first | True, {})


def test_the_recorded_updates_of_the_original():
    case, learner = recorded("ia2c"), built(preset="paper")
    state = jax.jit(learner.init)(KEY)
    sizes = [
        sum(x[0].size for x in jax.tree.leaves(p))
        for p in (state.model.params, state.critic.params)
    ]
    assert sizes == [105, 147]
    state = state._replace(
        model=state.model._replace(params=ours(case["initial"]["actor"])),
        critic=state.critic._replace(params=ours(case["initial"]["critic"], True)),
    )

    @jax.jit
    def learn(state, steps):
        trajectory = by_learner(learner.spec, Trajectory(steps, None, jnp.zeros((1, 10, 2, 0))))
        of_critic = jax.grad(lambda p, x: critic_loss(learner.spec, Schedule(state.hyper), x, p))
        grads = jax.vmap(of_critic)(state.critic.params, trajectory.steps)
        return *learner.learn(state, trajectory, KEY), grads

    def close(found, wanted, tolerance):
        jax.tree.map(
            functools.partial(np.testing.assert_allclose, atol=tolerance, rtol=0), found, wanted
        )

    for update in case["updates"]:
        action = np.array(update["actions"])
        predicted, true = (
            np.eye(3, dtype="f")[np.array(x)[..., ::-1]] for x in (update["predicted"], action)
        )
        steps = steps_of(learner.spec, update["obs"], action, update["reward"], predicted, true)
        state, metrics, critic_grads = learn(state, steps)
        np.testing.assert_allclose(metrics["value_loss"], update["critic_loss"], rtol=1e-5)
        np.testing.assert_allclose(metrics["policy_loss"], update["actor_loss"], rtol=1e-5)
        close(critic_grads, ours(update["grad"]["critic"], True), 1e-4)
        close(state.gradient_sum, ours(update["grad"]["actor"]), 1e-4)
        close(state.model.params, ours(update["params"]["actor"]), 1e-6)
        close(state.critic.params, ours(update["params"]["critic"], True), 1e-6)


@pytest.mark.parametrize("form", ["pair", "population"])
def test_the_corrected_losses_by_hand(form):
    """With no hidden layer and no weights on the observation, every value can be written down."""
    spec = built(form=form, sharing="shared", hidden=[]).spec
    table = np.array([[1, 2, 3], [4, 5, 6], [7, 8, 10]], "f")  # [own, other]
    kernel, bias = np.zeros((6, 9), "f"), table.ravel()
    if form == "population":
        kernel, bias = np.vstack([np.zeros((6, 3), "f"), table.T]), np.zeros(3, "f")
    critic = {"params": {"advantage_0": {"kernel": kernel, "bias": bias}}}
    policy = np.array([0.5, 0.25, 0.25], "f")
    actor = {"params": {"advantage_0": {"kernel": np.zeros((6, 3), "f"), "bias": np.log(policy)}}}
    predicted, true = (
        np.eye(3, dtype="f")[[1, 2], None, None],
        np.eye(3, dtype="f")[[0, 0], None, None],
    )
    steps = steps_of(spec, np.zeros((2, 1, 6)), np.array([[[0]], [[2]]]), [[3]], predicted, true)
    schedule = Schedule({"gamma": 0.5, "entropy": 0.1, "entropy_end": 1.0})

    loss, grads = jax.jit(jax.value_and_grad(lambda p: critic_loss(spec, schedule, steps, p)))(
        critic
    )
    assert loss == (3 + 0.5 * 10 - 2) ** 2
    assert [x for x in grads["params"]["advantage_0"]["bias"].tolist() if x] == [-12], (
        "a fixed target"
    )
    loss, _ = jax.jit(lambda p: actor_loss(spec, schedule, steps, jnp.zeros((1, 1, 0)), critic, p))(
        actor
    )
    advantage, entropy = 8 - policy @ table[:, 1], -policy @ np.log(policy)
    assert loss == pytest.approx(-advantage * np.log(0.5) - 0.1 * entropy)


@pytest.mark.parametrize(
    ("predictor", "right"),
    [("filter", (0.66, 0.92)), ("uniform", (1 / 3, 1 / 3)), ("true", (1, 1))],
)
def test_how_often_a_constant_partner_is_guessed_at_the_start_and_the_end(predictor, right):
    spec, shape = built(predictor=predictor, games=4000).spec, (62, 4000, 2)
    action = np.broadcast_to(np.repeat([[0, 1], [2, 0]], 31, axis=0)[:, None], shape)
    first = np.indices(shape)[0] % 31 == 0

    @jax.jit
    def run():
        return filters.guess(spec, filters.init(spec, KEY), KEY, all_acting(first), action)[1]

    predicted, true = raw(run())
    np.testing.assert_array_equal(true.argmax(-1), action[..., ::-1])
    accuracy = (predicted * true).sum(-1).mean(axis=(1, 2))
    np.testing.assert_allclose(accuracy[[0, 30, 31, 61]], right * 2, atol=0.02)


def test_a_population_counts_the_others_and_forgets_at_a_new_game():
    spec = built(**{"env.agents": 11, "games": 1, "corrupt": False}).spec
    action = np.tile([0] * 9 + [1, 2], (3, 1, 1))
    first = np.broadcast_to(np.array([True, False, True])[:, None, None], action.shape)
    start = filters.init(spec, KEY)
    _, guess = jax.jit(lambda: filters.guess(spec, start, KEY, all_acting(first), action))()
    np.testing.assert_allclose(guess.true[0, 0, [0, 10]], [[0.8, 0.1, 0.1], [0.9, 0.1, 0]], 1e-6)
    wanted = [[0.66, 0.17, 0.17], [0.892222, 0.053889, 0.053889], [0.66, 0.17, 0.17]]
    np.testing.assert_allclose(guess.predicted[:, 0, 0], wanted, atol=1e-6)


@pytest.mark.parametrize("final", ["final", "reset"])
def test_the_last_observation_and_seats_that_sample_together(final):
    learner = built(final_observation=final, together=1, sharing="shared", games=64)
    steps = raw(jax.jit(lambda key: learner.play(learner.init(key), key)[1].steps)(KEY))
    assert steps.observation.valid[:, 0, 0].tolist() == [True] * 30 + [False] * 2
    assert (steps.observation.obs[30] == steps.observation.obs[0]).all() == (final == "reset")
    follows = steps.observation.obs[30, ..., :3] == steps.observation.obs[29, ..., 3:]
    assert follows.all() == (final == "final")
    np.testing.assert_array_equal(steps.action[..., 0], steps.action[..., 1])
    assert len(np.unique(steps.action)) == 3


@pytest.mark.parametrize(
    "ending",
    [{"length": 2}, {"length": 2, "truncate": True}, {"length": 4}],
    ids=["terminated", "truncated", "under way"],
)
def test_the_last_move_of_a_rollout_is_learned_from(ending):
    """The two moves pay 1 and 2. Every value is 10, so a target is the reward plus 5, or plus 0."""

    class Rising(Constant):
        def pay(self, state, actions):
            return state.time + 1.0

    config = ia2c.Config(games=2, rollout_length=2, hidden=[], gamma=0.5, sharing="shared")
    learner = ia2c.build(Rising(agents=2, **ending), config)

    def value_loss(key):
        state = learner.init(key)
        tens = {"advantage_0": {"kernel": jnp.zeros((3, 9)), "bias": jnp.full(9, 10.0)}}
        state = state._replace(critic=state.critic._replace(params={"params": tens}))
        return learner.update(state)[1]["value_loss"]

    last = 2 if ending == {"length": 2} else 7
    assert jax.jit(value_loss)(KEY) == pytest.approx(((6 - 10) ** 2 + (last - 10) ** 2) / 2)


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize(("agents", "seeds", "median"), [(2, 8, 165), (5, 3, 160)])
def test_the_corrected_learner_solves_org(agents, seeds, median):
    learner = built(**{"env.agents": agents})
    policies, metrics = seeds_of(learner, seeds)
    scores = [evaluate(learner.env, policy, KEY, 500).score for policy in policies]
    assert np.median(scores) >= median
    assert min(scores) >= 155
    assert metrics["prediction_accuracy"][:, -50:].mean() > 0.8


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        ("tiny-hanabi", {}, "needs simultaneous moves"),
        ("pursuit", {"form": "pair"}, "needs two agents, not 8"),
        ("pursuit", {"noise": 0.8}, "must be below 0.8"),
        ("levers", {"models": "paper"}, "for 3 actions, not 10"),
        ("org", {"model_rows": [0.5, 0.5]}, "rows of 3 chances"),
    ],
)
def test_what_cannot_work_is_refused(game, settings, message):
    with pytest.raises(UserError, match=message):
        ia2c.build(make(game), ia2c.Config(**settings))
