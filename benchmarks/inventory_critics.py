"""This benchmark compares five critics for PPO on supply networks."""

import dataclasses
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxmarl_coop._display.tables import as_markdown, cell_text
from jaxmarl_coop.cli import run_command
from jaxmarl_coop.cli.arguments import Arguments
from jaxmarl_coop.errors import UserError, unknown
from jaxmarl_coop.runner.display import clock, short
from jaxmarl_coop.runner.evaluators import score_interval
from jaxmarl_coop.settings import setting, user_path

from .runs import Planned, benchmark, other_keys, plan, save_results, score_text, where_they_apply

CRITICS: dict[str, dict[str, Any]] = {
    "local": {"critic": "local"},
    "central": {"critic": "central", "critic_actions": True},
    "graph": {"critic": "graph"},
    "graph-pool": {"critic": "graph-pool"},
    "noisy-graph-pool": {"critic": "graph-pool", "value_noise": 0.2},
}


@dataclasses.dataclass(frozen=True)
class Config:
    critics: tuple[str, ...] = setting(tuple(CRITICS), "The critics to compare")
    networks: tuple[int, ...] = setting((6, 24), "The built-in networks, by their nodes")
    seeds: int = setting(3, "Seeds of each run", low=2, high=4096)
    out: str = setting("runs/inventory-critics", "The folder of the runs and the table")


@benchmark("inventory_critics", Config)
def command(config: Config, arguments: Arguments) -> dict[str, Any]:
    """Compare five critics for PPO on supply networks, over several seeds.

    It trains what `out` does not hold yet and resumes what was stopped. Then it writes table.md
    there. Any other key goes to every run, as in preset=paper, steps=1e6 or sharing=independent.
    """
    passed_on = other_keys(config, arguments)
    if not (config.critics and config.networks):
        raise UserError("critics and networks must each list at least one choice.")
    for key in {"env", "env.network", "critic"} & set(passed_on):
        raise UserError(f"this benchmark sets {key} itself. Choose with critics= and networks=.")
    out, runs = user_path(config.out), {}
    for network in config.networks:
        for critic in map(str.lower, config.critics):
            if critic not in CRITICS:
                raise unknown("critic", critic, CRITICS)
            values = {"env": "inventory", "env.network": network, "seeds": config.seeds}
            values |= CRITICS[critic] | passed_on | {"out": str(Path(out, f"{network}-{critic}"))}
            runs[network, critic] = "ppo", values
    plans = {names: plan(*entry) for names, entry in where_they_apply(runs).items()}
    rows = [_row(*names, planned, arguments) for names, planned in plans.items()]
    save_results(out, table(rows), arguments.stream)
    return {"runs": rows}


def _row(network: int, critic: str, planned: Planned, arguments: Arguments) -> dict[str, Any]:
    summary, reports = planned.finish(arguments.stream), planned.folder.read_metrics()
    last = [row["explained_variance"] for row in reports if row["step"] == reports[-1]["step"]]
    figures = {"interval": score_interval(summary), "explained_variance": float(np.mean(last))}
    return summary | {"network": network, "critic": critic} | figures


def table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Return Markdown. The explained variance is that of the lambda-returns in the last report."""
    scores = "Profit", "95% over seeds", "A period"
    lines = [["Nodes", "Critic", *scores, "Explained variance", "Steps", "Time"]]
    for row in rows:
        profit = score_text(row, 0) if row["score"] is None else f"{row['score']:,.0f}"
        interval = "{:,.0f} to {:,.0f}".format(*row["interval"]) if row["interval"] else ""
        per_period = row["metrics"].get("profit_per_period")  # The reference model has none.
        figures = f"{row['explained_variance']:.3f}", short(row["steps"]), clock(row["seconds"])
        names = str(row["network"]), f"`{row['critic']}`"
        lines.append([*names, profit, interval, cell_text(per_period), *figures])
    return as_markdown(lines, left=2, markup=True) + "\n"


if __name__ == "__main__":
    sys.exit(run_command(command, sys.argv[1:]))
