"""The critics that read all seats at once, and the units of values and seats."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from algorithms import ppo
from algorithms._actor_critic.joint_values import JointStep
from algorithms._actor_critic.loss import ActorCritic, Objective
from algorithms._actor_critic.policy import distribution
from algorithms._actor_critic.value_norm import ValueNorm
from algorithms.core.rollout import by_learner
from algorithms.core.transitions import Observation
from jaxmarl_coop import UserError, evaluate, make
from jaxmarl_coop.capabilities import Graph
from jaxmarl_coop.env.calibration import Calibration
from jaxmarl_coop.networks import graph
from jaxmarl_coop.parallel import DeviceAxis
from jaxmarl_coop.runner.run import resolve
from tests.algorithms.test_every_learner import SIZES, answers, traces
from tests.envs.inventory.support import game
from tests.helpers import seeds_of
from tests.toy_games import Exam

KEY, RNG = jax.random.key(0), np.random.default_rng(0)


def built(**values):
    run = resolve("ppo", {"env": "inventory", **values})
    return ppo.build(run.env, run.config)


def size(tree):
    return sum(x.size for x in jax.tree.leaves(tree))


def test_the_originals_propagation_matrix():
    edges = built(preset="paper", critic="graph").loss.critic.graph.edges
    wanted = np.diag([1, 0.5, 0.5, 0.5, 1 / 3, 0.5])
    wanted[[1, 2, 3, 5, 4, 4], [0, 0, 1, 2, 1, 2]] = 0.7071, 0.7071, 0.5, 0.5, 0.4082, 0.4082
    np.testing.assert_allclose(graph.propagate(edges, np.eye(6)[:, None])[:, 0], wanted, atol=1e-4)
    both = graph.propagate(built(critic="graph").loss.critic.graph.edges, np.eye(6)[:, None])[:, 0]
    np.testing.assert_allclose(both, both.T)
    assert both[0, 1] == pytest.approx(1 / np.sqrt(3 * 4))


def test_large_graphs_gather_the_same_sums(monkeypatch):
    edges, x = ((0, 1), (1, 2), (0, 2), (3, 0)), jnp.asarray(RNG.normal(size=(4, 2, 3)))
    dense = graph.propagate(edges, x)
    monkeypatch.setattr(graph, "_MOST_DENSE", 0)
    np.testing.assert_allclose(graph.propagate(edges, x), dense, atol=1e-6)


@pytest.mark.parametrize(
    ("critic", "count"),
    [
        ("local", 68_865),
        ("central", 84_225),
        ("graph", 5514 + 81_665),
        ("graph-pool", 5514 + 68_865),
    ],
)
def test_the_originals_parameter_counts(critic, count):
    loss = built(preset="paper", critic=critic).loss
    spec = loss.spec
    assert size(jax.eval_shape(lambda: loss.critic.init(spec, KEY))) == count
    actor = jax.eval_shape(spec.network.init_params, KEY)["params"]
    assert size(actor) - size(actor["value_0"]) == 69_636, "without the head that nothing reads"


def test_the_originals_first_policy_is_a_standard_normal():
    network = built(preset="paper").spec.network
    params = jax.jit(network.init_params)(KEY)
    np.testing.assert_allclose(
        np.linalg.norm(params["params"]["trunk_1"]["kernel"], axis=0), 1, 1e-5
    )
    outputs = network.apply(params, None, np.ones(10))[1].advantage
    np.testing.assert_allclose(outputs, [0, 0, np.log(2), np.log(2)], atol=0.05)


def test_a_central_critic_sees_every_action_but_the_seats_own():
    loss = built(critic_actions=True).loss
    critic = loss.critic.network(loss.spec)
    params, obs = jax.jit(lambda: loss.critic.init(loss.spec, KEY))(), RNG.normal(size=(1, 6, 13))

    def values(actions):
        return critic.apply(params, JointStep(jnp.asarray(obs), actions), jnp.arange(6))[0]

    moves = np.abs(jax.jit(jax.jacobian(values))(jnp.zeros((1, 6, 2)))).sum(axis=(1, 3))
    np.testing.assert_array_equal(moves > 0, ~np.eye(6, dtype=bool))


def test_the_value_norm_follows_the_pooled_moments():
    batches, units = RNG.normal([[5], [90], [-3]], 7, (3, 50)), ValueNorm(0.0, 1.0)
    for updates, batch in enumerate(batches):
        units = units.after(jnp.asarray(batch), np.ones(50, bool), updates, DeviceAxis(None))
    np.testing.assert_allclose([units.mean, units.deviation], [batches.mean(), batches.std()], 1e-5)


def test_the_value_loss_is_standardised_noisy_or_capped():
    learner = built(games=2, rollout_length=3, critic="local", stagger=False)
    state = jax.jit(learner.init)(KEY)
    trajectory = by_learner(learner.spec, jax.jit(learner.play)(state, KEY)[1])
    params = jax.tree.map(jnp.zeros_like, ActorCritic(state.model.params, state.critic.params))

    def value_loss(**keys):
        config = dataclasses.replace(learner.config, **keys)
        loss = dataclasses.replace(
            learner.loss, spec=dataclasses.replace(learner.spec, config=config)
        )
        norm = ValueNorm(3.0, 4.0) if config.standardize_values else None
        objective = Objective(learner.schedule(state), 0.0, norm, KEY)
        samples = loss.prepare(objective, params.critic, trajectory)
        samples = samples._replace(target=jnp.full((3, 12), 13.0))
        return loss(objective, samples, trajectory.memory[0], params)[1]["value_loss"]

    def measure():
        keys = {}, {"standardize_values": False}, {"value_cap": 10}, {"value_noise": 0.5}
        return [value_loss(**own) for own in keys]

    noise = 0.5 * jax.random.normal(KEY, (3, 12))
    np.testing.assert_allclose(jax.jit(measure)(), [25, 169, 10, np.mean((5 - noise) ** 2)], 1e-5)


def test_an_entry_of_the_action_that_the_calibration_fixes_learns_nothing():
    """Without a fixed cost a node's s is fixed. The outputs are two means and two spreads."""
    learner = built(games=2, rollout_length=3, critic="local", stagger=False, optimizer="adam")
    state = jax.jit(learner.init)(KEY)
    after, _ = jax.jit(learner.update)(state)
    old, new = (x.model.params["params"]["advantage_0"]["kernel"] for x in (state, after))
    assert (old != new).any(axis=0).tolist() == [False, True, False, True]


