"""This benchmark races our Hanabi and our learners against JaxMARL's."""

import dataclasses
import sys
from typing import Any

from jaxmarl_coop._display.tables import as_markdown
from jaxmarl_coop.cli import run_command
from jaxmarl_coop.cli.arguments import Arguments
from jaxmarl_coop.runner.display import clock, short
from jaxmarl_coop.runner.run import resolve
from jaxmarl_coop.settings import keys_of, setting, user_path

from .runs import Entry, benchmark, other_keys, plan, save_results, score_text, where_they_apply

PARTS = ("speed", "theirs", "ours")
_THEIRS = {"env": "jaxmarl:hanabi"}
_OURS = {"env": "hanabi", "env.observation": "v0"}  # The view that JaxMARL's game has.
# The small, plain recipe of the part `speed`.
_SAME = {"net": "mlp", "hidden": (128, 128), "games": 256, "rollout_length": 32, "epochs": 1}
_SAME |= {"minibatch_size": 2048, "optimizer": "adam", "lr": 1e-3, "weight_decay": 0, "gamma": 0.99}
_SAME |= {"penalty_start": 0, "penalty_end": 0, "steps": 245_760, "reports": 1, "eval_games": 1000}
_SAME_OF: dict[str, dict[str, Any]] = {
    "ppo": {"gae_lambda": 0.9, "entropy": 0.06, "value_weight": 0.25, "greedy": True},
    "pqn": {
        "epsilon": 0.03,
        "epsilon_alpha": 1.2,
        "temperatures": (),
        "dueling": True,
        "huber_delta": 1,
    },
}


@dataclasses.dataclass(frozen=True)
class Config:
    parts: tuple[str, ...] = setting(PARTS, "The parts of the race to run", choices=PARTS)
    minutes: float = setting(10.0, "How long each of theirs and ours trains", low=0.01)
    learner: str = setting("ppo", "The learner of the part ours")
    our_preset: str = setting("fast", "Its preset")
    out: str = setting("runs/race", "The folder of the runs and the table")


def entries(config: Config) -> dict[str, Entry]:
    """Return the learner and the keys of each run, by its name."""
    timed, found = {"minutes": config.minutes}, dict[str, Entry]()
    if "speed" in config.parts:
        for learner, own in _SAME_OF.items():
            found[f"{learner}-on-theirs"] = learner, _THEIRS | _SAME | own
            found[f"{learner}-on-ours"] = learner, _on_our_game(learner, _SAME | own)
    if "theirs" in config.parts:
        for name, learner in (("their-pqn-vdn", "pqn"), ("their-ippo", "ppo")):
            found[name] = learner, _THEIRS | timed | {"preset": "peer"}
    if "ours" in config.parts:
        keys = {"env": "hanabi", "preset": config.our_preset}
        found[f"our-{config.learner}"] = config.learner, keys | timed
    return found


def _on_our_game(learner: str, keys: dict[str, Any]) -> dict[str, Any]:
    """Return `keys` for our game, with whatever undoes the rest of that game's preset."""
    theirs, ours = (keys_of(resolve(learner, game | keys).config) for game in (_THEIRS, _OURS))
    return _OURS | keys | {key: value for key, value in theirs.items() if value != ours[key]}


@benchmark("race", Config)
def command(config: Config, arguments: Arguments) -> dict[str, Any]:
    """Train our learners on JaxMARL's Hanabi, through the adapter, and on ours.

    `speed` trains PPO and PQN briefly with the same plain network and settings on both games, so
    only the game differs. `theirs` trains our PQN and our PPO on JaxMARL's game for `minutes` each,
    with its published settings. `ours` trains `learner` on our game for as long. Other keys go to
    every run.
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
