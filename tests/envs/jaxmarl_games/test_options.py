"""Options, objects that a user has built, and what 0.1.0 stored."""

import json
import pickle
import shutil
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl_coop
from algorithms import mappo, qmix
from algorithms.core.game_state import read_state
from jaxmarl_coop import UserError, check_env, load_policy, make, registry
from jaxmarl_coop.adapters.jaxmarl import wrap
from jaxmarl_coop.runner.folder import RunFolder
from jaxmarl_coop.runner.keys import Keys
from jaxmarl_coop.runner.program import AXIS, Program
from jaxmarl_coop.runner.run import resolve
from tests.envs.jaxmarl_games.support import KEY, Relay, jaxmarl, relay
from tests.helpers import DATA, SEEDS

pytestmark = [pytest.mark.peers, pytest.mark.slow]
SMAX, SPREAD = "jaxmarl:HeuristicEnemySMAX", "jaxmarl:MPE_simple_spread_v3"
RELAY = "tests.envs.jaxmarl_games.support:relay"


def test_smax_takes_its_map_its_sizes_and_its_tables():
    env = make(SMAX, map="2S3Z", horizon=50)
    assert env == make(SMAX, scenario="2s3z", horizon="50")
    assert (env.game.scenario.tolist(), env.max_steps) == ([2, 2, 3, 3, 3] * 2, 51)
    env = make(SMAX, num_allies=2, num_enemies="3", unit_type_health="[9, 8, 7, 6, 5, 4]")
    assert (env.num_agents, env.action_spec.n) == (2, 8)
    assert (env.game.unit_type_health.dtype, env.game.unit_type_health[0]) == (np.float32, 9)


def test_every_way_to_write_a_list_gives_one_game_which_is_saved_and_pickled():
    table = [[1, 2, -3], [1, 1, -2]]
    ways = table, np.array(table), " [[1, 2, -3], [1,1,-2]]", [list(map(str, x)) for x in table]
    (env,) = {make("jaxmarl:coin_game", payoff_matrix=x) for x in ways}
    assert env.game.payoff_matrix == table
    name, options = json.loads(json.dumps(registry.describe(env)))
    assert make(name, **options) == env == pickle.loads(pickle.dumps(env))
    keys = Keys.read("ppo", {"env": name, "env.payoff_matrix": ways[2]}).split()
    assert resolve("ppo", keys.given).env == env


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("jaxmarl:MPE_simple_spread", {}, "Did you mean 'MPE_simple_spread_v3'"),
        (SPREAD, {"local_ration": 1}, "Did you mean 'local_ratio'"),
        (SPREAD, {"local_ratio": 7}, "JaxMARL cannot make.*local_ratio=7.*between 0.0 and 1.0"),
        (SPREAD, {"num_agents": 10**6}, "from 1 to 256"),
        (SPREAD, {"horizon": 0}, "from 1 to"),
        (SPREAD, {"mass": "[1,"}, "mass must be a number, a word, a list"),
        (SPREAD, {"mass": "[1,nan]"}, "mass must be a number, a word, a list"),
        (SPREAD, {"action_spaces": "5"}, "build the game in Python and wrap it"),
        (SPREAD, {"dim_c": 3}, "dim_c cannot be set as an option: JaxMARL fixes it"),
        ("jaxmarl:MPE_simple_facmac_3a_v1", {"horizon": 9}, "JaxMARL fixes it"),
        ("overcooked", {}, "A game of JaxMARL's is jaxmarl:NAME"),
        (SPREAD, {"dim_p": 3}, "JaxMARL cannot make.*dim_p=3"),
        ("jaxmarl:coin_game", {"payoff_matrix": "[1,1,-2]"}, "cannot make.*payoff_matrix="),
        ("jaxmarl:coin_game", {"num_inner_steps": 0}, "from 1 to"),
        (SMAX, {"map": "2s3"}, "Did you mean '2s3z'"),
        (SMAX, {"map": "3m", "scenario": "8m"}, "Set only map"),
        (SMAX, {"map": "3m", "num_allies": 4}, "map=3m decides num_allies"),
        (SMAX, {"attack_mode": "randon"}, "Did you mean 'random'"),
        (SMAX, {"unit_type_health": "[1,2]"}, "unit_type_health has 2"),
        (SMAX, {"unit_type_health": 5}, "must be a list like"),
        ("jaxmarl:overcooked", {"layout": "ring"}, "Did you mean 'coord_ring'"),
        ("tests.envs.jaxmarl_games.support:Relay", {}, "must be an instance"),
    ],
)
def test_mistakes_are_named(name, options, message):
    with pytest.raises(UserError, match=message):
        make(name, **options)


def test_a_users_object_conforms_and_ends_by_its_cause():
    check_env(env := wrap(Relay(max_steps=1), "short-relay"), games=4)
    start = env.reset(KEY)
    for actions, finished in (([1, 1], True), ([0, 1], False)):
        state, outcome = env.step(KEY, start, actions)
        assert (outcome.terminated, outcome.truncated) == (finished, not finished)
        assert env.shaped_reward(start, state).tolist() == [2 * finished, 3 * finished]
        assert env.global_state(state).tolist() == [1, 2, 3]


class Clock(NamedTuple):
    step: jax.Array


