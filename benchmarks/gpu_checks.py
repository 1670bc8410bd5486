"""The checks of `benchmarks.gpu`. Each returns a line for the table, or raises what went wrong."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxmarl_coop
from algorithms.core.rollout import by_learner
from envs.hanabi import Hanabi
from envs.hanabi.play.match import Match, deal
from envs.hanabi.play.records import exports
from jaxmarl_coop import registry
from jaxmarl_coop._io.policy_file import load_model
from jaxmarl_coop.runner.display import clock, short
from jaxmarl_coop.runner.run import resolve

from . import race, throughput
from .runs import Entry, plan, score_text

# Every learner and every game is here at least once.
TRAINED = {
    "hanabi": ("ppo", "r2d2", "pqn", "obl", "belief", "best_response", "clone"),
    "pursuit": ("dqn", "apex", "rainbow", "a2c", "impala"),
    "org": ("ia2c",),
    "inventory": ("mappo",),
    "arms": ("modular",),
    "blocks": ("ippo",),
    "hanabi-small": ("vdn",),
    "hanabi-very-small": ("r2d2",),
    "hanabi-one-color": ("fcp",),
    "cat-or-dog": ("obl",),
    "tiny-hanabi": ("obl",),
    "two-step": ("qmix",),
    "levers": ("iql",),
}
RACE_MINUTES = 0.75
_BRIEF = {"reports": 1, "eval_games": 1000, "devices": 1}
_MOST_STEPS = 10**6
# Its play is uniform and its rate constant, so neither rounding nor the run's length changes what
# it learns from. A GPU need not add up in the same order twice.
_STEADY: dict[str, Any] = {"env": "two-step", "preset": "gpu", "lr": 1e-3, "lr_end": 1}
_STEADY |= {"steps": 5120} | _BRIEF
# One step of Adam with so large an epsilon is in proportion to the gradient.
_ONE_STEP = {"optimizer": "adam", "adam_eps": 10, "lr": 10, "weight_decay": 0, "epochs": 1}
_ONE_STEP |= {"minibatch_size": 0, "grad_clip": 1e9}
_TOLERANCE = 0.05  # This is a share of the distance that the weights have moved.


class Failed(Exception):
    """A check has run to its end, and its result is wrong."""


class Check(NamedTuple):
    """A Check is one row of the table. `run` is given an empty folder."""

    run: Callable[[Path], str]
    seconds: float | None = None  # If it measures speed, it runs alone for so long at most.
    needs: str | None = None  # It is skipped without this module.


def all_checks(quick: bool) -> dict[str, Check]:
    """Return the checks by name. The quick ones are small, and have one run of each kind."""
    bind = functools.partial
    checks = {"bf16": Check(bind(compare_precisions, quick))}
    checks |= {"resume": Check(compare_resumed), "sweep": Check(compare_swept)}
    for name, entry in brief_runs(quick).items():
        checks[name] = Check(bind(train_briefly, entry), needs=_module_for(entry))
    checks["stepping"] = Check(bind(time_stepping, quick), seconds=40)
    for name, entry in race_runs(quick).items():
        checks[f"race-{name}"] = Check(bind(time_training, entry), 65, _module_for(entry))
    return checks


def race_runs(quick: bool) -> dict[str, Entry]:
    """Return the runs of the Hanabi race, with our `gpu` preset."""
    if quick:
        return {"small": ("ppo", {"env": "hanabi-very-small", "minutes": 0.01} | _BRIEF)}
    config = race.Config(parts=("theirs", "ours"), minutes=RACE_MINUTES, our_preset="gpu")
    return {name: (x, keys | _BRIEF) for name, (x, keys) in race.entries(config).items()}


def brief_runs(quick: bool) -> dict[str, Entry]:
    """Return a run for each of `TRAINED`. The race's are among them, to fill the compile cache."""
    runs = {
        f"{learner}-{game}": (learner, {"env": game, "preset": "gpu"} | _BRIEF)
        for game, learners in TRAINED.items()
        for learner in learners
    }
    if quick:
        return {"r2d2-two-step": ("r2d2", _STEADY)}
    for name, (learner, keys) in race_runs(quick).items():
        if keys["preset"] == "peer":
            runs[name] = learner, {key: x for key, x in keys.items() if key != "minutes"}
    return runs


def train_briefly(entry: Entry, folder: Path) -> str:
    """Train, evaluate and save a run, and check that it has got past its warm-up."""
    learner, keys = entry
    if learner == "clone":
        keys = keys | {"records": _record_games(folder / "games.jsonl"), "held_out": 0.5}
    steps = min(resolve(learner, keys).config.steps, _MOST_STEPS)
    run = plan(learner, keys | {"steps": steps, "out": str(folder / "run")})
    summary = run.finish(sys.stderr)
    if not run.folder.read_metrics()[-1]["loss"]:
        raise Failed(f"its loss is still 0 after {steps:,} steps")
    return f"score {score_text(summary, 2)} after {short(summary['steps'])} steps"


