"""Sound games pass, and for each rule a game with one fault fails on that rule."""

import dataclasses
import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from envs.cat_or_dog import CatOrDog
from jaxmarl_coop import Box, Discrete, Env, Outcome, UserError, capabilities, check_env
from jaxmarl_coop.conformance import _capabilities, _rules
from jaxmarl_coop.env import select

CALLS = itertools.count()


class DriftState(NamedTuple):
    position: jax.Array  # f32[3, 2]
    time: jax.Array  # int32[]
    score: jax.Array  # f32[]
    key: jax.Array  # A state may hold a typed key.


@dataclasses.dataclass(frozen=True)
class Drift(Env[DriftState]):
    """Continuous, simultaneous, noisy and truncated. Agent i leaves after step i + 1."""

    num_agents, max_steps = 3, 3
    observation_spec, action_spec = Box((2,)), Box((2,), low=0.0)

    def reset(self, key):
        return DriftState(jnp.zeros((3, 2)), jnp.int32(0), jnp.float32(0), key)

    def step(self, key, state, actions):
        push = jnp.asarray(actions, jnp.float32) + jax.random.uniform(key)
        position = state.position + push * self.acting(state)[:, None]
        reward = -jnp.abs(position).sum(axis=1) * self.acting(state)
        score, kept = state.score + reward.sum(), jax.random.clone(state.key)
        reached = DriftState(position, state.time + 1, score, kept)
        reached = select(state.time == 3, state, reached)
        flags = jnp.bool_(False), reached.time == 3
        return reached, Outcome(reward, *flags, reward.sum(), jnp.zeros(3, bool))

    def observe(self, state, view=None):
        return state.position

    def acting(self, state):
        return jnp.arange(3) >= state.time

    def metrics(self, state):
        return {"score": state.score}


class PickState(NamedTuple):
    prizes: jax.Array  # f32[2], of the two boxes
    last: jax.Array  # int32[], the last action, or -1
    shown: jax.Array  # int32[]
    time: jax.Array  # int32[]
    score: jax.Array  # f32[]


@dataclasses.dataclass(frozen=True)
class Pick(Env[PickState]):
    """Discrete and turn-based: each seat opens one of two boxes, or passes if it is the second."""

    num_agents, max_steps, turn_based = 2, 2, True
    observation_spec, action_spec = Box((5,), 0.0, 2.0), Discrete(3)
    default_view = "plain"

    def view_spec(self, view=None):
        if view not in (None, "plain", "shown", "blind"):
            raise UserError(f"unknown view {view!r}.")
        return self.observation_spec

    def reset(self, key):
        prizes = jax.random.uniform(key, (2,))
        return PickState(prizes, jnp.int32(-1), jnp.int32(-1), jnp.int32(0), jnp.float32(0))

    def step(self, key, state, actions):
        actions = jnp.asarray(actions, jnp.int32)
        illegal = self.acting(state) & ~self.legal_actions(state)[jnp.arange(2), actions]
        action = actions[self.mover(state)]
        reward = jnp.append(state.prizes, 0)[action] * (state.time < 2)
        reached = PickState(state.prizes, action, action, state.time + 1, state.score + reward)
        reached = select(state.time == 2, state, reached)
        flags = reached.time == 2, jnp.bool_(False)
        return reached, Outcome(jnp.full(2, reward), *flags, reward, illegal)

    def observe(self, state, view=None):
        move = {"shown": state.shown, "blind": -1}.get(view, state.last)
        rows = jnp.stack([state.prizes, jax.nn.one_hot(move, 2)], axis=1)
        return jnp.tile(jnp.append(rows, state.time), (2, 1))

    def legal_actions(self, state):
        return jnp.tile((jnp.arange(3) < 2) | (state.time > 0), (2, 1))

    def acting(self, state):
        return jnp.arange(2) == state.time

    def metrics(self, state):
        return {"score": state.score}


class Swappable(Pick, capabilities.Symmetric):
    def identity_symmetry(self):
        return jnp.int32(0)

    def draw_symmetry(self, key):
        return jax.random.bernoulli(key).astype(jnp.int32)

    def relabel(self, state, symmetry):
        last, shown = (self.true_action(move, symmetry) for move in (state.last, state.shown))
        return state._replace(prizes=jnp.roll(state.prizes, symmetry), last=last, shown=shown)

    def true_action(self, action, symmetry):
        return jnp.where((action == 0) | (action == 1), action ^ symmetry, action)


