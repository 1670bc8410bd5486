"""A user's network, `net=cnn` and the GRU, under the learners and the commands."""

import dataclasses
import json
import re
import shlex
import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxmarl_coop
from algorithms import clone, ppo
from jaxmarl_coop import UserError, load_policy, make, registry, save_policy
from jaxmarl_coop._io.identity import digest_of_policy
from jaxmarl_coop.cli import main
from jaxmarl_coop.env.records import Records
from jaxmarl_coop.networks import describe_network
from jaxmarl_coop.report.runs import group, read_folders
from jaxmarl_coop.runner.folder import RunFolder
from jaxmarl_coop.runner.keys import Keys
from jaxmarl_coop.runner.run import Run
from tests import toy_networks
from tests.helpers import ROOT, SEEDS, assert_same, python, train_each, words
from tests.toy_networks import Everything, Eyes, Flash, Leaky, Plain

TOYS = "tests.toy_networks"
KEY = jax.random.key(0)
SIZES = {"games": 4, "rollout_length": 2}
REPLAY = {"batch_size": 4, "capacity": 64, "warmup": 0}
RUN = {"env": f"{TOYS}:Flash", "games": 8, "rollout_length": 4, "minibatch_size": 0}
RUN |= {"steps": 64, "reports": 2, "eval_games": 1000, "report_games": 50, "devices": 1}


def untrained(**keys):
    learner = ppo.build(Flash(), ppo.Config(**SIZES, **keys))
    shapes = jax.eval_shape(lambda: learner.policy(learner.init(KEY)))
    rng = np.random.default_rng(0)
    return jax.tree.map(lambda x: rng.normal(0, 0.5, x.shape).astype("f"), shapes)


@pytest.mark.parametrize(
    ("name", "game", "keys"),
    [
        ("ppo", None, {"net": Eyes(), "memory": "gru", "seat_ids": True, "critic": "central"}),
        ("ppo", "inventory", {"net": Plain(), "first_std": 0.2, "sharing": "independent"}),
        ("impala", None, {"net": Leaky()}),
        ("a2c", None, {"net": "cnn", "critic_hidden": [4], "precision": "bf16"}),
        ("rainbow", None, REPLAY | {"net": Eyes(), "noisy": 0.5, "atoms": 5}),
        ("qmix", None, REPLAY | {"net": "cnn", "memory": "gru", "optimizer": "muon"}),
        ("pqn", "hanabi-very-small", {"net": Plain(), "aux_weight": 1}),
        ("dqn", "pursuit", REPLAY | {"net": Eyes()}),
        ("obl", "cat-or-dog", {"net": Plain()}),
        ("best_response", "levers", REPLAY | {"net": Plain(), "memory": "gru"}),
        ("ia2c", None, {"net": Eyes(), "first_weights": "uniform"}),
        ("modular", "arms", {"net": Everything()}),
    ],
)
def test_every_learner_updates_and_saves_the_network(name, game, keys, tmp_path):
    module = registry.learner_module(name)
    learner = module.build(make(game) if game else Flash(), module.Config(**SIZES, **keys))
    shapes = jax.eval_shape(lambda: learner.policy(learner.update(learner.init(KEY))[0]))
    policy = jax.tree.map(lambda x: np.ones(x.shape, x.dtype), shapes)
    save_policy(policy, tmp_path / "p")
    loaded = load_policy(tmp_path / "p")
    assert describe_network(loaded.network)["net"] == learner.config.net
    assert loaded.network == policy.network
    assert_same(loaded.params, policy.params)


def test_clone_fits_a_users_network():
    records = Records({"pet": np.arange(4) % 2}, {}, np.tile([[0], [3]], (4, 1, 1)), np.full(4, 2))
    config = clone.Config(**SIZES, net=Plain(5), memory="gru", memory_width=3)
    learner = clone.build(make("cat-or-dog"), config, records=records)
    policy = jax.eval_shape(lambda: learner.policy(learner.update(learner.init(KEY))[0]))
    assert policy.params["params"]["advantage_0"]["kernel"].shape[0] == 5 + 3


@pytest.mark.slow
def test_a_gru_remembers_what_the_convolutions_saw():
    keys = {"net": "cnn", "channels": [4], "hidden": [16], "memory": "gru", "memory_width": 8}
    config = ppo.Config(**keys, games=32, rollout_length=6, steps=30_000, lr=1e-2, greedy=True)
    learner = ppo.build(env := Flash(delay=2), config)
    for seed, state in zip(SEEDS, train_each(learner), strict=True):
        assert jaxmarl_coop.evaluate(env, learner.policy(state), KEY, 200).score > 0.9, seed


