import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs.cat_or_dog.game import BAIL, GUESS_CAT, WAIT
from jaxmarl_coop import Policy, RandomPolicy, UserError, evaluate, make, rollout
from jaxmarl_coop.evaluation import summarize
from jaxmarl_coop.policy import random_legal
from tests.toy_games import Unscored

PETS, TWO_STEP, TINY_HANABI = make("cat-or-dog"), make("two-step"), make("tiny-hanabi")


def keys(count):
    return jax.random.split(jax.random.key(0), count)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class LightCode(Policy):
    """Cat or dog by the light. `flip` picks one of the two mirror-image codes."""

    flip: int
    env = PETS

    def act(self, key, memory, obs, legal, acting, seat):
        pet, light = jnp.argmax(obs[:2]), jnp.argmax(obs[7:9])
        move = jnp.where(seat == 0, pet ^ self.flip, GUESS_CAT + (light ^ self.flip))
        return memory, jnp.where(acting, move, WAIT)


class Always(Policy):
    """A plain class, as a user might write one: no pytree, and no `env`."""

    def __init__(self, action):
        self.action = action

    def act(self, key, memory, obs, legal, acting, seat):
        return memory, jnp.int32(self.action)


class Clock(Policy):
    """Plays the number of earlier calls."""

    def init_memory(self):
        return jnp.int32(0)

    def act(self, key, memory, obs, legal, acting, seat):
        return memory + 1, memory


class Width(Policy):
    """Plays the size of its observation."""

    def __init__(self, view):
        self.view = view

    def act(self, key, memory, obs, legal, acting, seat):
        return memory, jnp.int32(obs.size)


def test_a_rollout_holds_the_state_before_each_step():
    game = rollout(TWO_STEP, Always(1), jax.random.key(0))
    assert game.states.stage.tolist() == [0, 1] and game.final.stage == 2
    assert game.actions.tolist() == [[1, 1], [1, 1]]
    assert game.outcomes.team_reward.tolist() == [0, 8]
    assert (game.score, game.length) == (8, 2)


def test_steps_after_the_end_are_padding():
    game = rollout(PETS, Always(BAIL), jax.random.key(0))
    assert game.live.tolist() == [True, False]
    assert game.outcomes.team_reward.tolist() == [1, 0]
    assert (game.score, game.length) == (1, 1)


def test_memory_moves_on_every_step_on_turn_or_not():
    game = rollout(TINY_HANABI, [Always(2), Clock()], jax.random.key(0))
    assert game.actions.tolist() == [[2, 0], [2, 1]]


def test_each_policy_gets_its_own_view():
    game = rollout(TINY_HANABI, [Width("sad"), Width(None)], jax.random.key(0))
    assert game.actions[0].tolist() == [13, 10]


@pytest.mark.slow
def test_seats_and_steps_draw_apart_however_the_table_is_given():
    policy = RandomPolicy(TWO_STEP)
    shared, apart = (
        jax.jit(jax.vmap(lambda key, table=table: rollout(TWO_STEP, table, key).actions))(keys(400))
        for table in (policy, [policy, policy])
    )
    np.testing.assert_array_equal(shared, apart)
    assert len(np.unique(shared, axis=0)) == 16


def test_a_step_counts_once_and_the_score_is_the_teams():
    # Both seats act twice and each is paid 8: sums over agents would give 4 steps and 16.
    result = evaluate(TWO_STEP, Always(1), jax.random.key(0), games=10)
    assert (result.score, result.error, result.games) == (8, 0, 10)
    assert result.metrics == {"length": 2}


def test_opposite_conventions_give_the_known_matrix():
    codes = [LightCode(0), LightCode(1)]
    matrix = [[evaluate(PETS, [a, b], jax.random.key(0), 50).score for b in codes] for a in codes]
    assert matrix == [[10, -10], [-10, 10]]


def test_seat_order_matters_and_unlike_policies_share_a_table():
    table = [Always(BAIL), LightCode(0)]
    assert rollout(PETS, table, jax.random.key(0)).score == 1
    assert rollout(PETS, table[::-1], jax.random.key(0)).score == 0.5


