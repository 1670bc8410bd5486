"""The throughput benchmark does the work that it reports, and explains mistakes."""

import json

import jax
import numpy as np
import pytest

import jaxmarl_coop
from benchmarks import peers, throughput
from envs.hanabi import Hanabi
from envs.pursuit import Pursuit
from jaxmarl_coop.cli import run_command


def run(capsys, *words):
    assert run_command(throughput.command, [*words, "seconds=0", "steps=3", "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_any_game_gets_a_row_for_each_batch_size(capsys):
    result = run(capsys, "env=levers", "batch=[1,4]")
    rows = [row for row in result["rows"] if row["output"] == "all seats"]
    assert [(row["batch"], row["steps"]) for row in rows] == [(1, 3), (4, 12)]
    assert all(row["times_peer"] is None and row["steps_per_second"] > 0 for row in rows)


@pytest.mark.slow
def test_the_workload_plays_on_through_resets_and_keeps_current_observations():
    env = jaxmarl_coop.make("hanabi-very-small")
    work = throughput.workload(env, None, mover_only=False)
    carry = jax.jit(lambda: throughput.advance(work, throughput.start(work, 64), 40))()
    obs, acting = jax.jit(jax.vmap(lambda s: (env.observe(s), env.acting(s))))(carry.state)
    np.testing.assert_array_equal(carry.obs, obs)
    assert np.all(np.sum(acting, 1) == 1)
    assert len(np.unique(carry.state.moves_made)) > 3


@pytest.mark.peers
def test_the_peer_runs_beside_ours(capsys, monkeypatch):
    if peers.peer_of(Hanabi()) is None:
        pytest.skip("jaxmarl is not installed")

    def measure(work, batch, config):
        """Tracing shows that the work fits together; compiling it would take long."""
        carry = jax.eval_shape(lambda: throughput.advance(work, throughput.start(work, batch), 1))
        rate = sum(leaf.size for leaf in jax.tree.leaves(carry.obs))
        names = {"library": work.library, "view": work.view, "output": work.output, "batch": batch}
        return names | {
            "compile_seconds": 0,
            "steps_per_second": rate,
            "steps_per_cpu_second": rate,
        }

    monkeypatch.setattr(throughput, "measure", measure)
    rows = run(capsys, "env=hanabi-small", "env.players=3", "batch=2")["rows"]
    assert rows[0]["library"].startswith("JaxMARL")
    # The stand-in rate is the number of entries written, which is the same on both sides.
    assert [(row["view"], row["output"], row["times_peer"]) for row in rows] == [
        ("v0", "all seats", 1),
        ("canonical", "all seats", 1),
        ("v0", "all seats", 1),
        ("canonical", "mover, packed", pytest.approx(8 / (3 * 226))),
    ]


@pytest.mark.peers
def test_a_peer_on_the_host_plays_on_through_resets_beside_ours(capsys):
    if peers.peer_of(Pursuit()) is None:
        pytest.skip("pettingzoo or pygame is not installed")
    theirs, ours = run(capsys, "env=pursuit", "env.max_steps=2", "batch=4")["rows"]
    assert theirs["library"].startswith("PettingZoo")
    assert [(row["batch"], row["steps"]) for row in (theirs, ours)] == [(1, 3), (4, 12)]
    rate = "steps_per_cpu_second" if jax.default_backend() == "cpu" else "steps_per_second"
    assert ours["times_peer"] == ours[rate] / theirs[rate]


def test_rules_that_the_peer_lacks_have_no_peer():
    assert peers.peer_of(Pursuit(n_evaders=200)) is None
    assert peers.peer_of(Hanabi(bomb=1)) is None
    assert peers.peer_of(jaxmarl_coop.make("hanabi-very-small", players=5)) is None


def test_help_lists_the_keys_and_the_games_options(capsys):
    assert run_command(throughput.command, ["--help"]) == 0
    text = capsys.readouterr().out
    assert "batch=[64,1024,4096]" in text
    assert "env.players=2" in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("bach=4", "Did you mean 'batch'"),
        ("batch=0", "batch must be from 1"),
        ("batch=[]", "at least one size"),
        ("batch=1,2", "goes in brackets"),
        ("env=hanab", "Did you mean 'hanabi'"),
        ("env.players=9", "players must be from 2 to 5"),
        ("view=v1", "Did you mean 'v0'"),
        ("env=levers view=v0", "only one view"),
        ("hanabi", "key=value"),
        ("--jason", "Did you mean '--json'"),
    ],
)
def test_a_mistake_exits_with_status_2_and_one_message(capsys, words, message):
    assert run_command(throughput.command, words.split()) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
