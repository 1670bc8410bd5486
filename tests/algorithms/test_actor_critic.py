"""The actor-critic core: its loss against plain NumPy, and what each component changes."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import log_softmax

from algorithms import a2c, impala, ppo
from algorithms._actor_critic.loss import ActorCritic, Objective
from algorithms.core.minibatches import run_epochs
from algorithms.core.rollout import by_learner
from jaxmarl_coop import evaluate, load_policy, save_policy
from tests.helpers import assert_same, raw, train_each
from tests.toy_games import Counter, Exam, Recall, Steering

KEY = jax.random.key(0)
SIZES = {"games": 5, "rollout_length": 7, "hidden": [8], "head_gain": 1}
LSTM = {"games": 5, "rollout_length": 7, "net": "lstm", "width": 8}
slow = pytest.mark.slow


@functools.cache
def played(config, env=Counter(length=4, spread=2, truncate=True, turns=True)):  # noqa: B008
    """A learner, its first state and objective, and the samples of one trajectory."""
    learner = ppo.build(env, config)

    def play(key):
        init_key, play_key = jax.random.split(key)
        state = learner.init(init_key)
        trajectory = by_learner(learner.spec, learner.play(state, play_key)[1])
        objective = Objective(learner.schedule(state), state.hyper["kl_weight"])
        return state, objective, trajectory, learner.loss.prepare(objective, None, trajectory)

    return learner, *jax.jit(play)(KEY)


def shaken(params):
    rng = np.random.default_rng(0)
    return jax.tree.map(lambda x: x + rng.normal(0, 0.2, x.shape).astype("f"), params)


def by_hand(config, network, params, trajectory):
    """The loss, written out step by step in float64, for a `Counter` that is only ever cut."""
    steps, observation = raw(trajectory.steps), raw(trajectory.steps.observation)
    obs, valid, action = observation.obs[:, :, 0], observation.valid[..., 0], steps.action[..., 0]
    chose = valid & (obs[..., 1] % 3 == obs[..., 2])
    legal = np.arange(3) != obs[..., 1:2] % 3
    _, outputs = network.apply(params, None, obs)
    new, old = (
        log_softmax(np.where(legal, np.float64(x), -1e9), axis=-1)
        for x in (outputs.advantage, trajectory.outputs.advantage[:, :, 0])
    )
    log_prob = np.take_along_axis(new, action[..., None], -1)[..., 0]
    ratio = np.exp(log_prob - np.take_along_axis(old, action[..., None], -1)[..., 0])
    value, old_value = np.float64(outputs.value), np.float64(trajectory.outputs.value[..., 0])

    traced = config.estimator == "vtrace"
    base, (advantage, unweighted) = value if traced else old_value, np.zeros((2, *value.shape))
    for t, n in reversed(np.argwhere(valid)):
        error = steps.reward[t, n, 0] + config.gamma * base[t + 1, n] - base[t, n]
        later = config.gamma * (1 if traced else config.gae_lambda) * advantage[t + 1, n]
        unweighted[t, n] = error + later
        advantage[t, n] = (min(1, ratio[t, n]) if traced and chose[t, n] else 1) * (error + later)
    target = base + advantage
    if config.surrogate == "clipped":  # Its ratio is the one importance weight.
        advantage = unweighted
    if config.standardize:
        advantage = (advantage - advantage[chose].mean()) / advantage[chose].std()

    gain = log_prob * advantage
    if config.surrogate == "clipped":
        clipped = np.clip(ratio, 1 - config.clip, 1 + config.clip)
        gain = np.minimum(ratio * advantage, clipped * advantage)
    error = (value - target) ** 2
    if limit := config.value_clip:
        held = old_value + np.clip(value - old_value, -limit, limit)
        error = np.maximum(error, (held - target) ** 2)
    kl, entropy = (np.exp(old) * (old - new)).sum(-1), -(np.exp(new) * new).sum(-1)
    policy = -gain + config.kl_weight * kl - config.entropy * entropy
    total = policy[chose].mean() + config.value_weight * error[valid].mean()
    return total * (valid.sum() if config.reduction == "sum" else 1)


@pytest.mark.parametrize(
    "config",
    [
        ppo.Config(**SIZES, stepping="all", clip=0.1, kl_weight=2, value_clip=0.1, entropy=0.3),
        pytest.param(a2c.Config(**SIZES, stepping="all", reduction="sum"), marks=slow),
        impala.Config(**SIZES, stepping="all", value_weight=0.25),
        ppo.Config(**SIZES, stepping="all", estimator="vtrace", standardize=False),
    ],
    ids=["ppo", "a2c", "impala", "ppo-vtrace"],
)
def test_the_loss_is_its_formula_on_the_movers_steps(config):
    learner, state, objective, trajectory, samples = played(config)
    params = shaken(state.model.params)
    of_params = functools.partial(learner.loss, objective, samples, trajectory.memory[0])
    ours, _ = jax.jit(of_params)(ActorCritic(params))
    assert ours == pytest.approx(
        by_hand(config, learner.spec.network, params, trajectory), rel=1e-4
    )


@pytest.mark.parametrize("stepping", ["mover", pytest.param("all", marks=slow)])
def test_a_recurrent_policy_unrolls_to_the_distribution_that_acted(stepping):
    config = ppo.Config(**LSTM, stepping=stepping, standardize=False)
    learner, state, objective, trajectory, samples = played(config)
    of_samples = jax.jit(lambda s: learner.loss(objective, s, trajectory.memory[0], params)[1])
    params, observation = ActorCritic(state.model.params), samples.steps.observation
    assert abs(of_samples(samples)["kl"]) < 1e-7
    unbroken = samples.steps._replace(
        observation=observation._replace(first=observation.first & False)
    )
    assert of_samples(samples._replace(steps=unbroken))["kl"] > 1e-6


@pytest.mark.parametrize(("net", "shape"), [("mlp", (1, 14)), ("lstm", (7, 2))])
def test_a_pass_takes_each_sample_once_and_keeps_sequences_with_their_memory(net, shape):
    sizes = LSTM if net == "lstm" else SIZES
    spec = ppo.build(Counter(), ppo.Config(**sizes, minibatch_size=14, epochs=2)).spec
    samples = jnp.arange(7 * 15).reshape(7, 15)
    memory = jnp.tile(jnp.arange(15.0)[:, None, None], (1, 1, spec.network.memory_size))

    def step(count, batch, memory):
        return count + 1, {"batch": batch, "memory": memory}

    count, seen = run_epochs(spec, step, 0, samples, memory, KEY)
    assert (count, seen["batch"].shape) == (14, (2, 7, *shape))
    assert [len(np.unique(epoch)) for epoch in seen["batch"]] == [98, 98]
    assert (seen["batch"][0] != seen["batch"][1]).any()
    assert (seen["memory"] == seen["batch"][:, :, 0, :, None, None]).all()


def test_impala_acts_with_parameters_that_really_lag():
    learner = impala.build(Exam(), impala.Config(**SIZES, lag=2, lr=0.05))
    state, update, past, kl = jax.jit(learner.init)(KEY), jax.jit(learner.update), [], []
    for i in range(5):
        past.append(state.model.params)
        assert_same(jax.tree.map(lambda x: x[0], state.stale), past[max(i - 2, 0)])
        state, metrics = update(state)
        kl.append(metrics["kl"])
    assert abs(kl[0]) < 1e-7 < 1e-4 < min(kl[1:])


@slow
def test_independent_seats_keep_their_own_statistics():
    """Seat 1's rewards are a million times larger, and seat 0 must not notice."""

    @dataclasses.dataclass(frozen=True)
    class Unequal(Exam):
        def step(self, key, state, actions):
            reached, outcome = super().step(key, state, actions)
            scale = jnp.where(jnp.arange(2) == 1, jnp.where(state.score < 0, 1e6, 1), 1)
            return reached, outcome._replace(reward=outcome.reward * scale)

    config = ppo.Config(**SIZES, sharing="independent", minibatch_size=12, kl_weight=0.5, lr=0.02)
    learner = ppo.build(Unequal(), config)
    plain, update = jax.jit(learner.init)(KEY), jax.jit(learner.update)
    game = plain.actors.game._replace(score=jnp.full(5, -1e3, "f"))
    rich = plain._replace(actors=plain.actors._replace(game=game))
    a, b = (update(state)[0] for state in (plain, rich))
    first, second = (
        [jax.tree.map(lambda x, i=seat: x[i], (s.model, s.kl_scale)) for s in (a, b)]
        for seat in range(2)
    )
    assert_same(*first)
    with pytest.raises(AssertionError):
        assert_same(*second)
    assert not np.array_equal(*jax.tree.leaves(plain.model.params)[1])


