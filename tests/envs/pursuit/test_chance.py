"""The distributions of the start and of the evaders' moves, and the baselines that follow."""

import functools
import math

import jax
import numpy as np
import pytest
from scipy import stats

from envs.pursuit import Pursuit, chance
from envs.pursuit.corner_posts import CornerPosts
from jaxmarl_coop import AutoReset, RandomPolicy, UserError, make, registry, rollout
from tests.helpers import assert_same

from .support import STAY, VARIANTS

KEYS = 4000


def keys(count=KEYS, seed=0):
    return jax.random.split(jax.random.key(seed), count)


@functools.cache
def starts(env):
    """int[KEYS, N, 2] and int[KEYS, E, 2]."""
    return jax.device_get(jax.jit(jax.vmap(lambda key: env.positions(env.reset(key))))(keys()))


def distances(a, b):
    return np.abs(a[:, :, None] - b[:, None]).sum(-1)


def within(team):
    """int[KEYS, pairs]."""
    return distances(team, team)[:, *np.triu_indices(team.shape[1], 1)]


def assert_uniform(*columns):
    """Every combination of the columns' values is equally likely."""
    counts = stats.contingency.crosstab(*(np.ravel(column) for column in columns)).count
    assert stats.chisquare(counts.ravel()).pvalue > 1e-4


def assert_mean(sample, wanted):
    assert abs(sample.mean() - wanted) < 4 * stats.sem(sample)


def test_sisl_starts_everyone_independently():
    pursuers, evaders = starts(Pursuit())
    cells = np.concatenate([pursuers, evaders], axis=1) @ (16, 1)
    np.testing.assert_array_equal(np.unique(cells), np.flatnonzero(Pursuit().board.free))
    assert_uniform(cells)
    assert_uniform(np.tile(np.arange(19), KEYS), cells[:, 1::2])
    assert_mean((within(evaders) == 0).sum(1), 435 / 193)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_teams_ignore_each_other_at_the_start(variant):
    assert_mean((distances(*starts(Pursuit(variant=variant))) == 0).sum((1, 2)), 240 / 193)


@pytest.mark.parametrize(
    "options", [{}, {"width": 5, "height": 4, "n_pursuers": 3, "n_evaders": 3}]
)
def test_pettingzoo_draws_each_member_uniformly_from_the_cells_apart_from_its_team(options):
    env = Pursuit(variant="pettingzoo", **options)
    free = np.argwhere(env.board.free)
    for team in starts(env):
        assert env.board.free[team[..., 0], team[..., 1]].all() and within(team).min() == 2
        assert len(np.unique(team[:, 0], axis=0)) == len(free)
        gaps = distances(team[:500], free[None])
        allowed = (gaps[:, :-1] > 1).cumprod(axis=1)  # [games, later member, free]
        ranks = (allowed.cumsum(-1) * (gaps[:, 1:] == 0)).sum(-1)
        jitter = np.random.default_rng(0).random(ranks.shape)
        assert stats.kstest(((ranks - jitter) / allowed.sum(-1)).ravel(), "uniform").pvalue > 1e-4


def test_evaders_move_uniformly_and_independently():
    draw = jax.jit(jax.vmap(functools.partial(chance.evader_actions, Pursuit())))
    actions = np.asarray(draw(keys()))
    assert np.unique(actions).tolist() == [0, 1, 2, 3, 4]
    assert_uniform(*actions.reshape(-1, 6).T[:3])
    assert_uniform(*actions.reshape(-1, 6).T[3:])
    assert_uniform(actions[:, :-6], actions[:, 6:])


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_stream_of_games_traces_once_uses_keys_once_and_repeats(variant):
    stream, traces = AutoReset(Pursuit(variant=variant, max_steps=2)), []

    @jax.jit
    def advance(key, state):
        traces.append(1)
        return stream.step(key, state, np.full(8, STAY))[0]

    def play(seed):
        first, *later = keys(4, seed)
        return functools.reduce(lambda state, key: advance(key, state), later, reset(first))

    reset = jax.jit(stream.reset)
    assert_same(play(0), play(0))
    assert (play(0).evaders != play(1).evaders).any() and play(0).time == 1
    assert len(traces) == 1
    with jax.debug_key_reuse(True):
        jax.jit(stream.step).trace(keys(1)[0], play(0), np.full(8, STAY))


class Still(RandomPolicy):
    def act(self, key, memory, *_):
        return memory, np.int32(STAY)


# From an independent NumPy implementation: games, then mean and deviation of return and captures.
BASELINES = [
    ("sisl", RandomPolicy, 2000, (30.99, 10.3), (0.65, 0.93)),
    ("sisl", Still, 1000, (24.7, 11.7), (0.07, 0.9)),
    ("sisl", CornerPosts, 2000, (256.4, 20.1), (25.30, 2.0)),
    ("pettingzoo", RandomPolicy, 2000, (-369.7, 9.9), (0.59, 0.86)),
    ("pettingzoo", Still, 1000, (-374.4, 16.3), (0.14, 1.2)),
    ("pettingzoo", CornerPosts, 2000, (-143.4, 20.4), (25.27, 2.0)),
]


@pytest.mark.slow
@pytest.mark.parametrize(("variant", "player", "games", "score", "captures"), BASELINES)
def test_baselines(variant, player, games, score, captures):
    env, ours = Pursuit(variant=variant), 200
    play = jax.vmap(lambda key: rollout(env, player(env), key).metrics)
    found = jax.jit(play, compiler_options={"xla_backend_optimization_level": 2})(keys(ours))
    for name, (mean, deviation) in {"score": score, "captures": captures}.items():
        assert abs(found[name].mean() - mean) < 4 * deviation * math.sqrt(1 / games + 1 / ours)


def test_corner_posts_walks_round_the_building_to_its_posts():
    env = Pursuit(width=9, height=6, n_pursuers=9, n_evaders=40, max_steps=14)
    player = registry.make_player("corner-posts", env)
    final = jax.jit(jax.vmap(lambda key: rollout(env, player, key).final))(keys(20))
    posts = [(1, 0), (0, 1), (7, 0), (8, 1), (1, 5), (0, 4), (7, 5), (8, 4), (1, 0)]
    assert (np.asarray(env.positions(final)[0]) == posts).all()


def test_corner_posts_refuses_another_game():
    with pytest.raises(UserError, match="plays Pursuit, not Levers"):
        CornerPosts(make("levers"))
