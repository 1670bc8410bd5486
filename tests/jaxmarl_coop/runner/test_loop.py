"""The host loop, around a learner that compiles at once and whose scores the tests choose."""

import copy
import dataclasses
import functools
import io
import json
import signal
from collections import Counter
from types import SimpleNamespace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import pytest

from jaxmarl_coop import Learner, make, resume, train
from jaxmarl_coop.evaluation import Evaluation, games_at_once
from jaxmarl_coop.learner import LearnerConfig
from jaxmarl_coop.network_policy import NetworkPolicy
from jaxmarl_coop.networks import Mlp
from jaxmarl_coop.runner import checkpoint, loop
from jaxmarl_coop.runner.display import Display
from jaxmarl_coop.runner.folder import RunFolder
from jaxmarl_coop.runner.program import Program
from jaxmarl_coop.runner.stopping import Diverged, Interrupted
from jaxmarl_coop.settings import setting
from tests.helpers import ROOT

NAN = float("nan")


class State(NamedTuple):
    hyper: dict[str, Any]
    updates: Any
    weight: Any


class Drift(Learner):
    """Every weight of its policy starts at a random fraction, and grows by `lr` in each update."""

    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Config(LearnerConfig):
        lr: float = setting(1.0, "What an update adds", traced=True)
        warmup: int = setting(0, "Updates without a loss", traced=True)

    steps_per_update, steady_hyper = 10, {"warmup": 0}

    def __init__(self, env, config, axis_name=None):
        self.env, self.config = env, config
        self.network = Mlp(inputs=env.observation_spec.shape[0], actions=2, hidden=(1,))

    def init(self, key, hyper=None):
        return State(self.resolve_hyper(hyper), jnp.int32(0), jax.random.uniform(key))

    def update(self, state):
        loss = jnp.float32(state.updates >= state.hyper["warmup"])
        return State(state.hyper, state.updates + 1, state.weight + state.hyper["lr"]), {
            "loss": loss
        }

    def policy(self, state):
        shapes = jax.eval_shape(self.network.init_params, jax.random.key(0))
        params = jax.tree.map(lambda x: jnp.full(x.shape, state.weight), shapes)
        return NetworkPolicy(params, self.network, self.env)

    def warm_start(self, state, policy):
        return state


@pytest.fixture(autouse=True)
def judge(monkeypatch):
    """Scores a policy by `rule`, and lists the evaluations that it has finished."""

    def score(learner, policy, key, games):
        weight = float(jax.tree.leaves(policy)[0].ravel()[0])
        asked = SimpleNamespace(weight=weight, games=games, env=learner.env.standard(), key=key)
        value = own.rule(asked)
        own.finished.append(asked)
        return Evaluation(value, 0.5 * (games > 1), games, {})

    own = SimpleNamespace(finished=[], rule=lambda asked: asked.weight)
    monkeypatch.setattr(Drift, "score", score)
    monkeypatch.setattr("jaxmarl_coop.runner.folder.learning_curve", lambda *_: b"")
    return own


@pytest.fixture
def traces(monkeypatch):
    """Counts the calls of the learner's functions, each of which is one trace."""
    return count_calls(monkeypatch, Drift, "init", "update")


def count_calls(monkeypatch, owner, *names):
    def counted(name, function):
        return lambda *arguments: calls.update([name]) or function(*arguments)

    calls = Counter()
    for name in names:
        monkeypatch.setattr(owner, name, counted(name, getattr(owner, name)))
    return calls


def run(out, stream=None, **changes):
    values = {"env": "levers", "steps": 60, "reports": 2, "devices": 1} | changes
    values = {key: value for key, value in values.items() if value is not None}
    return train(f"{__name__}:Drift", values | {"out": str(out)}, stream)


def results(folder):
    """All that a run leaves but its checkpoint and its times."""
    summary = RunFolder(folder).read_summary()
    policies = {
        path.relative_to(folder): path.read_bytes()
        for path in folder.rglob("*.safetensors")
        if not path.name.startswith("checkpoint")
    }
    rows = [row | {"seconds": 0} for row in RunFolder(folder).read_metrics()]
    return policies, rows, summary["scores"], summary["error"]