@pytest.mark.slow
def test_game_i_depends_on_the_key_and_i_alone():
    policy, key = RandomPolicy(TINY_HANABI), jax.random.key(3)

    def score(number):
        return rollout(TINY_HANABI, policy, jax.random.fold_in(key, number)).score

    scores = np.asarray(jax.jit(jax.vmap(score))(jnp.arange(601)), float)
    for games in (1, 7, 601):
        result = evaluate(TINY_HANABI, policy, key, games)
        assert result.score == pytest.approx(scores[:games].mean())
    assert result.error == pytest.approx(scores.std(ddof=1) / 601**0.5)
    assert abs(result.score - 67 / 18) < 4 * result.error


@pytest.mark.parametrize(
    ("policies", "games", "message"),
    [
        ([Always(0)] * 3, 1, "one for each of the 2, not 3"),
        ([], 1, "not 0"),
        (LightCode(0), 1, r"made for CatOrDog\(\) cannot play TinyHanabi\(\): that is another"),
        (Always(0), 0, "games must be at least 1"),
    ],
)
def test_refusals(policies, games, message):
    with pytest.raises(UserError, match=message):
        evaluate(TINY_HANABI, policies, jax.random.key(0), games)


def test_a_view_that_the_game_lacks_is_refused():
    with pytest.raises(UserError, match="unknown view"):
        evaluate(TINY_HANABI, Width("v0"), jax.random.key(0))


def test_a_policy_may_play_under_other_options_that_keep_its_shapes():
    policy = Always(0)
    policy.env = TWO_STEP
    assert rollout(make("two-step", x=100), policy, jax.random.key(0)).score == 100


def test_random_legal_is_uniform_over_the_legal_actions_of_each_row():
    legal = np.array([[0, 1, 0, 1, 1], [1, 0, 0, 0, 0], [0, 0, 0, 0, 1], [1, 1, 1, 1, 1]], bool)
    actions = jax.jit(random_legal)(jax.random.key(0), np.tile(legal, (10_000, 1, 1)))
    assert actions.dtype == jnp.int32
    shares = np.eye(5)[np.asarray(actions)].mean(axis=0)
    assert not shares[~legal].any()
    np.testing.assert_allclose(shares, legal / legal.sum(axis=1, keepdims=True), atol=0.02)


def test_a_score_that_is_not_finite_is_an_error():
    with pytest.raises(UserError, match="the score is not finite in 3 of 3 games; it is nan"):
        evaluate(Unscored(), RandomPolicy(Unscored()), jax.random.key(0), 3)


def test_a_metric_that_is_not_finite_is_an_error_however_it_arrives():
    fine = {"score": np.ones(3)}
    with pytest.raises(UserError, match=r"'cost' is not finite in 1 of 3 games.* inf in game 2"):
        summarize(fine | {"cost": np.array([1, 2, np.inf])})
    with pytest.raises(UserError, match="'accuracy' is not finite") as caught:
        dataclasses.replace(summarize(fine), metrics={"accuracy": float("nan")})
    assert caught.value.what == "the metric 'accuracy'"


class Tally(Policy):
    """Counts what it has seen on its own turns, and picks a random legal move by that count."""

    rests = True

    def init_memory(self):
        return {"seen": jnp.int32(0)}

    def act(self, key, memory, obs, legal, acting, seat):
        seen = memory["seen"] + acting * (obs.sum().astype(int) + seat)
        return {"seen": seen}, random_legal(jax.random.fold_in(key, seen), legal)


@pytest.mark.slow
def test_running_only_the_mover_plays_the_game_that_running_every_seat_does():
    env = make("hanabi-small", players=3, max_life_tokens=9)
    shared, apart = (
        jax.jit(jax.vmap(lambda key, team=team: rollout(env, team, key)))(keys(8))
        for team in (Tally(), [Tally()] * 3)
    )
    assert shared.length.min() > 9
    np.testing.assert_array_equal(shared.actions, apart.actions)