class InRows(Swappable, capabilities.Grouped):
    def feature_groups(self, view=None):
        return capabilities.FeatureGroups("plain", 2, 2, 1, ((0,), (1,)))


class Public(Pick, capabilities.PublicPart):
    def public_start(self, view=None):
        return 0


class Showing(Pick, capabilities.ShowsSecondMove):
    def view_with_second_move(self, view=None):
        return "shown"

    def show_second_move(self, before, after, actions):
        return after._replace(shown=actions[self.mover(before)])


class Hiding(Pick, capabilities.HidesLastMove):
    def view_without_last_move(self, view=None):
        return "blind"


class Penalised(Pick, capabilities.PhasedPenalty):
    def penalty(self, before, after):
        return jnp.float32(after.time - before.time)


class Encouraging(Pick, capabilities.Shaped):
    def shaped_reward(self, before, after):
        return jnp.full(self.num_agents, after.time - before.time, jnp.float32)


class WithLabels(Pick, capabilities.Labelled):
    def label_shapes(self):
        return {"last": (1, 3)}

    def labels(self, state, seat, kind=None):
        return state.last[None]


class Overseen(Pick, capabilities.GlobalState):
    global_state_spec = Box((2,), 0.0, 1.0)

    def global_state(self, state):
        return state.prizes


class Everything(InRows, Public, Showing, Hiding, Penalised, Encouraging, WithLabels, Overseen):
    pass


def replacing(base, **members):
    """A game of class `base` with some members replaced."""
    return type(f"Broken{base.__name__}", (base,), members)()


def altering(base, method, change):
    """A game whose `method` returns `change(sound result, *arguments)`."""

    def altered(self, *args):
        return change(getattr(base, method)(self, *args), *args)

    return replacing(base, **{method: altered})


def with_state(base, change):
    """A game whose step reaches `change(sound state, key, actions)`."""
    return altering(base, "step", lambda r, key, _, actions: (change(r[0], key, actions), r[1]))


def with_outcome(base, **changes):
    """A game whose outcome has each named field set to `change(sound outcome)`."""

    def change(result, *_):
        state, outcome = result
        return state, outcome._replace(**{name: f(outcome) for name, f in changes.items()})

    return altering(base, "step", change)


def shifted(state, amount):
    return state._replace(position=state.position + amount)


def count_calls(_):
    return np.float32(next(CALLS))


def with_host_noise(**options):
    """A game whose reset calls out to Python."""

    def change(state, key):
        noise = jax.pure_callback(count_calls, state.score, jax.random.key_data(key), **options)
        return shifted(state, noise)

    return altering(Drift, "reset", change)


def by_column(self, state, view=None):
    return Pick().observe(state)[:, np.array([0, 2, 1, 3, 4])]


def groups(*fields):
    return lambda self, view=None: capabilities.FeatureGroups("plain", *fields)