def by_luck(asked):
    return asked.weight % 1 + int(jax.random.key_data(asked.key)[0]) % 7


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "stops"),
    [({}, [0, 3, 5]), ({"keep": "best"}, [6, 7]), ({"at_once": 1}, [4])],
    ids=["reports", "the final evaluation", "a later batch"],
)
def test_a_signal_breaks_off_an_evaluation_and_resuming_repeats_none(
    tmp_path, judge, changes, stops
):
    def rule(asked):
        if len(judge.finished) == stop:
            signal.raise_signal(signal.SIGTERM)
        return by_luck(asked)

    judge.rule = by_luck
    run(tmp_path / "alone", seeds=2, **changes)
    needed, judge.rule, judge.finished = len(judge.finished), rule, []
    go_on = functools.partial(run, tmp_path / "stopped", seeds=2, **changes)
    for stop in stops:
        with pytest.raises(Interrupted, match="Stopped and saved"):
            go_on()
        assert len(judge.finished) == stop
        go_on = functools.partial(resume, tmp_path / "stopped")
    stop = None
    go_on()
    assert len(judge.finished) == needed
    assert results(tmp_path / "stopped") == results(tmp_path / "alone")


def test_a_report_that_was_finished_just_before_a_kill_is_logged_once(tmp_path, judge):
    judge.rule = lambda asked: signal.raise_signal(signal.SIGTERM) if asked.weight > 3 else 1.0
    with pytest.raises(Interrupted, match="at step 30"):
        run(tmp_path)
    RunFolder(tmp_path).append_metrics([{"step": 30, "seed": 0, "score": 1.0}])
    judge.rule = by_luck
    resume(tmp_path)
    assert [row["step"] for row in RunFolder(tmp_path).read_metrics()] == [10, 30, 60]


def test_a_resumed_learner_reads_its_outside_inputs_again_before_it_trains(
    tmp_path, judge, monkeypatch
):
    judge.rule = lambda asked: asked.weight // 1
    run(tmp_path, steps=10)
    monkeypatch.setattr(Drift, "refreshes", True)
    monkeypatch.setattr(Drift, "refresh", lambda _, state: state._replace(weight=state.weight + 50))
    assert resume(tmp_path, steps=20)["score"] == 52


def test_a_program_traces_its_learner_once_for_any_number_of_seeds(traces):
    learner = Drift(make("levers"), Drift.Config())
    one = Program(learner, [7], devices=2)
    weights = []
    for program in (one, one.for_seeds([5, 6, 7])):
        state, _ = program.advance(program.init({}), 2)
        assert state.weight.shape == program.shapes.weight.shape
        weights.append(state.weight[0, -1])
    assert weights[0] == weights[1]
    assert traces == {"init": 1, "update": 1}


def test_a_sweep_traces_each_of_its_programs_once(tmp_path, traces):
    run(tmp_path, lr="1,2,3", steps="10,20")  # `steps` sets the reports, and so the program.
    assert traces == {"init": 2, "update": 2}


def test_resuming_reads_the_header_and_the_arrays_once(tmp_path, monkeypatch):
    run(tmp_path, steps=10)
    monkeypatch.setattr(Drift, "resumed", lambda learner, stored: stored("hyper") and learner)
    reads = count_calls(monkeypatch, checkpoint, "load_header", "load_arrays")
    assert resume(tmp_path, steps=20)["steps"] == 20
    assert reads == {"load_header": 1, "load_arrays": 1}


def test_a_signal_breaks_off_the_timing_for_minutes(tmp_path, judge):
    judge.rule = lambda asked: signal.raise_signal(signal.SIGTERM) or 0.0
    with pytest.raises(Interrupted, match=r"To go on: jaxmarl-coop resume"):
        run(tmp_path, steps=None, minutes=0.01)
    assert not judge.finished
    judge.rule = by_luck
    assert resume(tmp_path)["minutes"] == 0.01


def test_a_seed_whose_score_is_not_finite_has_diverged_and_costs_the_run_its_score(tmp_path, judge):
    judge.rule = lambda asked: NAN if len(judge.finished) == 2 else 4.0
    summary = run(tmp_path, said := io.StringIO(), seeds=2)
    assert (summary["score"], summary["error"]) == (None, None)
    assert (summary["scores"], summary["diverged"]) == ([None, 4.0], [0])
    assert "the score is not finite by step 30 (seed 0). The others go on." in said.getvalue()
    assert "score 4.00 (1 diverged)" in said.getvalue()
    assert "No score: 1 of 2 seeds diverged (0)." in said.getvalue()


