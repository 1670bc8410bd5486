"""This benchmark races our Hanabi and our learners against JaxMARL's."""

import dataclasses
import sys
from typing import Any

from jaxmarl_coop._display.tables import as_markdown
from jaxmarl_coop.cli import run_command
from jaxmarl_coop.cli.arguments import Arguments
from jaxmarl_coop.runner.display import clock, short
from jaxmarl_coop.settings import setting, user_path

from .runs import benchmark, other_keys, plan, save_results, score_text, where_they_apply

PARTS = ("speed", "theirs", "ours")
_THEIRS = {"env": "jaxmarl:hanabi"}
_OURS = {"env": "hanabi", "env.observation": "v0"}  # The view that JaxMARL's game has.
# Every key that our game's presets set and the general defaults do not, so that both runs agree.
_SAME = {"net": "mlp", "hidden": (128, 128), "games": 256, "rollout_length": 32, "epochs": 1}
_SAME |= {"minibatch_size": 2048, "optimizer": "adam", "lr": 1e-3, "weight_decay": 0, "gamma": 0.99}
_SAME |= {"penalty_start": 0, "penalty_end": 0, "steps": 245_760, "reports": 1, "eval_games": 1000}
_SAME_OF = {
    "ppo": {"gae_lambda": 0.9, "entropy": 0.06, "value_weight": 0.25, "greedy": True},
    "pqn": {"epsilon": 0.03, "epsilon_alpha": 1.2, "dueling": True, "huber_delta": 1},
}


@dataclasses.dataclass(frozen=True)
class Config:
    parts: tuple[str, ...] = setting(PARTS, "The parts of the race to run", choices=PARTS)
    minutes: float = setting(10.0, "How long each of theirs and ours trains", low=0.01)
    out: str = setting("runs/race", "The folder of the runs and the table")


def entries(config: Config) -> dict[str, tuple[str, dict[str, Any]]]:
    """Return the learner and the keys of each run, by its name."""
    timed = {"minutes": config.minutes}
    parts: dict[str, dict[str, Any]] = {
        "speed": {
            f"{learner}-on-{side}": (learner, game | _SAME | own)
            for learner, own in _SAME_OF.items()
            for side, game in (("theirs", _THEIRS), ("ours", _OURS))
        },
        "theirs": {"their-pqn-sizes": ("pqn", _THEIRS | timed | {"preset": "peer"})},
        "ours": {"our-default": ("r2d2", {"env": "hanabi"} | timed)},
    }
    return {name: entry for part in config.parts for name, entry in parts[part].items()}


@benchmark("race", Config)
def command(config: Config, arguments: Arguments) -> dict[str, Any]:
    """Train our learners on JaxMARL's Hanabi, through the adapter, and on ours.

    `speed` trains PPO and PQN briefly with the same plain network and settings on both games, so
    only the game differs. `theirs` trains our PQN on JaxMARL's game for `minutes`, at the sizes of
    its published baseline. `ours` is the default `r2d2` for as long. Other keys go to every run.
    """
    passed_on = other_keys(config, arguments)
    out = user_path(config.out)
    wanted = {
        name: (learner, values | passed_on | {"out": str(out / name)})
        for name, (learner, values) in entries(config).items()
    }
    planned = {name: plan(*entry) for name, entry in where_they_apply(wanted).items()}
    results = {name: run.finish(arguments.stream) for name, run in planned.items()}
    rows = [["Run", "Steps a second", "Steps", "Time", "Score"]]
    for name, summary in results.items():
        length = short(summary["steps"]), clock(summary["seconds"])
        score = score_text(summary, 2)
        rows.append([name, f"{summary['steps_per_second']:,.0f}", *length, score])
    save_results(out, as_markdown(rows) + "\n", arguments.stream)
    return {"runs": results}


if __name__ == "__main__":
    sys.exit(run_command(command, sys.argv[1:]))