@pytest.mark.parametrize(
    ("name", "reach", "entries"), [("two-step", 0, 2), ("inventory", 1, 4)], ids=["discrete", "box"]
)
def test_one_reach_for_a_seat_fixes_no_free_or_discrete_action(name, reach, entries):
    spec = ppo.build(make(name)).spec
    spec = dataclasses.replace(spec, calibration=Calibration(action_reach=((reach,),)))
    seen = Observation(None, np.array([3], np.uint32), np.int32(0), True, True, None, {})
    outputs = jnp.arange(entries, dtype=float)
    assert distribution(spec, seen, outputs).mode().max() == 1


@dataclasses.dataclass(frozen=True)
class LinkedExam(Exam, Graph):
    def edges(self):
        return np.array([[0, 1]])


@pytest.mark.long
@pytest.mark.slow
@pytest.mark.parametrize(
    "keys",
    [
        {
            "critic": "graph-pool",
            "graph_hidden": [16],
            "seat_ids": True,
            "standardize_values": True,
        },
        {"critic": "central", "critic_actions": True, "sharing": "independent"},
    ],
)
def test_a_joint_critic_learns_any_game_with_a_graph(keys):
    config = ppo.Config(**SIZES, **keys, minibatch_size=128, steps=400 * 128)
    learner = ppo.build(LinkedExam(secret=True), config)
    for policy in seeds_of(learner, 3)[0]:
        assert answers(policy).all()


@pytest.mark.long
@pytest.mark.slow
def test_the_default_preset_learns_the_newsvendors_level():
    """Its first guess is 19, and with this cost of a backlog the best level is 15."""
    shop = {"initial": 15, "backlog_cost": 0.5, "demand": {"poisson": 5}}
    env = game({"shop": shop}, [("outside", "shop", 2)], horizon=100)
    learner = built(**{"env.network": env.network}, steps=6e5, games=64, minibatch_size=800)
    score = min(evaluate(env, policy, KEY).score for policy in seeds_of(learner, 2)[0])
    assert score > -100 * 1.536 * 1.05, "within 5% of the optimum; the first guess costs 2.3"


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys",
    [
        {"critic": "graph", "team_reward": False, "net": "lstm", "value_noise": 0.1},
        {"critic": "graph", "sharing": "independent", "estimator": "vtrace"},
        {"critic": "central", "team_reward": False},
    ],
)
def test_components_combine(keys):
    assert traces(built(**keys), check_keys="sharing" not in keys)


def test_memory_grows_with_the_nodes_and_not_their_square():
    def largest(nodes):
        names = [f"n{i}" for i in range(nodes)]
        env = game(
            {n: {"demand": {"poisson": 5}} for n in names}, [("outside", n, 1) for n in names]
        )
        learner = built(**{"env.network": env.network}, critic="graph-pool")
        return size(jax.eval_shape(learner.init, KEY).actors)

    assert largest(40) <= 4 * largest(10)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"critic": "graph"}, "critic=graph needs a game with a graph"),
        ({"calibrate": True}, "calibrate needs a game with a calibration"),
        ({"critic": "central", "critic_actions": True, "stepping": "mover"}, "stepping=all"),
        ({"graph_hidden": []}, "at least one layer"),
    ],
)
def test_what_does_not_fit_is_refused(keys, message):
    with pytest.raises(UserError, match=message):
        ppo.build(make("cat-or-dog"), ppo.Config(**keys))