@pytest.mark.parametrize("hold", [Clock, lambda step: {"inner": {"step": step}}])
def test_a_win_on_the_last_step_is_a_termination_whatever_holds_the_clock(hold):
    class Last(Relay):
        def reset(self, key):
            return super().reset(key)[0], hold(jnp.int32(0))

        def step_env(self, key, state, actions):
            (step,) = jax.tree.leaves(state)
            inner = jaxmarl.environments.State(done=False, step=step)
            obs, inner, *rest = super().step_env(key, inner, actions)
            return obs, hold(inner.step), *rest

    env = wrap(Last(max_steps=1), "last")
    assert [env.step(KEY, env.reset(KEY), [1, x])[1].terminated for x in (0, 1)] == [False, True]


def test_a_cut_that_would_never_come_is_refused():
    with pytest.raises(UserError, match=r"cut_after=27 would have no effect.*such as horizon"):
        resolve("ppo", {"env": SPREAD, "env.cut_after": 27})
    assert (
        resolve("ppo", {"env": SPREAD, "env.cut_after": 27, "env.horizon": 50}).env.max_steps == 27
    )


def test_either_name_of_the_map_finds_its_preset():
    one, other = (resolve("ppo", {"env": SMAX, f"env.{x}": "3m"}) for x in ("map", "scenario"))
    assert one == other


def test_an_object_keeps_its_family():
    layout = jaxmarl.environments.overcooked.layouts.layout_grid_to_dict("WPWW\nOAAO\nWBXW")
    with pytest.deprecated_call():
        env = wrap(jaxmarl.make("overcooked", layout=layout, max_steps=9), "galley")
    assert (env.observation_spec.shape, env.max_steps) == ((3, 4, 26), 9)
    assert jax.eval_shape(lambda: env.metrics(env.reset(KEY))).keys() == {"score", "soups"}


@pytest.mark.parametrize("family", ["SimpleMPE", "HeuristicEnemySMAX"])
def test_a_subclass_that_ends_before_its_familys_clock_is_terminated(family):
    class Sudden(getattr(jaxmarl.environments, family)):
        def step_env(self, key, state, actions):
            obs, state, rewards, dones, info = super().step_env(key, state, actions)
            return obs, state, rewards, dict.fromkeys(dones, True), info

    env = wrap(Sudden(), "sudden")
    outcome = jax.jit(lambda: env.step(KEY, env.reset(KEY), [0] * env.num_agents)[1])()
    assert outcome.terminated and not outcome.truncated


def test_what_cannot_be_wrapped_or_found_again_is_refused():
    from jaxmarl.wrappers.baselines import LogWrapper

    with pytest.raises(UserError, match="give the game within"):
        wrap(LogWrapper(relay), "logged")
    for name in ("overcooked", "a:b", ""):
        with pytest.raises(UserError, match="needs a name"):
            wrap(relay, name)
    with pytest.raises(UserError, match="wrap makes one"):
        registry.name_of_game(relay)
    replaced, latest = wrap(Relay(2), "twice"), wrap(Relay(4), "twice")
    assert registry.name_of_game(latest) == "jaxmarl:twice"
    with pytest.raises(UserError, match="under its own name"):
        registry.name_of_game(replaced)


def test_an_object_in_a_module_trains_and_its_policy_opens(tmp_path):
    values = {"env": RELAY, "steps": 2e4, "gamma": 0.5, "reports": 1, "eval_games": 1000}
    values |= {"devices": 1, "seed": SEEDS[0]}
    result = jaxmarl_coop.train("mappo", values | {"shaping_end": 1, "out": str(tmp_path)})
    assert 0.9 < result["score"] <= 1  # Random play earns 0.58, and no shaped reward counts.
    assert load_policy(tmp_path).env == make(RELAY)


@pytest.mark.parametrize(
    ("module", "keys"), [(mappo, {}), (qmix, {"capacity": 64, "batch_size": 2, "warmup": 0})]
)
def test_the_world_state_reaches_a_central_critic_and_a_mixer(module, keys):
    learner = module.build(make(RELAY), module.Config(games=2, rollout_length=2, **keys))
    seen = jax.jit(lambda: learner.init(KEY).actors.observation)()
    np.testing.assert_array_equal(read_state(learner.spec, seen), np.tile([0, 1, 2], (2, 2, 1)))


def test_a_stored_run_on_smax_keeps_its_critic_and_its_settings(tmp_path):
    folder = RunFolder(shutil.copytree(DATA / "run-v1-smax", tmp_path / "run"))
    run = resolve("ppo", {"config": str(folder.path / "config.yaml")})
    assert (run.config.state, run.config.hidden, run.config.lr) == ("observations", (4,), 2e-3)
    learner = registry.learner_module("ppo").build(run.env, run.config, AXIS)
    assert folder.checkpoint.take(Program(learner, run.seeds, 1).shapes).updates == 2
    assert load_policy(folder.path).env == run.env == make(SMAX, cut_after=6)


def test_both_overcookeds_share_presets_which_add_no_shaping_to_a_stored_run(tmp_path):
    assert registry.preset_file("jaxmarl:overcooked_v2", "mappo").name == "overcooked.ppo.yaml"
    assert resolve("ppo", {"env": "jaxmarl:overcooked"}).config.shaping_end > 0
    lines = (DATA / "run-v1-smax" / "config.yaml").read_text().splitlines()
    kept = [line for line in lines if not line.startswith("env")]
    (file := tmp_path / "config.yaml").write_text("\n".join(["env: jaxmarl:overcooked", *kept]))
    assert resolve("ppo", {"config": str(file)}).config.shaping_end == 0