@pytest.mark.parametrize(("keys", "encoders"), [({}, 1), ({"critic": "central"}, 2)])
def test_a_critic_of_its_own_has_its_own_encoder(keys, encoders):
    learner = ppo.build(Flash(), ppo.Config(**SIZES, net=Eyes(), **keys))
    leaves = jax.tree.leaves_with_path(jax.eval_shape(learner.init, KEY))
    paths = [jax.tree_util.keystr(path) for path, x in leaves if x.shape == (2, 2, 1, 4)]
    assert sum(".params[" in path for path in paths) == encoders


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("net=@Faulty net.fault=no_features", "turns [11, 3, 4, 1] into [11]"),
        ("net=@Faulty net.fault=unflattened", "into [11, 8, 1]"),
        ("net=@Faulty net.fault=flat_batch", "into [1, 88]"),
        ("net=@Faulty net.fault=transposed", "into [8, 11]"),
        ("net=@Faulty net.fault=square", "into [13, 13]"),
        ("net=@Faulty net.fault=mixing", "mixes the rows of a batch"),
        ("net=@Faulty net.fault=pair", "one array of features, not a tuple"),
        ("net=@Faulty net.fault=batch_norm", "mutable state 'batch_stats'"),
        ("net=@Faulty net.fault=dropout", "draws random numbers"),
        ("net=@Faulty net.fault=half", "parameters of bfloat16"),
        ("net=@Faulty net.fault=crash", "toy_networks.py: cannot reshape"),
        ("net=@Flash", "not a subclass of flax.linen.Module"),
        ("net=@Absent", "cannot load the network"),
        ("net=@Unsized", "give net.width="),
        ("net=@Eyes net.widht=3", "Did you mean 'width'?"),
        ("net=@Eyes net.width=wide", "net.width must be a whole number"),
        ("net=@Eyes net.activation=rleu", "Did you mean 'relu'?"),
        ("net=@Eyes net.activation=os:getcwd", "not a subclass of flax.linen.Module"),
        ("net=@Eyes hidden=[4]", "hidden=[4] would have no effect"),
        ("net=@Everything net.torso=unheard_of:Net", "trust="),
        ("net=@Leaky net.actions=4", "leave out net.actions"),
        ("net=@Leaky memory=gru", "memory=gru would have no effect"),
        ("net=@WideValue", "Outputs.value the shape (), not (1,)"),
        ("net=@Headless", "must define heads"),
        ("net=mlp net.width=3", "would have no effect"),
        ("net=cnn env=levers", "needs observations that are pictures"),
        ("net=cnn stride=[1,2,1]", "one for each of the 2 convolutions"),
        ("memory=gru memory_width=0", "memory_width above 0"),
    ],
)
def test_a_fault_is_named_before_anything_is_written(keys, cause, tmp_path, capsys):
    given = RUN | dict(word.split("=") for word in keys.replace("@", f"{TOYS}:").split())
    assert main(["train", "ppo", *words(given), f"out={tmp_path / 'run'}"]) == 2
    assert cause in " ".join(capsys.readouterr().err.split())
    assert not list(tmp_path.iterdir())


def test_a_copy_of_a_config_takes_its_new_network_whole():
    config = ppo.Config(net=Eyes(width=3))
    assert dataclasses.replace(config, lr=1) == ppo.Config(net=Eyes(width=3), lr=1)
    assert dataclasses.replace(config, net=Plain(width=5)) == ppo.Config(net=Plain(width=5))
    assert dataclasses.replace(config, net="mlp") == ppo.Config()


def test_a_network_is_checked_within_a_trace_too():
    config = ppo.Config(**SIZES, net=toy_networks.Faulty("mixing"))
    with pytest.raises(UserError, match="mixes the rows"):
        jax.make_jaxpr(lambda: ppo.build(Flash(), config).init(KEY))()


def redefined(monkeypatch, activation):
    """The class `Edited` of the toys' module, as it is after each edit of its code."""

    class Edited(nn.Module):
        @nn.compact
        def __call__(self, obs):
            return activation(Plain()(obs))

    Edited.__module__, Edited.__qualname__ = TOYS, "Edited"
    monkeypatch.setattr(toy_networks, "Edited", Edited, raising=False)
    return Edited()


def test_networks_differ_by_their_fields_and_their_code(tmp_path, monkeypatch):
    nets = Eyes(), Eyes(activation=nn.tanh)
    policies = [untrained(net=net) for net in nets]
    policies += [untrained(net=redefined(monkeypatch, f)) for f in (nn.relu, jnp.sin)]
    assert len(set(map(digest_of_policy, policies))) == 4
    save_policy(policies[1], tmp_path / "same")
    assert digest_of_policy(load_policy(tmp_path / "same")) == digest_of_policy(policies[1])
    save_policy(policies[2], tmp_path / "edited")
    with pytest.warns(UserWarning, match="Edited has changed"):
        load_policy(tmp_path / "edited")


def test_a_report_tells_the_edits_of_one_network_apart(tmp_path, monkeypatch):
    for seed, activation in enumerate((nn.relu, nn.relu, jnp.sin)):
        run = tmp_path / f"run-{seed}"
        learner = ppo.build(Flash(), ppo.Config(net=redefined(monkeypatch, activation)))
        RunFolder(run).write_file("code.json", json.dumps(learner.code_digests()).encode())
        (run / "config.yaml").write_text(f"env: levers\nnet: {TOYS}:Edited\nseed: {seed}\n")
        row = {"step": 1, "seconds": 1, "score": 0, "seed": seed}
        (run / "metrics.jsonl").write_text(json.dumps(row) + "\n")
    (groups,) = group(read_folders(sorted(tmp_path.iterdir()))).values()
    assert sorted(map(len, groups.values())) == [1, 2]