@slow
def test_the_kl_penalty_follows_the_kl():
    learner = ppo.build(Exam(), ppo.Config(**SIZES, minibatch_size=10, kl_weight=0.5))
    init, update = jax.jit(learner.init), jax.jit(learner.update)
    for target, factor in ((1e-9, 1.5), (1e3, 0.5)):
        state = init(KEY, learner.resolve_hyper({"kl_target": target}))
        _, metrics = update(update(update(state)[0])[0])
        assert metrics["kl_weight"] == pytest.approx(0.5 * factor**2)


def small(**settings):
    sizes = {"games": 32, "rollout_length": 8, "minibatch_size": 64}
    sizes |= {"width": 16} if "net" in settings else {"hidden": [16]}
    return ppo.Config(**sizes, steps=60_000, lr=1e-2, greedy=True, **settings)


@slow
def test_continuous_actions_reach_their_optimum_within_the_bounds(tmp_path):
    learner = ppo.build(Steering(agents=2), dataclasses.replace(small(), lr=3e-3))
    for state in train_each(learner):
        save_policy(learner.policy(state), tmp_path / "policy")
        policy = load_policy(tmp_path / "policy")
        assert -0.02 < evaluate(policy.env, policy, KEY, 250).score <= 0

    wild = jax.tree.map(lambda x: 3 * np.sign(x), dataclasses.replace(policy, greedy=False))
    seen = policy.init_memory(), jnp.ones(3), jnp.ones(0, bool), True, 0
    _, drawn = jax.jit(jax.vmap(lambda key: wild.act(key, *seen)))(jax.random.split(KEY, 100))
    assert ((drawn >= 0) & (drawn <= 4)).all()


@pytest.mark.long
@slow
def test_memory_carries_a_cue_across_the_partners_turn():
    learner = ppo.build(Recall(), small(net="lstm", sharing="independent"))
    for state in train_each(learner):
        assert evaluate(Recall(), learner.policy(state), KEY, 250).score == 1


@pytest.mark.long
@slow
def test_a_central_critic_knows_what_only_the_partner_sees():
    """Local critics could explain only half of the variance."""

    @dataclasses.dataclass(frozen=True)
    class Told(Recall):
        """One step, which pays a bit that only seat 0 sees."""

        length: int = 1
        turns: bool = False

        def pay(self, state, actions):
            return 1.0 * (state.tag % 2)

    learner = ppo.build(Told(), small(critic="central"))
    update = jax.jit(learner.update)
    for state in train_each(learner):
        assert update(state)[1]["explained_variance"] > 0.95