# (the rule, part of the message, the game)
FAULTS = [
    (
        "frozen_and_hashable",
        "not equal",
        replacing(Pick, __eq__=object.__eq__, __hash__=object.__hash__),
    ),
    ("frozen_and_hashable", "unhashable", replacing(Pick, __hash__=None)),
    ("declarations", "max_steps is 2.0", replacing(Pick, max_steps=2.0)),
    ("declarations", "action_spec is 3", replacing(Pick, action_spec=3)),
    (
        "unknown_view_is_refused",
        "accepted",
        replacing(Pick, view_spec=lambda env, view=None: env.observation_spec),
    ),
    ("standard_rules", "changes num_agents", replacing(Pick, standard=lambda _: Drift())),
    ("shapes_and_dtypes", "not float32[2,", replacing(Pick, observation_spec=Box((4,)))),
    ("shapes_and_dtypes", "reward is float32[]", with_outcome(Pick, reward=lambda o: o.reward[0])),
    ("shapes_and_dtypes", "no 'score'", replacing(Pick, metrics=lambda *_: {})),
    ("shapes_and_dtypes", "no 'won'", replacing(Pick, share_metrics=("won",))),
    ("values_in_bounds", "not between 0 and 1", replacing(Pick, share_metrics=("score",))),
    ("shapes_and_dtypes", "Tracer", altering(Pick, "acting", lambda r, s: r & bool(s.time < 2))),
    (
        "stable_state",
        "state.score is float32[], not weak float32[]",
        altering(Pick, "reset", lambda state, _: state._replace(score=0.0)),
    ),
    ("host_actions", "'at'", with_state(Drift, lambda s, _, a: shifted(s, a.at[0].set(0) * 0))),
    (
        "keys_used_once",
        "KeyReuseError",
        with_state(Drift, lambda state, key, _: shifted(state, jax.random.uniform(key))),
    ),
    ("scans_and_vmaps", "vmap", with_host_noise()),
    ("pure_functions", "differ", altering(Drift, "reset", lambda s, _: shifted(s, next(CALLS)))),
    ("ends_in_time", "goes on after 2 steps", replacing(Drift, max_steps=2)),
    ("same_key_repeats", "reset again", with_host_noise(vmap_method="sequential")),
    ("values_in_bounds", "outside", replacing(Pick, observation_spec=Box((5,), 0.0, 1.0))),
    ("values_in_bounds", "reward is not", with_outcome(Drift, reward=lambda o: o.reward / 0)),
    (
        "always_a_legal_action",
        "all false",
        altering(Pick, "legal_actions", lambda legal, state: legal & (state.time < 2)),
    ),
    ("who_acts", "after the end", altering(Pick, "acting", lambda a, s: a | (s.time == 2))),
    ("who_acts", "number acting is 3", replacing(Drift, turn_based=True)),
    ("who_acts", "mover is 0, not 1", replacing(Pick, mover=lambda *_: jnp.int32(0))),
    ("finished_game_stays", "state.position", with_state(Drift, lambda s, *_: shifted(s, 1))),
    ("finished_game_stays", "outcome.reward", with_outcome(Pick, reward=lambda o: o.reward + 1)),
    (
        "illegal_actions_are_flagged",
        "a legal action is flagged",
        with_outcome(Pick, illegal=lambda o: o.illegal | ~o.terminated),
    ),
    (
        "illegal_actions_are_flagged",
        "illegal[0] is False, not True",
        with_outcome(Pick, illegal=lambda o: o.illegal & False),
    ),
    (
        "idle_actions_are_ignored",
        "state.position",
        with_state(Drift, lambda s, _, a: shifted(s, jnp.asarray(a) * (s.time < 3))),
    ),
    (
        "one_seat_forms_agree",
        "seat_legal_actions",
        altering(Pick, "seat_legal_actions", lambda legal, *_: legal[::-1]),
    ),
    ("one_seat_forms_agree", "unpack", altering(Drift, "unpack", lambda obs, *_: obs * 2)),
    ("renders_as_text", "NoneType", replacing(Drift, render=lambda *_: None)),
    (
        "rewards_sum_to_score",
        "and the score is",
        with_outcome(Pick, team_reward=lambda o: o.reward.sum()),
    ),
    ("symmetry_types", "bool[]", altering(Swappable, "draw_symmetry", lambda s, _: s > 0)),
    (
        "identity_changes_nothing",
        "prizes",
        altering(Swappable, "identity_symmetry", lambda s: ~s & 1),
    ),
    ("relabelling_commutes", "reward", replacing(Swappable, true_action=lambda _, a, s: a)),
    (
        "relabelling_commutes",
        "legal",
        replacing(Swappable, true_action=lambda _, a, s: jnp.where(s, 2 - a, a)),
    ),
    ("group_sizes", "hold 6", replacing(InRows, feature_groups=groups(2, 2, 2, ((0,), (1,))))),
    ("group_sizes", "repeats", replacing(InRows, feature_groups=groups(2, 2, 1, ((0,), (0,))))),
    (
        "symmetry_permutes_rows",
        "rest",
        replacing(InRows, feature_groups=groups(2, 1, 3, ((0,), (1,)))),
    ),
    ("symmetry_permutes_rows", "rows", replacing(InRows, observe=by_column)),
    ("public_part_fits", "is 7", replacing(Public, public_start=lambda _: 7)),
    (
        "second_move_types",
        "state.shown is int32[2]",
        replacing(Showing, show_second_move=lambda _, b, after, a: after._replace(shown=a)),
    ),
    (
        "second_move_is_only_shown",
        "observe()",
        altering(Showing, "show_second_move", lambda s, *_: s._replace(last=s.shown)),
    ),
    (
        "last_move_is_blanked",
        "without the last move",
        replacing(Hiding, observe=lambda _, s, view=None: Pick().observe(s) / (2 if view else 1)),
    ),
    (
        "shaping_ends_with_the_game",
        "finished game",
        altering(Encouraging, "shaped_reward", lambda shaped, *_: shaped + 1),
    ),
    ("penalty_is_a_cost", "negative", altering(Penalised, "penalty", lambda p, *_: -p)),
    ("labels_are_classes", "range", replacing(WithLabels, label_shapes=lambda _: {"a": (1, 2)})),
    ("global_state_types", "is (2,)", replacing(Overseen, global_state_spec=(2,))),
    ("global_state_types", "not float32[3]", replacing(Overseen, global_state_spec=Box((3,)))),
    (
        "global_state_types",
        "batch axes",
        replacing(Overseen, unpack_global_state=lambda _, p: p[0]),
    ),
    (
        "global_state_survives_packing",
        "outside",
        replacing(Overseen, global_state_spec=Box((2,), 0.0, 0.5)),
    ),
    (
        "global_state_survives_packing",
        "unpack_global_state",
        altering(Overseen, "global_state_packed", lambda packed, _: jnp.round(packed)),
    ),
    (
        "redrawing_is_unseen",
        "redrawn, observe",  # Bob is shown Alice's observation, with the pet in it.
        altering(CatOrDog, "observe", lambda obs, *_: jnp.stack([obs[0], obs[0]])),
    ),
]


