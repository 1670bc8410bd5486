"""One suite for all learners. Each case is compiled and trained once, and then questioned."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from algorithms._ia2c.critic import critic_network
from jaxmarl_coop import Box, UserError, load_policy, make, registry, save_policy
from jaxmarl_coop._io.tensor_file import load_arrays, restore_tree, save_tree
from jaxmarl_coop.capabilities import Recorded, Redraws
from jaxmarl_coop.env.records import Records
from jaxmarl_coop.runner.config_file import preset_names
from jaxmarl_coop.runner.folder import RunFolder
from jaxmarl_coop.runner.program import AXIS, Program
from jaxmarl_coop.runner.run import resolve
from jaxmarl_coop.settings import conditions
from tests.helpers import DATA, SEEDS, assert_same, cpu_only, raw
from tests.toy_games import Exam, State, Steering

KEY, UPDATES = jax.random.key(0), 600
ALIASES = [name for name in registry.LEARNERS if registry.learner_module(name).Config.fixed]
EVERY = [name for name in registry.LEARNERS if name not in (*ALIASES, "fcp")]  # It builds ppo.
NEEDS = {"obl": Redraws, "belief": Redraws, "clone": Recorded}  # Their own tests train them.
LEARNERS = [name for name in EVERY if name not in (*NEEDS, "modular")]
ACTOR_CRITICS = ("ppo", "a2c", "impala")
SAMPLERS = (*ACTOR_CRITICS, "ia2c")
SIZES = {"games": 16, "rollout_length": 8, "hidden": [16], "gamma": 0.9, "lr": 1e-2}
REPLAY = {"capacity": 2048, "warmup": 0, "batch_size": 32, "gradient_steps": 2, "target_rate": 0.2}
OWN = {
    "r2d2": REPLAY | {"n_step": 1},
    "best_response": REPLAY | {"n_step": 1, "gradient_steps": 3},
    "dqn": REPLAY,
    # Exploratory moves count in an n-step return, so exact values need them gone by the end.
    "apex": REPLAY | {"epsilon": 0, "boost_end": 0.3},
    "rainbow": REPLAY | {"atoms": 23, "value_min": 0, "value_max": 11, "boost_end": 0.3},
    "pqn": {"epsilon": 0, "boost_end": 0.3, "minibatch_size": 64},
    "ppo": {"minibatch_size": 128},
    "ia2c": {"critic_lr": 2e-2},
    "a2c": {"lr": 2e-2},
    "impala": {"lr": 2e-2},
}
CASES = [
    pytest.param(
        case,
        id="-".join(case),
        marks=[pytest.mark.slow] * (case[0] not in ("dqn", "a2c"))
        + [pytest.mark.long] * (case[1] == "independent" and case[0] != "ppo")
        + [pytest.mark.long] * (case[0] in ("best_response", "rainbow")),
    )
    for case in [(name, "shared") for name in LEARNERS]
    + [(name, "independent") for name in ("apex", "pqn", "ppo", "impala", "ia2c")]
]


class Trained(NamedTuple):
    learner: Any
    update: Any
    traces: list
    halfway: Any
    state: Any
    metrics: list


def trained(name, sharing):
    """Independent seats need opposite answers to one observation, so no shared network will do."""
    module = registry.learner_module(name)
    config = module.Config(**SIZES | OWN[name], width=16, sharing=sharing, steps=UPDATES * 128)
    env = Exam(secret=config.independent)
    return trained_on(module.build(env, conditions.cleared(config, env)))


def trained_on(learner):
    """A run for each of `SEEDS`. They share one compiled update."""
    traces, init = [], jax.jit(learner.init)

    @functools.partial(jax.jit, donate_argnums=0)
    def update(state):
        traces.append(1)
        return learner.update(state)

    def run(seed):
        state, metrics = init(jax.random.key(seed)), []
        for i in range(UPDATES):
            if i == UPDATES // 2:
                halfway = jax.tree.map(jnp.copy, state)
            state, measured = update(state)
            metrics.append(measured)
        return Trained(learner, update, traces, halfway, state, metrics)

    return list(map(run, SEEDS))


def answers(policy):
    """bool[tags, seats]: whether the likeliest action is the right one."""

    def answer(tag, seat):
        env, game = policy.env, State(tag, 0, 0.0)
        seen = env.observe(game)[seat], env.legal_actions(game)[seat], True, seat
        greedy = dataclasses.replace(policy, greedy=True)
        return greedy.act(KEY, policy.init_memory(), *seen)[1] == env.answers(game)[seat]

    seats = np.arange(policy.env.num_agents)
    return jax.jit(jax.vmap(jax.vmap(answer, (None, 0)), (0, None)))(np.arange(4), seats)


def values(run):
    """f32[tags] of the first seat."""
    spec, params = run.learner.spec, raw(run.state.model.params)
    if spec.config.independent:
        params = jax.tree.map(lambda x: x[0], params)
    if hasattr(spec.config, "pair"):
        critic = raw(run.state.critic.params)
        critic = jax.tree.map(lambda x: x[0], critic) if spec.config.independent else critic
        q = jax.jit(critic_network(spec).apply)(critic, None, np.eye(4))[1].advantage.reshape(
            4, 3, 3
        )
        answers = np.array([spec.env.answers(State(tag, 0, 0.0)) for tag in range(4)])
        return q[np.arange(4), *answers.T]
    memory, legal = np.zeros((4, spec.network.memory_size)), np.tile([True, True, False], (4, 1))
    _, outputs = jax.jit(spec.network.apply)(params, memory, np.eye(4))
    if hasattr(spec.config, "critic"):
        return outputs.value
    return np.max(run.learner.q.values(outputs, legal), axis=-1, where=legal, initial=-np.inf)


@pytest.mark.parametrize("case", CASES)
def test_the_contract_of_a_learner(case, tmp_path):
    assert_contract(trained(*case), case[0] not in SAMPLERS, tmp_path)


def assert_contract(runs, greedy, tmp_path):
    for run in runs:
        assert len(run.traces) == 1, "one compile"
        assert np.isfinite(jax.tree.leaves(run.metrics)).all(), "no illegal action"

        save_policy(run.learner.policy(run.state), tmp_path / "policy")
        policy = load_policy(tmp_path / "policy")
        assert policy.greedy == greedy
        assert answers(policy).all(), "the known optimum"
        np.testing.assert_allclose(values(run), [10, 10, 1, 1], rtol=0.08, err_msg="a time limit")

    save_tree(path := tmp_path / "state", run.halfway, "test", 1, {})
    state = jax.device_put(restore_tree(path, load_arrays(path, "test", 1)[1], run.halfway))
    for _ in range(UPDATES // 2):
        state, _ = run.update(state)
    assert_same(state, run.state)


def traces(learner, check_keys=True):
    """Whether a state keeps its types through an update, which must use no key twice."""
    with jax.debug_key_reuse(check_keys):
        state = jax.eval_shape(jax.jit(learner.init), KEY)
        after, metrics = jax.eval_shape(jax.jit(learner.update), state)
    kept = jax.tree.flatten(after) == jax.tree.flatten(state)
    return kept and all(x.shape == () for x in metrics.values()) and "loss" in metrics


def built(name, game, **values):
    run = resolve(name, {"env": game, **values})
    given = {}
    if name == "clone" and isinstance(run.env, Recorded):
        hands, steps = np.zeros((2, 2, run.env.slots), int), np.zeros((2, 3), int)
        given["records"] = Records({"hands": hands}, {"card": steps}, steps[..., None], steps[:, 0])
    return registry.learner_module(name).build(run.env, run.config, **given)


@pytest.mark.slow
@pytest.mark.parametrize(
    "game",
    [pytest.param(x, marks=[pytest.mark.long] * x.startswith("hanabi-")) for x in registry.GAMES],
)
@pytest.mark.parametrize("name", EVERY)
def test_every_learner_runs_on_every_game(name, game):
    if name == "ia2c" and make(game).turn_based:
        with pytest.raises(UserError, match="ia2c needs simultaneous moves"):
            built(name, game)
    elif name == "modular" and make(game).num_agents != 2:
        with pytest.raises(UserError, match="two seats"):
            built(name, game)
    elif isinstance(make(game).action_spec, Box) and name not in ACTOR_CRITICS:
        with pytest.raises(UserError, match=r"discrete actions|needs a game with"):
            built(name, game)
    elif isinstance(make(game), NEEDS.get(name, object)):
        assert traces(
            built(name, game), check_keys=game == ("hanabi" if name in NEEDS else "pursuit")
        )
    else:
        with pytest.raises(UserError, match=f"{name} needs a game with"):
            built(name, game)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "game", "preset"),
    [
        pytest.param(
            name, game, preset, marks=[pytest.mark.long] * (preset == "gpu" and name != "r2d2")
        )
        for game in registry.GAMES
        for name in EVERY
        for preset in preset_names(registry.preset_file(game, name))[1:]
    ],
)
def test_every_other_preset_fits_its_game(name, game, preset):
    learner = built(name, game, preset=preset)
    if preset == "paper":
        assert traces(learner, check_keys=False)
    else:  # It differs from one that is traced above in sizes, or in settings tested elsewhere.
        assert jax.eval_shape(learner.init, KEY).actors.memory.shape[0] == learner.spec.games


@pytest.mark.parametrize("name", LEARNERS)
def test_continuous_actions_are_learned_or_refused_with_the_reason(name):
    build = registry.learner_module(name).build
    if name in ACTOR_CRITICS:
        assert traces(build(Steering(agents=2)))
    else:
        with pytest.raises(UserError, match=r"discrete actions.*Steering"):
            build(Steering(agents=2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "game", "settings"),
    [
        ("r2d2", "tiny-hanabi", {"sharing": "independent", "sequences": "episodes"}),
        ("rainbow", "levers", {"sharing": "independent"}),
        ("apex", "pursuit", {"sharing": "independent", "method": "qmix"}),
        ("apex", "tiny-hanabi", {"method": "qmix", "initial_priority": "td", "sad": True}),
        ("rainbow", "cat-or-dog", {"sequences": "windows", "boltzmann": True, "other_play": True}),
        ("pqn", "hanabi-small", {"method": "vdn", "net": "lstm", "aux_weight": 1}),
        ("mappo", "hanabi-small", {"net": "equivariant", "aux_weight": 1, "other_play": True}),
        ("mappo", "pursuit", {"sharing": "independent", "net": "lstm"}),
        ("impala", "hanabi-small", {"sharing": "independent", "critic_hidden": [8]}),
    ],
)
def test_components_combine(name, game, settings):
    module = registry.learner_module(name)
    learner = module.build(make(game), module.Config(**settings))
    # JAX's checker takes a key that vmap has transposed for a used one.
    assert traces(learner, check_keys=not learner.spec.separate)


@pytest.mark.long
@pytest.mark.slow
@cpu_only
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("mappo", {"sharing": "independent", "kl_weight": 0.5, "kl_target": 0.003, "lag": 1}),
        ("pqn", {"method": "qmix"}),
    ],
)
def test_two_devices_play_different_games_and_keep_the_same_networks(name, settings):
    module = registry.learner_module(name)
    program = Program(module.build(Exam(), module.Config(**SIZES, **settings), AXIS), [0], 2)
    state = raw(program.advance(program.advance(program.init({}), 5)[0], 5)[0])
    learned = state._replace(key=None, actors=None)
    assert_same(*(jax.tree.map(lambda x, i=i: x[i], learned) for i in range(2)))
    assert len(np.unique(state.actors.game.tag)) == SIZES["games"]


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        *((name, f"run-v1-{name}") for name in ("mappo", "apex", "ia2c")),
        ("r2d2", "run-v1-episodes"),
        ("obl", "run-v1-obl-replay"),
        ("r2d2", "run-v3"),
    ],
)
def test_a_stored_checkpoint_fits_its_learner_and_loses_no_array(name, stored):
    folder = RunFolder(DATA / stored)
    run = resolve(name, {"config": str(folder.path / "config.yaml")})
    learner = registry.learner_module(name).build(run.env, run.config, AXIS)
    state = folder.checkpoint.take(Program(learner, run.seeds, 1).shapes)
    assert state.updates == folder.checkpoint.progress.updates > 0
    old = load_arrays(folder.path / "checkpoint.safetensors", "checkpoint", 3)[1]
    assert {x.tobytes() for x in old.values()} <= {x.tobytes() for x in jax.tree.leaves(raw(state))}
    if target := [x for key, x in sorted(old.items()) if key.startswith("model/target_params")]:
        assert_same(jax.tree.leaves(state.target.network), target)
    assert_same(
        load_policy(folder.path).params, jax.tree.map(lambda x: x[0, 0], state.model.params)
    )


@pytest.mark.parametrize(
    ("given", "scale"), [({}, 10), ({"env.variant": "pettingzoo"}, 1), ({"preset": "paper"}, 1)]
)
def test_pursuits_observations_reach_a_network_as_counts_unless_told_otherwise(given, scale):
    assert built("ppo", "pursuit", net="mlp", **given).spec.network.input_scale == scale


@pytest.mark.parametrize("alias", ALIASES)
def test_an_alias_is_its_learner_with_one_setting(alias):
    kind = registry.learner_module(alias).Config
    name, implied = kind.presets_of, {key: getattr(kind, key) for key in kind.fixed}
    given = {"env": "hanabi", "preset": "paper" if name == "r2d2" else "fast"}
    ours, theirs = resolve(alias, given), resolve(name, given | implied)
    assert dataclasses.asdict(ours.config) == dataclasses.asdict(theirs.config)
    assert implied.items() <= dataclasses.asdict(registry.learner_module(alias).Config()).items()


def test_an_alias_refuses_to_be_another_learner():
    with pytest.raises(UserError, match="For method=qmix, train r2d2"):
        resolve("vdn", {"env": "two-step", "method": "qmix"})
