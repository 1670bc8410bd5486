"""Off-belief learning: its targets against recorded and enumerated values, and its known optima."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from algorithms import belief, obl, pqn
from algorithms._off_belief.fictitious import later_errors, next_value
from algorithms.core.rollout import collect
from algorithms.core.transitions import Observation
from envs.tiny_hanabi.game import PAYOFFS
from jaxmarl_coop import UserError, make
from jaxmarl_coop.capabilities import Redraws
from jaxmarl_coop.env.bits import pack_bits
from jaxmarl_coop.env.unseen import Unseen
from jaxmarl_coop.evaluation.crossplay import cross_play
from jaxmarl_coop.losses import dueling_q
from jaxmarl_coop.runner.run import resolve
from tests.algorithms.test_every_learner import assert_contract, traces, trained_on
from tests.algorithms.test_r2d2_loss import CASES, arguments
from tests.helpers import assert_same, raw, seeds_of
from tests.toy_games import Exam

KEY, slow = jax.random.key(0), pytest.mark.slow


def test_the_recorded_fictitious_targets():
    case = CASES["obl"]
    q, (online, _), (target, _), _, schedule = arguments(case)
    fict = {name: np.array(value, "f") for name, value in case["fict"].items()}
    memory = np.hstack([fict[part][layer] for layer in range(2) for part in "hc"])[:, None]
    no = np.zeros((3, 1), bool)
    legal = pack_bits(fict["legal"][:, None] > 0)
    observation = Observation(fict["priv_s"][:, None], legal, no.astype(int), no, ~no, None, {})
    value = jax.jit(lambda *x: next_value(q, schedule, *x))(online, target, memory, observation)
    found = fict["reward"] + case["gamma"] * (1 - fict["terminal"]) * value
    np.testing.assert_allclose(found, fict["expect_target"], atol=1e-4)


def test_lambda_adds_the_seats_later_errors_within_its_game():
    error, first = np.array([1, 2, 4, 8, 16, 32, 64], "f"), np.arange(7) == 5
    carried = np.array([0.5, 0, 0.5, 0.5, 0.5, 0.5, 0.5], "f")
    found = jax.jit(later_errors, static_argnums=3)(error, carried, first, 2)
    assert found.tolist() == [0.5 * (4 + 0.5 * 16), 0, 0.5 * 16, 0, 0, 0, 0]


@slow
@pytest.mark.parametrize("stepping", [pytest.param("all", marks=pytest.mark.long), "mover"])
def test_targets_are_those_of_playing_the_fiction_out_seat_by_seat(stepping):
    """With the true hands put back, one colour, and a deck of one card, nothing is left to chance.

    The expected targets come from the saved policies' own interface, with a memory for each seat.
    """
    real = make("hanabi", colors=1, players=3, hand_size=3, max_information_tokens=2)

    class Told(type(real)):
        def unseen(self, state, seat):
            unseen = super().unseen(state, seat)
            return unseen._replace(allowed=jnp.arange(5) == unseen.items[:, None])

    env = Told(**dataclasses.asdict(real))
    sizes = {"net": "publ-lstm", "width": 8, "games": 6, "rollout_length": 9, "samples": 1}
    settings = {"epsilon": 0, "epsilon_boost": 0, "fiction_epsilon": 0.5, "gamma": 0.5}
    learner = obl.build(env, obl.Config(**sizes, **settings, stepping=stepping, replay=True))

    @jax.jit
    def play(key):
        state = learner.init(key)
        other = jax.tree.map(lambda x: 0.5 - x, state.model.params)
        state = state._replace(target=state.target._replace(network=other))
        play_key = jax.random.split(key, 4)[0]
        params, schedule = state.model.params, learner.schedule(state)
        trace = collect(learner.spec, schedule, params, state.actors, play_key)[2]
        return params, other, trace, learner.play(state, key)[1].steps

    online, target, trace, steps = raw(play(KEY))
    network, step = learner.spec.network, jax.jit(env.step)
    look = jax.jit(lambda game: (env.observe(game), env.legal_actions(game)))

    @jax.jit
    def consider(params, memory, obs, legal):
        memory, outputs = network.apply(params, memory, obs)
        return memory, jnp.where(legal, dueling_q(outputs.value, outputs.advantage, legal), -1e9)

    def ask(params, memory, game, seat):
        return raw(consider(params, memory[seat], *(x[seat] for x in raw(look(game)))))

    assert steps.extras.usable[:-1].all()
    assert steps.observation.first[1:-1].any()
    for time, number, column in np.ndindex(steps.extras.target[:-1].shape):
        game = jax.tree.map(lambda x, at=(time, number): x[at], trace.game)
        seat, action = (
            steps.observation.seat[time, number, column],
            steps.action[time, number, column],
        )
        memory = trace.memory_before[time, number] * ~steps.observation.first[time, number, 0]
        memory[seat] = trace.memory_after[time, number, seat]
        wanted, weight = 0.0, 1.0
        for _ in range(3 if stepping == "mover" else 1):
            mover = int(game.mover)
            moved, q = ask(online, memory, game, mover)
            if mover != seat and stepping == "mover":
                memory[mover] = moved
            game, outcome = raw(step(KEY, game, action if mover == seat else np.int32(q.argmax())))
            wanted, weight = wanted + weight * outcome.reward[0], weight * 0.5 * ~outcome.terminated
        best = ask(online, memory, game, seat)[1].argmax()
        wanted += weight * ask(target, memory, game, seat)[1][best]
        assert steps.extras.target[time, number, column] == pytest.approx(
            wanted, rel=1e-5, abs=1e-4
        )


@dataclasses.dataclass(frozen=True)
class Solitaire(Exam, Redraws):
    """The exam for one seat, with nothing to hide."""

    agents: int = 1
    turns: bool = True

    def unseen(self, state, seat):
        return Unseen(jnp.zeros(1, int), jnp.ones((1, 1), bool), jnp.ones(1, int))

    def with_unseen(self, state, seat, items):
        return state


@slow
def test_the_contract_of_a_learner(tmp_path):
    """A time limit is no ending in a fiction either."""
    sizes = {"games": 16, "rollout_length": 8, "hidden": [16], "gamma": 0.9, "lr": 1e-2}
    config = obl.Config(**sizes, minibatch_size=64, q_lambda=0.5, steps=600 * 128)
    assert_contract(trained_on(obl.build(Solitaire(), config)), True, tmp_path)


def q_after(policy, *moves):
    env = policy.env
    state, memory = env.reset_with({"pet": 0}), jnp.zeros((2, policy.network.memory_size))
    for move in moves:
        memory, _ = policy.network.apply(policy.params, memory, env.observe(state))
        state, _ = env.step_with({}, state, [move, move])
    _, outputs = policy.network.apply(policy.params, memory, env.observe(state))
    return dueling_q(outputs.value, outputs.advantage, env.legal_actions(state))[len(moves)]


PAPER = {
    "replay": True,
    "stepping": "all",
    "net": "publ-lstm",
    "width": 16,
    "sequences": "episodes",
}
PAPER |= {"fiction_epsilon": 0, "batch_size": 128, "priority_exponent": 0}


@pytest.mark.long
@slow
@pytest.mark.parametrize("settings", [{}, PAPER | {"gradient_steps": 2}], ids=["fast", "paper"])
def test_cat_or_dog_earns_five_in_self_play_and_in_cross_play(settings):
    run = resolve("obl", {"env": "cat-or-dog", **settings})
    policies, metrics = seeds_of(obl.build(run.env, run.config), 2)
    assert cross_play(run.env, policies, KEY, 250).matrix == [[5, 5], [5, 5]]
    assert (metrics["valid_samples"] == 1).all()
    np.testing.assert_allclose(q_after(policies[0], 0)[3:6], [0.5, 0, 0], atol=1)  # not ±10
    # The paper's partner explores in the fiction too, which lowers Alice's values.
    if not settings:
        np.testing.assert_allclose(q_after(policies[0])[:4], [0.5, 0.5, 5, 1], atol=1)


@pytest.mark.long
@slow
def test_plain_q_learning_finds_codes_on_which_its_seeds_disagree():
    run = resolve("pqn", {"env": "cat-or-dog"})
    policies, _ = seeds_of(pqn.build(run.env, run.config), 8)
    matrix = np.array(cross_play(run.env, policies, KEY, 250).matrix)
    assert (np.diag(matrix) == 10).all() and set(matrix.ravel()) == {10, -10}


@pytest.mark.parametrize("preset", [False, True], ids=["cold", "preset"])
def test_exact_levels_of_tiny_hanabi_earn_eight_nine_and_ten(preset):
    """The definition, by enumeration. `test_chain` learns the same with the preset."""
    (heat,) = resolve("obl", {"env": "tiny-hanabi"}).config.temperatures if preset else (0.05,)

    def log_softmax(q):
        return (x := (q - q.max(-1, keepdims=True)) / heat) - np.log(np.exp(x).sum(-1))[..., None]

    payoffs, opening, earned = PAYOFFS.astype(float), np.zeros((2, 3)), []
    for _ in range(3):
        first_card = np.exp(opening - opening.max(0))
        replies = np.einsum("am,abmr->bmr", first_card / first_card.sum(0), payoffs)
        values = np.einsum("bmr,abmr->am", np.exp(log_softmax(replies)), payoffs) / 2
        opening, moves, best = log_softmax(values), values.argmax(-1), replies.argmax(-1)
        cases = np.ndindex(2, 2)
        earned.append(np.mean([payoffs[a, b, moves[a], best[b, moves[a]]] for a, b in cases]))
        assert np.diff(np.sort(values))[:, -1].min() > 0.45, "too close for a learner to tell"
    assert earned == [8, 9, 10]


@slow
@pytest.mark.long
def test_a_step_with_no_fitting_draw_is_counted_and_teaches_nothing():
    env = make("cat-or-dog")
    watcher = belief.build(env, belief.Config(net="ffwd", width=8, grounded=False))
    model = watcher.product(jax.jit(watcher.init)(KEY))
    model.params["params"]["classes"]["bias"] = jnp.array([50.0, -50.0])  # Always a cat.
    config = obl.Config(hidden=[8], games=256, rollout_length=2, samples=2, minibatch_size=0)
    learner = obl.build(env, config, belief=model)

    @jax.jit
    def run(key):
        state, trajectory = learner.play(learner.init(key), key)
        steps = trajectory.steps
        wild = jnp.where(steps.extras.usable, steps.extras.target, 1e6)
        junk = steps._replace(extras=steps.extras._replace(target=wild))
        both = [learner.learn(state, trajectory._replace(steps=x), key) for x in (steps, junk)]
        return steps, [(state.model, metrics) for state, metrics in both]

    steps, (plain, with_junk) = raw(run(KEY))
    sees_dog = (steps.observation.obs[:-1, ..., 1] + steps.observation.obs[:-1, ..., -1]) > 0
    np.testing.assert_array_equal(steps.extras.usable[:-1], ~sees_dog)
    assert plain[1]["valid_samples"] == pytest.approx(1 - sees_dog.mean())
    assert_same(plain, with_junk)


@slow
@pytest.mark.parametrize(
    ("game", "settings"),
    [
        ("hanabi-small", {"env.players": 4, "other_play": True, "boltzmann": True}),
        ("tiny-hanabi", {"sharing": "independent", "replay": True, "sequences": "rows"}),
    ],
)
def test_components_combine(game, settings):
    run = resolve("obl", {"env": game, **settings})
    learner = obl.build(run.env, run.config)
    assert traces(learner, check_keys=not learner.spec.separate)


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        ("levers", {}, "obl needs a game with a way to redraw.*Levers"),
        ("tiny-hanabi", {"net": "lstm"}, "only what is public.*net=publ-lstm"),
        ("hanabi", {"memory_width": 8}, "memory_width=0"),
        ("hanabi", {"env.observation": "seer"}, "nothing to redraw"),
        ("hanabi", {"method": "vdn"}, "needs method=iql"),
        ("hanabi", {"n_step": 3}, "needs n_step=1"),
        ("hanabi", {"belief": "missing"}, "there is no belief at missing"),
    ],
)
def test_what_cannot_work_is_refused(game, settings, message):
    with pytest.raises(UserError, match=message):
        run = resolve("obl", {"env": game, **settings})
        obl.build(run.env, run.config)


def test_a_belief_must_fit_the_game_and_the_stepping():
    watcher = belief.build(make("cat-or-dog"))
    model = watcher.product(jax.eval_shape(watcher.init, KEY))
    cases = ("tiny-hanabi", "auto", "does not describe"), ("cat-or-dog", "all", "stepping=all")
    for game, stepping, message in cases:
        with pytest.raises(UserError, match=message):
            obl.build(make(game), obl.Config(stepping=stepping), belief=model)