@pytest.fixture(autouse=True)
def quick_keys():
    # The default generator takes longer to compile than these games do.
    with jax.default_prng_impl("unsafe_rbg"):
        yield


@pytest.mark.parametrize("env", [Drift(), Everything()], ids=["continuous", "every capability"])
def test_a_sound_game_passes(env):
    assert check_env(env) is None


@pytest.mark.slow
@pytest.mark.parametrize(("rule", "how", "env"), FAULTS, ids=[f"{f[0]}: {f[1]}" for f in FAULTS])
def test_a_broken_game_fails_on_its_rule(rule, how, env):
    with pytest.raises(AssertionError, match=f"breaks the rule {rule}") as failure:
        check_env(env)
    assert how in str(failure.value)


def test_every_rule_has_a_broken_game():
    rules = [
        *_rules.TRACED_RULES,
        *_rules.STEP_RULES,
        _rules.ends_in_time,
        _rules.rewards_sum_to_score,
    ]
    rules += [*_capabilities.TRACED_RULES, *_capabilities.STEP_RULES]
    assert {rule.__name__ for rule in rules} == {rule for rule, _, _ in FAULTS}


def test_the_message_gives_the_rule_the_step_the_game_and_the_statement():
    with pytest.raises(AssertionError) as failure:
        check_env(with_outcome(Drift, reward=lambda o: o.reward + 1))
    assert str(failure.value) == (
        "BrokenDrift breaks the rule finished_game_stays on step 3: "
        "outcome.reward[0] is 1.0, not 0.0, in game 0.\n"
        "A finished game steps to itself, with zero reward and the same flags."
    )


def test_a_training_aid_need_not_sum_to_the_score():
    shaped = type(with_outcome(Pick, team_reward=lambda o: 2 * o.team_reward))
    assert check_env(replacing(shaped, standard=lambda _: Pick())) is None


def test_further_views_are_checked_on_request():
    env = replacing(Pick, observe=lambda _, s, view=None: Pick().observe(s)[:, : 4 if view else 5])
    with pytest.raises(AssertionError, match=r"observe\(view='blind'\) is float32\[2, 4\]"):
        check_env(env, views=["blind"])


def test_misuse_is_refused():
    with pytest.raises(UserError, match="an instance of"):
        check_env(Pick)
    with pytest.raises(UserError, match="games must be at least 1"):
        check_env(Pick(), games=0)
