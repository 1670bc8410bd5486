"""Our learners on JaxMARL's Hanabi, through the adapter, and on ours.

`speed` trains PPO and PQN briefly with the same plain network and settings on both games, so only
the game differs. `theirs` trains our PQN on JaxMARL's game for `minutes`, at the sizes of its
published baseline. `ours` is the default `r2d2` for as long. All other keys go to every run.
"""

import dataclasses
import sys
from typing import Any

from jaxmarl_coop._display.tables import as_markdown
from jaxmarl_coop._io.tensor_file import write_atomically
from jaxmarl_coop.cli import run_command
from jaxmarl_coop.cli.arguments import Arguments, key_table
from jaxmarl_coop.runner.display import clock, short
from jaxmarl_coop.settings import setting, user_path

from .runs import own_keys, plan, score_text, where_they_apply

USAGE = "usage: python -m benchmarks.race [key=value ...] [--json]"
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
    """The benchmark's own keys."""

    parts: tuple[str, ...] = setting(PARTS, "What to run", choices=PARTS)
    minutes: float = setting(10.0, "For each of theirs and ours", low=0.01)
    out: str = setting("runs/race", "The folder of the runs and the table")


def entries(config: Config) -> dict[str, tuple[str, dict[str, Any]]]:
    """The learner and the keys of each run, by name."""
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


def command(arguments: Arguments) -> dict[str, Any] | None:
    """Train the runs, and compare them."""
    if arguments.help:
        print(f"{USAGE}\n\n{__doc__}{key_table('Keys', Config)}")
        return None
    config, passed_on = own_keys(Config, arguments)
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
    write_atomically(out / "table.md", (text := as_markdown(rows) + "\n").encode())
    print(f"\n{text}", file=arguments.stream)
    return {"runs": results}


if __name__ == "__main__":
    sys.exit(run_command(command, sys.argv[1:]))
