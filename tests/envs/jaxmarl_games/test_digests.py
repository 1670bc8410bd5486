"""The digests are held to the states of JaxMARL's games."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from algorithms import ppo
from jaxmarl_coop import UserError, check_env, load_preset, make, save_policy
from jaxmarl_coop.adapters.jaxmarl import wrap
from jaxmarl_coop.conformance._game_batch import GameBatch
from jaxmarl_coop.report import runs
from jaxmarl_coop.report.saved import read_run
from jaxmarl_coop.runner.run import resolve
from tests.envs.jaxmarl_games.support import KEY, jaxmarl

pytestmark = [pytest.mark.peers, pytest.mark.slow]
SMAX, OVERCOOKED = "jaxmarl:HeuristicEnemySMAX", "jaxmarl:overcooked"


class Own(nn.Module):
    wants_picture = True

    @nn.compact
    def __call__(self, obs):
        return nn.Dense(4)(obs.reshape(len(obs), -1))


def random_play(env, games, steps, logits=0.0):
    """Return the states of random games, with their digests and their legal actions."""

    def turn(state, keys):
        legal = env.legal_actions(state)
        actions = jax.random.categorical(keys[0], jnp.where(legal, logits, -jnp.inf))
        return env.step(keys[1], state, actions)[0], (state, env.observe(state, "digest"), legal)

    def play(key):
        return jax.lax.scan(turn, env.reset(key), jax.random.split(key, (steps, 2)))[1]

    seen = jax.device_get(jax.jit(jax.vmap(play))(jax.random.split(KEY, games)))
    return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), seen)


def test_an_enemys_row_says_what_the_state_does_and_nothing_of_an_unseen_enemy():
    env = make(SMAX, map="smacv2_5_units")
    states, digest, legal = random_play(env, 32, 25, jnp.r_[jnp.zeros(5), jnp.full(5, 3.0)])
    units, game, groups = states.inner.state, env.game, env.feature_groups()
    assert groups.row_actions == ((5,), (6,), (7,), (8,), (9,))
    rows = digest[..., : 5 * groups.row_size].reshape(-1, 5, 5, groups.row_size)
    offset = units.unit_positions[:, None] - units.unit_positions[:, :5, None]
    distance = np.linalg.norm(offset, axis=-1)  # [states, viewers, units]
    sight = np.asarray(game.unit_type_sight_ranges)[units.unit_types[:, :5, None]]
    seen = (distance < sight) & units.unit_alive[:, None] & units.unit_alive[:, :5, None]
    foes, friends = seen[..., 5:], seen[..., :5] & ~np.eye(5, dtype=bool)
    assert foes.any() and not foes.all() and not rows[~foes].any()

    def check(column, wanted):
        wanted = np.broadcast_to(wanted, foes.shape)
        assert np.ptp(wanted[foes].astype(float)) > 0
        np.testing.assert_allclose(rows[..., column][foes], wanted[foes], atol=1e-4)

    reach = np.asarray(game.unit_type_attack_ranges)[units.unit_types[:, None, 5:]]
    attacks = units.prev_attack_actions
    aimed = friends[..., None] & (attacks[:, None, :5, None] == np.arange(5, 10))
    check(1, units.unit_health[:, None, 5:] / 100)
    check(2, offset[:, :, 5:, 0] / 5)
    check(-8, legal[..., 5:])
    check(-7, distance[..., 5:] < reach)
    check(-2, aimed.sum(axis=2) / 2)
    check(-1, 9 - attacks[:, None, 5:] == np.arange(5)[:, None])

    allies = digest[..., -4 * 16 :].reshape(-1, 5, 4, 16)
    nearest_first = np.sort(np.where(friends, distance[..., :5], np.inf))[..., :4]
    np.testing.assert_allclose(
        5 * allies[..., 4], np.nan_to_num(nearest_first, posinf=0), atol=1e-3
    )


@pytest.mark.parametrize(
    "layout", ["counter_circuit", pytest.param("asymm_advantages", marks=pytest.mark.long)]
)
def test_a_kitchens_digest_tells_apart_all_that_its_picture_does(layout):
    env = make(OVERCOOKED, layout=layout, random_reset=True, horizon=60)
    states, digest, _ = random_play(env, 128, 60)
    pictures, digests = (x.reshape(-1, x.shape[-1]) for x in (states.obs, digest))
    assert len({x.tobytes() for x in pictures}) == len({x.tobytes() for x in digests}) > 5000
    assert digests.shape[1] < pictures.shape[1] / 6 and np.abs(digests).max() == 1


def test_a_cook_sees_what_lies_ahead_and_what_each_holds():
    env = make(OVERCOOKED)  # Its floor is two rows of three cells, and the cooks are at its top.
    state, step = jax.jit(env.reset)(KEY), jax.jit(env.step)
    for actions in ([3, 2], [5, 4]):  # Both turn to their onions, and the first takes one.
        state, _ = step(KEY, state, jnp.array(actions))
    onions_ahead = [0, 0, 1] + [0] * 9
    first = np.r_[np.eye(6)[0], np.eye(4)[3], [0, 0, 1], onions_ahead]  # cell, direction, item
    second = np.r_[np.eye(6)[2], np.eye(4)[2], [0, 0, 0], onions_ahead]
    wanted = [[*first, *second, 0, 2 / 5], [*second, *first, 0, -2 / 5]]
    np.testing.assert_allclose(env.observe(state, "digest")[:, :52], wanted)


@pytest.mark.parametrize("learner", ["ppo", "vdn"])
@pytest.mark.parametrize(
    ("keys", "wanted"),
    [
        ({}, ("equivariant", True)),
        ({"digest": False}, ("mlp", False)),
        ({"net": "lstm"}, ("lstm", True)),
        ({"net": Own()}, (f"{__name__}:Own", False)),
        ({"hidden": [8]}, ("mlp", True)),
        ({"memory": "gru"}, ("mlp", True)),
        ({"env.observation_type": "conic"}, ("mlp", False)),
    ],
)
def test_smaxs_preset_takes_the_network_that_the_keys_allow(learner, keys, wanted):
    _, config = load_preset(learner, SMAX, **keys)
    assert (config.net, config.digest) == wanted


@pytest.mark.parametrize(
    ("game", "keys", "digest"),
    [
        (OVERCOOKED, {}, True),
        (OVERCOOKED, {"net": "cnn"}, False),
        (OVERCOOKED, {"net": Own()}, False),
        (OVERCOOKED + "_v2", {}, False),
    ],
)
def test_overcookeds_preset_reads_the_digest_where_it_can(game, keys, digest):
    assert load_preset("ppo", game, **keys)[1].digest == digest


def test_a_network_is_refused_if_it_would_not_read_what_the_key_says():
    for game, keys, needs in [
        (SMAX, {"net": "equivariant", "digest": False}, "digest=true"),
        (OVERCOOKED, {"net": Own(), "digest": True}, "digest=false"),
    ]:
        with pytest.raises(UserError, match=f"so it needs {needs}"):
            ppo.build(*load_preset("ppo", game, **keys))


def test_a_run_that_starts_from_a_policy_reads_what_that_did(tmp_path):
    for digest in (False, True):
        learner = ppo.build(*load_preset("ppo", OVERCOOKED, digest=digest))
        shapes = jax.eval_shape(lambda key, x=learner: x.policy(x.init(key)), KEY)
        save_policy(jax.tree.map(lambda x: np.zeros(x.shape), shapes), path := tmp_path / "policy")
        assert resolve("ppo", {"env": OVERCOOKED, "init": str(path)}).config.digest == digest


def test_a_subclass_has_no_digest():
    class Dark(jaxmarl.environments.Overcooked):
        def get_obs(self, state):
            return jax.tree.map(jnp.zeros_like, super().get_obs(state))

    with pytest.raises(UserError, match="Dark has no digest"):
        wrap(Dark(), "dark").digest_view()


@pytest.mark.long
def test_other_observations_have_no_digest_and_still_conform():
    env = make(SMAX, map="3m", observation_type="conic", cut_after=2)
    with pytest.raises(UserError, match=r"list of units.*with net=mlp and digest=false"):
        env.digest_view()
    check_env(env, games=2)


def test_a_digest_is_checked_where_the_enemies_cannot_be_grouped():
    assert GameBatch(make(SMAX, map="3m", action_type="continuous"), 1, 0).views == [None, "digest"]


def test_a_report_does_not_name_a_run_after_the_digest_that_its_game_lacks(tmp_path):
    (tmp_path / "config.yaml").write_text(resolve("ppo", {"env": OVERCOOKED + "_v2"}).to_yaml())
    assert runs._departures(read_run(tmp_path, "a")).keys() == {"algorithm", "preset"}