def test_a_policy_file_imports_its_network_only_if_trusted(tmp_path, monkeypatch):
    source = f"from {TOYS} import Plain\nclass Mine(Plain): pass\n"
    (tmp_path / "lab_network.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    save_policy(saved := untrained(net="lab_network:Mine"), tmp_path / "p")
    del sys.modules["lab_network"]
    with pytest.raises(UserError, match=r"trust=.*lab_network"):
        load_policy(tmp_path / "p")
    assert "lab_network" not in sys.modules
    assert_same(load_policy(tmp_path / "p", trust=["lab_network"]).params, saved.params)
    del sys.modules["lab_network"]


@pytest.mark.slow
def test_a_network_is_swept_resumed_warm_started_and_seated(tmp_path, capsys):
    def command(*given):
        assert main([*map(str, given), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    keys = [*words(RUN), f"net={TOYS}:Eyes", "net.activation=tanh", "memory=gru"]
    swept = command("train", "ppo", *keys, "net.width=4,6", f"out={tmp_path / 'sweep'}")
    assert {run["values"]["net.width"] for run in swept["runs"]} == {"4", "6"}
    narrow, wide = sorted(x for x in (tmp_path / "sweep").iterdir() if x.is_dir())
    assert command("resume", wide, "steps=128")["steps"] == 128
    command("train", "ppo", *words(RUN), f"init={wide}", "lr=0", f"out={tmp_path / 'warm'}")
    warm = load_policy(tmp_path / "warm")
    assert warm.network.encoder.module == Eyes(6, nn.tanh)
    assert_same(warm.params, load_policy(wide).params)
    assert main(["train", "ppo", *keys, "net.width=4", f"init={wide}"]) == 2
    assert "has net.width=6, but this run has net.width=4" in capsys.readouterr().err
    table = [load_policy(narrow), warm]
    assert 0 < jaxmarl_coop.evaluate(warm.env, table, KEY, 200).score < 1


@pytest.mark.slow
def test_a_sweep_of_networks_records_the_fields_that_its_file_gave(tmp_path):
    own = "tests.toy_networks:Plain"
    (tmp_path / "keys.yaml").write_text(f"net: {own}\nnet.width: 9\n")
    keys = {"config": tmp_path / "keys.yaml", "net": f"mlp,{own}", "out": tmp_path / "sweep"}
    jaxmarl_coop.train("ppo", {k: x for k, x in RUN.items() if not k.startswith("net")} | keys)
    again = Keys.read("ppo", {"config": tmp_path / "sweep" / "config.yaml"})
    configs = [Run.of(again.at(point)).config for point in again.points()]
    assert [(x.net, dict(x.net_fields).get("width")) for x in configs] == [("mlp", None), (own, 9)]


SCRIPT = f"""
import sys
import flax.linen as nn
import jaxmarl_coop

class Mine(nn.Module):
    layers: tuple

    def __call__(self, obs):
        x = obs.reshape(len(obs), -1)
        for layer in self.layers:
            x = layer(x)
        return x

net = Mine((nn.Dense(5), nn.gelu))
jaxmarl_coop.train("ppo", {RUN} | {{"net": net, "out": sys.argv[1], "devices": 2}})
assert jaxmarl_coop.load_policy(sys.argv[1]).network.encoder.module == net
"""


@pytest.mark.slow
def test_a_module_of_a_script_trains_on_two_devices(tmp_path):
    result = python("-c", SCRIPT, tmp_path / "run")
    assert result.returncode == 0, result.stderr
    with pytest.raises(UserError, match="__main__"):
        load_policy(tmp_path / "run")


@pytest.mark.slow
def test_the_page_of_your_own_network(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "own-network.md").read_text()
    module, training, loading, subclass = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    (tmp_path / "spotting.py").write_text(module)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    command = shlex.split(re.search("```sh\njaxmarl-coop (.*?)```", page, re.DOTALL)[1])
    assert main([word for word in command if word != "\n"]) == 0
    exec(training, {})
    loaded = python("-c", loading, cwd=tmp_path)
    assert float(loaded.stdout or "nan") > 0.9, loaded.stderr
    assert "has changed" not in loaded.stderr
    for metrics in (tmp_path / "runs" / name / "metrics.jsonl" for name in ("ppo", "r2d2")):
        first, *_, last = re.findall(r'"extra_loss": ([^,}]+)', metrics.read_text())
        assert float(last) < float(first) / 2

    exec(subclass, names := {"__name__": TOYS})
    monkeypatch.setattr(toy_networks, "Recurrent", names["Recurrent"], raising=False)
    assert untrained(net=names["Recurrent"](width=5)).init_memory().shape == (5,)
