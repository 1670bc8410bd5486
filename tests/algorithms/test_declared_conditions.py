"""The declared conditions of the learners' keys, held to the programs that the learners trace."""

import copy
import sys

import jax
import numpy as np
import pytest
from jax.interpreters.partial_eval import dce_jaxpr

from algorithms import _build
from jaxmarl_coop import make, registry
from jaxmarl_coop.env.records import Records
from jaxmarl_coop.settings import conditions, declared, traced_values
from tests.helpers import assert_same
from tests.toy_games import Counter

KEY = jax.random.key(0)
SIZES = {"games": 4, "rollout_length": 2}
REPLAY = {"batch_size": 4, "capacity": 64, "warmup": 0}
PETS = Records({"pet": np.arange(4) % 2}, {}, np.tile([[0], [3]], (4, 1, 1)), np.full(4, 2))
# Between them, these give every key that has a condition an effect, unless it is in UNTRACED.
CASES = {
    "ppo": ("ppo", "inventory", {"sharing": "independent", "kl_weight": 1, "critic": "graph"}),
    "mappo": ("ppo", "pursuit", {"critic": "central", "net": "equivariant"}),
    "cnn": ("a2c", "pursuit", {"net": "cnn", "memory": "gru"}),
    "own-net": ("pqn", "levers", {"net": "tests.toy_networks:Plain"}),
    "impala": ("impala", "cat-or-dog", {"net": "lstm"}),
    "qmix": ("r2d2", "two-step", REPLAY | {"method": "qmix", "epsilons": [0.1]}),
    "rainbow": ("rainbow", "levers", REPLAY | {"epsilon": 0.1, "epsilon_alpha": 1}),
    "pqn": ("pqn", "hanabi-very-small", {"boltzmann": True, "aux_weight": 1}),
    "slots": ("ppo", "hanabi-very-small", {"net": "equivariant", "slot_width": 2}),
    "shaped": ("a2c", "tests.toy_games:Encouraged", {"shaping_end": 0.5}),
    "digest": ("a2c", "tests.toy_games:Brief", {"digest": True}),
    "a2c": ("a2c", "levers", {"extra_loss": lambda outputs, batch: outputs.value**2}),
    "partners": ("ppo", "levers", {"partners": ["random"]}),
    "obl": ("obl", "cat-or-dog", {"temperatures": [1]}),
    "obl-replay": ("obl", "cat-or-dog", REPLAY | {"replay": True}),
    "best_response": ("best_response", "levers", REPLAY | {"net": "ffwd"}),
    "ia2c-pair": ("ia2c", "org", {"models": "random"}),
    "ia2c-population": ("ia2c", "org", {"form": "population", "predictor": "uniform"}),
    "modular": ("modular", "arms", {}),
    "maml": ("modular", "arms", {"variant": "maml"}),
    "clone": ("clone", "cat-or-dog", {"net": "mlp"}),
    "belief": ("belief", "cat-or-dog", {"net": "ffwd", "epsilon": 0.1}),
}
# These belong to chains, to `adapt` and `transfer`, or to the reading of policies and records.
UNTRACED = {
    *("later_steps", "belief_steps", "belief_config", "hierarchy", "temperature"),
    *("records", "skip_invalid", "held_out", "refresh"),
    *("adapt_updates", "adapt_games", "adapt_epochs", "transfer_updates"),
}
# Where these have no effect, a learner refuses any other value than the one that it has.
SWITCHES = {
    *("other_play", "hide_action", "sad", "aux_weight", "aux_labels", "calibrate", "stepping"),
    *("penalty_end", "shaping_end", "atoms", "noisy", "state", "model_rows", "extra_loss"),
    *("slot_width", "privileged_width", "digest"),
}
NOT_THE_LEARNER = ("dataclasses", "jaxmarl_coop.settings", "jaxmarl_coop.settings.conditions")


def prepared(case):
    name, game, keys = CASES[case]
    small = {"width": 5, "height": 5, "n_pursuers": 2, "n_evaders": 1, "obs_range": 3}
    view = {"observation": "digest"} if "slot_width" in keys else {}
    env = make(game, **(small if game == "pursuit" else view))
    return name, env, registry.learner_module(name).Config(**SIZES, **keys)


def unused(config, env):
    return conditions.unused(config, {"env": env, "init": None, "minutes": None})


def another(field, value):
    """Another value that the key may have."""
    if choices := field.metadata["choices"]:
        return next(choice for choice in choices if choice != value)
    if isinstance(value, bool):
        return not value
    if isinstance(value, tuple):
        return (*value, 1)
    return value / 2 + 0.01 if isinstance(value, float) else (value or 0) + 1


