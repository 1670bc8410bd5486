"""A learner beside a pool of frozen partners."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from algorithms import best_response
from algorithms.core.transitions import without_last
from jaxmarl_coop import Policy, UserError, evaluate, load_policy, make, registry
from jaxmarl_coop.runner.run import resolve
from tests.algorithms.test_every_learner import traces
from tests.helpers import DATA, raw, seeds_of
from tests.toy_games import Counter

KEY = jax.random.key(0)


@dataclasses.dataclass(frozen=True)
class Ledger(Counter):
    """A move pays its action, and may be any number."""

    turns: bool = True
    length: int = 7

    def pay(self, state, actions):
        return 1.0 * actions[self.mover(state)]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Counting(Policy):
    """Plays its name, plus ten times the steps that its memory has moved on."""

    name: jax.Array
    env: object = dataclasses.field(metadata={"static": True})
    rests: bool = dataclasses.field(default=False, metadata={"static": True})

    def init_memory(self):
        return jnp.int32(0)

    def act(self, key, memory, obs, legal, acting, seat):
        return memory + (acting | (not self.rests)), self.name + 10 * memory


def pool(env, first=1):
    return [Counting(np.int32(1000 * (first + i)), env, rests=i == 1) for i in range(3)]


@pytest.mark.parametrize("stepping", ["all", "mover"])
def test_each_game_has_its_own_partner_with_a_memory_for_each_seat(stepping):
    env = Ledger()
    config = best_response.Config(games=5, rollout_length=23, width=4, stepping=stepping)
    learner = best_response.build(env, config, partners=pool(env))
    assert learner.steps_per_update == 5 * 23 * (3 if stepping == "mover" else 1)

    @jax.jit
    def play(key):
        state = learner.init(key)
        newer = learner.spec.partners.with_partners(state.actors.partners, pool(env, first=4))
        state = state._replace(actors=state.actors._replace(partners=newer))
        return without_last(learner.play(state, key)[1].steps)

    steps = jax.tree.map(lambda x: x[:, :, 0], raw(play(KEY)))
    assert set(steps.observation.seat.ravel()) == {0, 1, 2}
    for at in np.ndindex(steps.action.shape):
        time, seat, partner = (
            int(steps.observation.obs[at][1]),
            steps.observation.seat[at],
            at[1] % 3,
        )
        assert steps.observation.obs[at][2] == seat
        assert steps.observation.acting[at] == (time % 3 == seat)
        end = time + 1 if stepping == "all" else min(time + 1 + (seat - time - 1) % 3, 7)
        paid = [
            steps.action[at]
            if t % 3 == seat
            else 1000 * (4 + partner) + 10 * (t // 3 if partner == 1 else t)
            for t in range(time, end)
        ]
        assert (steps.reward[at], steps.terminated[at]) == (sum(paid), end == 7)


def test_the_program_does_not_grow_with_partners_of_one_structure():
    def size(count):
        env = Ledger()
        partners = [Counting(np.int32(i), env) for i in range(count)]
        learner = best_response.build(env, best_response.Config(width=4), partners=partners)
        return str(jax.make_jaxpr(learner.play)(jax.eval_shape(learner.init, KEY), KEY)).count(
            " = "
        )

    assert size(2) == size(8)


@pytest.mark.long
@pytest.mark.slow
def test_the_answer_to_random_play_in_cat_or_dog_is_to_bail_out():
    run = resolve("best_response", {"env": "cat-or-dog"})
    learner = best_response.build(run.env, run.config)
    for policy in seeds_of(learner, 3)[0]:
        result = learner.score(policy, KEY, 4000)
        # As Alice it takes 1. As Bob it meets two lights (0.5), a barrier (5) and a bail-out (1).
        assert abs(result.score - (1 + 7 / 4) / 2) < 4 * result.error < 0.15
        assert evaluate(run.env, policy, KEY, 250).score == 1


@pytest.mark.slow
def test_trained_and_scripted_partners_with_their_own_views_share_a_pool():
    env = make("hanabi-small", observation="v0")
    names = [str(DATA / "policy-v1.safetensors"), "rule-based", "random"]
    assert traces(best_response.build(env, best_response.Config(partners=names, other_play=True)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"partners": []}, "at least one partner"),
        ({"partners": ["rule-base"]}, "Did you mean 'rule-based'"),
        ({"partners": [str(DATA / "policy-v1.safetensors")]}, "cannot play"),
        ({"partners": ["random"] * 3, "games": 2}, "cannot seat 3 partners"),
        ({"seat": 2}, "seat must be from 0 to 1"),
        ({"method": "vdn"}, "best response needs method=iql"),
    ],
)
def test_what_cannot_work_is_refused(settings, message):
    with pytest.raises(UserError, match=message):
        jax.eval_shape(
            best_response.build(make("hanabi"), best_response.Config(**settings)).init, KEY
        )


def test_a_refreshed_partner_must_keep_its_structure():
    policy = load_policy(DATA / "policy-v1.safetensors")
    learner = best_response.build(policy.env, partners=[policy])
    with pytest.raises(UserError, match="keep their order, networks"):
        learner.spec.partners.with_partners([], [registry.make_player("random", policy.env)])


@pytest.mark.parametrize(
    ("hierarchy", "last"),
    [("k-level", ["level-2"]), ("cognitive", ["random", "level-1", "level-2"])],
)
def test_whom_each_level_answers(hierarchy, last, tmp_path):
    stages = best_response.Config(levels=3, hierarchy=hierarchy).stages(tmp_path)
    assert [stage.name for stage in stages] == ["level-1", "level-2", "level-3"]
    assert [name.rpartition("/")[2] for name in stages[-1].values["partners"]] == last