def test_a_run_that_has_lost_every_seed_is_marked_until_it_goes_on(tmp_path, judge):
    judge.rule = lambda asked: NAN if asked.weight > 3 else 1.0
    with pytest.raises(Diverged, match="the score is not finite by step 30"):
        run(tmp_path)
    assert json.loads((tmp_path / "diverged.json").read_text()) == {"diverged": [0]}
    judge.rule = by_luck
    resume(tmp_path)
    assert not (tmp_path / "diverged.json").exists()


def test_a_sweep_shows_the_range_of_its_runs_and_ranks_lucky_survivors_last(tmp_path, judge):
    def rule(asked):
        lost = asked.weight > 500 and not any(x.weight > 500 for x in judge.finished)
        return NAN if lost else asked.weight // 1

    judge.rule = rule
    summary = run(tmp_path, said := io.StringIO(), lr="1,100,2", seeds=2)
    assert "runs score 3.00 to 300.00" in said.getvalue()
    ranked = [(row["values"]["lr"], row["score"]) for row in summary["runs"]]
    assert ranked == [("2", 12), ("1", 6), ("100", None)]


@pytest.mark.slow
@pytest.mark.parametrize("keep", ["last", "best"])
def test_held_out_rows_score_a_policy_and_choose_none(tmp_path, judge, keep):
    """On the held-out rows the order of policies is the reverse of that on the training rows."""
    judge.rule = lambda asked: (asked.weight // 1) * (-1 if asked.env.held_out else 1)
    game = {"env": "inventory", "env.network": str(ROOT / "envs/inventory/examples/seasonal.yaml")}
    summary = run(tmp_path, lr="1,2", keep=keep, **game)
    assert [(row["selection"], row["score"]) for row in summary["runs"]] == [(12, -12), (6, -6)]
    assert summary["freedom"] == 1, "104 held-out rows are two windows of 52"
    winner = tmp_path / "2-lr-2"
    assert [row["score"] for row in RunFolder(winner).read_metrics()] == [2, 6, 12]
    policy, best = ((winner / f"{name}.safetensors").read_bytes() for name in ("policy", "best"))
    assert policy == best


def test_a_learner_s_own_held_out_data_gives_the_final_score_alone(tmp_path, judge, monkeypatch):
    def for_selection(learner):
        other = copy.copy(learner)
        other.score = lambda policy, key, games: Evaluation(-1.0, 0.0, games, {})
        return other

    judge.rule = lambda asked: 7.0
    monkeypatch.setattr(Drift, "for_selection", for_selection)
    summary = run(tmp_path, keep="best")
    assert (summary["scores"], summary["selection_scores"], len(judge.finished)) == ([7], [-1], 1)


def test_one_game_gives_no_error_and_a_game_without_presets_names_none(tmp_path):
    run(tmp_path, said := io.StringIO(), report_games=1)
    assert [row["error"] for row in RunFolder(tmp_path).read_metrics()] == [None, None, 0.5]
    assert "on levers, general defaults, 1 x" in said.getvalue()


@pytest.mark.parametrize("seeds", [1, 2])
def test_the_speed_is_that_of_learning_and_the_time_left_is_all_that_follows(
    tmp_path, judge, monkeypatch, seeds
):
    """On this clock an update takes a second once it learns, and a round of games takes three."""
    clock, shown, advance = SimpleNamespace(now=0.0), [], Program.advance

    def timed(program, state, updates):
        state, sums = advance(program, state, updates)
        clock.now += sums["loss"][0] + 0.001 * (updates - sums["loss"][0])
        return state, sums

    def rule(asked):
        clock.now += 3 * asked.games / games_at_once() + (0 if judge.finished else 100)
        return 0.0

    def progress(display, step, steps, score, speed, new, other_seconds, diverged):
        left = speed and other_seconds and (steps - step) / speed + other_seconds
        shown.append((step, speed, left and clock.now + left))

    judge.rule, games = rule, games_at_once()
    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(Program, "advance", timed)
    monkeypatch.setattr(Display, "progress", progress)
    sizes = {"steps": 400, "reports": 4, "report_games": games, "eval_games": 8 * games}
    run(tmp_path, warmup=12, keep="best", seeds=seeds, at_once=1, **sizes)
    first_batch = shown[: len(shown) // seeds]
    assert {speed for step, speed, _ in first_batch if step <= 120} == {None}
    late = [(speed, end) for step, speed, end in first_batch if step > 200]
    assert [speed for speed, _ in late] == pytest.approx([10] * len(late))
    # A later batch is taken to learn from its start, and its first report is not counted.
    expected = clock.now + (seeds - 1) * (12 * 0.999 - 3)
    assert [end for _, end in late] == pytest.approx([expected] * len(late))