def changed(config, names):
    config = copy.copy(config)
    for field in (x for x in declared(config) if x.name in names):
        object.__setattr__(config, field.name, another(field, getattr(config, field.name)))
    return config


def watched(config, reads):
    """`config`, which adds to `reads` each key that a learner looks at."""

    class Watched(type(config)):
        def __getattribute__(self, name):
            caller = sys._getframe(1)
            checking = caller.f_code.co_name.startswith("_check") or (
                caller.f_code.co_name == "__post_init__"
            )
            if not checking and caller.f_globals["__name__"] not in NOT_THE_LEARNER:
                reads.add(name)
            return object.__getattribute__(self, name)

    return Watched(**vars(config))


def program(name, env, config):
    """The text and constants of all that a state depends on, and the traced keys among that."""
    learner = registry.learner_module(name).build(
        env, config, **{"clone": {"records": PETS}}.get(name, {})
    )

    def trained(hyper):
        state, _ = learner.update(learner.init(KEY, hyper))
        return state._replace(hyper=None), learner.product(state)

    hyper = dict(sorted(learner.resolve_hyper().items()))
    whole = jax.make_jaxpr(trained)(hyper)
    live, used = dce_jaxpr(whole.jaxpr, [True] * len(whole.out_avals))
    needed = {x for step in live.eqns for x in step.invars if not hasattr(x, "val")}
    constants = [x for var, x in zip(live.constvars, whole.consts, strict=True) if var in needed]
    text = str(live.replace(constvars=[x for x in live.constvars if x in needed]))
    return text, constants, {key for key, on in zip(hyper, used, strict=True) if on}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_a_key_reaches_the_program_just_where_it_is_declared_to(case, monkeypatch):
    name, env, config = prepared(case)
    monkeypatch.setattr(_build, "check_used", lambda *_: None)
    reads, traced = set(), traced_values(config).keys()
    text, constants, live = program(name, env, watched(config, reads))

    applying = {x.name for x in declared(config)} - unused(config, env).keys() - UNTRACED
    applying -= {"levels"} if hasattr(config, "rungs") else set()
    assert not applying - (reads - traced) - live

    idle = conditions.idle(config, env)
    # These are computed with, to no effect: a row's largest error is its mean, and a game without
    # a penalty has one of 0.
    assert not (idle.keys() & live) - {"priority_mix", "penalty_start", "penalty_end"}
    free = {key for key, why in idle.items() if why.holds or why.harmless is None} - SWITCHES
    if suspects := (free & reads) - traced - ({"hidden"} if name == "modular" else set()):
        other_text, other_constants, _ = program(name, env, changed(config, suspects))
        assert other_text == text, suspects
        assert_same(other_constants, constants)


def test_the_cases_show_every_key_with_a_condition_at_work():
    conditional, shown = set(), set()
    for case in CASES:
        _, env, config = prepared(case)
        kind = type(config)
        keys = {x.name for x in conditions.offered(kind) if conditions.needs_of(kind, x.name)}
        conditional |= keys
        shown |= keys - unused(config, env).keys()
    assert conditional - shown - UNTRACED == set()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "off", "moot"),
    [
        (
            "dqn",
            REPLAY | {"priority_exponent": 0, "epsilon_boost": 0, "epsilon": 0},
            {
                "importance_exponent",
                "priority_mix",
                "boost_end",
                "epsilon_alpha",
                "temperature_end",
            },
        ),
        ("ppo", {"entropy": 0}, {"kl_target", "entropy_end"}),
    ],
)
def test_a_key_that_another_value_switches_off_leaves_the_weights_alone(name, off, moot):
    module, env = registry.learner_module(name), Counter()
    learner = module.build(env, config := module.Config(**SIZES, **off, hidden=[4], steps=32))
    assert moot == unused(config, env).keys() & (
        traced_values(config).keys()
        - {"penalty_start", "penalty_end", "shaping_end", "extra_weight"}
    )

    @jax.jit
    def weights(hyper):
        state = learner.init(KEY, hyper)
        return jax.lax.fori_loop(0, 4, lambda _, x: learner.update(x)[0], state).model.params

    first = weights(learner.resolve_hyper())
    assert_same(weights(learner.resolve_hyper(traced_values(changed(config, moot)))), first)
    moved = weights(learner.resolve_hyper({"gamma": 0.5}))
    assert not all(map(np.array_equal, jax.tree.leaves(moved), jax.tree.leaves(first)))