def compare_precisions(quick: bool, _: Path) -> str:
    """Compare the gradients that bf16 and exact f32 give for one rollout of Hanabi."""
    keys: dict[str, Any] = {"env": "hanabi", "preset": "gpu"} | _ONE_STEP
    keys |= {"env": "hanabi-very-small", "preset": "fast"} if quick else {}
    runs = [resolve("pqn", keys | {"precision": precision}) for precision in ("f32", "bf16")]
    exact, rounded = (registry.learner_module("pqn").build(x.env, x.config) for x in runs)
    key = jax.random.key(0)
    state, rollout = jax.jit(lambda: exact.play(exact.init(key), key))()
    rollout = by_learner(exact.spec, rollout)

    def learned(learner: Any) -> np.ndarray:
        return _flat(jax.jit(learner.learn)(state, rollout, key)[0].model.params)

    with jax.default_matmul_precision("highest"):  # A GPU would round f32 products too.
        expected = learned(exact)
    if np.array_equal(found := learned(rounded), expected):
        raise Failed("bf16 has rounded nothing")
    return _compared("the gradient", found, expected, _flat(state.model.params))


def compare_resumed(folder: Path) -> str:
    """Compare a run that is resumed halfway with one that is not."""
    halfway = _steady_weights(folder / "resumed", steps=_STEADY["steps"] // 2)
    jaxmarl_coop.resume(folder / "resumed", _STEADY["steps"], sys.stderr)
    whole = _steady_weights(folder / "whole")
    return _compared("the resumed run", _weights(folder / "resumed"), whole, halfway)


def compare_swept(folder: Path) -> str:
    """Compare one run of a sweep with the same run on its own. The other run learns nothing."""
    keys = _STEADY | {"lr": f"0,{_STEADY['lr']}", "out": str(folder / "sweep")}
    runs = jaxmarl_coop.train("r2d2", keys, sys.stderr)["runs"]
    untrained, swept = (_weights(run["out"]) for run in sorted(runs, key=lambda run: run["out"]))
    return _compared("the swept run", swept, _steady_weights(folder / "alone"), untrained)


def time_stepping(quick: bool, _: Path) -> str:
    """Time random play of Hanabi, with every seat's observation and with the mover's alone."""
    config = throughput.Config(
        batch=(8 if quick else 65536,), seconds=0 if quick else 1, peer=False
    )
    rows = throughput.rows(registry.make("hanabi-very-small" if quick else "hanabi"), config)
    rates = (f"{short(row['steps_per_second'])} ({row['output']})" for row in rows)
    return f"steps a second in {config.batch[0]:,} games: {', '.join(rates)}"


def time_training(entry: Entry, folder: Path) -> str:
    """Train one run of the race."""
    summary = plan(entry[0], entry[1] | {"out": str(folder / "run")}).finish(sys.stderr)
    length = f"{short(summary['steps'])} steps in {clock(summary['seconds'])}"
    return f"score {score_text(summary, 2)} after {length}; {summary['steps_per_second']:,.0f}/s"


def _module_for(entry: Entry) -> str | None:
    return "jaxmarl" if entry[1]["env"].startswith("jaxmarl:") else None


def _record_games(path: Path, games: int = 12) -> str:
    """Write some games of the rule-based player, and return the name of their file."""
    env = Hanabi()
    team = [registry.make_player("rule-based", env)]
    with path.open("wb") as file:
        for seed in range(games):
            match = Match(deal(env, ["one", "two"], seed), team, seed)
            match.play_on()
            file.write(exports(match.record)[".jsonl"])
    return str(path)


def _steady_weights(out: Path, **keys: Any) -> np.ndarray:
    jaxmarl_coop.train("r2d2", _STEADY | keys | {"out": str(out)}, sys.stderr)
    return _weights(out)


def _weights(run: str | Path) -> np.ndarray:
    return _flat(load_model(run, "policy").params)


def _flat(params: Any) -> np.ndarray:
    return np.concatenate([np.ravel(x) for x in jax.tree.leaves(params)], dtype=float)


def _compared(what: str, found: np.ndarray, expected: np.ndarray, start: np.ndarray) -> str:
    """Say how far `found` lies from `expected`, as a share of the way there from `start`."""
    if not (moved := np.linalg.norm(expected - start)):
        raise Failed("the weights have not moved")
    error = np.linalg.norm(found - expected) / moved
    text = f"{what} differs by {error:.2%}, where {_TOLERANCE:.0%} is allowed"
    if not error <= _TOLERANCE:  # NaN fails too.
        raise Failed(text)
    return text
